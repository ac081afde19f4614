/* One draw: the edges of one type that leave consecutive local nodes. Each step is a pass over all
 * its rows or edges, so that the next addresses are known early enough to prefetch them. */
#ifndef SURE_OPS_GRAPH_SAMPLING_DRAW_H
#define SURE_OPS_GRAPH_SAMPLING_DRAW_H

#include "ops/graph_sampling/check.h"
#include "runtime/isa.h"

/* The edges from `first` up to `end`, of which `population` may be drawn. */
typedef struct {
  int64_t first, end, population;
} sure_edge_range;

typedef struct {
  sure_context *ctx;
  sure_sampler *sampler;
  const sure_edge_type *type;
  int64_t fanout; /* -1 for all. */
  bool heeds_times;
  sure_edge_block block;

  /* sure_plan_draw() sets these. */
  const int64_t *keys; /* Of the rows. */
  sure_edge_range *ranges;
  int64_t most_population;
  sure_first_fault *fault;
} sure_draw;

SURE_INLINE bool sure_takes_all(const sure_draw *draw, int64_t population) {
  const bool may_repeat = draw->sampler->replace && !draw->sampler->takes_small_rows_whole;
  return draw->fanout < 0 || population <= (may_repeat ? 0 : draw->fanout);
}

/* Finds each row's range and the block's offsets. */
SURE_MUST_CHECK sure_status sure_plan_draw(sure_draw *draw);

/* Allocates and draws the block's `edges`. */
SURE_MUST_CHECK sure_status sure_draw_edges(sure_draw *draw);

/* Allocates the block's `targets`, and sets them to the keys that its edges lead to. */
SURE_MUST_CHECK sure_status sure_read_targets(sure_draw *draw);

/* sure_parallel_for(), which then reports the first fault that a task noted. */
SURE_MUST_CHECK sure_status sure_run_pass(const sure_draw *draw, int64_t count, double item_ns,
                                          sure_task task, const void *arg);

/* For `item_ns`: the time of an average row. */
SURE_INLINE double sure_row_ns(const sure_edge_block *block, double edge_ns) {
  return 10 + edge_ns * (double)sure_edge_count(block) / (double)sure_max(block->row_count, 1);
}

/* cpu/times.c: narrows each range to the edges that are no later than the row's seed. */
SURE_MUST_CHECK sure_status sure_narrow_by_time(const sure_draw *draw);

/* For unsorted times: an edge drawn as first + i becomes the i-th of its row that counts. */
SURE_MUST_CHECK sure_status sure_skip_late_edges(const sure_draw *draw);

/* For sorted times: refuses a drawn edge that is too late, as only an unsorted row can give. */
SURE_MUST_CHECK sure_status sure_check_drawn_times(const sure_draw *draw);

typedef struct {
  /* Fills the block's `edges`, each row's from [first, first + population). */
  sure_status (*draw)(const sure_draw *draw, uint64_t seed);
} sure_edge_draw_kernels;

extern sure_variants sure_edge_draw_variants;

#endif
