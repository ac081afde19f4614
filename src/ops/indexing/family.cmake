sure_sources(check.c indexing.c)
sure_kernels(index_sort SOURCE cpu/sort.c DTYPES i64)
sure_kernels(sampled_op SOURCE cpu/sampled.c DTYPES i32 i64 ${SURE_FLOATS})
sure_cuda_sources(cuda/indexing.cu)
