sure_sources(scatter.c problem.c layout.c)
sure_kernels(scatter SOURCE reduce_cpu.c DTYPES ${SURE_REALS})
sure_kernels(gather SOURCE gather_cpu.c DTYPES u8 i16 i32 i64)
sure_kernels(moments SOURCE moments_cpu.c DTYPES ${SURE_FLOATS})
