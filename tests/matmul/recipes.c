/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

static const recipe recipes[] = {
    {"segment_matmul", "inputs=real[n,k] ptr=offsets[b+2]<n other=real[b+1,k,m] bias=?real[b+1,m]"},
    {"segment_matmul",
     "inputs=real[n,k] ptr=offsets[B+1]<n other=real[B,k,16*M] bias=?real[B,16*M]"},
    {"segment_outer", "left=real[n,k] right=real[n,m] ptr=offsets[b+2]<n"},
    {"segment_outer", "left=real[n,K] right=real[n,M] ptr=offsets[B+1]<n"},
    /* The later tensors of a list have fewer rows, so only the first pair is sure to match. */
    {"grouped_matmul", "inputs=real[1,n,k] others=real[1,k,m] biases=?real[1,m]"},
    {"grouped_matmul", "inputs=real[B,n,K/4] others=real[B,K/4,m]"},
};

const recipe_list matmul_recipes = {recipes, SURE_COUNT_OF(recipes)};
