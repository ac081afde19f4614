sure_sources(
  check.c
  clouds.c
  context.c
  copy.c
  counting_sort.c
  device.c
  error.c
  isa.c
  kd_tree.c
  memory.c
  overlap.c
  parallel.c
  pool.c
  tensor.c
  values.c)
sure_kernels(rows SOURCE rows_cpu.c DTYPES ${SURE_REALS})
sure_kernels(kd_tree SOURCE kd_tree_cpu.c DTYPES f32 f64)
