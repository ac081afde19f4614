/* Temporal sampling: only edges that are no later than their seed count. */
#include "ops/graph_sampling/cpu/draw.h"
#include "runtime/pacer.h"

enum { ROWS_AHEAD = 8, EDGES_AHEAD = 32, LINES_AHEAD = 4 };

typedef struct {
  int64_t edge, time;
} timed_edge;

static int64_t seed_time(const sure_draw *draw, int64_t row) {
  return draw->sampler->seed_times[sure_seed_of(draw->sampler, draw->keys[row])];
}

/* This and the next return false once they have noted a fault. */
SURE_INLINE bool read_time(const sure_draw *draw, int64_t row, int64_t edge, timed_edge *found) {
  const sure_edge_type *type = draw->type;
  found->edge = edge;
  if (sure_is_given(&type->time)) {
    found->time = sure_read_entry(&type->time, edge);
    return true;
  }
  const int64_t node = sure_read_entry(&type->col, edge);
  if (SURE_UNLIKELY(!sure_is_valid_col(type, node))) {
    sure_note_fault(draw->fault,
                    &(sure_graph_fault){SURE_BAD_COLUMN, row, .edge = edge, .value = node});
    return false;
  }
  found->time = sure_read_entry(&type->target->time, node);
  return true;
}

SURE_INLINE bool in_order(const sure_draw *draw, int64_t row, timed_edge a, timed_edge b) {
  if (SURE_LIKELY(a.time <= b.time))
    return true;
  sure_note_fault(draw->fault,
                  &(sure_graph_fault){SURE_BAD_ORDER, row, a.edge, a.time, b.edge, b.time, 0});
  return false;
}

/* Bisection, in which each time read must lie between those on either side. */
static bool cut_sorted_row(const sure_draw *draw, int64_t row) {
  sure_edge_range *range = &draw->ranges[row];
  const int64_t limit = seed_time(draw, row);
  timed_edge low, high, middle;
  if (!read_time(draw, row, range->first, &low) || !read_time(draw, row, range->end - 1, &high) ||
      !in_order(draw, row, low, high))
    return false;
  if (low.time > limit) {
    range->end = range->first;
  } else if (high.time > limit) {
    while (high.edge - low.edge > 1) {
      if (!read_time(draw, row, low.edge + (high.edge - low.edge) / 2, &middle) ||
          !in_order(draw, row, low, middle) || !in_order(draw, row, middle, high))
        return false;
      *(middle.time <= limit ? &low : &high) = middle;
    }
    range->end = high.edge;
  }
  if (draw->sampler->temporal == SURE_TEMPORAL_LAST && draw->fanout >= 0)
    range->first = sure_max(range->first, range->end - draw->fanout);
  range->population = range->end - range->first;
  return true;
}

/* Counts up to `most` edges that are early enough, and lists them unless `list` is NULL. Returns
 * -1 after a fault or a cancellation. */
static int64_t scan_row(const sure_draw *draw, sure_pacer *pace, int64_t row, int64_t most,
                        int64_t *list) {
  const sure_edge_range range = draw->ranges[row];
  const int64_t limit = seed_time(draw, row);
  int64_t count = 0;
  for (int64_t edge = range.first; edge < range.end && count < most; edge++) {
    timed_edge found;
    if (sure_must_stop(pace, 4) || !read_time(draw, row, edge, &found))
      return -1;
    if (list)
      list[count] = edge;
    count += found.time <= limit;
  }
  return count;
}

static void prefetch_row(const sure_draw *draw, int64_t row) {
  const sure_edge_type *type = draw->type;
  const sure_named_vector *read_first = sure_is_given(&type->time) ? &type->time : &type->col;
  const sure_edge_range *range = &draw->ranges[row];
  if (range->population > 0)
    for (int64_t i = 0; i <= LINES_AHEAD; i++)
      sure_prefetch_entry(read_first, range->first + (range->population - 1) * i / LINES_AHEAD);
}

static void narrow_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const sure_draw *draw = arg;
  sure_pacer pace = {.ctx = draw->ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    if (row + ROWS_AHEAD < end)
      prefetch_row(draw, row + ROWS_AHEAD);
    sure_edge_range *range = &draw->ranges[row];
    if (draw->sampler->temporal == SURE_TEMPORAL_UNSORTED)
      range->population = scan_row(draw, &pace, row, INT64_MAX, NULL);
    if (range->population < 0 || (draw->sampler->temporal != SURE_TEMPORAL_UNSORTED &&
                                  range->population > 0 && !cut_sorted_row(draw, row)))
      return;
  }
}

sure_status sure_narrow_by_time(const sure_draw *draw) {
  return sure_run_pass(draw, draw->block.row_count, 150, narrow_rows, draw);
}

typedef struct {
  const sure_draw *draw;
  int64_t *lists; /* `most_population` for each worker. */
} skip_job;

static void skip_in_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const skip_job *job = arg;
  const sure_draw *draw = job->draw;
  int64_t *list = job->lists + worker * draw->most_population, *edges = draw->block.edges;
  sure_pacer pace = {.ctx = draw->ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    const sure_edge_range range = draw->ranges[row];
    const int64_t count = scan_row(draw, &pace, row, range.population, list);
    if (count >= 0 && count < range.population)
      sure_note_fault(draw->fault, &(sure_graph_fault){.kind = SURE_CHANGED_INPUT, .item = row});
    if (count < range.population)
      return;
    for (int64_t e = draw->block.offsets[row]; e < draw->block.offsets[row + 1]; e++)
      edges[e] = list[edges[e] - range.first];
  }
}

sure_status sure_skip_late_edges(const sure_draw *draw) {
  SURE_SCRATCH_SCOPE(draw->ctx);
  skip_job job = {.draw = draw};
  const int64_t rows = draw->block.row_count, workers = sure_workers(draw->ctx, rows, 150);
  SURE_TRY(SURE_SCRATCH(draw->ctx, job.lists, sure_size_mul(workers, draw->most_population)));
  return sure_run_pass(draw, rows, 150, skip_in_rows, &job);
}

static void check_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const sure_draw *draw = arg;
  const sure_named_vector *times = sure_times_of(draw->type);
  const sure_edge_block *block = &draw->block;
  const bool by_edge = times == &draw->type->time;
  const int64_t *positions = by_edge ? block->edges : block->targets;
  const int64_t mask = by_edge ? INT64_MAX : sure_node_of(draw->sampler, INT64_MAX);
  sure_pacer pace = {.ctx = draw->ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    const int64_t limit = seed_time(draw, row);
    for (int64_t e = block->offsets[row]; e < block->offsets[row + 1]; e++) {
      if (sure_must_stop(&pace, 4))
        return;
      sure_prefetch_entry(times,
                          positions[sure_min(e + EDGES_AHEAD, block->offsets[end] - 1)] & mask);
      const timed_edge drawn = {block->edges[e], sure_read_entry(times, positions[e] & mask)};
      if (SURE_LIKELY(drawn.time <= limit))
        continue;
      timed_edge last;
      if (!read_time(draw, row, draw->ranges[row].end - 1, &last) ||
          !in_order(draw, row, drawn, last))
        return;
    }
  }
}

sure_status sure_check_drawn_times(const sure_draw *draw) {
  return sure_run_pass(draw, draw->block.row_count, sure_row_ns(&draw->block, 6), check_rows, draw);
}
