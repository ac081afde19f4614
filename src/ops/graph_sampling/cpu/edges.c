/* The passes of a draw that read `rowptr` and `col`, and those over a finished block.
 *
 * A draw reads each row's range of edges, picks among them (draw.c), and only then reads the picked
 * edges' targets. Each pass knows its addresses in advance, so it prefetches them, and the cache
 * misses of a large graph overlap. A block's rows are then written out, and may be sorted by
 * target. */
#include "algo/bisect.h"
#include "algo/radix_sort.h"
#include "algo/random.h"
#include "check/shapes.h"
#include "ops/graph_sampling/cpu/draw.h"
#include "ops/graph_sampling/kernels.h"

enum { ROWS_AHEAD = 16, EDGES_AHEAD = 64, POLL_EVERY = 1 << 18, MOST_FOR_INSERTION = 96 };

sure_status sure_run_pass(const sure_draw *draw, int64_t count, double item_ns, sure_task task,
                          const void *arg) {
  SURE_TRY(sure_parallel_for(draw->ctx, count, item_ns, task, arg));
  return sure_report_fault(draw->ctx, draw->type, &draw->fault->first);
}

static void read_ranges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sure_draw *draw = arg;
  const sure_named_vector *rowptr = &draw->type->rowptr;
  const int64_t edge_count = sure_length(&draw->type->col);
  for (int64_t row = begin; row < end; row++) {
    const int64_t later = draw->keys[sure_min(row + ROWS_AHEAD, end - 1)];
    sure_prefetch_entry(rowptr, sure_node_of(draw->sampler, later));
    const int64_t node = sure_node_of(draw->sampler, draw->keys[row]);
    const int64_t first = sure_read_entry(rowptr, node), last = sure_read_entry(rowptr, node + 1);
    if (first < 0 || last < first || last > edge_count) {
      sure_note_fault(draw->fault, &(sure_graph_fault){SURE_BAD_BOUNDARY, row, .edge = first,
                                                       .value = node, .other_edge = last});
      return;
    }
    draw->ranges[row] = (sure_edge_range){first, last, last - first};
  }
}

sure_status sure_plan_draw(sure_draw *draw) {
  sure_context *ctx = draw->ctx;
  const int64_t rows = draw->block.row_count;
  draw->keys = sure_node_keys(&draw->type->source->map) + draw->block.first_row;
  SURE_TRY(SURE_SCRATCH(ctx, draw->fault, 1));
  *draw->fault = (sure_first_fault){0};
  SURE_TRY(SURE_SCRATCH(ctx, draw->ranges, rows));
  SURE_TRY(SURE_SCRATCH(ctx, draw->block.offsets, rows + 1));
  SURE_TRY(sure_run_pass(draw, rows, 8, read_ranges, draw));
  if (draw->heeds_times)
    SURE_TRY(sure_narrow_by_time(draw));
  int64_t total = 0, most = 0;
  for (int64_t row = 0; row < rows; row++) {
    if (row % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const int64_t population = draw->ranges[row].population;
    draw->block.offsets[row] = total;
    total = sure_size_add(total, sure_takes_all(draw, population) ? population : draw->fanout);
    most = sure_max(most, population);
  }
  draw->block.offsets[rows] = total;
  draw->most_population = most;
  sure_blame_size(ctx, "the number of edges", total);
  return SURE_OK;
}

sure_status sure_draw_edges(sure_draw *draw) {
  SURE_TRY(SURE_SCRATCH(draw->ctx, draw->block.edges, sure_edge_count(&draw->block)));
  const uint64_t seed = sure_random_bits(&draw->sampler->stream);
  return SURE_KERNELS(draw->ctx, edge_draw, SURE_F64)->draw(draw, seed);
}

/* Gives each edge its row's value: keys[row] & mask, or the row's local number without keys. */
typedef struct {
  const sure_edge_block *block;
  const int64_t *keys;
  int64_t mask, *out, stride;
} repeat_job;

static void repeat_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const repeat_job job = *(const repeat_job *)arg;
  const int64_t *offsets = job.block->offsets;
  for (int64_t row = sure_last_at_most(offsets, job.block->row_count, begin); begin < end; row++) {
    const int64_t value = job.keys ? job.keys[row] & job.mask : job.block->first_row + row;
    for (const int64_t stop = sure_min(offsets[row + 1], end); begin < stop; begin++)
      job.out[begin * job.stride] = value;
  }
}

