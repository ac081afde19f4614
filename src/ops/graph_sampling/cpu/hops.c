/* Breadth-first sampling: a hop draws for a whole frontier, then numbers what it reached. */
#include "algo/radix_sort.h"
#include "ops/graph_sampling/cpu/draw.h"
#include "ops/graph_sampling/kernels.h"

sure_status sure_expand_frontier(sure_context *ctx, sure_sampler *s, sure_edge_type *type,
                                 int64_t fanout, int64_t *drawn) {
  const sure_node_type *source = type->source;
  *drawn = 0;
  if (fanout == 0 || source->frontier_begin == source->frontier_end)
    return SURE_OK;
  sure_draw draw = {.ctx = ctx,
                    .sampler = s,
                    .type = type,
                    .fanout = fanout,
                    .heeds_times = sure_times_of(type) != NULL,
                    .block = {.first_row = source->frontier_begin,
                              .row_count = source->frontier_end - source->frontier_begin,
                              .older = type->newest}};
  SURE_TRY(sure_plan_draw(&draw));
  SURE_TRY(sure_draw_edges(&draw));
  if (draw.heeds_times && s->temporal == SURE_TEMPORAL_UNSORTED)
    SURE_TRY(sure_skip_late_edges(&draw));
  SURE_TRY(sure_read_targets(&draw));
  if (draw.heeds_times && s->temporal != SURE_TEMPORAL_UNSORTED)
    SURE_TRY(sure_check_drawn_times(&draw));
  *drawn = sure_edge_count(&draw.block);
  SURE_TRY(sure_number_nodes(ctx, &type->target->map, draw.block.targets, *drawn));
  SURE_TRY(SURE_SCRATCH(ctx, type->newest, 1));
  *type->newest = draw.block;
  type->edge_count += *drawn;
  return SURE_OK;
}

int64_t sure_advance_frontier(sure_node_type *type) {
  type->frontier_begin = type->frontier_end;
  type->frontier_end = sure_node_count(&type->map);
  return type->frontier_end - type->frontier_begin;
}

sure_status sure_sample_hops(sure_context *ctx, sure_sampler *s, const int64_t *fanouts,
                             int64_t hops, int64_t *node_counts, int64_t *edge_counts) {
  for (int64_t hop = 0;; hop++) {
    for (int64_t t = 0; t < s->node_type_count; t++)
      node_counts[t * (hops + 1) + hop] = sure_advance_frontier(&s->node_types[t]);
    if (hop == hops)
      return SURE_OK;
    for (int64_t r = 0; r < s->edge_type_count; r++)
      SURE_TRY(sure_expand_frontier(ctx, s, &s->edge_types[r], fanouts[r * hops + hop],
                                    &edge_counts[r * hops + hop]));
  }
}

sure_status sure_sort_nodes(sure_context *ctx, sure_node_map *map) {
  const int64_t count = sure_node_count(map);
  int64_t *keys = sure_node_keys(map);
  sure_sort_item *items;
  SURE_TRY(SURE_SCRATCH(ctx, items, 2 * count));
  for (int64_t i = 0; i < count; i++)
    items[i] = (sure_sort_item){(uint64_t)keys[i], i};
  sure_radix_sort(ctx, 0, items, items + count, count);
  SURE_TRY(sure_poll(ctx));
  for (int64_t i = 0; i < count; i++)
    keys[i] = (int64_t)items[i].key;
  *map = (sure_node_map){.key_limit = map->key_limit};
  return sure_append_nodes(ctx, map, keys, count);
}
