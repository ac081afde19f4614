/* Greedy non-maximum suppression (NMS), alone and as the last step of SSD.
 *
 * A list goes to cuda/mask_sweep.cuh, which compares boxes across groups too. SSD's many groups,
 * and long lists with groups, are instead sorted by group and score, and taken in rounds of BLOCK:
 *
 *   1. A thread block owns one group, and runs NMS among its next BLOCK boxes.
 *   2. A thread owns one later box, and tests it against the boxes that step 1 kept.
 *
 * So suppressed boxes cost nothing further, and no N x N mask is stored. */
#include "algo/top_k.cuh"
#include "cuda/mask_sweep.cuh"
#include "ops/detect/cuda/common.cuh"

namespace sure::detection {
namespace {

constexpr int WARPS = BLOCK / WARP, LONG_LIST = 1 << 15;

/* The `Rule` of mask_and_sweep(). */
template <class Real> struct overlap_rule {
  struct alignas(16) item {
    box<Real> bounds;
    uint64_t group;
  };

  sure_tensor boxes, idxs; /* `idxs` may be zeroed. */
  Real threshold;

  SURE_DEVICE item at(int64_t row) const {
    return {formulas<Real>::sure_boxes_from(quad_at<Real>(boxes, row)),
            idxs.data ? key_at(idxs, row) : 0};
  }
  SURE_DEVICE bool may_suppress(const item &a, const item &b) const {
    return (a.group == b.group) &
           (formulas<Real>::sure_bounds_overlap(&a.bounds, &b.bounds) | (threshold < 0));
  }
  SURE_DEVICE bool suppresses(const item &a, const item &b) const {
    return threshold < 1 && formulas<Real>::sure_scaled_iou(&a.bounds, &b.bounds) > threshold;
  }
};

/* Boxes by group, then best first. */
template <class Real> struct nms_state {
  int64_t count, groups, largest;
  const int64_t *starts; /* Of each group, then `count`. */
  box<Real> *boxes;
  int64_t *alive; /* 0 or 1, with room for exclusive_sum(). */
  Real threshold;

  sure_status allocate(sure_context *ctx) {
    SURE_TRY(scratch(ctx, &boxes, count));
    return scratch(ctx, &alive, count + 1);
  }

  SURE_DEVICE bool suppresses(const box<Real> &a, const box<Real> &b) const {
    /* The first test saves most divisions. */
    return (formulas<Real>::sure_bounds_overlap(&a, &b) || threshold < 0) &&
           formulas<Real>::sure_scaled_iou(&a, &b) > threshold;
  }

  /* Whether `own` is suppressed by any better[i] whose bit i is set. */
  SURE_DEVICE bool any_suppresses(const box<Real> *better, unsigned bits,
                                  const box<Real> &own) const {
    for (; bits; bits &= bits - 1)
      if (suppresses(better[__ffs((int)bits) - 1], own))
        return true;
    return false;
  }
};

/* Step 1, for `size` boxes from `first` on: warps take turns, and later ones test their boxes
 * against those just kept. Sets a bit in `kept_bits` for each kept box. */
template <class Real>
SURE_DEVICE void block_nms(const nms_state<Real> &state, int64_t first, int size,
                           unsigned *kept_bits) {
  __shared__ box<Real> boxes[BLOCK];
  __shared__ unsigned kept[WARPS];
  const int position = (int)threadIdx.x;
  bool alive = position < size && state.alive[first + position];
  const box<Real> own = alive ? state.boxes[first + position] : box<Real>{};
  boxes[position] = own;
  __syncthreads();
  unsigned suppressors = 0;
  for (int lane = 0; alive && lane < lane_id(); lane++)
    suppressors |= (unsigned)state.suppresses(boxes[warp_id() * WARP + lane], own) << lane;
  for (int warp = 0; warp * WARP < size; warp++) {
    if (warp == warp_id()) {
      const unsigned survivors = warp_nms(alive, suppressors);
      alive = survivors >> lane_id() & 1;
      if (lane_id() == 0)
        kept[warp] = kept_bits[warp] = survivors;
    }
    __syncthreads();
    if (alive && warp < warp_id())
      alive = !state.any_suppresses(boxes + warp * WARP, kept[warp], own);
  }
  if (position < size)
    state.alive[first + position] = alive;
}

template <class Real> sure_status greedy_nms(sure_context *ctx, const nms_state<Real> state) {
  unsigned *kept_bits;
  SURE_TRY(scratch(ctx, &kept_bits, state.groups * WARPS));
  for (int64_t done = 0; state.threshold < 1 && done < state.largest; done += BLOCK) {
    SURE_TRY(for_each_block(ctx, state.groups, [=] __device__(int64_t group) {
      const int64_t first = state.starts[group] + done, left = state.starts[group + 1] - first;
      if (left > 1)
        block_nms(state, first, (int)sure_min(left, BLOCK), kept_bits + group * WARPS);
    }));
    const int64_t next = done + BLOCK; /* Every later box of every group lies at or after this. */
    SURE_TRY(
        for_each(ctx, next < state.largest ? state.count - next : 0, [=] __device__(int64_t later) {
          const int64_t i = next + later;
          if (!state.alive[i])
            return;
          const int64_t group =
              partition_point(state.groups, [&](int64_t g) { return state.starts[g + 1] <= i; });
          const int64_t first = state.starts[group] + done;
          if (i < first + BLOCK)
            return;
          const box<Real> own = state.boxes[i];
          for (int warp = 0; warp < WARPS; warp++) {
            if (state.any_suppresses(state.boxes + first + warp * WARP,
                                     kept_bits[group * WARPS + warp], own)) {
              state.alive[i] = 0;
              return;
            }
          }
        }));
  }
  return SURE_OK;
}

struct grouping {
  const int64_t *ranks; /* Positions in the order of scores, sorted by group. */
  const int64_t *starts;
  int64_t groups, largest;
};

/* Sorts stably by group. Groups may come in any order, so a key is its id XOR the first box's
 * id. That clears the high bits which ids share, and saves radix passes. */
sure_status sort_groups(sure_context *ctx, const sure_tensor idxs, const int64_t *order,
                        uint64_t *keys, const int64_t **ranks) {
  const int64_t count = idxs.shape[0];
  uint64_t *on_device, greatest;
  SURE_TRY(zeroed_scratch(ctx, &on_device, 1));
  SURE_TRY(for_each_warp(ctx, sure_ceil_div(count, WARP), [=] __device__(int64_t warp) {
    const int64_t i = warp * WARP + lane_id();
    uint64_t key = 0;
    if (i < count)
      keys[i] = key = key_at(idxs, order[i]) ^ key_at(idxs, 0);
    key = warp_reduce(key, maximum());
    if (lane_id() == 0)
      atomic_max(on_device, key);
  }));
  SURE_TRY(download(ctx, &greatest, on_device));
  return sort_keys(ctx, keys, count, greatest, ranks);
}

/* Finds where each group starts, by a prefix sum over the flags "first of its group". */
sure_status split_groups(sure_context *ctx, const sure_tensor &idxs, const int64_t *order,
                         grouping *split) {
  const int64_t count = idxs.shape[0];
  uint64_t *keys;
  /* `group_ids` ends with the number of groups and the largest size, for one download. */
  int64_t *group_ids, *starts, found[2];
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(zeroed_scratch(ctx, &group_ids, count + 2));
  SURE_TRY(scratch(ctx, &starts, count + 1));
  SURE_TRY(sort_groups(ctx, idxs, order, keys, &split->ranks));
  SURE_TRY(for_each(
      ctx, count, [=] __device__(int64_t i) { group_ids[i] = i == 0 || keys[i] != keys[i - 1]; }));
  SURE_TRY(exclusive_sum(ctx, group_ids, count));
  SURE_TRY(for_each(ctx, count + 1, [=] __device__(int64_t i) {
    if (i == count || group_ids[i + 1] > group_ids[i])
      starts[group_ids[i]] = i;
  }));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t group) {
    if (group < group_ids[count])
      atomic_max(&group_ids[count + 1], starts[group + 1] - starts[group]);
  }));
  SURE_TRY(download(ctx, found, group_ids + count, 2));
  *split = {split->ranks, starts, found[0], found[1]};
  return SURE_OK;
}

