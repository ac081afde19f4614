/* Non-maximum suppression, alone and as the last step of SSD.
 *
 * It goes in rounds. A block settles the next BLOCK boxes of a group among themselves, then the
 * whole grid strikes out the later boxes that their survivors overlap. So struck boxes cost nothing
 * more, and no mask of all pairs is stored. */
#include "ops/detect/cuda/geometry.cuh"
#include "ops/detect/cuda/greatest.cuh"

namespace sure::detection {
namespace {

constexpr int WARPS = BLOCK / WARP;

/* Boxes by group, then best first. */
template <class Real> struct contest {
  int64_t count, groups, largest;
  const int64_t *starts; /* Of each group, then `count`. */
  box<Real> *boxes;
  int64_t *alive; /* 0 or 1, with room for exclusive_sum(). */
  Real threshold;

  sure_status allocate(sure_context *ctx) {
    SURE_TRY(scratch(ctx, &boxes, count));
    return scratch(ctx, &alive, count + 1);
  }

  SURE_DEVICE bool strikes(const box<Real> &better, const box<Real> &worse) const {
    return formulas<Real>::sure_shared_area(&better, &worse) > 0 && /* It saves most divisions. */
           formulas<Real>::sure_iou(&better, &worse) > threshold;
  }

  /* Whether any of the `rivals` that `bits` names strikes `own`. */
  SURE_DEVICE bool any_strikes(const box<Real> *rivals, unsigned bits, const box<Real> &own) const {
    for (; bits; bits &= bits - 1)
      if (strikes(rivals[__ffs((int)bits) - 1], own))
        return true;
    return false;
  }
};

/* The lanes that survive. Each vote gets at least one more lane right, from the lowest up. */
SURE_DEVICE unsigned settle_warp(bool alive, unsigned threats) {
  for (unsigned kept = ballot(alive);;) {
    const unsigned next = ballot(alive && !(threats & kept));
    if (next == kept)
      return kept;
    kept = next;
  }
}

/* Settles `size` boxes from `first` on, and leaves a bit for each survivor in `winners`. */
template <class Real>
SURE_DEVICE void settle_block(const contest<Real> &c, int64_t first, int size, unsigned *winners) {
  __shared__ box<Real> boxes[BLOCK];
  __shared__ unsigned kept[WARPS];
  const int place = (int)threadIdx.x;
  bool alive = place < size && c.alive[first + place];
  const box<Real> own = alive ? c.boxes[first + place] : box<Real>{};
  boxes[place] = own;
  __syncthreads();
  unsigned threats = 0;
  for (int lane = 0; alive && lane < lane_id(); lane++)
    threats |= (unsigned)c.strikes(boxes[warp_id() * WARP + lane], own) << lane;
  for (int warp = 0; warp * WARP < size; warp++) {
    if (warp == warp_id()) {
      const unsigned survivors = settle_warp(alive, threats);
      alive = survivors >> lane_id() & 1;
      if (lane_id() == 0)
        kept[warp] = winners[warp] = survivors;
    }
    __syncthreads();
    if (alive && warp < warp_id())
      alive = !c.any_strikes(boxes + warp * WARP, kept[warp], own);
  }
  if (place < size)
    c.alive[first + place] = alive;
}

template <class Real> sure_status suppress(sure_context *ctx, const contest<Real> c) {
  unsigned *winners;
  SURE_TRY(scratch(ctx, &winners, c.groups * WARPS));
  for (int64_t done = 0; c.threshold < 1 && done < c.largest; done += BLOCK) {
    SURE_TRY(for_each_block(ctx, c.groups, [=] __device__(int64_t group) {
      const int64_t first = c.starts[group] + done, left = c.starts[group + 1] - first;
      if (left > 1)
        settle_block(c, first, (int)sure_min(left, BLOCK), winners + group * WARPS);
    }));
    const int64_t next = done + BLOCK; /* No box before it is a later one of any group. */
    SURE_TRY(for_each(ctx, next < c.largest ? c.count - next : 0, [=] __device__(int64_t later) {
      const int64_t i = next + later;
      if (!c.alive[i])
        return;
      const int64_t group =
          partition_point(c.groups, [&](int64_t g) { return c.starts[g + 1] <= i; });
      const int64_t first = c.starts[group] + done;
      if (i < first + BLOCK)
        return;
      const box<Real> own = c.boxes[i];
      for (int warp = 0; warp < WARPS; warp++) {
        if (c.any_strikes(c.boxes + first + warp * WARP, winners[group * WARPS + warp], own)) {
          c.alive[i] = 0;
          return;
        }
      }
    }));
  }
  return SURE_OK;
}

/* Rises with the value, as its own dtype compares. */
SURE_DEVICE uint64_t key_at(const sure_tensor &values, int64_t i) {
  const int64_t offset = i * values.stride[0];
  if (values.dtype == SURE_F64)
    return ordered_key(load<double>(values, offset));
  return sure_dtype_in(values.dtype, SURE_FLOATS) ? ordered_key(load<float>(values, offset))
                                                  : ordered_key(load<int64_t>(values, offset));
}

sure_status rank_scores(sure_context *ctx, const sure_tensor scores, const int64_t **order) {
  const bool narrow = scores.dtype != SURE_F64 && sure_dtype_in(scores.dtype, SURE_FLOATS);
  const uint64_t greatest = narrow ? UINT32_MAX : UINT64_MAX;
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, scores.shape[0]));
  SURE_TRY(for_each(ctx, scores.shape[0],
                    [=] __device__(int64_t i) { keys[i] = greatest - key_at(scores, i); }));
  return sort_keys(ctx, keys, scores.shape[0], greatest, order);
}

