sure_sources(kd_tree.c)
sure_kernels(kd_tree SOURCE kd_tree_cpu.c DTYPES f32 f64)
