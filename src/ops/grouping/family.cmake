sure_sources(attention.c grouping.c offsets.c problem.c)
sure_kernels(edge_gather SOURCE gather_cpu.c DTYPES f32 f64)
sure_kernels(edge_sum SOURCE sum_cpu.c DTYPES f32 f64)
sure_kernels(edge_product SOURCE product_cpu.c DTYPES f32 f64)