template <class Real>
sure_status nms_by_group(sure_context *ctx, const sure_tensor boxes, const int64_t *order,
                         const grouping split, double threshold, int64_t *keep, int64_t *kept) {
  const int64_t count = boxes.shape[0], *ranks = split.ranks;
  nms_state<Real> state = {count, split.groups, split.largest,  split.starts,
                           {},    {},           (Real)threshold};
  SURE_TRY(state.allocate(ctx));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    state.boxes[i] = formulas<Real>::sure_boxes_from(quad_at<Real>(boxes, order[ranks[i]]));
    state.alive[i] = 1;
  }));
  SURE_TRY(greedy_nms(ctx, state));
  int64_t *positions;
  SURE_TRY(scratch(ctx, &positions, count + 1));
  SURE_TRY(
      for_each(ctx, count, [=] __device__(int64_t i) { positions[ranks[i]] = state.alive[i]; }));
  SURE_TRY(exclusive_sum(ctx, positions, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    if (positions[i + 1] > positions[i])
      keep[positions[i]] = order[i];
  }));
  return download(ctx, kept, positions + count);
}

template <class Real>
sure_status nms_as(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                   const sure_tensor *idxs, double threshold, int64_t *keep, int64_t *kept) {
  if (!idxs || boxes->shape[0] <= LONG_LIST) {
    const overlap_rule<Real> rule = {*boxes, idxs ? *idxs : sure_tensor{}, (Real)threshold};
    return mask_and_sweep(ctx, rule, boxes->shape[0], scores, keep, kept);
  }
  const int64_t *order;
  grouping split;
  SURE_TRY(argsort_scores(ctx, *scores, &order));
  SURE_TRY(split_groups(ctx, *idxs, order, &split));
  return nms_by_group<Real>(ctx, *boxes, order, split, threshold, keep, kept);
}

