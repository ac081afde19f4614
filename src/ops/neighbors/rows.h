/* The dispatch of a search whose result is a row of `k` slots for each query. */
#ifndef SURE_OPS_NEIGHBORS_ROWS_H
#define SURE_OPS_NEIGHBORS_ROWS_H

#include "ops/neighbors/kernels.h"

/* Fills results that have been checked or allocated, in any layout. `distance` may be NULL. */
SURE_MUST_CHECK sure_status sure_fill_rows(sure_context *ctx, const sure_search *search,
                                           double padding, const sure_tensor *index,
                                           const sure_tensor *distance);

#endif
