/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define GRAPHS "graclus graclus_sizes random_walk"
#define WALKS "start=index[s]<n walk_length=l edges=? "

static const recipe recipes[] = {
    {"grid_cluster", "pos=real[n,D] size=positive[D] start=?unit[D] end=?positive[D]"},
    {"grid_cluster", "pos=real[n,d,A] size=positive[d*A]"},
    {GRAPHS, "col=index[e]<n row=index[e]<n num_nodes=n weight=?real[e] node_order=?order[n] "
             "sort=1 " WALKS},
    {GRAPHS, "col=index[e]<n row=sorted[e]<n num_nodes=?n edge_order=?order[e] p=1 q=1 "
             "draws=?unit[s,l]@float32 " WALKS},
    {GRAPHS, "col=index[e]<n rowptr=offsets[n+1]<e weight=?unit[e] node_order=?order[n] " WALKS},
    {"neighbor_sampler", "start=index[s]<n rowptr=offsets[n+1]<e*9 count=k fraction=positive"},
};

const recipe_list cluster_recipes = {recipes, SURE_COUNT_OF(recipes)};
