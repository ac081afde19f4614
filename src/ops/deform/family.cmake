sure_sources(deform.c check.c cpu/plan.c)
sure_kernels(deform SOURCE cpu/deform.c DTYPES f32 f64)
sure_cuda_sources(cuda/deform.cu)
