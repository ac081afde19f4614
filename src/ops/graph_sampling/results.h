/* Turns a finished sample into a call's results. */
#ifndef SURE_OPS_GRAPH_SAMPLING_RESULTS_H
#define SURE_OPS_GRAPH_SAMPLING_RESULTS_H

#include "ops/graph_sampling/sampler.h"

/* A result that is ready in scratch memory, contiguous. */
typedef struct {
  const char *name;
  sure_tensor *out;
  const int64_t *values;
  int ndim;
  int64_t shape[2];
} sure_ready_result;

typedef struct {
  sure_tensor *row, *col, *edges, *nodes;
  bool has_row, has_nodes;
  bool nodes_name_seeds;      /* `nodes` is [n, 2]. */
  sure_ready_result ready[4]; /* Those without a name are skipped. */
} sure_sample_results;

/* Writes nothing until all results have been allocated or checked. Types follow one another. */
SURE_MUST_CHECK sure_status sure_write_sample(sure_context *ctx, const sure_sampler *s,
                                              const sure_sample_results *results);

/* "node_ptr" and "edge_ptr": where each type starts. */
SURE_MUST_CHECK sure_status sure_find_type_starts(sure_context *ctx, const sure_sampler *s,
                                                  sure_tensor *node_ptr, sure_tensor *edge_ptr,
                                                  sure_ready_result ready[2]);

#endif
