/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

static const recipe recipes[] = {
    {"grouping", "features=real[n,c] index=padded[m,k]<n"},
    {"grouping", "features=?real[n,c] index=padded[m,k]<n points=real[n,D] centers=real[m,D]"},
    {"grouping_backward", "grad=real[m,k,c+D-1] index=padded[m,k]<n rows=n dims=D-1"},
    {"subtraction subtraction_backward",
     "grad=real[m,k,c] centers=real[m,c] features=real[n,c] index=padded[m,k]<n rows=n"},
    {"interpolation interpolation_backward",
     "grad=real[m,c] features=real[n,c] index=padded[m,k]<n distances=unit[m,k] rows=n"},
    {"aggregation aggregation_backward",
     "position=?real[m,k,c] grad=real[m,c] features=real[n,c] weight=real[m,k,w+1] "
     "index=padded[m,k]<n"},
    {"aggregation aggregation_backward",
     "c:(w+1)*S position=?real[m,k,c] grad=real[m,c] features=real[n,c] weight=real[m,k,w+1] "
     "index=padded[m,k]<n"},
    {"attention_relation attention_relation_backward",
     "query=real[m,g,c] key=real[n,g,c] weight=?real[c] grad=real[e,g] target=index[e]<m "
     "source=index[e]<n"},
    {"attention_fusion",
     "value=real[n,g,c] weight=real[e,g] target=index[e]<m source=index[e]<n rows=?m"},
    {"dilate_neighbors", "index=padded[m,(k+1)*D]<n k=k+1 dilation=D-1"},
    {"offset_to_ptr", "offset=offsets[b]<n points=?n"},
    {"offset_to_ptr", "offset=sorted[b]<n@float32"},
    {"gather_points gather_points_backward",
     "features=real[B,c,n+1] index=index[B,m,K]<n+1 grad=real[B,c,m,K] points=n+1"},
    {"gather_points gather_points_backward", "features=real[B,c,n+1] index=index[B,m,K]<n+1 "
                                             "weight=real[B,m,K] grad=real[B,c,m] points=n+1"},
    {"gather_rows gather_rows_backward",
     "features=real[b,n,c] index=padded[b,m]<n grad=real[b,m,c] points=n"},
    {"gather_rows gather_rows_backward",
     "features=real[n,c] index=index[m,K]<n lengths=offsets[1]<n index_lengths=offsets[1]<m "
     "grad=real[m,K,c] points=n"},
};

const recipe_list grouping_recipes = {recipes, SURE_COUNT_OF(recipes)};
