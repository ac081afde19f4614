/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

static const recipe recipes[] = {
    {"submanifold_links", "indices=index[n,4]<B+1 spatial_shape={B+1,B+X,B+Y} batch_size=B+1 "
                          "kernel_size={3,2*K-1,2*L-1} dilation={1,D,E}"},
    {"submanifold_links strided_links",
     "indices=index[n,2]<x+1 spatial_shape={x+9} batch_size=x+1 kernel_size={2*K-1} stride={S} "
     "padding={P-1} dilation={1}"},
    {"strided_links", "indices=index[n,4]<B spatial_shape={B+3,B+X+2,B+6} batch_size=B "
                      "kernel_size={K,L,2} stride={S,2,T} padding={0,1,P-1} dilation={1,1,D}"},
    {"sparse_conv sparse_conv_backward",
     "features=real[n,c] weight=real[o,K,L,c] bias=?real[o] source=index[e]<n target=index[e]<m "
     "ptr=offsets[K*L+1]<e rows=m grad_output=real[m,o] grad_bias=?"},
    {"sparse_pool sparse_pool_backward",
     "features=real[n,c] source=index[e]<n target=index[e]<m ptr=sorted[K+1]<e+1 rows=m "
     "grad_output=real[m,c] output=real[m,c]"},
    {"sparse_to_dense sparse_to_dense_backward",
     "features=real[n,c] indices=index[n,3]<B spatial_shape={B,B+X} batch_size=B "
     "grad_output=real[B,B+c,B,B+X]"},
};

const recipe_list sparse_conv_recipes = {recipes, SURE_COUNT_OF(recipes)};
