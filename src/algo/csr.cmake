sure_kernels(csr SOURCE csr_cpu.c DTYPES i64)
sure_cuda_sources(csr_cuda.cu)
