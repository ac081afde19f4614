sure_kernels(grouped_gemm SOURCE grouped_gemm_cpu.c DTYPES f32 f64)
sure_cuda_sources(grouped_gemm_cuda.cu)
