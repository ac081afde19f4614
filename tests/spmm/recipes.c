/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define CSR "rowptr=offsets[m+1]<e col=index[e]<n "
#define FACTORS                                                                                    \
  "rowptr_a=offsets[m+1]<e col_a=index[e]<k value_a=?unit[e] rowptr_b=offsets[k+1]<f "             \
  "value_b=?unit[f] value=? "
#define SORTS "coo_summary coo_sort coo_coalesce"

static const recipe recipes[] = {
    {"spmm", CSR "value=?real[e] mat=real[n,c] reduce=R-1"},
    {"spmm", CSR "value=real[e,h] mat=real[B,n,h,c] reduce=R-1"},
    {"spmm_winners", CSR "value=?real[e] mat=real[B,n,c] reduce=2+R/3"},
    {"spmm_winners", CSR "value=real[e,H] mat=real[n,H,c] reduce=2+R/3"},
    {"spmm_winners_backward",
     CSR "value=?real[e] mat=real[B,n,c] columns=n arg=index[B,m,c]<e+1 grad=real[B,m,c]"},
    {"spmm_winners_backward",
     CSR "value=real[e,H] mat=real[n,H,c] columns=n arg=index[m,H,c]<e+1 grad=real[m,H,c]"},
    {"spmm_transposed", CSR "value=?real[e] mat=real[B,m,c] columns=n"},
    {"spmm_transposed",
     CSR "value=real[e,H] mat=real[m,H,c] columns=n colptr=offsets[n+1]<e order=order[e]"},
    {"sddmm", CSR "a=real[m,c] b=real[n,c] heads=0"},
    {"sddmm", CSR "a=real[B,m,H,c] b=real[B,n,H,c]"},
    {"spspmm", FACTORS "col_b=index[f]<n"},
    {"spspmm", FACTORS "col_b=index[f]<n*50000"},
    {"spspmm_backward",
     FACTORS "col_b=index[f]<n rowptr=offsets[m+1]<g col=sorted[g]<n grad=unit[g]"},
    {"ind2ptr", "index=sorted[e]<m size=m"},
    {"ptr2ind", "ptr=offsets[m+1]<e length=e"},
    {SORTS, "row=index[e]<m col=index[e]<n rows=?m columns=?n rowptr=? out_col=?"},
    {SORTS, "row=sorted[e]<m col=sorted[e]<n rows=?m columns=?n rowptr=?"},
    {"coo_sort", "row=index[e]<m*40 col=index[e]<n rows=?m*40 out_row=?"},
    {"coo_select", "row=index[e]<m col=index[e]<n mask=?index[e]<2@bool row_mask=?index[m]<3 "
                   "col_mask=?index[n]<2@uint8"},
    {"coo_diagonal", "row=sorted[e]<m col=index[e]<n rows=?m columns=?n offset=k-j"},
    {"csr_select_rows", CSR "index=index[s]<m"},
};

const recipe_list spmm_recipes = {recipes, SURE_COUNT_OF(recipes)};
