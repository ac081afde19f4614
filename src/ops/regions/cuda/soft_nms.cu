/* Soft NMS on CUDA. A block owns a group, whose list is in global memory. A step finds the best
 * box, lowers the other scores, and closes the gaps of the dropped boxes as the serial loop would.
 */
#include "cuda/argmax.cuh"
#include "cuda/mask_sweep.cuh"
#include "ops/detect/cuda/common.cuh"
extern "C" {
#include "ops/regions/kernels.h"
}
#include "ops/regions/box_formulas.h"

namespace sure::regions {
namespace {

template <class Real> struct entry {
  detection::quad<Real> corners;
  Real score;
  int row;
};

/* Entries [front, end) are left, and the kept ones gather before them. All threads of the block
 * call each method. */
template <class Real> struct box_list {
  using f = detection::formulas<Real>;
  entry<Real> *entries;
  int *movers; /* Scratch memory, as long as the list. */
  int front, end;

  SURE_DEVICE void keep_best() {
    ranked<Real> best = {-(Real)INFINITY, front};
    for (int i = front + (int)threadIdx.x; i < end; i += BLOCK)
      best = first_greatest()(best, ranked<Real>{entries[i].score, i});
    const int at = block_reduce(best, first_greatest()).index;
    if (threadIdx.x == 0) {
      const entry<Real> kept = entries[at], first = entries[front];
      entries[at] = first;
      entries[front] = kept;
    }
    front++;
    __syncthreads();
  }

  /* Returns how many scores are then too low. */
  SURE_DEVICE int decay(const sure_soft_nms_problem &p) const {
    const auto kept = f::sure_boxes_from(entries[front - 1].corners);
    int dropped = 0;
    for (int i = front + (int)threadIdx.x; i < end; i += BLOCK) {
      const auto other = f::sure_boxes_from(entries[i].corners);
      const Real iou =
          f::sure_bounds_overlap(&kept, &other) ? f::sure_scaled_iou(&kept, &other) : 0;
      entries[i].score *= sure_decay_of<Real>(iou, p.method, (Real)p.iou_threshold, (Real)p.sigma);
      dropped += entries[i].score < (Real)p.min_score;
    }
    return block_reduce(dropped, plus());
  }

  /* The k-th gap from the front takes the k-th entry from the end that stays. */
  SURE_DEVICE void drop(int count, Real min_score) {
    int moving = 0, total;
    for (int done = 0; done < count; done += BLOCK, moving += total) {
      const int i = end - 1 - done - (int)threadIdx.x;
      const bool moves = i >= end - count && !(entries[i].score < min_score);
      const int rank = moving + block_exclusive_sum((int)moves, &total);
      if (moves)
        movers[rank] = i;
    }
    end -= count;
    for (int first = front, filled = 0; filled < moving; first += BLOCK, filled += total) {
      const int i = first + (int)threadIdx.x;
      const bool is_gap = i < end && entries[i].score < min_score;
      const int rank = filled + block_exclusive_sum((int)is_gap, &total);
      if (is_gap) {
        const entry<Real> mover = entries[movers[rank]];
        entries[i] = mover;
      }
    }
    __syncthreads();
  }
};

template <class Real>
sure_status suppress_as(sure_context *ctx, const sure_soft_nms_problem p, int64_t *keep,
                        Real *kept_scores, int64_t *kept) {
  const int64_t count = p.scores.shape[0], *order = nullptr;
  const uint64_t dropped_key = greatest_key(dtype_of<Real>);
  uint64_t *groups = nullptr, *score_ranks;
  entry<Real> *entries;
  int *movers;
  int64_t *total;
  if (p.idxs.dtype) {
    SURE_TRY(score_keys(ctx, p.idxs, &groups));
    SURE_TRY(sort_keys(ctx, groups, count, greatest_key(p.idxs.dtype), &order));
  }
  SURE_TRY(scratch(ctx, &entries, count));
  SURE_TRY(scratch(ctx, &movers, count));
  SURE_TRY(scratch(ctx, &score_ranks, count));
  SURE_TRY(zeroed_scratch(ctx, &total, 1));
  /* Only the blocks at which a group starts have work, so the host need not count the groups. */
  SURE_TRY(for_each_block(ctx, groups ? count : 1, [=] __device__(int64_t first) {
    if (first > 0 && groups[first] == groups[first - 1])
      return;
    const int size =
        (int)(groups
                  ? partition_point(count - first,
                                    [&](int64_t i) { return groups[first + i] == groups[first]; })
                  : count);
    box_list<Real> list = {entries + first, movers + first, 0, size};
    for (int i = (int)threadIdx.x; i < size; i += BLOCK) {
      const int row = order ? (int)order[first + i] : i;
      entry<Real> loaded = {{}, ((const Real *)p.scores.data)[row], row};
      SURE_UNROLL for (int c = 0; c < 4; c++) {
        loaded.corners.of[c] =
            ((const Real *)p.boxes.data)[row * 4 + c] + (Real)(p.pixels && c >= 2);
      }
      list.entries[i] = loaded;
    }
    while (list.front < list.end) {
      list.keep_best();
      if (const int dropped = list.decay(p))
        list.drop(dropped, (Real)p.min_score);
    }
    for (int i = (int)threadIdx.x; i < size; i += BLOCK)
      score_ranks[first + i] =
          dropped_key - (i < list.end ? ordered_key(list.entries[i].score) : 0);
    if (threadIdx.x == 0)
      atomic_add(total, (int64_t)list.end);
  }));
  const int64_t *by_score = nullptr;
  if (groups)
    SURE_TRY(sort_keys(ctx, score_ranks, count, dropped_key, &by_score));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    keep[i] = entries[by_score ? by_score[i] : i].row;
    kept_scores[i] = entries[by_score ? by_score[i] : i].score;
  }));
  return download(ctx, kept, total);
}

sure_status suppress(sure_context *ctx, const sure_soft_nms_problem *p, int64_t *keep,
                     void *kept_scores, int64_t *kept) {
  return p->scores.dtype == SURE_F64 ? suppress_as(ctx, *p, keep, (double *)kept_scores, kept)
                                     : suppress_as(ctx, *p, keep, (float *)kept_scores, kept);
}

const sure_soft_nms_kernels kernels = {suppress};
SURE_CUDA_KERNELS(soft_nms, kernels);

} // namespace
} // namespace sure::regions
