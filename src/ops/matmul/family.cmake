sure_sources(check.c matmul.c)
