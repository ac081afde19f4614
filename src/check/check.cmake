sure_sources(clouds.c csr.c overlap.c shapes.c values.c)
