sure_sources(check.c scatter.c voxels.c)
sure_kernels(voxels SOURCE cpu/voxels.c DTYPES f32 f64)
sure_kernels(voxel_scatter SOURCE cpu/scatter.c DTYPES f32 f64)
sure_cuda_sources(cuda/scatter.cu cuda/voxels.cu)
