sure_sources(radix_sort.c)
