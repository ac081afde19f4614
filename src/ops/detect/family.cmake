sure_sources(detect.c checks.c gather.c priors.c ranking.c)
sure_kernels(boxes SOURCE boxes_cpu.c DTYPES f32 f64)
sure_kernels(multibox SOURCE multibox_cpu.c DTYPES f32 f64)
sure_kernels(suppress SOURCE suppress_cpu.c DTYPES f32 f64)
