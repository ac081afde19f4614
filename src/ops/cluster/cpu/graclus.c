/* Each choice depends on all before it, so matching is serial. It waits on memory, and so looks
 * ahead in the order of turns. */
#include "ops/cluster/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

enum { AHEAD = 8, POLL_EVERY = 1 << 16 };

typedef struct {
  sure_csr graph;
  const sure_real *weight;
  bool *matched; /* Apart from the labels, so that it stays in the cache. */
} matching;

SURE_INLINE void prefetch_edges(const matching *state, int64_t node) {
  const int64_t first = sure_index(&state->graph.rowptr, node);
  if (first == state->graph.col.shape[0])
    return;
  sure_prefetch_index(&state->graph.col, first);
  if (state->graph.origin.data)
    sure_prefetch_index(&state->graph.origin, first);
  else if (state->weight)
    __builtin_prefetch(state->weight + first);
}

/* Both return `node`, which is marked as matched already, if they find no partner. */
SURE_INLINE int64_t first_free(const matching *state, int64_t node, int64_t begin, int64_t end) {
  for (int64_t e = begin; e < end; e++) {
    const int64_t other = sure_index(&state->graph.col, e);
    if (!state->matched[other])
      return other;
  }
  return node;
}

SURE_INLINE int64_t heaviest_free(const matching *state, int64_t node, int64_t begin, int64_t end) {
  const sure_tensor *origin = &state->graph.origin;
  int64_t partner = node;
  sure_real heaviest = 0;
  for (int64_t e = begin; e < end; e++) {
    const int64_t other = sure_index(&state->graph.col, e);
    const sure_real offers[] = {state->weight[origin->data ? sure_index(origin, e) : e], -1};
    const sure_real weight = offers[state->matched[other]]; /* A branch would often be missed. */
    partner ^= (partner ^ other) & -(int64_t)(weight >= heaviest);
    heaviest = weight > heaviest ? weight : heaviest;
  }
  return partner;
}

static void unmatch(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  int64_t *labels = ((const sure_tensor *)arg)->data;
  for (int64_t node = begin; node < end; node++)
    labels[node] = node;
}

static sure_status match(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                         const sure_tensor *order, const sure_tensor *out) {
  const int64_t nodes = out->shape[0];
  int64_t *labels = out->data, work = 0;
  matching state = {.graph = *csr, .weight = weight ? weight->data : NULL};
  SURE_TRY(SURE_SCRATCH(ctx, state.matched, nodes));
  memset(state.matched, 0, (size_t)nodes);
  SURE_TRY(sure_parallel_for(ctx, nodes, 0.5, unmatch, out));

  for (int64_t turn = 0; turn < nodes; turn++) {
    if (order && turn + INT64_C(2) * AHEAD < nodes) {
      sure_prefetch_index(&state.graph.rowptr, sure_index(order, turn + INT64_C(2) * AHEAD));
      prefetch_edges(&state, sure_index(order, turn + AHEAD));
    }
    const int64_t node = order ? sure_index(order, turn) : turn;
    if (state.matched[node])
      continue;
    state.matched[node] = true;
    const int64_t begin = sure_index(&state.graph.rowptr, node);
    const int64_t end = sure_index(&state.graph.rowptr, node + 1);
    const int64_t partner =
        weight ? heaviest_free(&state, node, begin, end) : first_free(&state, node, begin, end);
    state.matched[partner] = true;
    labels[sure_max(node, partner)] = sure_min(node, partner);
    work += end - begin + 1;
    if (work > POLL_EVERY) {
      work = 0;
      SURE_TRY(sure_poll(ctx));
    }
  }
  return SURE_OK;
}

const sure_graclus_kernels SURE_VARIANT(graclus) = {.match = match};
