/* The subgraph that the sampled nodes induce. One pass looks up the end of every edge that leaves
 * them, and keeps a bit for each. Later passes touch only the edges whose bits are set. */
#include "ops/graph_sampling/cpu/draw.h"
#include "ops/graph_sampling/kernels.h"
#include "runtime/pacer.h"

enum { WORD = 64, ROWS_AHEAD = 4, KEYS_AHEAD = 16 };

typedef struct {
  const sure_draw *all; /* If its block has no `edges`, they are whole rows. */
  uint64_t *bits;
  sure_edge_block kept;
} induce_job;

/* Each row starts a word, so no two threads share one. */
static uint64_t *bits_of(const induce_job *job, int64_t row) {
  return job->bits + job->all->block.offsets[row] / WORD + row;
}

static int64_t length_of(const sure_draw *all, int64_t row) {
  return all->block.offsets[row + 1] - all->block.offsets[row];
}

SURE_INLINE int64_t edge_of(const sure_draw *all, int64_t row, int64_t i) {
  return all->block.edges ? all->block.edges[all->block.offsets[row] + i]
                          : all->ranges[row].first + i;
}

static void mark_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  const induce_job *job = arg;
  const sure_draw *all = job->all;
  const sure_node_map map = all->type->target->map;
  const sure_named_vector col = all->type->col;
  sure_pacer pace = {.ctx = all->ctx, .worker = worker};
  for (int64_t row = begin; row < end; row++) {
    const int64_t later = sure_min(row + ROWS_AHEAD, end - 1), length = length_of(all, row);
    for (int64_t i = 0; i < sure_min(length_of(all, later), WORD); i += 8)
      sure_prefetch_entry(&col, edge_of(all, later, i));
    const int64_t seed_bits = all->keys[row] - sure_node_of(all->sampler, all->keys[row]);
    int64_t kept = 0;
    for (int64_t first = 0; first < length; first += WORD) {
      if (sure_must_stop(&pace, 4 * WORD))
        return;
      const int count = (int)sure_min(WORD, length - first);
      int64_t keys[WORD];
      uint64_t slots[WORD], word = 0;
      for (int i = 0; i < count; i++) {
        const int64_t edge = edge_of(all, row, first + i), node = sure_read_entry(&col, edge);
        if (SURE_UNLIKELY(!sure_is_valid_col(all->type, node))) {
          sure_note_fault(all->fault,
                          &(sure_graph_fault){SURE_BAD_COLUMN, row, .edge = edge, .value = node});
          return;
        }
        keys[i] = seed_bits | node;
        slots[i] = sure_first_slot(&map, keys[i]);
        __builtin_prefetch(&map.table.slots[slots[i]]);
      }
      for (int i = 0; i < count; i++) {
        const bool found = *sure_find_slot(&map, keys[i], slots[i]) != 0;
        word |= (uint64_t)found << i;
        kept += found;
      }
      bits_of(job, row)[first / WORD] = word;
    }
    job->kept.offsets[row + 1] = kept;
  }
}

static void list_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  const induce_job *job = arg;
  sure_pacer pace = {.ctx = job->all->ctx, .worker = worker};
  int64_t *out = job->kept.edges + job->kept.offsets[begin];
  for (int64_t row = begin; row < end; row++) {
    const uint64_t *bits = bits_of(job, row);
    for (int64_t first = 0; first < length_of(job->all, row); first += WORD) {
      if (sure_must_stop(&pace, WORD))
        return;
      for (uint64_t word = bits[first / WORD]; word; word &= word - 1)
        *out++ = edge_of(job->all, row, first + __builtin_ctzll(word));
    }
  }
}

static void find_targets(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sure_draw *draw = arg;
  const sure_node_map map = draw->type->target->map;
  int64_t *targets = draw->block.targets;
  for (int64_t e = begin; e < end; e++) {
    const int64_t later = targets[sure_min(e + KEYS_AHEAD, end - 1)];
    __builtin_prefetch(&map.table.slots[sure_first_slot(&map, later)]);
    targets[e] = sure_max(sure_find_node(&map, targets[e]), 0); /* `col` may have changed. */
  }
}

sure_status sure_induce(sure_context *ctx, sure_sampler *s, sure_edge_type *type, int64_t most) {
  const int64_t rows = sure_node_count(&type->source->map);
  sure_draw draw = {
      .ctx = ctx, .sampler = s, .type = type, .fanout = most, .block = {.row_count = rows}};
  SURE_TRY(sure_plan_draw(&draw));
  if (!sure_takes_all(&draw, draw.most_population))
    SURE_TRY(sure_draw_edges(&draw));

  induce_job job = {.all = &draw, .kept = {.row_count = rows}};
  SURE_TRY(SURE_SCRATCH(ctx, job.bits, sure_edge_count(&draw.block) / WORD + rows));
  SURE_TRY(SURE_SCRATCH(ctx, job.kept.offsets, rows + 1));
  SURE_TRY(sure_run_pass(&draw, rows, sure_row_ns(&draw.block, 5), mark_edges, &job));
  job.kept.offsets[0] = 0;
  for (int64_t row = 0; row < rows; row++)
    job.kept.offsets[row + 1] += job.kept.offsets[row];
  type->edge_count = sure_edge_count(&job.kept);
  SURE_TRY(SURE_SCRATCH(ctx, job.kept.edges, type->edge_count));
  SURE_TRY(sure_parallel_for(ctx, rows, sure_row_ns(&job.kept, 2), list_edges, &job));

  draw.block = job.kept;
  SURE_TRY(sure_read_targets(&draw));
  SURE_TRY(sure_parallel_for(ctx, type->edge_count, 6, find_targets, &draw));
  SURE_TRY(SURE_SCRATCH(ctx, type->newest, 1));
  *type->newest = draw.block;
  return SURE_OK;
}