struct grouping {
  const int64_t *ranks; /* Of the members in the order of scores. Null if there is one group. */
  const int64_t *starts;
  int64_t groups, largest;
};

/* Groups may come in any order, so a key is the bits that differ from the first: few, as a rule. */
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

sure_status split_groups(sure_context *ctx, const sure_tensor &idxs, const int64_t *order,
                         grouping *split) {
  const int64_t count = idxs.shape[0];
  uint64_t *keys;
  int64_t *numbers, *starts, found[2]; /* `numbers` ends with the two that are found. */
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(zeroed_scratch(ctx, &numbers, count + 2));
  SURE_TRY(scratch(ctx, &starts, count + 1));
  SURE_TRY(sort_groups(ctx, idxs, order, keys, &split->ranks));
  SURE_TRY(for_each(ctx, count,
                    [=] __device__(int64_t i) { numbers[i] = i == 0 || keys[i] != keys[i - 1]; }));
  SURE_TRY(exclusive_sum(ctx, numbers, count));
  SURE_TRY(for_each(ctx, count + 1, [=] __device__(int64_t i) {
    if (i == count || numbers[i + 1] > numbers[i])
      starts[numbers[i]] = i;
  }));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t group) {
    if (group < numbers[count])
      atomic_max(&numbers[count + 1], starts[group + 1] - starts[group]);
  }));
  SURE_TRY(download(ctx, found, numbers + count, 2));
  *split = {split->ranks, starts, found[0], found[1]};
  return SURE_OK;
}

template <class Real>
sure_status nms_as(sure_context *ctx, const sure_tensor boxes, const int64_t *order,
                   const grouping split, double threshold, int64_t *keep, int64_t *kept) {
  const int64_t count = boxes.shape[0], *ranks = split.ranks;
  contest<Real> c = {count, split.groups, split.largest, split.starts, {}, {}, (Real)threshold};
  SURE_TRY(c.allocate(ctx));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    c.boxes[i] = formulas<Real>::sure_boxes_from(quad_at<Real>(boxes, order[ranks ? ranks[i] : i]));
    c.alive[i] = 1;
  }));
  SURE_TRY(suppress(ctx, c));
  int64_t *places = c.alive;
  if (ranks) {
    SURE_TRY(scratch(ctx, &places, count + 1));
    SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) { places[ranks[i]] = c.alive[i]; }));
  }
  SURE_TRY(exclusive_sum(ctx, places, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    if (places[i + 1] > places[i])
      keep[places[i]] = order[i];
  }));
  return download(ctx, kept, places + count);
}

