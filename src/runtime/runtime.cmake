sure_sources(context.c copy.c device.c error.c isa.c memory.c parallel.c pool.c tensor.c)
sure_kernels(rows SOURCE rows_cpu.c DTYPES ${SURE_REALS})
