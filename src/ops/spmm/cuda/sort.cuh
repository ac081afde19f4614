/* Sorting a matrix's entries on a GPU, by the radix sort of cuda/arrays.cuh. */
#ifndef SURE_OPS_SPMM_CUDA_SORT_CUH
#define SURE_OPS_SPMM_CUDA_SORT_CUH

#include "cuda/arrays.cuh"
extern "C" {
#include "ops/spmm/formulas.h"
}

namespace sure {

/* The `sort` of sure_sparse_structure_kernels. */
SURE_MUST_CHECK sure_status sort_entries(sure_context *ctx, const sure_coo *matrix, bool by_column,
                                         const sure_sorted_entries *out);

} // namespace sure

#endif
