/* For an index that names few of many slots: the CPU works on the occupied slots alone. */
#ifndef SURE_OPS_SCATTER_SPARSE_H
#define SURE_OPS_SCATTER_SPARSE_H

#include "ops/scatter/kernels.h"

/* Whether most slots are sure to be empty, and visiting them would cost more than renumbering. */
static inline bool sure_is_sparse(const sure_slot_problem *problem) {
  return problem->form != SURE_SLOTS_CSR && problem->length > 0 && problem->length < 1 << 28 &&
         problem->slot_count >= sure_max(8 * problem->length, 96);
}

/* The same problem with the occupied slots renumbered from 0, in order of first appearance. */
typedef struct {
  sure_slot_problem problem;
  sure_tensor slots; /* The old number of each new slot; the old N where a row has no more. */
} sure_compact_problem;

/* Renumbers the index only, which is all that a result in the shape of `src` needs. */
SURE_MUST_CHECK sure_status sure_renumber_slots(sure_context *ctx, const sure_slot_problem *problem,
                                                sure_compact_problem *compact);

/* Also gathers the occupied slots of `initial`, and puts `out` and `arg` in scratch memory. */
SURE_MUST_CHECK sure_status sure_compact_slots(sure_context *ctx, const sure_slot_problem *problem,
                                               sure_compact_problem *compact);

/* Writes the compact results to their slots. The others get `initial`, or else `empty_value`. */
SURE_MUST_CHECK sure_status sure_expand_slots(sure_context *ctx, const sure_slot_problem *problem,
                                              const sure_compact_problem *compact,
                                              int64_t empty_value);

#endif
