sure_sources(sampling.c)
sure_kernels(fps SOURCE fps_cpu.c DTYPES f32 f64)
