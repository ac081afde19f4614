sure_sources(batch.c)
sure_kernels(batch SOURCE batch_cpu.c DTYPES f32 f64)
sure_cuda_sources(batch_cuda.cu)
