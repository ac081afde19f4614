sure_sources(scatter.c check.c layout.c sparse.c)
sure_kernels(scatter SOURCE cpu/reduce.c DTYPES ${SURE_REALS})
sure_kernels(gather SOURCE cpu/gather.c DTYPES u8 i16 i32 i64)
sure_kernels(composite SOURCE cpu/composite.c DTYPES ${SURE_FLOATS})
sure_cuda_sources(cuda/gather.cu cuda/composite.cu cuda/reduce.cu cuda/dense_atomic.cu
                  cuda/dense_segmented.cu)
