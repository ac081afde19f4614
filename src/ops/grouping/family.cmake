sure_sources(attention.c check.c edge_sum.c grouping.c offsets.c)
sure_kernels(edge_gather SOURCE cpu/gather.c DTYPES f32 f64)
sure_kernels(edge_sum SOURCE cpu/sum.c DTYPES f32 f64)
sure_kernels(edge_product SOURCE cpu/product.c DTYPES f32 f64)
sure_cuda_sources(cuda/gather.cu cuda/product.cu cuda/sum.cu)

# Gathers from a batch of clouds.
sure_sources(batch_rows.c points.c)
sure_kernels(point_gather SOURCE cpu/points.c DTYPES f32 f64)
sure_kernels(batch_rows SOURCE cpu/batch_rows.c DTYPES f32)
sure_cuda_sources(cuda/batch_rows.cu cuda/points.cu)
