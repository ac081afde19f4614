/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define PLANS "approximate_match match_cost match_cost_backward"

static const recipe recipes[] = {
    {PLANS, "x=unit[b,n+1,D] y=unit[b,m+1,D] match=unit[b,m+1,n+1] grad=real[b]"},
    {PLANS, "x=real[B,n+1,d+1] y=real[B,m+1,d+1] match=real[B,m+1,n+1] grad=real[B]"},
    {PLANS, "x=unit[B,n,3] y=unit[B,n,3] match=unit[B,n,n] grad=real[B] "
            "lengths_x=?index[B]<n+1 lengths_y=?index[B]<n+1"},
    {"auction_match",
     "x=real[b,n,D] y=real[b,n,D] lengths=?index[b]<n+1 eps=positive iterations=K*K"},
    {"mean_distance", "distance=real[b,n] lengths=?index[b]<n+1"},
};

const recipe_list matching_recipes = {recipes, SURE_COUNT_OF(recipes)};
