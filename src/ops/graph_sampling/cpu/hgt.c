/* HGSampling, from Hu et al., "Heterogeneous Graph Transformer". */
#include <math.h>

#include "algo/weighted_sample.h"
#include "ops/graph_sampling/cpu/draw.h"
#include "ops/graph_sampling/kernels.h"

enum { MOST_NEIGHBORS = 50, POLL_EVERY = 1 << 14 };

/* Every node of one type that has been met. One that is in the subgraph has a budget of -infinity,
 * which no share changes. */
typedef struct {
  sure_node_map map;
  double *budgets;
  int64_t count, capacity; /* Of `budgets`. */
} candidates;

/* Gives the nodes that are new to the map a budget. */
static sure_status start_budgets(sure_context *ctx, candidates *met, double budget) {
  if (met->capacity < met->map.table.capacity) {
    const double *old = met->budgets;
    met->capacity = met->map.table.capacity;
    SURE_TRY(SURE_SCRATCH(ctx, met->budgets, met->capacity));
    if (met->count)
      memcpy(met->budgets, old, (size_t)met->count * sizeof *old);
  }
  while (met->count < sure_node_count(&met->map))
    met->budgets[met->count++] = budget;
  return SURE_OK;
}

static sure_status share_budgets(sure_context *ctx, sure_sampler *s, const sure_edge_type *type,
                                 candidates *met) {
  const sure_node_type *source = type->source;
  sure_draw draw = {.ctx = ctx,
                    .sampler = s,
                    .type = type,
                    .fanout = MOST_NEIGHBORS,
                    .block = {.first_row = source->frontier_begin,
                              .row_count = source->frontier_end - source->frontier_begin}};
  const sure_edge_block *block = &draw.block;
  if (block->row_count == 0)
    return SURE_OK;
  SURE_TRY(sure_plan_draw(&draw));
  SURE_TRY(sure_draw_edges(&draw));
  SURE_TRY(sure_read_targets(&draw));
  SURE_TRY(sure_number_nodes(ctx, &met->map, block->targets, sure_edge_count(block)));
  SURE_TRY(start_budgets(ctx, met, 0));
  for (int64_t row = 0; row < block->row_count; row++) {
    if (row % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const int64_t first = block->offsets[row], end = block->offsets[row + 1];
    const double share = 1 / (double)sure_max(end - first, 1);
    for (int64_t e = first; e < end; e++)
      met->budgets[block->targets[e]] += share;
  }
  return SURE_OK;
}

/* Sets `picks` to the keys of `*count` candidates, or of all that have a budget. */
static sure_status pick_candidates(sure_context *ctx, sure_sampler *s, candidates *met,
                                   int64_t *count, int64_t *picks) {
  SURE_SCRATCH_SCOPE(ctx);
  double *tree;
  SURE_TRY(SURE_SCRATCH(ctx, tree, 2 * met->count));
  int64_t open = 0;
  for (int64_t i = 0; i < met->count; i++) {
    const double budget = met->budgets[i] > 0 ? met->budgets[i] : 0;
    tree[met->count + i] = budget * budget;
    picks[open] = i;
    open += budget > 0;
  }
  if (*count < 0 || *count >= open) {
    *count = open;
  } else {
    sure_pacer pace = {.ctx = ctx};
    sure_sample_weighted(&pace, &s->stream, 0, met->count, *count, false, tree, picks);
  }
  SURE_TRY(sure_poll(ctx));
  for (int64_t i = 0; i < *count; i++) {
    met->budgets[picks[i]] = -INFINITY;
    picks[i] = sure_node_keys(&met->map)[picks[i]];
  }
  return SURE_OK;
}

sure_status sure_sample_by_budget(sure_context *ctx, sure_sampler *s, const int64_t *counts,
                                  int64_t hops) {
  candidates *met;
  SURE_TRY(SURE_SCRATCH(ctx, met, s->node_type_count));
  for (int64_t t = 0; t < s->node_type_count; t++) {
    const sure_node_map *seeds = &s->node_types[t].map;
    met[t] = (candidates){.map = {.key_limit = seeds->key_limit}};
    SURE_TRY(sure_append_nodes(ctx, &met[t].map, sure_node_keys(seeds), sure_node_count(seeds)));
    SURE_TRY(start_budgets(ctx, &met[t], -INFINITY));
  }
  for (int64_t hop = 0; hop < hops; hop++) {
    for (int64_t t = 0; t < s->node_type_count; t++)
      sure_advance_frontier(&s->node_types[t]);
    for (const sure_edge_type *type = s->edge_types; type < s->edge_types + s->edge_type_count;
         type++)
      SURE_TRY(share_budgets(ctx, s, type, &met[type->target - s->node_types]));
    for (int64_t t = 0; t < s->node_type_count; t++) {
      int64_t count = counts[t * hops + hop], *picks;
      SURE_TRY(SURE_SCRATCH(ctx, picks, met[t].count));
      SURE_TRY(pick_candidates(ctx, s, &met[t], &count, picks));
      SURE_TRY(sure_append_nodes(ctx, &s->node_types[t].map, picks, count));
    }
  }
  for (int64_t r = 0; r < s->edge_type_count; r++)
    SURE_TRY(sure_induce(ctx, s, &s->edge_types[r], MOST_NEIGHBORS));
  return SURE_OK;
}
