sure_sources(check.c sparse_conv.c cpu/tiles.c)
sure_kernels(sparse_grid SOURCE cpu/grid.c DTYPES i64)
sure_kernels(sparse_conv SOURCE cpu/conv.c DTYPES f32 f64)
sure_kernels(sparse_pool SOURCE cpu/pool.c DTYPES f32 f64)
