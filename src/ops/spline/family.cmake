sure_sources(check.c spline.c cpu/plan.c)
sure_kernels(spline_basis SOURCE cpu/basis.c DTYPES f32 f64)
sure_kernels(spline_weighting SOURCE cpu/weighting.c DTYPES f32 f64)
sure_cuda_sources(cuda/basis.cu cuda/weighting.cu)
