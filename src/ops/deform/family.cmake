sure_sources(deform.c problem.c plan.c)
sure_kernels(deform SOURCE cpu/deform.c DTYPES f32 f64)
sure_cuda_sources(cuda/deform.cu)
