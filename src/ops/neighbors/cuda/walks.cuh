/* How a warp comes by the points that it offers to its collector. `any` tells whether a warp that
 * must run the walk together with this one has more to do. */
#ifndef SURE_OPS_NEIGHBORS_CUDA_WALKS_CUH
#define SURE_OPS_NEIGHBORS_CUDA_WALKS_CUH

#include "cuda/box_tree.cuh"
#include "cuda/elements.cuh"
#include "ops/neighbors/cuda/collector.cuh"

namespace sure {

constexpr int GROUP = BLOCK / WARP; /* The queries of a block. */

template <class Real> using group_axis = pack<Real, GROUP>;

enum class metric { unfused, fused, cosine };

/* A block measures every point of a cloud. Each thread loads one, for all queries of the group. */
template <class Real> struct tile_walk {
  const group_axis<Real> *queries; /* [width] */
  const Real *columns;             /* From the cloud's first point. */
  int64_t stride, width, count;
  metric how;

  SURE_DEVICE bool any(bool vote) const { return __syncthreads_or(vote); }

  template <metric HOW> SURE_DEVICE void measure(int64_t point, Real (*d2)[BLOCK]) const {
    Real sum[GROUP] = {};
    for (int64_t a = 0; a < width; a++) {
      const Real x = columns[a * stride + point];
      const group_axis<Real> y = queries[a];
      SURE_UNROLL for (int q = 0; q < GROUP; q++) {
        const Real gap = y.of[q] - x;
        sum[q] = HOW == metric::unfused ? sum[q] + gap * gap
                 : HOW == metric::fused ? fma(gap, gap, sum[q])
                                        : fma(y.of[q], x, sum[q]);
      }
    }
    SURE_UNROLL for (int q = 0; q < GROUP; q++) d2[q][threadIdx.x] =
        HOW == metric::cosine ? maximum()(Real(0), 1 - sum[q]) : sum[q];
  }

  SURE_DEVICE void run(collector<Real> &seen) const {
    __shared__ Real d2[GROUP][BLOCK];
    for (int64_t first = 0; first < count && any(seen.might_want({0, (int)first}));
         first += BLOCK) {
      const int size = (int)sure_min(BLOCK, count - first);
      if ((int)threadIdx.x < size) {
        if (how == metric::unfused)
          measure<metric::unfused>(first + threadIdx.x, d2);
        else if (how == metric::fused)
          measure<metric::fused>(first + threadIdx.x, d2);
        else
          measure<metric::cosine>(first + threadIdx.x, d2);
      }
      __syncthreads();
      for (int part = 0; part < size && seen.might_want({0, (int)first + part}); part += WARP) {
        const int i = part + lane_id();
        seen.offer(i < size ? entry<Real>{d2[warp_id()][i], (int)first + i}
                            : entry<Real>::after_all());
      }
    }
  }
};

constexpr int MOST_LEVELS = 7; /* Enough for 2^31 points. */

/* The lowest level at which a cloud spans at most 32 nodes, wherever it starts. */
SURE_INLINE int top_level(int64_t points) {
  int level = 0;
  while ((points - 1) >> (LEVEL_BITS * level) >= WARP - 1)
    level++;
  return level;
}

/* A warp goes depth first through the tree, with a lane for each child of a node, and always into
 * the most promising one. */
template <class Real> struct tree_walk {
  box_tree<Real> tree;
  small_point<Real> query;
  int64_t begin, count; /* The cloud's positions. */

  SURE_DEVICE bool any(bool vote) const { return vote; }

  SURE_DEVICE entry<Real> look_at(const collector<Real> &seen, int level, int64_t i) const {
    const int shift = LEVEL_BITS * level;
    if (i < begin >> shift || i > (begin + count - 1) >> shift)
      return entry<Real>::after_all();
    if (level == 0)
      return {tree.to_point(query, i), tree.index[i]};
    const int64_t node = tree.start_of(level) + i;
    if (!seen.by_index && seen.floor.d2 > 0 &&
        tree.template to_box<true>(query, node) < seen.floor.d2)
      return entry<Real>::after_all();
    return {tree.to_box(query, node), tree.least[node]};
  }

  /* Only speed depends on this choice, so the lane may replace the lowest bits of the rank. */
  static SURE_DEVICE int best_lane(const collector<Real> &seen, entry<Real> box, unsigned votes) {
    if (seen.counting || __popc(votes) == 1)
      return __ffs((int)votes) - 1;
    const unsigned rank = seen.by_index ? (unsigned)box.index : __float_as_uint((float)box.d2);
    const unsigned key = votes >> lane_id() & 1 ? rank / WARP * WARP + (unsigned)lane_id() : ~0U;
    return (int)(warp_reduce(key, minimum()) % WARP);
  }

  SURE_DEVICE void run(collector<Real> &seen) const {
    if (count == 0)
      return;
    const int top = top_level(count);
    const int64_t root = begin >> (LEVEL_BITS * top);
    entry<Real> pending[MOST_LEVELS];
    int64_t first = root; /* The node of lane 0. */
    for (int level = top;; level--) {
      const entry<Real> found = look_at(seen, level, first + lane_id());
      if (level == 0)
        seen.offer(found);
      else
        pending[level] = found;
      unsigned votes = level == 0 ? 0 : ballot(seen.might_want(found));
      while (!votes) {
        if (level++ == top)
          return;
        first = level == top ? root : (first >> LEVEL_BITS) & -(int64_t)WARP;
        votes = ballot(seen.might_want(pending[level]));
      }
      const int lane = best_lane(seen, pending[level], votes);
      if (lane_id() == lane)
        pending[level] = entry<Real>::after_all();
      first = (first + lane) * WARP;
    }
  }
};

} // namespace sure

#endif
