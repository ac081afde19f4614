/* The two traversals that feed a collector: tiled brute force, and depth-first search of a
 * bounding volume hierarchy (BVH). In each, `any` is a vote among the warps that must traverse
 * together: a whole block for the first, and one warp for the second. */
#include "cuda/box_tree.cuh"
#include "cuda/elements.cuh"

namespace sure {

constexpr int GROUP = BLOCK / WARP; /* The queries of a block. */

template <class Real> using group_axis = pack<Real, GROUP>;

enum class metric { unfused, fused, cosine, manhattan };

/* A block owns GROUP queries. Each thread computes one point's distances to all of them, into
 * shared memory; then each warp collects those of its own query. */
template <class Real> struct brute_force_traversal {
  const group_axis<Real> *queries; /* [width] */
  const Real *columns;             /* From the cloud's first point. */
  int64_t stride, width, count;
  metric kind;

  SURE_DEVICE bool any(bool vote) const { return __syncthreads_or(vote); }

  template <metric KIND>
  SURE_DEVICE void compute_distances(int64_t point, Real (*d2)[BLOCK]) const {
    Real sum[GROUP] = {};
    for (int64_t a = 0; a < width; a++) {
      const Real x = columns[a * stride + point];
      const group_axis<Real> y = queries[a];
      SURE_UNROLL for (int q = 0; q < GROUP; q++) {
        const Real diff = y.of[q] - x;
        sum[q] = KIND == metric::unfused     ? sum[q] + diff * diff
                 : KIND == metric::manhattan ? sum[q] + fabs(diff)
                 : KIND == metric::fused     ? fma(diff, diff, sum[q])
                                             : fma(y.of[q], x, sum[q]);
      }
    }
    SURE_UNROLL for (int q = 0; q < GROUP; q++) d2[q][threadIdx.x] =
        KIND == metric::cosine ? maximum()(Real(0), 1 - sum[q]) : sum[q];
  }

  SURE_DEVICE void run(collector<Real> &hits) const {
    __shared__ Real d2[GROUP][BLOCK];
    for (int64_t first = 0; first < count && any(hits.may_accept({0, (int)first}));
         first += BLOCK) {
      const int size = (int)sure_min(BLOCK, count - first);
      if ((int)threadIdx.x < size) {
        if (kind == metric::unfused)
          compute_distances<metric::unfused>(first + threadIdx.x, d2);
        else if (kind == metric::fused)
          compute_distances<metric::fused>(first + threadIdx.x, d2);
        else if (kind == metric::manhattan)
          compute_distances<metric::manhattan>(first + threadIdx.x, d2);
        else
          compute_distances<metric::cosine>(first + threadIdx.x, d2);
      }
      __syncthreads();
      for (int part = 0; part < size && hits.may_accept({0, (int)first + part}); part += WARP) {
        const int i = part + lane_id();
        hits.add(i < size ? candidate<Real>{d2[warp_id()][i], (int)first + i}
                          : candidate<Real>::highest());
      }
    }
  }
};

constexpr int MAX_LEVELS = 7; /* Enough for 2^31 points. */

/* The lowest level at which a cloud spans at most 32 nodes, wherever it starts. */
SURE_INLINE int top_level(int64_t points) {
  int level = 0;
  while ((points - 1) >> (LEVEL_BITS * level) >= WARP - 1)
    level++;
  return level;
}

/* A warp owns one query, and a lane tests one child of a node. The warp descends into the child
 * with the least bound, and keeps the others in `pending`, one entry per level. */
template <class Real> struct bvh_traversal {
  box_tree<Real> tree;
  small_point<Real> query;
  int64_t begin, count; /* The cloud's positions. */

  SURE_DEVICE bool any(bool vote) const { return vote; }

  /* Point i at level 0; above that, lower bounds for node i. highest() if it is outside the
   * cloud, or all below the lower bound. */
  SURE_DEVICE candidate<Real> bound_of(const collector<Real> &hits, int level, int64_t i) const {
    const int shift = LEVEL_BITS * level;
    if (i < begin >> shift || i > (begin + count - 1) >> shift)
      return candidate<Real>::highest();
    if (level == 0)
      return {tree.to_point(query, i), tree.index[i]};
    const int64_t node = tree.start_of(level) + i;
    if (!hits.by_index && hits.lower_bound.d2 > 0 &&
        tree.template to_box<true>(query, node) < hits.lower_bound.d2)
      return candidate<Real>::highest();
    return {tree.to_box(query, node), tree.least[node]};
  }

  /* Only speed depends on this choice, so the lane may replace the lowest bits of the rank. */
  static SURE_DEVICE int best_lane(const collector<Real> &hits, candidate<Real> box,
                                   unsigned votes) {
    if (hits.counting || __popc(votes) == 1)
      return __ffs((int)votes) - 1;
    const unsigned rank = hits.by_index ? (unsigned)box.index : __float_as_uint((float)box.d2);
    const unsigned key = votes >> lane_id() & 1 ? rank / WARP * WARP + (unsigned)lane_id() : ~0U;
    return (int)(warp_reduce(key, minimum()) % WARP);
  }

  SURE_DEVICE void run(collector<Real> &hits) const {
    if (count == 0)
      return;
    const int top = top_level(count);
    const int64_t root = begin >> (LEVEL_BITS * top);
    candidate<Real> pending[MAX_LEVELS];
    int64_t first = root; /* The node of lane 0. */
    for (int level = top;; level--) {
      const candidate<Real> found = bound_of(hits, level, first + lane_id());
      if (level == 0)
        hits.add(found);
      else
        pending[level] = found;
      unsigned votes = level == 0 ? 0 : ballot(hits.may_accept(found));
      while (!votes) {
        if (level++ == top)
          return;
        first = level == top ? root : (first >> LEVEL_BITS) & -(int64_t)WARP;
        votes = ballot(hits.may_accept(pending[level]));
      }
      const int lane = best_lane(hits, pending[level], votes);
      if (lane_id() == lane)
        pending[level] = candidate<Real>::highest();
      first = (first + lane) * WARP;
    }
  }
};

} // namespace sure