sure_status nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                const sure_tensor *idxs, double threshold, const sure_tensor *keep, int64_t *kept) {
  return SURE_BY_FLOAT(boxes->dtype, nms_as, ctx, boxes, scores, idxs, threshold,
                       (int64_t *)keep->data, kept);
}

template <class Real> struct candidate {
  Real score;
  int prior;
};

/* A block owns one group: one foreground class of one image. It selects the top `k` scores above
 * the threshold, in ascending order of prior. */
template <class Real>
sure_status find_candidates(sure_context *ctx, const sure_tensor scores, Real threshold, int k,
                            candidate<Real> *candidates, int *counts) {
  const int64_t classes = scores.shape[2] - 1;
  return for_each_block(ctx, scores.shape[0] * classes, [=] __device__(int64_t group) {
    const int64_t offset =
        group / classes * scores.stride[0] + (1 + group % classes) * scores.stride[2];
    const auto score_of = [&](int p) {
      return load_as<Real>(scores, offset + p * scores.stride[1]);
    };
    const int count =
        block_top_k((int)scores.shape[1], k,
                    [&](int p) {
                      const Real score = score_of(p);
                      return score > threshold ? ordered_key(score) : 0;
                    },
                    [&](int p, int slot) { candidates[group * k + slot] = {score_of(p), p}; });
    if (threadIdx.x == 0)
      counts[group] = count;
  });
}

template <class Real>
sure_status detect_as(sure_context *ctx, const sure_detection_problem p, const sure_tensor *out) {
  using F = formulas<Real>;
  const int64_t classes = out->shape[1] - 1, groups = out->shape[0] * classes;
  const int64_t top_k = out->shape[2], priors = p.priors.shape[0], k = sure_min(top_k, priors);
  int64_t *starts;
  int *counts;
  candidate<Real> *candidates;
  Real *scores, *rows = (Real *)out->data;
  SURE_TRY(scratch(ctx, &starts, groups + 1));
  nms_state<Real> state = {groups * k, groups, k, starts, {}, {}, (Real)p.nms_threshold};
  SURE_TRY(state.allocate(ctx));
  SURE_TRY(scratch(ctx, &counts, groups));
  SURE_TRY(scratch(ctx, &candidates, state.count));
  SURE_TRY(scratch(ctx, &scores, state.count));
  SURE_TRY(for_each(ctx, groups + 1, [=] __device__(int64_t g) { starts[g] = g * k; }));
  SURE_TRY(find_candidates(ctx, p.scores, (Real)p.conf_threshold, (int)k, candidates, counts));

  /* A rank sort: each candidate counts the better ones. That is quadratic, but so is NMS. */
  SURE_TRY(for_each(ctx, state.count, [=] __device__(int64_t i) {
    const int64_t group = i / k, first = group * k, last = first + counts[group];
    state.alive[i] = i < last;
    if (i >= last)
      return;
    const candidate<Real> own = candidates[i];
    int64_t position = first;
    for (int64_t j = first; j < last; j++)
      position += j < i ? candidates[j].score >= own.score : candidates[j].score > own.score;
    const quad<Real> offsets = quad_at<Real>(p.loc, group / classes * priors + own.prior);
    scores[position] = own.score;
    state.boxes[position] = F::sure_boxes_from(
        F::sure_decode(offsets, quad_at<Real>(p.priors, own.prior), p.variances));
  }));
  SURE_TRY(greedy_nms(ctx, state));
  SURE_TRY(exclusive_sum(ctx, state.alive, state.count));
  return for_each(ctx, state.count, [=] __device__(int64_t i) {
    if (state.alive[i + 1] == state.alive[i])
      return;
    const int64_t group = i / k, position = state.alive[i] - state.alive[group * k];
    Real *row = rows + ((group + group / classes + 1) * top_k + position) * 5;
    const box<Real> kept = state.boxes[i];
    row[0] = scores[i];
    row[1] = kept.x1;
    row[2] = kept.y1;
    row[3] = kept.x2;
    row[4] = kept.y2;
  });
}

sure_status detect(sure_context *ctx, const sure_detection_problem *problem,
                   const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, detect_as, ctx, *problem, out);
}

const sure_nms_kernels kernels = {nms, detect};
SURE_CUDA_KERNELS(nms, kernels);

} // namespace
} // namespace sure::detection