sure_status nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                const sure_tensor *idxs, double threshold, const sure_tensor *keep, int64_t *kept) {
  const int64_t count = boxes->shape[0], one_group[] = {0, count}, *order;
  SURE_TRY(rank_scores(ctx, *scores, &order));
  grouping split = {nullptr, nullptr, 1, count};
  SURE_TRY(idxs ? split_groups(ctx, *idxs, order, &split)
                : upload(ctx, &split.starts, one_group, 2));
  return SURE_BY_FLOAT(boxes->dtype, nms_as, ctx, *boxes, order, split, threshold,
                       (int64_t *)keep->data, kept);
}

template <class Real> struct candidate {
  Real score;
  int prior;
};

/* A group is one class but 0 of one image. It gets up to `most` candidates, by rising prior. */
template <class Real>
sure_status find_candidates(sure_context *ctx, const sure_tensor scores, Real threshold, int most,
                            candidate<Real> *candidates, int *counts) {
  const int64_t classes = scores.shape[2] - 1;
  return for_each_block(ctx, scores.shape[0] * classes, [=] __device__(int64_t group) {
    const int64_t offset =
        group / classes * scores.stride[0] + (1 + group % classes) * scores.stride[2];
    const auto score_of = [&](int p) {
      return load_as<Real>(scores, offset + p * scores.stride[1]);
    };
    const int count =
        take_greatest((int)scores.shape[1], most,
                      [&](int p) {
                        const Real score = score_of(p);
                        return score > threshold ? ordered_key(score) : 0;
                      },
                      [&](int p, int slot) { candidates[group * most + slot] = {score_of(p), p}; });
    if (threadIdx.x == 0)
      counts[group] = count;
  });
}

template <class Real>
sure_status detect_as(sure_context *ctx, const sure_detection_problem p, const sure_tensor *out) {
  using F = formulas<Real>;
  const int64_t classes = out->shape[1] - 1, groups = out->shape[0] * classes;
  const int64_t top_k = out->shape[2], priors = p.priors.shape[0], most = sure_min(top_k, priors);
  int64_t *starts;
  int *counts;
  candidate<Real> *candidates;
  Real *scores, *rows = (Real *)out->data;
  SURE_TRY(scratch(ctx, &starts, groups + 1));
  contest<Real> c = {groups * most, groups, most, starts, {}, {}, (Real)p.nms_threshold};
  SURE_TRY(c.allocate(ctx));
  SURE_TRY(scratch(ctx, &counts, groups));
  SURE_TRY(scratch(ctx, &candidates, c.count));
  SURE_TRY(scratch(ctx, &scores, c.count));
  SURE_TRY(for_each(ctx, groups + 1, [=] __device__(int64_t g) { starts[g] = g * most; }));
  SURE_TRY(find_candidates(ctx, p.scores, (Real)p.conf_threshold, (int)most, candidates, counts));

  /* A candidate finds its place by counting the better ones, for no more than suppression costs. */
  SURE_TRY(for_each(ctx, c.count, [=] __device__(int64_t i) {
    const int64_t group = i / most, first = group * most, last = first + counts[group];
    c.alive[i] = i < last;
    if (i >= last)
      return;
    const candidate<Real> own = candidates[i];
    int64_t place = first;
    for (int64_t j = first; j < last; j++)
      place += j < i ? candidates[j].score >= own.score : candidates[j].score > own.score;
    const quad<Real> offsets = quad_at<Real>(p.loc, group / classes * priors + own.prior);
    scores[place] = own.score;
    c.boxes[place] = F::sure_boxes_from(
        F::sure_decode(offsets, quad_at<Real>(p.priors, own.prior), p.variances));
  }));
  SURE_TRY(suppress(ctx, c));
  SURE_TRY(exclusive_sum(ctx, c.alive, c.count));
  return for_each(ctx, c.count, [=] __device__(int64_t i) {
    if (c.alive[i + 1] == c.alive[i])
      return;
    const int64_t group = i / most, place = c.alive[i] - c.alive[group * most];
    Real *row = rows + ((group + group / classes + 1) * top_k + place) * 5;
    const box<Real> kept = c.boxes[i];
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

const sure_suppress_kernels kernels = {nms, detect};
SURE_CUDA_KERNELS(suppress, kernels, "nms batched_nms ssd_detect");

} // namespace
} // namespace sure::detection
