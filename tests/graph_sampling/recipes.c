/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define RANDOM "random_seed=index[]<1000 "
#define GRAPH "rowptr=offsets[n+1]<e col=index[e]<n seeds=index[s]<n " RANDOM
#define HOPS "num_neighbors=padded[H]<K*K "
/* Only the first tensor of a list has a known length, so there is one type of edge. */
#define TYPED "rowptr=offsets[1,n+1]<e col=index[1,e]<n sources={0} " RANDOM
#define UNTIMED "node_time=index[0,0] edge_time=index[0,0] seed_time=index[0,0] "

static const recipe recipes[] = {
    {"neighbor_sample", GRAPH HOPS "edge_weight=?unit[e]"},
    {"neighbor_sample", GRAPH "num_neighbors={k} edge_weight=?positive[e]"},
    {"neighbor_sample",
     GRAPH HOPS "disjoint=1 edge_time=sorted[e]<t seed_time=index[s]<t edge_weight=?unit[e]"},
    {"neighbor_sample", GRAPH HOPS "disjoint=1 node_time=index[n]<t seed_time=?index[s]<t"},
    {"hetero_neighbor_sample",
     TYPED HOPS UNTIMED "targets={T-1} seeds=index[T,s]<n edge_weight=unit[B/2,e]"},
    {"hetero_neighbor_sample",
     TYPED HOPS "targets={0} seeds=index[1,s]<n disjoint=1 node_time=index[0,0] "
                "edge_time=sorted[1,e]<t seed_time=index[1,s]<t edge_weight=unit[0,0]"},
    {"hgt_sample", TYPED "targets={T-1} seeds=index[T,s]<n num_samples=padded[T*H]<k"},
    {"ego_sample", GRAPH "num_neighbors=K*K-2"},
    {"sample_adj", "rowptr=offsets[n+1]<e col=index[e]<m seeds=index[s]<n num_neighbors=k-1 "
                   "num_cols=?m " RANDOM},
    {"induced_subgraph",
     "rowptr=offsets[n+1]<e col=index[e]<n nodes=index[s]<n out_rowptr=? out_row=?"},
    {"relabel", "col=index[e]<n*m seeds=index[s]<n"},
};

const recipe_list graph_sampling_recipes = {recipes, SURE_COUNT_OF(recipes)};
