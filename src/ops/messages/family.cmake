sure_sources(check.c messages.c)
sure_kernels(messages SOURCE cpu/messages.c DTYPES f32 f64)
sure_cuda_sources(cuda/messages.cu)
