sure_kernels(gemm SOURCE gemm_cpu.c DTYPES f32 f64)
