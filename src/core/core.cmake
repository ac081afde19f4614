sure_sources(
  check.c
  clouds.c
  context.c
  copy.c
  device.c
  error.c
  isa.c
  memory.c
  overlap.c
  parallel.c
  pool.c
  tensor.c
  values.c)
sure_kernels(rows SOURCE rows_cpu.c DTYPES ${SURE_REALS})
