/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define REDUCTIONS "reduce_slots softmax_slots logsumexp_slots std_slots"
#define SLOTS "slots=0 reduce=R/2 arg=none "
#define WINNERS "reduce=2+R/2-R/4 arg=? "

static const recipe recipes[] = {
    {REDUCTIONS, "src=real[e,c] index=index[e]<n dim=0 dim_size=?n initial=?real[n,c] " SLOTS},
    {REDUCTIONS, "src=real[b,e,c] index=index[e]<n dim=1 dim_size=?n initial=?real[b,n,c] " SLOTS},
    {REDUCTIONS, "src=real[b,e] index=index[b,e]<n dim=-1 dim_size=?n initial=?real[b,n] " SLOTS},
    {REDUCTIONS, "src=real[e,c] index=index[e,c]<n dim=0 dim_size=?n initial=?real[n,c] " SLOTS},
    {REDUCTIONS, "src=real[e] index=index[e]<n dim=0 dim_size=?n initial=?real[n] " SLOTS},
    {REDUCTIONS, "src=real[A,B,e,C,1,D,1,c] index=index[A,1,e]<n dim=2 dim_size=?n " SLOTS},
    {"reduce_slots", "src=real[e,c] index=index[e]<n dim=0 initial=?real[n,c] slots=0 arg=none"},
    {"reduce_slots", "src=real[e,c] index=index[e]<n dim=0 initial=?real[n,c] slots=0 " WINNERS},
    {"reduce_slots", "src=real[e,c] index=index[e,c]<n dim=0 initial=?real[n,c] slots=0 " WINNERS},
    {"reduce_slots", "src=real[e] index=index[e]<n dim=0 initial=?real[n] slots=0 " WINNERS},
    {"reduce_slots", "src=real[b,e] index=index[b,e]<n dim=1 initial=?real[b,n] slots=0 arg=none"},
    {"reduce_slots", "src=real[e,c] index=sorted[e]<n initial=?real[n,c] slots=1 arg=none"},
    {"reduce_slots", "src=real[b,e] index=sorted[b,e]<n dim_size=?n slots=1 " WINNERS},
    {"reduce_slots", "src=real[e,c] index=offsets[n+1]<e initial=?real[n,c] slots=2 arg=none"},
    {"reduce_slots", "src=real[b,e,c] index=sorted[b,n]<e+1 slots=2 " WINNERS},
    {"gather_slots", "src=real[n,c] index=index[e]<n dim=0 slots=S/2 length=?e initial=?real[e,c]"},
    {"gather_slots", "src=real[b,n,c] index=index[b,e]<n dim=1 slots=S/2 length=?e"},
    {"gather_slots", "src=real[n,c] index=index[e,c]<n dim=0 slots=0"},
    {"gather_slots", "src=real[n,c] index=sorted[n+1]<e+1 slots=2 length=?e initial=?real[e,c]"},
    {"gather_slots", "src=real[b,n] index=offsets[b,n+1]<e slots=2 length=?e"},
    {"place_winners", "src=real[b,n,c] arg=index[b,n,c]<e+1@int64 dim=1 length=e"},
    {"take_winners", "src=real[b,e,c] arg=index[b,n,c]<e+1@int64 dim=1"},
};

const recipe_list scatter_recipes = {recipes, SURE_COUNT_OF(recipes)};
