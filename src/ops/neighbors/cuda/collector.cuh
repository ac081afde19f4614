/* What a warp does with the points that a walk offers its query. */
#ifndef SURE_OPS_NEIGHBORS_CUDA_COLLECTOR_CUH
#define SURE_OPS_NEIGHBORS_CUDA_COLLECTOR_CUH

#include "cuda/arrays.cuh"

namespace sure {

/* A point, counted from its cloud's first row; or the least that a box can hold. */
template <class Real> struct alignas(2 * sizeof(Real)) entry {
  Real d2;
  int index;

  static SURE_DEVICE entry before_all() { return {-1, -1}; }
  static SURE_DEVICE entry after_all() { return {(Real)INFINITY, INT32_MAX}; }
};

/* Keeps the first members of a ball that lie between `floor` and `ceiling`, or counts them. All
 * lanes hold the same state. A row of over ROOM members takes several walks, each with the last
 * member so far as its floor. */
template <class Real> struct collector {
  static constexpr int ROOM = 512 / sizeof(Real);

  Real reach, inner, centre;
  int skip; /* The point that is no member, or -1. */
  bool by_index, counting;
  int held, room;
  entry<Real> floor, ceiling;
  entry<Real> *best, *spare, *fresh; /* In shared memory. `best` is sorted. */

  SURE_DEVICE void take_memory() {
    __shared__ entry<Real> lists[BLOCK / WARP][2 * ROOM + WARP];
    best = lists[warp_id()];
    spare = best + ROOM;
    fresh = spare + ROOM;
  }

  SURE_DEVICE void start(bool count_only, int64_t most) {
    counting = count_only;
    held = 0;
    room = (int)(count_only ? most : sure_min(most, ROOM));
    ceiling = room > 0 ? entry<Real>::after_all() : entry<Real>::before_all();
  }

  SURE_DEVICE bool before(entry<Real> a, entry<Real> b) const {
    return by_index || a.d2 == b.d2 ? a.index < b.index : a.d2 < b.d2;
  }

  SURE_DEVICE bool might_want(entry<Real> least) const {
    return least.d2 <= reach && before(least, ceiling);
  }

  /* Takes a point from each lane, or after_all() from those that have none. */
  SURE_DEVICE void offer(entry<Real> point) {
    const bool wanted = might_want(point) && before(floor, point) && point.index != skip &&
                        (inner <= point.d2 || point.d2 <= centre);
    const unsigned votes = ballot(wanted);
    if (!votes)
      return;
    const int count = __popc(votes);
    if (!counting) {
      if (wanted)
        fresh[__popc(votes & lanes_below())] = point;
      merge_fresh(count);
    }
    held = count < room - held ? held + count : room;
    if (held == room)
      ceiling = counting ? entry<Real>::before_all() : best[room - 1];
  }

  /* No two entries tie, so each finds its own place by counting those before it. */
  SURE_DEVICE void merge_fresh(int count) {
    entry<Real> *from = best, *to = spare;
    __syncwarp();
    for (int i = lane_id(); i < held + count; i += WARP) {
      const entry<Real> mine = i < held ? from[i] : fresh[i - held];
      int rank = i < held ? i : rank_among_best(mine);
      for (int j = 0; j < count; j++)
        rank += before(fresh[j], mine);
      if (rank < room)
        to[rank] = mine;
    }
    __syncwarp();
    best = to;
    spare = from;
  }

  SURE_DEVICE int rank_among_best(entry<Real> point) const {
    int rank = 0;
    for (int step = ROOM; step > 0; step /= 2)
      if (rank + step <= held && before(best[rank + step - 1], point))
        rank += step;
    return rank;
  }
};

} // namespace sure

#endif
