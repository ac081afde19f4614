/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define ATTENTION "ms_deform_attn ms_deform_attn_backward"
#define SAMPLES                                                                                    \
  "sampling_locations=real[N,q,M,L,p,2] attention_weights=real[N,q,M,L,p] "                        \
  "grad_output=real[N,q,M*d] "

static const recipe recipes[] = {
    /* A level of no pixels is refused, so the sizes are drawn from a wide range. */
    {ATTENTION, SAMPLES "value=real[N,s+150,M,d] spatial_shapes=index[L,2]<13 "
                        "level_start_index=index[L]<s+6"},
    {ATTENTION, "L:1 " SAMPLES "value=real[N,s+16,M,d] spatial_shapes=index[L,2]<5 "
                "level_start_index=index[L]<s+1"},
    {"dcnv3 dcnv3_backward",
     "u:(y+2*P-2)/S+1 v:(x+2*R-2)/T+1 kernel_size={K,L} stride={S,T} padding={P-1,R-1} "
     "dilation={D,E} groups=G group_channels=?d+1 offset_scale=positive remove_center=Z/3 "
     "input=real[N,y+D*(K-1)+1,x+E*(L-1)+1,G*(d+1)] offset=real[N,u,v,G*(K*L-Z/3)*2] "
     "mask=real[N,u,v,G*(K*L-Z/3)] grad_output=real[N,u,v,G*(d+1)]"},
};

const recipe_list attention_recipes = {recipes, SURE_COUNT_OF(recipes)};
