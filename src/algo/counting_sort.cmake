sure_sources(counting_sort.c)
