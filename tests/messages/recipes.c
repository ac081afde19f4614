/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define ATTENTION "edge_attention edge_attention_backward"
#define GRAPH "rowptr=offsets[n+1]<e col=index[e]<m "
#define HEADS(h, c)                                                                                \
  "query=real[n," h "," c "] key=real[m," h "," c "] output=unit[e," h "] grad_output=real[e," h   \
  "] "

static const recipe recipes[] = {
    {ATTENTION, GRAPH HEADS("H", "c+1") "edge=real[e,H,c+1] att=real[H,c+1]"},
    {ATTENTION, GRAPH HEADS("h+1", "C") "grad_edge=none grad_att=none"},
    {"neighbor_max neighbor_max_backward",
     GRAPH "input=real[m,c+1] output=real[n,c+1] counts=unit[n,c+1] grad_output=real[n,c+1]"},
};

const recipe_list messages_recipes = {recipes, SURE_COUNT_OF(recipes)};
