sure_sources(deform.c problem.c plan.c)
sure_kernels(deform SOURCE deform_cpu.c DTYPES f32 f64)
sure_cuda_sources(deform_cuda.cu)
