/* A warp's result collector: a sorted top-k list in shared memory, or a count of hits. Each step
 * adds up to 32 candidates, one per lane, with a ballot and a merge by rank. */
#include "cuda/arrays.cuh"

namespace sure {

/* A point, counted from its cloud's first row; or lower bounds for the points of a box. */
template <class Real> struct alignas(2 * sizeof(Real)) candidate {
  Real d2;
  int index;

  static SURE_DEVICE candidate lowest() { return {-1, -1}; }
  static SURE_DEVICE candidate highest() { return {(Real)INFINITY, INT32_MAX}; }
};

/* Keeps or counts the least hits between `lower_bound` and `upper_bound`. All lanes hold the
 * same state. A row of over MAX_CAPACITY hits takes several traversals, each with the last hit
 * so far as its lower bound. */
template <class Real> struct collector {
  static constexpr int MAX_CAPACITY = 512 / sizeof(Real);

  Real max_d2, min_d2, centre_d2;
  int skip; /* The point to exclude, or -1. */
  bool by_index, counting;
  int kept, capacity;
  candidate<Real> lower_bound, upper_bound;
  candidate<Real> *best, *spare, *incoming; /* In shared memory. `best` is sorted. */

  SURE_DEVICE void bind_shared_memory() {
    __shared__ candidate<Real> lists[BLOCK / WARP][2 * MAX_CAPACITY + WARP];
    best = lists[warp_id()];
    spare = best + MAX_CAPACITY;
    incoming = spare + MAX_CAPACITY;
  }

  SURE_DEVICE void start(bool count_only, int64_t max_hits) {
    counting = count_only;
    kept = 0;
    capacity = (int)(count_only ? max_hits : sure_min(max_hits, MAX_CAPACITY));
    upper_bound = capacity > 0 ? candidate<Real>::highest() : candidate<Real>::lowest();
  }

  SURE_DEVICE bool precedes(candidate<Real> a, candidate<Real> b) const {
    return by_index || a.d2 == b.d2 ? a.index < b.index : a.d2 < b.d2;
  }

  SURE_DEVICE bool may_accept(candidate<Real> least) const {
    return least.d2 <= max_d2 && precedes(least, upper_bound);
  }

  /* Takes a point from each lane, or highest() from those that have none. */
  SURE_DEVICE void add(candidate<Real> point) {
    const bool wanted = may_accept(point) && precedes(lower_bound, point) && point.index != skip &&
                        (min_d2 <= point.d2 || point.d2 <= centre_d2);
    const unsigned votes = ballot(wanted);
    if (!votes)
      return;
    const int count = __popc(votes);
    if (!counting) {
      if (wanted)
        incoming[__popc(votes & lanes_below())] = point;
      merge_incoming(count);
    }
    kept = count < capacity - kept ? kept + count : capacity;
    if (kept == capacity)
      upper_bound = counting ? candidate<Real>::lowest() : best[capacity - 1];
  }

  /* Keys are distinct, so the rank of each is the number of keys that precede it. */
  SURE_DEVICE void merge_incoming(int count) {
    candidate<Real> *from = best, *to = spare;
    __syncwarp();
    for (int i = lane_id(); i < kept + count; i += WARP) {
      const candidate<Real> mine = i < kept ? from[i] : incoming[i - kept];
      int rank = i < kept ? i : rank_among_best(mine);
      for (int j = 0; j < count; j++)
        rank += precedes(incoming[j], mine);
      if (rank < capacity)
        to[rank] = mine;
    }
    __syncwarp();
    best = to;
    spare = from;
  }

  SURE_DEVICE int rank_among_best(candidate<Real> point) const {
    int rank = 0;
    for (int step = MAX_CAPACITY; step > 0; step /= 2)
      if (rank + step <= kept && precedes(best[rank + step - 1], point))
        rank += step;
    return rank;
  }
};

} // namespace sure
