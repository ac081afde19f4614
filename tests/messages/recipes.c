/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define ATTENTION "edge_attention edge_attention_backward"
/* Widths stay small: the work is their product with the edges, which may be many. */
#define GRAPH "c:A*B*D+E-1 rowptr=offsets[n+1]<e col=index[e]<m "
#define HEADS(h, c)                                                                                \
  "query=real[n," h "," c "] key=real[m," h "," c "] output=unit[e," h "] grad_output=real[e," h   \
  "] "

static const recipe recipes[] = {
    {ATTENTION, GRAPH HEADS("H", "c") "edge=real[e,H,c] att=real[H,c]"},
    {ATTENTION, GRAPH HEADS("c", "C") "grad_edge=none grad_att=none"},
    {"neighbor_max neighbor_max_backward",
     GRAPH "input=real[m,c] output=real[n,c] counts=unit[n,c] grad_output=real[n,c]"},
};

const recipe_list messages_recipes = {recipes, SURE_COUNT_OF(recipes)};
