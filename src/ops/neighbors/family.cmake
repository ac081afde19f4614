sure_sources(neighbors.c plan.c)
sure_kernels(neighbors SOURCE search_cpu.c DTYPES f32 f64)
sure_cuda_sources(search_cuda.cu)
