sure_sources(weighted_sample.c)
