/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define SEARCHES "knn radius nearest knn_padded radius_padded ball_query"
#define SEARCH "k=k+1 max_num_neighbors=k+1 min_radius=0 max_radius=positive distance=? "

static const recipe recipes[] = {
    {SEARCHES, "x=real[n,D] y=real[m,D] order=?order[n] " SEARCH},
    {SEARCHES, "x=real[n,d+1] y=real[m,d+1] order=?order[n] " SEARCH},
    {SEARCHES, "x=real[n,3] y=real[m,3] ptr_x=offsets[b+2]<n ptr_y=offsets[b+2]<m "
               "order=?order[n] " SEARCH},
    {"knn radius nearest",
     "x=real[n] y=real[m] batch_x=sorted[n]<B batch_y=sorted[m]<B batch_size=?B " SEARCH},
    {"knn_graph radius_graph", "x=real[n,D] batch=?sorted[n]<b+1 batch_size=?b+1 " SEARCH},
    {"knn_graph radius_graph", "x=real[n,d+1] ptr=?offsets[b+2]<n " SEARCH},
};

const recipe_list neighbors_recipes = {recipes, SURE_COUNT_OF(recipes)};
