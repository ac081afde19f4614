sure_sources(graph_sampling.c check.c results.c cpu/edges.c cpu/hgt.c cpu/hops.c cpu/induce.c
             cpu/node_map.c cpu/times.c)
sure_kernels(edge_draw SOURCE cpu/draw.c DTYPES f64)
