/* The checks of graph_sampling.c: of the arguments before a call samples, and of the graph's
 * entries as its tasks read them. */
#ifndef SURE_OPS_GRAPH_SAMPLING_CHECK_H
#define SURE_OPS_GRAPH_SAMPLING_CHECK_H

#include "ops/graph_sampling/sampler.h"
#include "runtime/parallel.h"

typedef struct {
  const sure_tensor *items;
  int64_t count;
} sure_tensor_list;

typedef struct {
  const int64_t *items;
  int64_t count;
} sure_integer_list;

/* A plain graph's argument, or none if it is NULL. */
static inline sure_tensor_list sure_list_of(const sure_tensor *t) {
  return (sure_tensor_list){t, t != NULL};
}

typedef struct {
  bool heterogeneous; /* If not, there is one type of each kind, and names get no subscript. */
  sure_tensor_list rowptr, col, seeds, node_time, edge_time, seed_time, edge_weight;
  sure_integer_list sources, targets;
  const char *seeds_name; /* NULL for "seeds". */
  bool rectangular;       /* Then `col` lies below `num_cols`, if that is given. */
  const int64_t *num_cols;
} sure_graph_arguments;

/* Completes `s`, whose options are set, and numbers the seeds. Of the graph's values it reads only
 * the ends of each `rowptr`. */
SURE_MUST_CHECK sure_status sure_check_sampler(sure_context *ctx, const sure_graph_arguments *given,
                                               sure_sampler *s);

SURE_MUST_CHECK sure_status sure_check_random_seed(sure_context *ctx,
                                                   const sure_host_tensor *random_seed,
                                                   uint64_t *stream);

/* `counts` is [types][hops], and none is below -1. `copy` is a snapshot. */
SURE_MUST_CHECK sure_status sure_check_counts(sure_context *ctx, const char *name,
                                              sure_integer_list counts, int64_t types,
                                              int64_t **copy, int64_t *hops);

typedef enum {
  SURE_NO_FAULT,
  SURE_BAD_BOUNDARY, /* Node `value` has the edges from `edge` up to `other_edge`. */
  SURE_BAD_COLUMN,   /* `edge` leads to `value`. */
  SURE_BAD_ORDER,    /* `edge` has the time `value`, and the later `other_edge` an earlier one. */
  SURE_BAD_WEIGHT,
  SURE_CHANGED_INPUT,
} sure_graph_fault_kind;

typedef struct {
  sure_graph_fault_kind kind;
  int64_t item; /* Of the parallel loop. */
  int64_t edge, value, other_edge, other_value;
  double weight;
} sure_graph_fault;

/* The fault of the lowest item, so that the message does not depend on the threads. */
typedef struct {
  sure_graph_fault first;
  bool locked;
} sure_first_fault;

/* For a task, which then returns. */
void sure_note_fault(sure_first_fault *shared, const sure_graph_fault *fault) __attribute__((cold));

/* SURE_OK if there was none. */
SURE_MUST_CHECK sure_status sure_report_fault(sure_context *ctx, const sure_edge_type *type,
                                              const sure_graph_fault *fault);

#endif
