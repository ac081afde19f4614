/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define PADDING "pad_x0=P-2 pad_x1=K+Q pad_y0=L+R pad_y1=S-2 "

static const recipe recipes[] = {
    {"upfirdn2d", PADDING "input=real[n,C,y+1,x+1] kernel=real[L,K] up_x=U up_y=V down_x=D "
                          "down_y=E"},
    {"upfirdn2d", PADDING "input=real[N,c,y+1,x+1] kernel=real[1,K] up_x=u+1 up_y=V down_x=d+1 "
                          "down_y=e+1"},
    {"upfirdn2d", "u:U/3+1 d:D/3+1 input=real[N,C,y+1,x+1] kernel=real[4,4] up_x=u up_y=u down_x=d "
                  "down_y=d pad_x0=P-1 pad_x1=3 pad_y0=Q-2 pad_y1=4"},
    {"upfirdn2d",
     PADDING "input=real[N+3,c+5,Y,X] kernel=real[L,K] up_x=U up_y=V down_x=D down_y=E"},
    {"bias_act", "input=real[n,c,y,X] bias=?real[c] reference=?real[n,c,y,X] "
                 "negative_slope=positive scale=positive"},
    {"bias_act", "input=real[n,c] bias=?real[c] negative_slope=positive scale=positive"},
    {"bias_act_backward", "grad_output=real[n,c,y,X] reference=real[n,c,y,X] "
                          "negative_slope=positive scale=positive"},
};

const recipe_list filters_recipes = {recipes, SURE_COUNT_OF(recipes)};
