sure_cuda_sources(copy.cu multiply.cu runtime.cu sort.cu values.cu)
