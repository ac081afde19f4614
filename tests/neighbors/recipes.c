/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define SEARCHES "knn radius nearest knn_padded radius_padded ball_query"
#define SEARCH "k=k+1 max_num_neighbors=k+1 min_radius=0 max_radius=positive distance=? "
#define IN_BATCHES "k=K*K norm=N/3+1 r=positive distance=? "

static const recipe recipes[] = {
    {SEARCHES, "x=real[n,D] y=real[m,D] order=?order[n] " SEARCH},
    {SEARCHES, "x=real[n,d+1] y=real[m,d+1] order=?order[n] " SEARCH},
    {SEARCHES, "x=real[n,3] y=real[m,3] ptr_x=offsets[b+2]<n ptr_y=offsets[b+2]<m "
               "order=?order[n] " SEARCH},
    {"search_by_offset", "x=real[n,D] y=real[m,D] offset_x=offsets[b+2]<n offset_y=offsets[b+2]<m "
                         "r=positive " SEARCH},
    {"knn radius nearest",
     "x=real[n] y=real[m] batch_x=sorted[n]<B batch_y=sorted[m]<B batch_size=?B " SEARCH},
    {"knn_graph radius_graph", "x=real[n,D] batch=?sorted[n]<b+1 batch_size=?b+1 " SEARCH},
    {"knn_graph radius_graph", "x=real[n,d+1] ptr=?offsets[b+2]<n " SEARCH},
    {"knn_points radius_points nearest_points", "x=real[b,n+1,D] y=real[b,m+1,D] " IN_BATCHES},
    {"knn_points radius_points nearest_points",
     "x=real[B,n,d+1] y=real[B,m,d+1] lengths_x=?index[B]<n+1 lengths_y=?index[B]<m+1 " IN_BATCHES},
    {"point_distances_backward",
     "grad=real[b,m,k] x=real[b,n,D] y=real[b,m,D] index=padded[b,m,k]<n norm=2 grad_x=? grad_y=?"},
    {"point_distances_backward",
     "grad=real[B,m] x=real[B,n,d+1] y=real[B,m,d+1] index=padded[B,m]<n norm=1"},
    {"shell_points", "x=real[b,n,D] y=real[b,m,D] k=k+1 min_radius=unit max_radius=R"},
    {"cylinder_query",
     "x=real[b,n,3] y=real[b,m,3] rotation=real[b,m,9] k=k+1 r=positive low=0 high=positive"},
};

const recipe_list neighbors_recipes = {recipes, SURE_COUNT_OF(recipes)};
