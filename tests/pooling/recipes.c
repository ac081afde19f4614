/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define BOTH "shared_mlp_layer shared_mlp_layer_backward"
#define INPUT "input=real[e,k+1] eps=positive "
#define BATCH "normalize=1 norm_weight=?real[k+1] norm_bias=?real[k+1] "
#define NORM BATCH "mean=real[k+1] variance=unit[k+1] "
#define LINEAR "weight=real[c+1,k+1] bias=?real[c+1] "
#define POOL(order, width)                                                                         \
  "index=" order "[e]<g dim_size=g grad_output=real[g," width "+1] counts=unit[g," width "+1] "    \
  "winners=index[e," width "/64+1]<e*e*99@int64 "

static const recipe recipes[] = {
    {BOTH, INPUT NORM LINEAR POOL("sorted", "c") "negative_slope=0"},
    {BOTH, INPUT "normalize=0 " LINEAR POOL("index", "c")},
    {BOTH, INPUT NORM POOL("index", "k")},
    {BOTH, INPUT NORM LINEAR "grad_output=real[e,c+1]"},
    {BOTH, INPUT "normalize=0 grad_output=real[e,k+1] negative_slope=1"},
    {"shared_mlp_layer", INPUT BATCH LINEAR POOL("sorted", "c")},
};

const recipe_list pooling_recipes = {recipes, SURE_COUNT_OF(recipes)};
