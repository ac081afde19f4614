#include "ops/graph_sampling/results.h"

#include "check/shapes.h"
#include "ops/graph_sampling/kernels.h"
#include "runtime/copy.h"
#include "runtime/parallel.h"

static sure_status copy_into(sure_context *ctx, const sure_tensor *out, int64_t first,
                             const int64_t *values, int64_t count) {
  const sure_tensor from = sure_view(values, SURE_I64, 1, &count);
  const sure_tensor to = sure_narrow(out, 0, first, count);
  return sure_copy(ctx, &to, &from);
}

/* `end` is where the type's edges end in the results. */
static sure_status write_edges(sure_context *ctx, const sure_edge_type *type, int64_t end,
                               const sure_sample_results *results) {
  for (const sure_edge_block *block = type->newest; block; block = block->older) {
    const int64_t count = sure_edge_count(block);
    if (count == 0)
      continue;
    end -= count;
    const sure_tensor *row = results->row;
    if (results->has_row)
      SURE_TRY(
          sure_write_rows(ctx, block, (int64_t *)row->data + end * row->stride[0], row->stride[0]));
    SURE_TRY(copy_into(ctx, results->col, end, block->targets, count));
    SURE_TRY(copy_into(ctx, results->edges, end, block->edges, count));
  }
  return SURE_OK;
}

typedef struct {
  const sure_sampler *sampler;
  const int64_t *keys;
  sure_tensor out;
} node_job;

static void write_nodes(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const node_job job = *(const node_job *)arg;
  const sure_sampler s = *job.sampler;
  int64_t *out = job.out.data;
  const int64_t last_column = job.out.ndim == 2 ? job.out.stride[1] : 0;
  for (int64_t i = begin; i < end; i++) {
    if (job.out.ndim == 2)
      out[i * job.out.stride[0]] = sure_seed_of(&s, job.keys[i]);
    out[i * job.out.stride[0] + last_column] = sure_node_of(&s, job.keys[i]);
  }
}

static sure_status make_outputs(sure_context *ctx, const sure_sampler *s,
                                const sure_sample_results *results) {
  int64_t edges = 0, nodes[2] = {0, 2};
  for (int64_t r = 0; r < s->edge_type_count; r++)
    edges += s->edge_types[r].edge_count;
  for (int64_t t = 0; t < s->node_type_count; t++)
    nodes[0] += sure_node_count(&s->node_types[t].map);
  if (results->has_row)
    SURE_TRY(sure_output(ctx, "out_row", results->row, SURE_I64, 1, &edges));
  SURE_TRY(sure_output(ctx, "out_col", results->col, SURE_I64, 1, &edges));
  SURE_TRY(sure_output(ctx, "edges", results->edges, SURE_I64, 1, &edges));
  if (results->has_nodes)
    SURE_TRY(
        sure_output(ctx, "nodes", results->nodes, SURE_I64, 1 + results->nodes_name_seeds, nodes));
  for (int64_t i = 0; i < SURE_COUNT_OF(results->ready); i++) {
    const sure_ready_result *ready = &results->ready[i];
    if (ready->name)
      SURE_TRY(sure_output(ctx, ready->name, ready->out, SURE_I64, ready->ndim, ready->shape));
  }
  return SURE_OK;
}

sure_status sure_write_sample(sure_context *ctx, const sure_sampler *s,
                              const sure_sample_results *results) {
  SURE_TRY(make_outputs(ctx, s, results));
  for (int64_t r = 0, end = 0; r < s->edge_type_count; r++) {
    end += s->edge_types[r].edge_count;
    SURE_TRY(write_edges(ctx, &s->edge_types[r], end, results));
  }
  for (int64_t t = 0, first = 0; results->has_nodes && t < s->node_type_count; t++) {
    const sure_node_map *map = &s->node_types[t].map;
    const int64_t count = sure_node_count(map);
    if (count == 0)
      continue;
    const node_job job = {s, sure_node_keys(map), sure_narrow(results->nodes, 0, first, count)};
    SURE_TRY(sure_parallel_for(ctx, count, 1.5, write_nodes, &job));
    first += count;
  }
  for (int64_t i = 0; i < SURE_COUNT_OF(results->ready); i++) {
    const sure_ready_result *ready = &results->ready[i];
    const sure_tensor from = sure_view(ready->values, SURE_I64, ready->ndim, ready->shape);
    if (ready->name)
      SURE_TRY(sure_copy(ctx, ready->out, &from));
  }
  return SURE_OK;
}

sure_status sure_find_type_starts(sure_context *ctx, const sure_sampler *s, sure_tensor *node_ptr,
                                  sure_tensor *edge_ptr, sure_ready_result ready[2]) {
  int64_t *nodes, *edges;
  SURE_TRY(SURE_SCRATCH(ctx, nodes, s->node_type_count + 1));
  SURE_TRY(SURE_SCRATCH(ctx, edges, s->edge_type_count + 1));
  nodes[0] = edges[0] = 0;
  for (int64_t t = 0; t < s->node_type_count; t++)
    nodes[t + 1] = nodes[t] + sure_node_count(&s->node_types[t].map);
  for (int64_t r = 0; r < s->edge_type_count; r++)
    edges[r + 1] = edges[r] + s->edge_types[r].edge_count;
  ready[0] = (sure_ready_result){"node_ptr", node_ptr, nodes, 1, {s->node_type_count + 1}};
  ready[1] = (sure_ready_result){"edge_ptr", edge_ptr, edges, 1, {s->edge_type_count + 1}};
  return SURE_OK;
}
