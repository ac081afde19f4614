/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

static const recipe recipes[] = {
    {"index_sort", "inputs=index[n]<m+1 max_value=?m"},
    {"index_sort", "inputs=real[n]@int64 max_value=none"},
    {"index_sort", "inputs=real[n]@int8 max_value=none"},
    {"sampled_op", "left=real[n,c] right=real[m,c] left_index=index[e]<n right_index=index[e]<m"},
    {"sampled_op", "left=real[n,c] right=real[n,c] left_index=?index[n]<n right_index=?order[n]"},
};

const recipe_list indexing_recipes = {recipes, SURE_COUNT_OF(recipes)};
