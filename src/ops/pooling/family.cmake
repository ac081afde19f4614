sure_sources(check.c pooling.c)
sure_kernels(pooling SOURCE cpu/pooling.c DTYPES f32 f64)
sure_cuda_sources(cuda/pooling.cu)
