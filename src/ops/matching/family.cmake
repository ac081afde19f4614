sure_sources(matching.c check.c)
sure_kernels(transport SOURCE cpu/transport.c DTYPES f32 f64)
sure_kernels(auction SOURCE cpu/auction.c DTYPES f32 f64)
sure_cuda_sources(cuda/auction.cu cuda/transport.cu)
