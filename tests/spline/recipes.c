/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define CONVOLUTIONS "spline_conv spline_conv_backward"
#define LAYER "degree=G-G/4 root_weight=real[c,o] bias=real[o] grad_output=real[n,o] "

static const recipe recipes[] = {
    {"spline_basis spline_basis_backward",
     "g:G-G/4 pseudo=unit[e,2] kernel_size=index[2]<k+4 is_open_spline=index[2]<2@uint8 degree=g "
     "grad_basis=real[e,(g+1)*(g+1)]"},
    {"spline_basis spline_basis_backward",
     "pseudo=positive[e,3] kernel_size=index[3]<k+6 is_open_spline=index[3]<2@bool degree=2 "
     "grad_basis=real[e,27]"},
    {"spline_weighting spline_weighting_backward",
     "x=real[e,c] weight=real[k,c,o] basis=real[e,S] weight_index=index[e,S]<k "
     "grad_output=real[e,o]"},
    {"spline_weighting spline_weighting_backward",
     "x=real[e,C] weight=real[K,C,16*O] basis=real[e,s] weight_index=index[e,s]<K "
     "grad_output=real[e,16*O]"},
    {CONVOLUTIONS, "x=real[n,c] edge_index=index[2,e]<n pseudo=unit[e,2] weight=real[25,c,o] "
                   "kernel_size=index[2]<6 is_open_spline=index[2]<2 " LAYER},
    {CONVOLUTIONS,
     "c:14+3*C o:16*O+P/3 x=real[n,c] edge_index=index[2,e]<n pseudo=unit[e] weight=real[5,c,o] "
     "kernel_size=index[1]<6 is_open_spline=index[1]<2 " LAYER},
    {CONVOLUTIONS, "x=real[n] edge_index=index[2,e]<n pseudo=positive[e] weight=real[k+3,1,o] "
                   "kernel_size=index[1]<k+4 is_open_spline=index[1]<2 degree=G-G/4 bias=?real[o] "
                   "grad_output=real[n,o] grad_root_weight=none grad_bias=?"},
};

const recipe_list spline_recipes = {recipes, SURE_COUNT_OF(recipes)};
