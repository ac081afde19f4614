sure_sources(check.c filters.c)
sure_kernels(upfirdn SOURCE cpu/upfirdn.c DTYPES ${SURE_FLOATS})
sure_kernels(bias_act SOURCE cpu/bias_act.c DTYPES ${SURE_FLOATS})
sure_cuda_sources(cuda/bias_act.cu cuda/upfirdn.cu)
