sure_sources(check.c voxels.c)
sure_kernels(voxels SOURCE cpu/voxels.c DTYPES f32 f64)
sure_cuda_sources(cuda/voxels.cu)
