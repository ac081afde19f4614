sure_sources(shift.c)
sure_kernels(shift SOURCE shift_cpu.c DTYPES ${SURE_FLOATS})
sure_cuda_sources(shift_cuda.cu)
