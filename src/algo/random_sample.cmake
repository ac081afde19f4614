sure_sources(random_sample.c)
