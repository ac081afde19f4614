sure_sources(check.c shift.c)
sure_kernels(shift SOURCE cpu/shift.c DTYPES ${SURE_FLOATS})
sure_cuda_sources(cuda/shift.cu)
