sure_sources(sampling.c points.c check.c)
sure_kernels(fps SOURCE cpu/fps.c DTYPES f32 f64)
sure_kernels(fps_origin SOURCE cpu/origin.c DTYPES f32 f64)
sure_cuda_sources(cuda/fps.cu cuda/origin.cu)
