/* The device-side view of a problem, as [batch][row][channel], and the deterministic segmented
 * reduction that reduce.cu and composite.cu share. */
#ifndef SURE_OPS_SCATTER_CUDA_SLOTS_CUH
#define SURE_OPS_SCATTER_CUDA_SLOTS_CUH

#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"

extern "C" {
#include "algo/bisect.h"
#include "ops/scatter/layout.h"
}

namespace sure::scatter {

/* From this many channels on, a thread per channel reads whole 32-byte sectors of float32. */
constexpr int64_t COALESCED_CHANNELS = 8;

/* The coordinates of one element. `start` has the offsets of its batch. */
struct coords {
  sure_offsets start;
  int64_t batch, row, channel;
};

/* A problem and its layout without host pointers, so that a kernel can capture it by value. */
struct slot_view {
  sure_slot_problem problem;
  sure_slot_layout layout;
  int64_t batches;

  slot_view(const sure_slot_problem *given, int rows, bool index_may_vary)
      : problem(*given), layout(sure_slot_layout_of(given, rows, index_may_vary)),
        batches(sure_loop_count(&layout.batches)) {
    layout.problem = nullptr;
  }

  int64_t elements(int64_t rows) const {
    return sure_size_mul(sure_size_mul(batches, rows), layout.channel.size);
  }

  /* Elements are numbered [batch][row][channel]. flat_index() is the inverse. */
  SURE_DEVICE coords coords_of(int64_t number, int64_t rows) const {
    const int64_t line = number / layout.channel.size, batch = line / rows;
    return {sure_loop_offsets(&layout.batches, batch), batch, line - batch * rows,
            number - line * layout.channel.size};
  }

  SURE_DEVICE int64_t flat_index(const coords &at, int64_t row, int64_t rows) const {
    return (at.batch * rows + row) * layout.channel.size + at.channel;
  }

  SURE_DEVICE int64_t offset(int operand, const coords &at, int64_t row) const {
    return sure_slot_offset(&layout, &at.start, operand, row, at.channel);
  }

  SURE_DEVICE int64_t index_at(const coords &at, int64_t row) const {
    return sure_index_at(&problem.index, offset(INDEX, at, row));
  }

  template <class Real> SURE_DEVICE Real load_src(const coords &at, int64_t position) const {
    return load<Real>(problem.src, offset(SRC, at, position));
  }

  /* These two need build_slot_csr(). */
  SURE_DEVICE const int64_t *offsets_of(const coords &at) const {
    return layout.offsets + at.start.of[INDEX_ROW] * (problem.slot_count + 1);
  }

  SURE_DEVICE int64_t position_of(const coords &at, int64_t entry) const {
    return layout.order ? layout.order[at.start.of[INDEX_ROW] * problem.length + entry] : entry;
  }
};

/* As sure_build_slot_csr(), in device memory. */
SURE_MUST_CHECK sure_status build_slot_csr(sure_context *ctx, slot_view *t);

/* A Reducer has a type `state`, and
 *
 *     state reduce_range(view, coords, first, last, step)  entries first, first + step, ... < last
 *     state merge(state, state)
 *     void finish(view, coords, state, count)              stores the slot's result
 *
 * A group of 1 to 32 neighbouring threads of a warp owns one channel of one slot, and merges by
 * shuffles. For load balance the CSR entries are cut into chunks, and a first launch reduces
 * each chunk that lies inside one slot. The order of the operations is fixed, so the bits
 * repeat. */
template <class Reducer> struct segmented_reduction {
  using state = typename Reducer::state;
  slot_view t;
  Reducer reducer;
  int64_t chunk, chunks; /* The entries in a chunk, and the chunks in a batch. */
  state *partials;

  SURE_DEVICE state merge_group(state own, int group_size) const {
    return warp_reduce(
        own, [this](const state &a, const state &b) { return reducer.merge(a, b); }, group_size);
  }

  SURE_DEVICE void reduce_chunk(int64_t number, bool exists, int rank, int group_size) const {
    const coords at = t.coords_of(exists ? number : 0, chunks);
    const int64_t *offsets = t.offsets_of(at), first = at.row * chunk, slots = t.problem.slot_count;
    const int64_t next = sure_count_at_most(offsets, slots + 1, first);
    const bool inside = exists && next > 0 && next <= slots && offsets[next] >= first + chunk;
    const coords slot = {at.start, at.batch, inside ? next - 1 : 0, at.channel};
    const state total = merge_group(
        reducer.reduce_range(t, slot, first + rank, inside ? first + chunk : 0, group_size),
        group_size);
    if (inside && rank == 0)
      partials[number] = total;
  }

  SURE_DEVICE void reduce_slot(int64_t number, bool exists, int rank, int group_size) const {
    const coords at = t.coords_of(exists ? number : 0, t.problem.slot_count);
    const int64_t *offsets = t.offsets_of(at);
    const int64_t first = offsets[at.row], last = exists ? offsets[at.row + 1] : first;
    const int64_t first_chunk = sure_ceil_div(first, chunk), last_chunk = last / chunk;
    const bool is_long = first_chunk < last_chunk;
    state total =
        reducer.reduce_range(t, at, first + rank, is_long ? first_chunk * chunk : last, group_size);
    if (is_long) {
      for (int64_t i = first_chunk + rank; i < last_chunk; i += group_size)
        total = reducer.merge(total, partials[t.flat_index(at, i, chunks)]);
      total = reducer.merge(
          total, reducer.reduce_range(t, at, last_chunk * chunk + rank, last, group_size));
    }
    total = merge_group(total, group_size);
    if (exists && rank == 0)
      reducer.finish(t, at, total, last - first);
  }
};

template <bool CHUNKS, class Reducer>
sure_status launch_groups(sure_context *ctx, const segmented_reduction<Reducer> &job,
                          int64_t elements, int group_size) {
  const int per_warp = WARP / group_size;
  return for_each_warp(ctx, sure_ceil_div(elements, per_warp), [=] __device__(int64_t warp) {
    const int64_t number = warp * per_warp + lane_id() / group_size;
    if (CHUNKS)
      job.reduce_chunk(number, number < elements, lane_id() % group_size, group_size);
    else
      job.reduce_slot(number, number < elements, lane_id() % group_size, group_size);
  });
}

/* `t` has its CSR, and at least one slot. Wide rows get a thread for each channel; narrow ones a
 * group that grows with the average slot. */
template <class Reducer>
SURE_MUST_CHECK sure_status reduce_segments(sure_context *ctx, const slot_view &t,
                                            const Reducer &reducer) {
  SURE_SCRATCH_SCOPE(ctx);
  const bool wide = t.layout.channel.size >= COALESCED_CHANNELS;
  const int64_t chunk = wide ? 256 : 1024, average = t.problem.length / t.problem.slot_count;
  segmented_reduction<Reducer> job = {t, reducer, chunk, t.problem.length / chunk, nullptr};
  if (job.chunks > 0)
    SURE_TRY(scratch(ctx, &job.partials, t.elements(job.chunks)));
  SURE_TRY(launch_groups<true>(ctx, job, t.elements(job.chunks), wide ? 1 : WARP));
  int group_size = 1;
  while (!wide && group_size < WARP && 4 * group_size <= average)
    group_size *= 2;
  return launch_groups<false>(ctx, job, t.elements(t.problem.slot_count), group_size);
}

} // namespace sure::scatter

#endif
