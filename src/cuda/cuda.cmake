sure_cuda_sources(arena.cu call.cu copy.cu multiply.cu rows.cu runtime.cu scan.cu sort.cu values.cu)
