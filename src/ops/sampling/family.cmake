sure_sources(sampling.c)
sure_kernels(fps SOURCE fps_cpu.c DTYPES f32 f64)
sure_cuda_sources(fps_cuda.cu)
