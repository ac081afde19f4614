sure_sources(rescale.c)
sure_kernels(rescale SOURCE rescale_cpu.c DTYPES f32 f64)
sure_cuda_sources(rescale_cuda.cu)
