/* Graclus matching by rounds of proposals, with the result of the serial loop.
 *
 * claim[u] is the turn in which node u leaves the pool: its own, or that of an earlier node that
 * takes it. In a round every node reads the last round's claims. If none beats its own turn, it
 * proposes to the best neighbour that is still in the pool by then, and the earliest proposal wins.
 * A node's choice is final once those of all earlier nodes are, so the only fixed point is the
 * serial result. A random order reaches it in about log(nodes) rounds. */
#include "cuda/arrays.cuh"
extern "C" {
#include "ops/cluster/kernels.h"
}

namespace sure {
namespace {

constexpr int NO_TURN = INT32_MAX, ONE_BLOCK = 512, FEW_NODES = 4096, FEW_EDGES = 1 << 15;
constexpr int ROUNDS_PER_WAIT = 16, MOST_ROUNDS = 96;

template <class Weight> struct option {
  Weight weight;
  int64_t edge; /* -1 for none. */
};

template <class Weight> struct matching {
  sure_csr graph;
  sure_tensor order;    /* May be zeroed. */
  const Weight *weight; /* May be null. */
  int64_t nodes;
  int *turns, *choices; /* A node without a partner chooses itself. */
  int *all_claims; /* Three arrays in rotation: a round reads one, writes one and resets one. */
  int64_t *labels;

  SURE_DEVICE int *claims(int round) const { return all_claims + round % 3 * nodes; }
  SURE_DEVICE int node_in(int64_t turn) const {
    return (int)(order.data ? sure_index(&order, turn) : turn);
  }

  /* An `order` that is no permutation gives a node its first turn, or none. */
  SURE_DEVICE void note_turn(int64_t turn) const { atomicMin(&turns[node_in(turn)], (int)turn); }

  SURE_DEVICE void start(int64_t node) const {
    claims(0)[node] = claims(1)[node] = turns[node];
    choices[node] = (int)node;
  }

  /* The heavier, and the later on a tie; without weights, the earlier. */
  SURE_DEVICE option<Weight> better(option<Weight> a, option<Weight> b) const {
    const bool b_wins = weight ? b.weight > a.weight || (b.weight == a.weight && b.edge > a.edge)
                               : (uint64_t)b.edge < (uint64_t)a.edge;
    return {b_wins ? b.weight : a.weight, b_wins ? b.edge : a.edge};
  }

  /* The best of the edges `first`, `first + step`, ... that lead to another node in the pool. */
  SURE_DEVICE option<Weight> search(const int *claim, int64_t node, int turn, int64_t first,
                                    int64_t end, int step) const {
    option<Weight> best = {0, -1};
    for (int64_t e = first; e < end && (weight || best.edge < 0); e += step) {
      const int64_t other = sure_index(&graph.col, e);
      const Weight own =
          weight ? weight[graph.edge_ids.data ? sure_index(&graph.edge_ids, e) : e] : 0;
      if (other != node && claim[other] >= turn)
        best = better(best, {own, e});
    }
    return best;
  }

  /* One round for a warp's 32 nodes, which may lie past the end. A lane searches a short list of
   * edges, and the whole warp each long one. Returns whether this lane's choice has changed. */
  SURE_DEVICE bool propose(int round, int64_t node) const {
    const int *claim = claims(round);
    const int turn = node < nodes ? turns[node] : NO_TURN;
    const bool is_free = turn != NO_TURN && claim[node] == turn;
    const int64_t first = is_free ? sure_index(&graph.rowptr, node) : 0;
    const int64_t end = is_free ? sure_index(&graph.rowptr, node + 1) : 0;
    const bool is_long = end - first > 2 * WARP;
    int64_t edge = is_long ? -1 : search(claim, node, turn, first, end, 1).edge;
    for (unsigned lanes = ballot(is_long); lanes; lanes &= lanes - 1) {
      const int owner = __ffs((int)lanes) - 1;
      const option<Weight> share =
          search(claim, node - lane_id() + owner, shuffle(turn, owner),
                 shuffle(first, owner) + lane_id(), shuffle(end, owner), WARP);
      const option<Weight> best =
          warp_reduce(share, [&](option<Weight> a, option<Weight> b) { return better(a, b); });
      edge = lane_id() == owner ? best.edge : edge;
    }
    if (node >= nodes)
      return false;
    const int choice = (int)(edge < 0 ? node : sure_index(&graph.col, edge)),
              before = choices[node];
    if (edge >= 0)
      atomicMin(&claims(round + 1)[choice], turn);
    claims(round + 2)[node] = turn;
    choices[node] = choice;
    return choice != before;
  }

  /* After a round that changed nothing. */
  SURE_DEVICE void label(int round, int64_t node) const {
    const int claim = claims(round)[node];
    labels[node] = sure_min(node, claim < turns[node] ? node_in(claim) : choices[node]);
  }

  SURE_DEVICE void run_in_one_block() const {
    for (int64_t node = threadIdx.x; node < nodes; node += ONE_BLOCK)
      turns[node] = NO_TURN;
    __syncthreads();
    for (int64_t turn = threadIdx.x; turn < nodes; turn += ONE_BLOCK)
      note_turn(turn);
    __syncthreads();
    for (int64_t node = threadIdx.x; node < nodes; node += ONE_BLOCK)
      start(node);
    __syncthreads();
    int round = 0;
    for (;; round++) {
      bool changed = false;
      for (int64_t first = warp_id() * WARP; first < nodes; first += ONE_BLOCK)
        changed |= propose(round, first + lane_id());
      if (!__syncthreads_or(changed))
        break;
    }
    for (int64_t node = threadIdx.x; node < nodes; node += ONE_BLOCK)
      label(round, node);
  }
};

/* A round is a launch, which exits at once if the round before it changed nothing. */
template <class Weight>
sure_status run_rounds(sure_context *ctx, const matching<Weight> m, bool *done) {
  int *on_device, busy_rounds = 0; /* How many rounds have changed a choice. */
  SURE_TRY(scratch(ctx, &on_device, 1));
  SURE_TRY(fill(ctx, m.turns, m.nodes, NO_TURN));
  SURE_TRY(for_each(ctx, m.nodes, [=] __device__(int64_t turn) { m.note_turn(turn); }));
  SURE_TRY(for_each(ctx, m.nodes, [=] __device__(int64_t node) {
    m.start(node);
    if (node == 0)
      *on_device = 0;
  }));
  for (int round = 0; round < MOST_ROUNDS && busy_rounds == round;) {
    for (const int last = round + ROUNDS_PER_WAIT; round < last; round++)
      SURE_TRY(for_each_block(ctx, sure_ceil_div(m.nodes, BLOCK), [=] __device__(int64_t block) {
        if (read_published(on_device) < round)
          return;
        if (__syncthreads_or(m.propose(round, block * BLOCK + threadIdx.x)) && threadIdx.x == 0)
          publish(on_device, round + 1);
      }));
    SURE_TRY(download(ctx, &busy_rounds, on_device));
  }
  *done = busy_rounds < MOST_ROUNDS;
  return for_each(ctx, *done ? m.nodes : 0,
                  [=] __device__(int64_t node) { m.label(busy_rounds, node); });
}

template <class Weight>
sure_status match_on_device(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                            const sure_tensor *order, const sure_tensor *out, bool *done) {
  SURE_SCRATCH_SCOPE(ctx);
  matching<Weight> m = {*csr, order ? *order : sure_tensor{},
                        weight ? (const Weight *)weight->data : nullptr, out->shape[0]};
  m.labels = (int64_t *)out->data;
  SURE_TRY(scratch(ctx, &m.turns, 5 * m.nodes));
  m.choices = m.turns + m.nodes;
  m.all_claims = m.choices + m.nodes;
  if (m.nodes > FEW_NODES || csr->col.shape[0] > FEW_EDGES)
    return run_rounds(ctx, m, done);
  *done = true;
  return for_each_block<ONE_BLOCK>(ctx, 1, [=] __device__(int64_t) { m.run_in_one_block(); });
}

sure_status match_on_host(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                          const sure_tensor *order, const sure_tensor *out) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_csr graph = {};
  sure_tensor host_weight = {}, host_order = {}, labels;
  SURE_TRY(sure_on_host(ctx, &csr->rowptr, &graph.rowptr));
  SURE_TRY(sure_on_host(ctx, &csr->col, &graph.col));
  if (weight)
    SURE_TRY(sure_on_host(ctx, weight, &host_weight));
  if (weight && csr->edge_ids.data)
    SURE_TRY(sure_on_host(ctx, &csr->edge_ids, &graph.edge_ids));
  if (order)
    SURE_TRY(sure_on_host(ctx, order, &host_order));
  {
    const host_scope on_host(ctx);
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, out->shape, &labels));
    SURE_TRY(SURE_KERNELS(ctx, graclus, weight ? weight->dtype : SURE_I64)
                 ->match(ctx, &graph, weight ? &host_weight : nullptr,
                         order ? &host_order : nullptr, &labels));
  }
  return sure_copy(ctx, out, &labels);
}

/* The host takes over where choices form a long chain, as along a path that is visited in order. */
sure_status match(sure_context *ctx, const sure_csr *csr, const sure_tensor *weight,
                  const sure_tensor *order, const sure_tensor *out) {
  bool done = false;
  if (out->shape[0] < NO_TURN)
    SURE_TRY(SURE_BY_REAL(weight ? weight->dtype : SURE_F32, match_on_device, ctx, csr, weight,
                          order, out, &done));
  return done ? SURE_OK : match_on_host(ctx, csr, weight, order, out);
}

const sure_graclus_kernels kernels = {match};
SURE_CUDA_KERNELS(graclus, kernels);

} // namespace
} // namespace sure
