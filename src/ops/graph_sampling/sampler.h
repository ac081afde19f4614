/* The state of one call. Every graph is heterogeneous here: a plain one has one type of node and
 * one of edge. All of it lives in scratch memory. */
#ifndef SURE_OPS_GRAPH_SAMPLING_SAMPLER_H
#define SURE_OPS_GRAPH_SAMPLING_SAMPLER_H

#include "check/values.h"
#include "ops/graph_sampling/cpu/node_map.h"
#include "sureops/graph_sampling.h"

/* A 1-D input whose values are unchecked, with its name for messages, such as "col[2]". */
typedef struct {
  sure_tensor view; /* Zeroed if it was not given. */
  char name[40];
} sure_named_vector;

SURE_INLINE bool sure_is_given(const sure_named_vector *v) {
  return v->view.dtype != SURE_NO_DTYPE;
}

SURE_INLINE int64_t sure_length(const sure_named_vector *v) { return v->view.shape[0]; }

SURE_INLINE int64_t sure_read_entry(const sure_named_vector *v, int64_t i) {
  return sure_read_index(&v->view, i * v->view.stride[0]);
}

SURE_INLINE void sure_prefetch_entry(const sure_named_vector *v, int64_t i) {
  const int64_t size = v->view.dtype == SURE_I64 ? 8 : 4;
  __builtin_prefetch((const char *)v->view.data + i * v->view.stride[0] * size);
}

typedef struct {
  sure_named_vector seeds, time, seed_time;
  const sure_named_vector *sized_by; /* What says how many nodes there are, or NULL. */
  char owner[64];                    /* For `rule`. */
  sure_index_rule rule;
  sure_node_map map;
  int64_t frontier_begin, frontier_end; /* The local nodes that the next hop expands. */
} sure_node_type;

/* Edges of the subgraph that leave consecutive local nodes. */
typedef struct sure_edge_block {
  int64_t first_row, row_count;
  int64_t *offsets; /* [row_count + 1] */
  int64_t *edges;   /* Positions in `col`. */
  int64_t *targets; /* Keys at first, then local numbers. */
  struct sure_edge_block *older;
} sure_edge_block;

SURE_INLINE int64_t sure_edge_count(const sure_edge_block *block) {
  return block->offsets[block->row_count];
}

typedef struct {
  sure_named_vector rowptr, col, time, weight;
  sure_node_type *source, *target;
  sure_index_rule col_rule;
  sure_edge_block *newest;
  int64_t edge_count; /* Of all its blocks. */
} sure_edge_type;

/* A node's key is its number in the graph. With `disjoint`, its seed's position lies above that,
 * from bit `node_bits` up. */
typedef struct {
  sure_node_type *node_types;
  sure_edge_type *edge_types;
  int64_t node_type_count, edge_type_count;
  bool replace, disjoint;
  bool takes_small_rows_whole; /* Even with `replace`. */
  sure_temporal temporal;
  int node_bits;
  int64_t *seed_times; /* By position, or NULL without times. */
  uint64_t stream;
} sure_sampler;

SURE_INLINE int64_t sure_node_of(const sure_sampler *s, int64_t key) {
  return key & (INT64_MAX >> (63 - s->node_bits));
}

SURE_INLINE int64_t sure_seed_of(const sure_sampler *s, int64_t key) { return key >> s->node_bits; }

/* The times that decide which edges of this type count, or NULL. */
SURE_INLINE const sure_named_vector *sure_times_of(const sure_edge_type *type) {
  if (sure_is_given(&type->time))
    return &type->time;
  return sure_is_given(&type->target->time) ? &type->target->time : NULL;
}

SURE_INLINE bool sure_is_valid_col(const sure_edge_type *type, int64_t node) {
  return node >= 0 && node <= type->col_rule.greatest;
}

#endif
