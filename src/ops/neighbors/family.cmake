sure_sources(neighbors.c check.c cpu/plan.c)
sure_kernels(neighbors SOURCE cpu/search.c DTYPES f32 f64)
sure_cuda_sources(cuda/search.cu)
