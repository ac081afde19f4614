/* Links by tap and target row, as an output-stationary kernel reads them. */
#ifndef SURE_OPS_SPARSE_CONV_CUDA_LINK_TABLE_CUH
#define SURE_OPS_SPARSE_CONV_CUDA_LINK_TABLE_CUH

#include "cuda/arrays.cuh"
extern "C" {
#include "ops/sparse_conv/kernels.h"
}

namespace sure {

/* A tap and row have at most one link, unless voxels repeat. Further links are chained. */
struct link_table {
  const int32_t *source;
  int32_t *heads; /* [taps][rows]. */
  int32_t *next;  /* [links]. Both hold a link, or -1. */
  int64_t rows, taps;

  SURE_DEVICE int first_link(int64_t tap, int64_t row) const { return heads[tap * rows + row]; }
};

/* The position in `heads` for link e, or -1 if it is in no tap. */
SURE_DEVICE int64_t slot_of(const sure_links &links, int64_t rows, int64_t e) {
  const int64_t tap =
      partition_point(links.taps + 1, [&](int64_t t) { return links.ptr[t] <= e; }) - 1;
  return sure_in_range(tap, links.taps) ? tap * rows + links.target[e] : -1;
}

/* Chains in the order of the links, which fixes that of the sums. */
inline sure_status chain_in_order(sure_context *ctx, const sure_links links,
                                  const link_table table) {
  const uint64_t no_slot = (uint64_t)(table.taps * table.rows);
  uint64_t *slots;
  const int64_t *order;
  SURE_TRY(scratch(ctx, &slots, links.count));
  SURE_TRY(for_each(ctx, links.count, [=] __device__(int64_t e) {
    const int64_t slot = slot_of(links, table.rows, e);
    slots[e] = slot < 0 ? no_slot : (uint64_t)slot;
  }));
  SURE_TRY(sort_keys(ctx, slots, links.count, no_slot, &order));
  return for_each(ctx, links.count, [=] __device__(int64_t i) {
    const bool goes_on = i + 1 < links.count && slots[i + 1] == slots[i];
    table.next[order[i]] = goes_on ? (int32_t)order[i + 1] : -1;
    if (slots[i] != no_slot && (i == 0 || slots[i - 1] != slots[i]))
      table.heads[slots[i]] = (int32_t)order[i];
  });
}

inline sure_status chain_in_any_order(sure_context *ctx, const sure_links links,
                                      const link_table table) {
  return for_each(ctx, links.count, [=] __device__(int64_t e) {
    const int64_t slot = slot_of(links, table.rows, e);
    if (slot >= 0)
      table.next[e] = atomicExch(&table.heads[slot], (int)e);
  });
}

inline sure_status build_link_table(sure_context *ctx, const sure_links &links, int64_t rows,
                                    link_table *table) {
  *table = {links.source, nullptr, nullptr, rows, links.taps};
  SURE_TRY(scratch(ctx, &table->heads, links.taps * rows));
  SURE_TRY(scratch(ctx, &table->next, links.count));
  SURE_TRY(fill(ctx, table->heads, links.taps * rows, -1));
  return (ctx->deterministic ? chain_in_order : chain_in_any_order)(ctx, links, *table);
}

} // namespace sure

#endif
