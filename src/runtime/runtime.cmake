sure_sources(cgroup.c context.c copy.c cpu.c device.c error.c isa.c memory.c parallel.c pool.c
             resources.c tensor.c)
sure_kernels(rows SOURCE rows_cpu.c DTYPES ${SURE_REALS})
