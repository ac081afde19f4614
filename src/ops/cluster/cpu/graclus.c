/* Graclus coarsening by greedy heavy-edge matching: each unmatched node in turn pairs with its
 * first, or heaviest, unmatched neighbour.
 *
 * Each choice depends on all earlier ones, so the loop is serial. It is bound by memory latency,
 * and prefetches the offsets and edges of the nodes that come next. */
#include "check/values.h"
#include "ops/cluster/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

enum { PREFETCH_DISTANCE = 8, POLL_EVERY = 1 << 16 };

typedef struct {
  sure_csr graph;
  int64_t nodes;
  const sure_real *weight;
  bool *matched; /* Separate from the labels, and small enough to stay cached. */
} matching;

SURE_INLINE void prefetch_edges(const matching *state, int64_t node) {
  const int64_t first = sure_index(&state->graph.rowptr, node);
  if (first == state->graph.col.shape[0])
    return;
  sure_prefetch_index(&state->graph.col, first);
  if (state->graph.edge_ids.data)
    sure_prefetch_index(&state->graph.edge_ids, first);
  else if (state->weight)
    __builtin_prefetch(state->weight + first);
}

/* `col` may be the caller's, and have changed since its check. */
SURE_INLINE int64_t neighbor_at(const matching *state, int64_t edge) {
  const sure_tensor *col = &state->graph.col;
  return sure_clamp_index(sure_read_index(col, edge * col->stride[0]), state->nodes);
}

/* Both return `node`, which is marked as matched already, if they find no partner. */
SURE_INLINE int64_t first_unmatched(const matching *state, int64_t node, int64_t begin,
                                    int64_t end) {
  for (int64_t e = begin; e < end; e++) {
    const int64_t other = neighbor_at(state, e);
    if (!state->matched[other])
      return other;
  }
  return node;
}

SURE_INLINE int64_t heaviest_unmatched(const matching *state, int64_t node, int64_t begin,
                                       int64_t end) {
  const sure_tensor *edge_ids = &state->graph.edge_ids;
  int64_t partner = node;
  sure_real heaviest = 0;
  for (int64_t e = begin; e < end; e++) {
    const int64_t other = neighbor_at(state, e);
    /* A matched neighbour weighs -1. No branches here, since they would be mispredicted. */
    const sure_real weight_or_none[] = {state->weight[edge_ids->data ? sure_index(edge_ids, e) : e],
                                        -1};
    const sure_real weight = weight_or_none[state->matched[other]];
    partner ^= (partner ^ other) & -(int64_t)(weight >= heaviest);
    heaviest = weight > heaviest ? weight : heaviest;
  }
  return partner;
}

static void label_singletons(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  int64_t *labels = ((const sure_tensor *)arg)->data;
  for (int64_t node = begin; node < end; node++)
    labels[node] = node;
}

static sure_status match(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                         const sure_tensor *order, const sure_tensor *out) {
  const int64_t nodes = out->shape[0];
  int64_t *labels = out->data, work = 0;
  matching state = {.graph = *csr, .nodes = nodes, .weight = weight ? weight->data : NULL};
  SURE_TRY(SURE_SCRATCH(ctx, state.matched, nodes));
  memset(state.matched, 0, (size_t)nodes);
  SURE_TRY(sure_parallel_for(ctx, nodes, 0.5, label_singletons, out));

  const sure_tensor turns = order ? *order : *out; /* A copy, which stores cannot alias. */
  const bool prefetches = order && csr->col.shape[0] > nodes / 8;
  for (int64_t turn = 0; turn < nodes; turn++) {
    if (prefetches && turn + INT64_C(2) * PREFETCH_DISTANCE < nodes) {
      sure_prefetch_index(&state.graph.rowptr,
                          sure_index(order, turn + INT64_C(2) * PREFETCH_DISTANCE));
      prefetch_edges(&state, sure_index(order, turn + PREFETCH_DISTANCE));
    }
    const int64_t node = order ? sure_index(&turns, turn) : turn;
    if (state.matched[node])
      continue;
    state.matched[node] = true;
    const int64_t begin = sure_index(&state.graph.rowptr, node);
    const int64_t end = sure_index(&state.graph.rowptr, node + 1);
    work += end - begin + 1;
    if (work > POLL_EVERY) {
      work = 0;
      SURE_TRY(sure_poll(ctx));
    }
    if (begin == end)
      continue;
    const int64_t partner = weight ? heaviest_unmatched(&state, node, begin, end)
                                   : first_unmatched(&state, node, begin, end);
    state.matched[partner] = true;
    labels[sure_max(node, partner)] = sure_min(node, partner);
  }
  return SURE_OK;
}

const sure_graclus_kernels SURE_VARIANT(graclus) = {.match = match};
