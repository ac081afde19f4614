/* Bertsekas' auction on CUDA. A warp finds a bid, and a block settles a cloud's bids.
 *
 * The first rounds have many bidders, so each takes a launch for the bids of all clouds and one to
 * settle them. Later ones have few, so a block runs all that are left of its cloud by itself, and
 * stops once nobody bids. Offers are compared by integer atomics, so the result is repeatable. */
#include <initializer_list>

#include "ops/matching/cuda/pairs.cuh"

namespace sure {
namespace {

constexpr int64_t SHARED_ROUNDS = 16, SHARED_POINTS = 256;
constexpr int THREADS = 512;

template <class Real> struct choice {
  Real least, second;
  int object;
};

struct merge_choices {
  template <class T> SURE_DEVICE T operator()(T a, T b) const {
    const bool swap = b.least < a.least || (b.least == a.least && b.object < a.object);
    const T first = swap ? b : a, other = swap ? a : b;
    return {first.least, minimum()(first.second, other.least), first.object};
  }
};

/* Arrays are [clouds][n]. A bid is at its position in the list of its cloud's bidders. */
template <class Real> struct auction {
  sure_cloud_pairs p;
  Real eps;
  Real *price, *offer, *distance;
  uint64_t *highest; /* For each object: the key of its highest offer in this round, or 0; */
  int64_t *winner;   /* and the lowest bidder that made it. */
  int *bidder, *object, *next, *owner, *assignment;
  int *counts; /* [clouds]: the bidders. */

  SURE_DEVICE void open(int64_t row) const {
    const int64_t b = row / p.n, i = row % p.n;
    price[row] = 0;
    highest[row] = 0;
    winner[row] = INT64_MAX;
    bidder[row] = (int)i;
    owner[row] = assignment[row] = -1;
    if (i == 0)
      counts[b] = (int)sure_length_x(&p, b);
  }

  /* By a warp. */
  SURE_DEVICE void find_bid(int64_t b, int64_t position) const {
    const int64_t first = b * p.n, n = sure_length_x(&p, b);
    const probe<Real> from(point_of_x<Real>(p, b, bidder[first + position]), p.width);
    choice<Real> best = {(Real)INFINITY, (Real)INFINITY, 0};
    for (int64_t j = lane_id(); j < n; j += WARP) {
      const Real cost = sqrt(from.d2_to(point_of_y<Real>(p, b, j))) + price[first + j];
      best = merge_choices()(best, choice<Real>{cost, (Real)INFINITY, (int)j});
    }
    best = warp_reduce(best, merge_choices());
    if (lane_id() == 0) {
      object[first + position] = best.object;
      offer[first + position] = (best.second > best.least ? best.second - best.least : 0) + eps;
    }
  }

  /* By a block. It lists the losers and the evicted as the next bidders, in any order, and returns
   * their number. It ends with a barrier. */
  SURE_DEVICE int settle(int64_t b, int count) const {
    __shared__ int listed;
    const int64_t first = b * p.n, begin = first + threadIdx.x, end = first + count;
    if (threadIdx.x == 0)
      listed = 0;
    for (int64_t at = begin; at < end; at += THREADS)
      atomic_max(highest + first + object[at], ordered_key((double)offer[at]));
    __syncthreads();
    for (int64_t at = begin; at < end; at += THREADS)
      if (highest[first + object[at]] == ordered_key((double)offer[at]))
        atomic_min(winner + first + object[at], bidder[at]);
    __syncthreads();
    for (int64_t at = begin; at < end; at += THREADS) {
      const int64_t wanted = first + object[at];
      int left = bidder[at];
      if (winner[wanted] == left) {
        assignment[first + left] = object[at];
        price[wanted] += offer[at];
        left = owner[wanted];
        owner[wanted] = bidder[at];
      }
      if (left >= 0)
        next[first + atomic_add(&listed, 1)] = left;
    }
    __syncthreads();
    const int total = listed;
    for (int64_t at = begin; at < end; at += THREADS) {
      highest[first + object[at]] = 0;
      winner[first + object[at]] = INT64_MAX;
      if (at < first + total)
        bidder[at] = next[at];
    }
    __syncthreads();
    return total;
  }

  /* By a block: the last `rounds`, and then the distances. */
  SURE_DEVICE void finish(int64_t b, int64_t rounds) const {
    const int64_t first = b * p.n;
    int count = counts[b];
    while (count > 0) {
      for (int position = warp_id(); position < count; position += THREADS / WARP)
        find_bid(b, position);
      __syncthreads();
      if (--rounds == 0)
        break;
      count = settle(b, count);
    }
    for (int64_t at = first + threadIdx.x; at < first + count; at += THREADS)
      assignment[first + bidder[at]] = object[at];
    __syncthreads();
    for (int64_t i = threadIdx.x; i < p.n; i += THREADS) {
      const int j = assignment[first + i];
      const probe<Real> from(point_of_x<Real>(p, b, i), p.width);
      distance[first + i] = j < 0 ? 0 : from.d2_to(point_of_y<Real>(p, b, j));
    }
  }
};

template <class Real>
sure_status assign_as(sure_context *ctx, const sure_cloud_pairs p, double eps, int64_t rounds,
                      void *distance, int32_t *assignment) {
  const int64_t rows = p.clouds * p.n;
  auction<Real> job = {};
  job.p = p;
  job.eps = (Real)eps;
  job.distance = (Real *)distance;
  job.assignment = assignment;
  SURE_TRY(reserve_scratch(ctx, rows * (40 + 2 * (int64_t)sizeof(Real)) + 4096));
  for (Real **array : {&job.price, &job.offer})
    SURE_TRY(scratch(ctx, array, rows));
  for (int **array : {&job.bidder, &job.object, &job.next, &job.owner})
    SURE_TRY(scratch(ctx, array, rows));
  SURE_TRY(scratch(ctx, &job.highest, rows));
  SURE_TRY(scratch(ctx, &job.winner, rows));
  SURE_TRY(scratch(ctx, &job.counts, p.clouds));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t row) { job.open(row); }));
  const int64_t shared = p.n >= SHARED_POINTS ? sure_min(rounds - 1, SHARED_ROUNDS) : 0;
  for (int64_t round = 0; round < shared; round++) {
    SURE_TRY(for_each_warp(ctx, rows, [=] __device__(int64_t row) {
      if (row % p.n < job.counts[row / p.n])
        job.find_bid(row / p.n, row % p.n);
    }));
    SURE_TRY(for_each_block<THREADS>(ctx, p.clouds, [=] __device__(int64_t b) {
      const int count = job.settle(b, job.counts[b]);
      if (threadIdx.x == 0)
        job.counts[b] = count;
    }));
  }
  return for_each_block<THREADS>(ctx, p.clouds,
                                 [=] __device__(int64_t b) { job.finish(b, rounds - shared); });
}

sure_status assign(sure_context *ctx, const sure_cloud_pairs *pairs, double eps, int64_t rounds,
                   void *distance, int32_t *assignment) {
  sure_cloud_pairs p = *pairs;
  SURE_TRY(upload_lengths(ctx, &p));
  return SURE_BY_FLOAT(p.dtype, assign_as, ctx, p, eps, rounds, distance, assignment);
}

const sure_auction_kernels kernels = {assign};
SURE_CUDA_KERNELS(auction, kernels);

} // namespace
} // namespace sure
