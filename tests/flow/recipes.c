/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define CORRELATIONS "correlation correlation_backward"

static const recipe recipes[] = {
    {CORRELATIONS, "input1=real[N,c,y+1,x+1] input2=real[N,c,y+1,x+1] kernel_size={1,1} "
                   "patch_size={p+1,q+1} stride={1,1} padding={0,0} dilation={1,1} "
                   "dilation_patch={D,E} grad_output=real[N,p+1,q+1,y+1,x+1]"},
    {CORRELATIONS, "h:y+D*(K-1)+1 w:x+E*(L-1)+1 input1=real[n,C,h,w] input2=real[n,C,h,w] "
                   "kernel_size={K,L} patch_size={U,V} stride={S,T} padding={P-1,R-1} "
                   "dilation={D,E} dilation_patch={F,G} "
                   "grad_output=real[n,U,V,(y+2*P-2)/S+1,(x+2*R-2)/T+1]"},
    {CORRELATIONS, "input1=real[N,C,y+P,x+R] input2=real[N,C,y+P,x+R] kernel_size={1,1} "
                   "patch_size={U,V} stride={1,1} padding={1-P,Q,Q,1-R} dilation={1,1} "
                   "dilation_patch={F,g+1} grad_output=real[N,U,V,y+Q+1,x+Q+1]"},
    {"warp warp_backward", "input=real[N,c,y,x] flow=real[N,2,y,x] grad_output=real[N,c,y,x]"},
    {"channel_norm channel_norm_backward",
     "input=real[N,c,y,x] output=real[N,1,y,x] grad_output=real[N,1,y,x]"},
};

const recipe_list flow_recipes = {recipes, SURE_COUNT_OF(recipes)};
