sure_sources(clouds.c overlap.c shapes.c values.c)
