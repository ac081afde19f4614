/* A warp's result collector: a sorted top-k list, or a count of hits. Each step adds up to 32
 * candidates, one per lane. A list of up to 32 lives in the lanes' registers, and takes a few
 * candidates by insertion. Otherwise they are merged by rank in shared memory. */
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
  static constexpr int MAX_CAPACITY = 512 / sizeof(Real), FEW = 4;

  Real max_d2, min_d2, centre_d2;
  int skip; /* The point to exclude, or -1. */
  bool by_index, counting;
  int kept, capacity;
  candidate<Real> lower_bound, upper_bound;
  candidate<Real> mine;                     /* This lane's entry of a short list. */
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
    mine = candidate<Real>::highest();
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
    const int total = count < capacity - kept ? kept + count : capacity;
    if (is_short() && count <= FEW) {
      for (unsigned left = votes; left; left &= left - 1)
        insert(shuffle(point, __ffs((int)left) - 1));
    } else if (!counting) {
      publish_list();
      if (wanted)
        incoming[__popc(votes & lanes_below())] = point;
      merge_incoming(count);
      mine = lane_id() < total ? best[lane_id()] : candidate<Real>::highest();
    }
    kept = total;
    if (kept == capacity)
      upper_bound = counting     ? candidate<Real>::lowest()
                    : is_short() ? shuffle(mine, capacity - 1)
                                 : best[capacity - 1];
  }

  SURE_DEVICE bool is_short() const { return !counting && capacity <= WARP; }

  /* The entries after `point` move up a lane. */
  SURE_DEVICE void insert(candidate<Real> point) {
    const candidate<Real> below = shuffle(mine, (lane_id() + WARP - 1) % WARP);
    if (precedes(point, mine))
      mine = lane_id() > 0 && precedes(point, below) ? below : point;
  }

  /* Makes `best` current. */
  SURE_DEVICE void publish_list() {
    if (!is_short())
      return;
    __syncwarp();
    if (lane_id() < kept)
      best[lane_id()] = mine;
    __syncwarp();
  }

  /* Keys are distinct, so the rank of each is the number of keys that precede it. */
  SURE_DEVICE void merge_incoming(int count) {
    candidate<Real> *from = best, *to = spare;
    __syncwarp();
    for (int i = lane_id(); i < kept + count; i += WARP) {
      const candidate<Real> entry = i < kept ? from[i] : incoming[i - kept];
      int rank = i < kept ? i : rank_among_best(entry);
      for (int j = 0; j < count; j++)
        rank += precedes(incoming[j], entry);
      if (rank < capacity)
        to[rank] = entry;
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
