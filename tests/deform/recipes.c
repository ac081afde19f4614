/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define CONVOLUTIONS "deform_conv deform_conv_backward"
#define GROUPS "c:G*Q*(a+1) m:G*(f+1) bias=?real[m] groups=?G offset_groups=?Q "

static const recipe recipes[] = {
    {CONVOLUTIONS,
     GROUPS "axes=2 u:(y+2*P-2)/S+1 v:(x+2*R-2)/T+1 stride={S,T} padding={P-1,R-1} dilation={D,E} "
            "input=real[N,c,y+D*(K-1)+1,x+E*(L-1)+1] weight=real[m,c/G,K,L] kernel={K,L} "
            "offset=real[N,Q*K*L*2,u,v] mask=?real[N,Q*K*L,u,v] grad_output=real[N,m,u,v]"},
    {CONVOLUTIONS,
     "G:1 Q:1 " GROUPS "axes=2 stride={1,1} padding={1,1} dilation={1,1} weight=real[m,c,3,3] "
     "offset=real[n,18,y+1,x+1] input=real[n,c,y+1,x+1] mask=?real[n,9,y+1,x+1] "
     "grad_output=real[n,m,y+1,x+1]"},
    {CONVOLUTIONS,
     GROUPS "axes=3 u:z/S+1 stride={S,1,1} padding={1,0,0} dilation={1,D,1} "
            "offset=real[n,Q*9*K,u,y+1,X] input=real[n,c,z+1,y+1,X+K-1] weight=real[m,c/G,3,1,K] "
            "mask=?real[n,Q*3*K,u,y+1,X] grad_output=real[n,m,u,y+1,X]"},
    /* Long strides, for the CPU's planar strategy. */
    {CONVOLUTIONS,
     GROUPS "axes=2 stride={40,40} padding={1,1} dilation={1,1} weight=real[m,c/G,K,K] "
            "input=real[N,c,K+39,K+79] offset=real[N,Q*K*K*2,2,3] mask=?real[N,Q*K*K,2,3] "
            "grad_output=real[N,m,2,3]"},
};

const recipe_list deform_recipes = {recipes, SURE_COUNT_OF(recipes)};
