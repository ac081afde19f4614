/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

static const recipe recipes[] = {
    {"shift shift_backward", "input=real[N,c,t,v] xpos=real[c] ypos=real[c] stride=S "
                             "grad_output=real[N,c,t/S,v] output=?real[N,c,t/S,v]"},
    {"shift shift_backward",
     "input=real[n,c,t,v] xpos=real[c] ypos=real[c] stride=1 grad_output=real[n,c,t,v]"},
};

const recipe_list shift_recipes = {recipes, SURE_COUNT_OF(recipes)};
