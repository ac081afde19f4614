/* Message passing on the CPU. A thread owns the nodes whose rows it writes: it walks the graph by
 * target for what belongs to targets and edges, and the transposed graph for what belongs to
 * sources. This file has the two walks. */
#include "algo/counting_sort.h"
#include "check/values.h"
#include "ops/messages/kernels.h"
#include "runtime/pacer.h"
#include "runtime/workspaces.h"
#include "simd/pieces.h"
#include "simd/ragged.h"

/* A node's edges are taken a run at a time, with each vector of channels in a register meanwhile.
 * The rows of the next run's neighbours are prefetched. */
enum { RUN = 16 };

/* Node u meets neighbours[p], by edge ids[p] or else p, for p in [offsets[u], offsets[u + 1]). */
typedef struct {
  int64_t nodes, edges;
  const int64_t *offsets, *neighbours, *ids;
} adjacency;

static adjacency by_target(const sure_message_graph *graph) {
  return (adjacency){graph->targets, graph->edges, graph->rowptr, graph->col, NULL};
}

SURE_INLINE int64_t a_run_later(const adjacency *a, int64_t p) {
  return sure_min(p + RUN, a->edges - 1);
}

static double node_ns(const adjacency *a, int64_t width) {
  return (1 + (double)a->edges / (double)sure_max(a->nodes, 1)) * (4 + (double)width / 3);
}

typedef struct {
  const int64_t *rowptr, *ids;
  int64_t *targets, *neighbours;
} transpose_job;

static void list_targets(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const transpose_job *job = arg;
  for (int64_t i = begin; i < end; i++)
    for (int64_t e = job->rowptr[i], last = job->rowptr[i + 1]; e < last; e++)
      job->targets[e] = i;
}

static void reorder_targets(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const transpose_job *job = arg;
  for (int64_t p = begin; p < end; p++)
    job->neighbours[p] = job->targets[job->ids[p]];
}

static sure_status by_source(sure_context *ctx, const sure_message_graph *graph, adjacency *a) {
  int64_t *offsets, *ids;
  transpose_job job = {.rowptr = graph->rowptr};
  SURE_TRY(SURE_SCRATCH(ctx, offsets, graph->sources + 1));
  SURE_TRY(SURE_SCRATCH(ctx, ids, graph->edges));
  SURE_TRY(SURE_SCRATCH(ctx, job.neighbours, graph->edges));
  *a = (adjacency){graph->sources, graph->edges, offsets, job.neighbours, job.ids = ids};
  const sure_tensor col = {.data = (void *)graph->col, .dtype = SURE_I64};
  const sure_keys keys = {
      .index = &col, .length = graph->edges, .stride = 1, .key_count = graph->sources};
  SURE_TRY(sure_counting_sort(ctx, &keys, offsets, ids));
  SURE_SCRATCH_SCOPE(ctx);
  SURE_TRY(SURE_SCRATCH(ctx, job.targets, graph->edges));
  const adjacency rows = by_target(graph);
  SURE_TRY(sure_parallel_for(ctx, graph->targets, node_ns(&rows, 0) / 4, list_targets, &job));
  return sure_parallel_for(ctx, graph->edges, 3, reorder_targets, &job);
}

#include "ops/messages/cpu/softmax.inc"

#include "ops/messages/cpu/attention.inc"
#include "ops/messages/cpu/attention_backward.inc"
#include "ops/messages/cpu/maximum.inc"

const sure_messages_kernels SURE_VARIANT(messages) = {attention, attention_backward, maximum,
                                                      maximum_backward};
