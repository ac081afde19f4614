/* Greedy non-maximum suppression (NMS) by a bit mask, for boxes of any kind.
 *
 * Boxes are sorted by score and taken a PANEL at a time, which bounds the memory:
 *
 *   1. Mask. A thread owns a box and a word of 32 better ones of its panel, and marks those that
 *      would suppress it. Other threads test it against the boxes that earlier panels kept.
 *   2. Sweep. One block settles the panel a word at a time, and lists the boxes that it keeps.
 *
 * A short list takes one launch, in which one block also runs the queued checks and sorts.
 *
 * The caller describes its boxes by a `Rule`, which is copied to the kernels:
 *
 *     using item = ...;                 A box, with whatever is worth computing once.
 *     item at(int64_t row);
 *     bool may_suppress(better, own);   Cheap, and true wherever suppresses() is.
 *     bool suppresses(better, own);     Called only where may_suppress().
 */
#ifndef SURE_CUDA_MASK_SWEEP_CUH
#define SURE_CUDA_MASK_SWEEP_CUH

#include "cuda/arrays.cuh"

namespace sure {

/* An integer key that sorts as the value does in its own dtype. */
SURE_DEVICE uint64_t key_at(const sure_tensor &values, int64_t i) {
  const int64_t offset = i * values.stride[0];
  if (values.dtype == SURE_F64)
    return ordered_key(load<double>(values, offset));
  return sure_dtype_in(values.dtype, SURE_FLOATS) ? ordered_key(load<float>(values, offset))
                                                  : ordered_key(load<int64_t>(values, offset));
}

SURE_INLINE uint64_t greatest_key(sure_dtype dtype) {
  return dtype != SURE_F64 && sure_dtype_in(dtype, SURE_FLOATS) ? UINT32_MAX : UINT64_MAX;
}

/* Keys that ascend as the scores descend. The kernel also runs the queued checks. */
static inline sure_status score_keys(sure_context *ctx, const sure_tensor scores, uint64_t **out) {
  const int64_t count = scores.shape[0];
  SURE_TRY(scratch(ctx, out, count));
  uint64_t *keys = *out;
  return for_each_block_checking(ctx, sure_ceil_div(count, BLOCK),
                                 [=] __device__(int64_t block, const fault_recorder &) {
                                   const int64_t i = block * BLOCK + threadIdx.x;
                                   if (i < count)
                                     keys[i] = greatest_key(scores.dtype) - key_at(scores, i);
                                 });
}

/* A stable argsort by descending score. */
static inline sure_status argsort_scores(sure_context *ctx, const sure_tensor &scores,
                                         const int64_t **order) {
  uint64_t *keys;
  SURE_TRY(score_keys(ctx, scores, &keys));
  return sort_keys(ctx, keys, scores.shape[0], greatest_key(scores.dtype), order);
}

/* Greedy NMS within a warp, as a fixed-point iteration. `suppressors` has a bit for each lower
 * lane that overlaps this one too much. Each vote fixes at least one more lane, from the lowest
 * up. Returns the kept lanes. */
SURE_DEVICE unsigned warp_nms(bool alive, unsigned suppressors) {
  for (unsigned kept = ballot(alive);;) {
    const unsigned next = ballot(alive && !(suppressors & kept));
    if (next == kept)
      return kept;
    kept = next;
  }
}

namespace detail {

template <class Rule> struct mask_sweep {
  using item = typename Rule::item;
  /* The sweep's block takes a TILE of boxes at a time, one to a thread. SLICES threads share the
   * test of one box against the earlier panels. */
  static constexpr int TILE = 512, TILE_WORDS = TILE / WARP, PANEL = 4096, SLICES = 64;
  /* Up to here, counting each box's betters in one launch beats the six of a radix sort. */
  static constexpr int MOST_RANKED = 12288;

  Rule rule;
  int64_t count;
  item *items, *kept_items; /* Best first. A list of one panel has no `kept_items`. */
  int64_t *rows;            /* Where each of `items` came from. */
  int *suppressed;          /* By a box of an earlier panel. */
  unsigned *mask;           /* [word][box] of the panel: the box's suppressors. */
  int64_t *keep, *kept, *reply;

  SURE_DEVICE void place(int64_t position, int64_t row) const {
    const item own = rule.at(row);
    items[position] = own;
    rows[position] = row;
    suppressed[position] = 0;
  }

  /* A bit for each of the first `size` of `better` that suppresses `own`. The cheap test has a
   * loop of its own, so that a warp's threads reach the exact one together. */
  SURE_DEVICE unsigned suppressors(const item *better, int size, const item &own) const {
    unsigned near = 0, found = 0;
#pragma unroll 2
    for (int bit = 0; bit < size; bit++)
      near |= (unsigned)rule.may_suppress(better[bit], own) << bit;
    for (; near; near &= near - 1) {
      const int bit = __ffs((int)near) - 1;
      found |= (unsigned)rule.suppresses(better[bit], own) << bit;
    }
    return found;
  }

  /* The panel is `size` boxes from `first` on, and `i` counts within it. */
  SURE_DEVICE void mark(int64_t first, int size, int word, int i) const {
    if (i < word * WARP)
      return;
    const item own = items[first + i];
    mask[word * size + i] =
        suppressors(items + first + word * WARP, (int)sure_min(i - word * WARP, WARP), own);
  }

  SURE_DEVICE void test_against_kept(int64_t i, int slice) const {
    const item own = items[i];
    const int64_t total = *kept;
    for (int64_t j = slice * WARP; j < total && !read_published(&suppressed[i]); j += SLICES * WARP)
      if (suppressors(kept_items + j, (int)sure_min(total - j, WARP), own))
        publish(&suppressed[i], 1);
  }

  /* A thread loads its box's words of the tile at once, so the serial part waits for no memory. */
  SURE_DEVICE void sweep(int64_t first, int size) const {
    __shared__ unsigned kept_bits[PANEL / WARP];
    int64_t total = first > 0 ? *kept : 0;
    for (int start = 0; start < size; start += TILE) {
      const int i = start + (int)threadIdx.x, first_word = start / WARP;
      const bool is_open = i < size && !suppressed[first + i];
      unsigned hits = !is_open, words[TILE_WORDS];
      SURE_UNROLL for (int w = 0; w < TILE_WORDS; w++) {
        words[w] = is_open && w < warp_id() ? mask[(first_word + w) * size + i] : 0;
      }
      const unsigned own_word = is_open ? mask[i / WARP * size + i] : 0;
#pragma unroll 8
      for (int word = 0; word < (is_open ? first_word : 0); word++)
        hits |= mask[word * size + i] & kept_bits[word];
      int64_t position = -1;
      SURE_UNROLL for (int w = 0; w < TILE_WORDS; w++) {
        if (start + w * WARP >= size)
          continue;
        if (w == warp_id()) {
          const unsigned survivors = warp_nms(!hits, own_word);
          if (survivors >> lane_id() & 1)
            position = total + __popc(survivors & lanes_below());
          if (lane_id() == 0)
            kept_bits[first_word + w] = survivors;
        }
        __syncthreads();
        hits |= words[w] & kept_bits[first_word + w];
        total += __popc(kept_bits[first_word + w]);
      }
      if (position >= 0)
        keep[position] = rows[first + i];
      if (position >= 0 && first + size < count)
        kept_items[position] = items[first + i];
    }
    if (threadIdx.x == 0)
      *(first + size < count ? kept : reply) = total;
  }

  /* A rank sort: how many of the keys `first`, `first + step`, ... come before key `i`. */
  SURE_DEVICE int count_betters(const uint64_t *keys, int i, int first, int step) const {
    const uint64_t own = keys[i];
    int betters = 0;
#pragma unroll 4
    for (int j = first; j < (int)count; j += step)
      betters += j < i ? keys[j] <= own : keys[j] < own;
    return betters;
  }

  SURE_DEVICE void run_in_one_block(const sure_tensor &scores) const {
    __shared__ uint64_t keys[TILE];
    const int i = (int)threadIdx.x, size = (int)count;
    if (i < size)
      keys[i] = scores.data ? ~key_at(scores, i) : 0;
    __syncthreads();
    if (i < size)
      place(count_betters(keys, i, 0, 1), i);
    __syncthreads();
    for (int entry = i; entry < (size + WARP - 1) / WARP * size; entry += TILE)
      mark(0, size, entry / size, entry % size);
    __syncthreads();
    sweep(0, size);
  }
};

template <class Job>
sure_status place_by_score(sure_context *ctx, const Job job, const sure_tensor *scores) {
  if (scores && job.count <= Job::MOST_RANKED) {
    uint64_t *keys;
    SURE_TRY(score_keys(ctx, *scores, &keys));
    return for_each_warp(ctx, job.count, [=] __device__(int64_t row) {
      const int position = warp_reduce(job.count_betters(keys, (int)row, lane_id(), WARP), plus());
      if (lane_id() == 0)
        job.place(position, row);
    });
  }
  const int64_t *order = nullptr;
  if (scores)
    SURE_TRY(argsort_scores(ctx, *scores, &order));
  return for_each(ctx, job.count,
                  [=] __device__(int64_t i) { job.place(i, order ? order[i] : i); });
}

template <class Job> sure_status settle_panel(sure_context *ctx, const Job job, int64_t first) {
  const int size = (int)sure_min(Job::PANEL, job.count - first), words = (size + WARP - 1) / WARP;
  const int slices = first > 0 ? Job::SLICES : 0;
  SURE_TRY(for_each(ctx, (int64_t)(slices + words) * size, [=] __device__(int64_t entry) {
    const int part = (int)entry / size, i = (int)entry % size;
    if (part < slices)
      job.test_against_kept(first + i, part);
    else
      job.mark(first, size, part - slices, i);
  }));
  return for_each_block<Job::TILE>(ctx, 1, [=] __device__(int64_t) { job.sweep(first, size); });
}

} // namespace detail

/* Lists in `keep` the rows that survive among `count` > 0 boxes, best first, and waits to set
 * `*kept`, on the host, to their number. Without `scores` the boxes come best first. */
template <class Rule>
SURE_MUST_CHECK sure_status mask_and_sweep(sure_context *ctx, const Rule &rule, int64_t count,
                                           const sure_tensor *scores, int64_t *keep,
                                           int64_t *kept) {
  using Job = detail::mask_sweep<Rule>;
  const int64_t panel = sure_min(count, Job::PANEL);
  Job job = {rule, count};
  job.keep = keep;
  SURE_TRY(reply_slot(ctx, &job.reply));
  SURE_TRY(scratch(ctx, &job.mask, sure_ceil_div(panel, WARP) * panel));
  SURE_TRY(scratch(ctx, &job.items, count));
  SURE_TRY(scratch(ctx, &job.rows, count));
  SURE_TRY(scratch(ctx, &job.suppressed, count));
  if (count > Job::PANEL) {
    SURE_TRY(scratch(ctx, &job.kept_items, count));
    SURE_TRY(scratch(ctx, &job.kept, 1));
  }
  if (count <= Job::TILE) {
    const sure_tensor given = scores ? *scores : sure_tensor{};
    SURE_TRY(for_each_block_checking<Job::TILE>(
        ctx, 1, [=] __device__(int64_t, const fault_recorder &) { job.run_in_one_block(given); }));
  } else {
    SURE_TRY(detail::place_by_score(ctx, job, scores));
    for (int64_t first = 0; first < count; first += Job::PANEL)
      SURE_TRY(detail::settle_panel(ctx, job, first));
  }
  return await_reply(ctx, kept);
}

} // namespace sure

#endif
