sure_sources(attention.c check.c)
sure_kernels(attention SOURCE cpu/attention.c DTYPES f32 f64)
sure_cuda_sources(cuda/attention.cu)
