sure_kernels(bilinear SOURCE bilinear_cpu.c DTYPES f32 f64)