sure_status sure_write_rows(sure_context *ctx, const sure_edge_block *block, int64_t *out,
                            int64_t stride) {
  const repeat_job job = {.block = block, .out = out, .stride = stride};
  return sure_parallel_for(ctx, sure_edge_count(block), 1.5, repeat_rows, &job);
}

static void read_targets(const void *arg, int64_t begin, int64_t end, int worker) {
  const sure_draw *draw = arg;
  const sure_named_vector col = draw->type->col;
  const int64_t *restrict edges = draw->block.edges;
  const bool disjoint = draw->sampler->disjoint;
  if (disjoint) {
    const int64_t seed_bits = ~sure_node_of(draw->sampler, INT64_MAX);
    const repeat_job job = {&draw->block, draw->keys, seed_bits, draw->block.targets, 1};
    repeat_rows(&job, begin, end, worker);
  }
  int64_t *restrict targets = draw->block.targets;
  for (int64_t e = begin; e < end; e++) {
    sure_prefetch_entry(&col, edges[sure_min(e + EDGES_AHEAD, end - 1)]);
    const int64_t node = sure_read_entry(&col, edges[e]);
    if (SURE_UNLIKELY(!sure_is_valid_col(draw->type, node))) {
      sure_note_fault(draw->fault,
                      &(sure_graph_fault){SURE_BAD_COLUMN, e, .edge = edges[e], .value = node});
      return;
    }
    targets[e] = disjoint ? targets[e] | node : node;
  }
}

sure_status sure_read_targets(sure_draw *draw) {
  const int64_t count = sure_edge_count(&draw->block);
  SURE_TRY(SURE_SCRATCH(draw->ctx, draw->block.targets, count));
  return sure_run_pass(draw, count, 6, read_targets, draw);
}

typedef struct {
  sure_context *ctx;
  const sure_edge_block *block;
  sure_sort_item *items;
  int64_t longest; /* Each worker has twice as many items. */
} sort_job;

/* New nodes come in ascending order, so a row is mostly sorted already. */
static void insertion_sort(int64_t *restrict targets, int64_t *restrict edges, int64_t count) {
  for (int64_t i = 1; i < count; i++) {
    const int64_t target = targets[i], edge = edges[i];
    int64_t at = i;
    for (; at > 0 && targets[at - 1] > target; at--) {
      targets[at] = targets[at - 1];
      edges[at] = edges[at - 1];
    }
    targets[at] = target;
    edges[at] = edge;
  }
}

static void sort_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const sort_job *job = arg;
  sure_sort_item *items = job->items + 2 * job->longest * worker;
  for (int64_t row = begin; row < end; row++) {
    const int64_t first = job->block->offsets[row], count = job->block->offsets[row + 1] - first;
    int64_t *targets = job->block->targets + first, *edges = job->block->edges + first;
    if (count <= MOST_FOR_INSERTION) {
      insertion_sort(targets, edges, count);
      continue;
    }
    for (int64_t i = 0; i < count; i++)
      items[i] = (sure_sort_item){(uint64_t)targets[i], edges[i]};
    sure_radix_sort(job->ctx, worker, items, items + job->longest, count);
    for (int64_t i = 0; i < count; i++) {
      targets[i] = (int64_t)items[i].key;
      edges[i] = items[i].index;
    }
  }
}

sure_status sure_sort_block(sure_context *ctx, const sure_edge_block *block) {
  SURE_SCRATCH_SCOPE(ctx);
  sort_job job = {.ctx = ctx, .block = block};
  for (int64_t row = 0; row < block->row_count; row++)
    job.longest = sure_max(job.longest, block->offsets[row + 1] - block->offsets[row]);
  SURE_TRY(sure_check_amount(ctx, "a sampled row", job.longest, "edges", UINT32_MAX));
  const double row_ns = sure_row_ns(block, 10);
  SURE_TRY(
      SURE_SCRATCH(ctx, job.items, 2 * job.longest * sure_workers(ctx, block->row_count, row_ns)));
  return sure_parallel_for(ctx, block->row_count, row_ns, sort_rows, &job);
}
