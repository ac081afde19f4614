/* How the CUDA kernels see a problem, and the fold over slots that all reductions share. */
#ifndef SURE_OPS_SCATTER_CUDA_SLOTS_CUH
#define SURE_OPS_SCATTER_CUDA_SLOTS_CUH

#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"

extern "C" {
#include "algo/bisect.h"
#include "ops/scatter/layout.h"
}

namespace sure::scatter {

/* With fewer channels, neighbouring threads would not read whole sectors of memory. */
constexpr int64_t WIDE = 8;

/* One channel of one row of one lane. */
struct cell {
  sure_offsets start;
  int64_t lane, row, channel;
};

/* A problem and its layout, fit to be captured by a kernel. */
struct table {
  sure_slot_problem problem;
  sure_slot_layout layout;
  int64_t lanes;

  table(const sure_slot_problem *given, int rows, bool any_channel)
      : problem(*given), layout(sure_lay_out_slots(given, rows, any_channel)),
        lanes(sure_loop_count(&layout.lanes)) {
    layout.problem = nullptr;
  }

  int64_t cells(int64_t rows) const {
    return sure_size_mul(sure_size_mul(lanes, rows), layout.channel.size);
  }

  /* Cells are numbered [lane][row][channel]. */
  SURE_DEVICE cell cell_at(int64_t number, int64_t rows) const {
    const int64_t line = number / layout.channel.size, lane = line / rows;
    return {sure_loop_offsets(&layout.lanes, lane), lane, line - lane * rows,
            number - line * layout.channel.size};
  }

  SURE_DEVICE int64_t number_of(const cell &at, int64_t row, int64_t rows) const {
    return (at.lane * rows + row) * layout.channel.size + at.channel;
  }

  SURE_DEVICE int64_t offset(int operand, const cell &at, int64_t row) const {
    return sure_slot_offset(&layout, &at.start, operand, row, at.channel);
  }

  SURE_DEVICE int64_t index_at(const cell &at, int64_t row) const {
    return sure_index_at(&problem.index, offset(INDEX, at, row));
  }

  template <class Real> SURE_DEVICE Real source(const cell &at, int64_t position) const {
    return load<Real>(problem.src, offset(SRC, at, position));
  }

  /* These two need group_slots(). */
  SURE_DEVICE const int64_t *offsets_of(const cell &at) const {
    return layout.offsets + at.start.of[GROUPING] * (problem.slot_count + 1);
  }

  SURE_DEVICE int64_t position_of(const cell &at, int64_t entry) const {
    return layout.order ? layout.order[at.start.of[GROUPING] * problem.length + entry] : entry;
  }
};

/* As sure_group_slots(), in device memory. */
SURE_MUST_CHECK sure_status group_slots(sure_context *ctx, table *t);

/* A Fold has a type `state`, and
 *
 *     state run(table, cell, first, last, step)   of entries first, first + step, ... below last
 *     state merge(state, state)
 *     void finish(table, cell, state, count)      writes the slot's result
 *
 * A team of neighbouring lanes shares a run. So that a huge slot is spread over the device, the
 * entries are cut into chunks, and one that lies within a slot is folded beforehand. Nothing
 * depends on timing, so the bits repeat. */
template <class Fold> struct folding {
  using state = typename Fold::state;
  table t;
  Fold fold;
  int64_t chunk, chunks; /* Per lane. */
  state *of_chunks;

  SURE_DEVICE state merge_team(state own, int team) const {
    return warp_reduce(
        own, [this](const state &a, const state &b) { return fold.merge(a, b); }, team);
  }

  SURE_DEVICE void fold_chunk(int64_t number, bool exists, int member, int team) const {
    const cell at = t.cell_at(exists ? number : 0, chunks);
    const int64_t *offsets = t.offsets_of(at), first = at.row * chunk, slots = t.problem.slot_count;
    const int64_t next = sure_count_at_most(offsets, slots + 1, first);
    const bool inside = exists && next > 0 && next <= slots && offsets[next] >= first + chunk;
    const cell slot = {at.start, at.lane, inside ? next - 1 : 0, at.channel};
    const state total =
        merge_team(fold.run(t, slot, first + member, inside ? first + chunk : 0, team), team);
    if (inside && member == 0)
      of_chunks[number] = total;
  }

  SURE_DEVICE void fold_slot(int64_t number, bool exists, int member, int team) const {
    const cell at = t.cell_at(exists ? number : 0, t.problem.slot_count);
    const int64_t *offsets = t.offsets_of(at);
    const int64_t first = offsets[at.row], last = exists ? offsets[at.row + 1] : first;
    const int64_t first_chunk = sure_ceil_div(first, chunk), last_chunk = last / chunk;
    const bool is_long = first_chunk < last_chunk;
    state total = fold.run(t, at, first + member, is_long ? first_chunk * chunk : last, team);
    if (is_long) {
      for (int64_t i = first_chunk + member; i < last_chunk; i += team)
        total = fold.merge(total, of_chunks[t.number_of(at, i, chunks)]);
      total = fold.merge(total, fold.run(t, at, last_chunk * chunk + member, last, team));
    }
    total = merge_team(total, team);
    if (exists && member == 0)
      fold.finish(t, at, total, last - first);
  }
};

template <bool CHUNKS, class Fold>
sure_status run_teams(sure_context *ctx, const folding<Fold> &job, int64_t cells, int team) {
  const int per_warp = WARP / team;
  return for_each_warp(ctx, sure_ceil_div(cells, per_warp), [=] __device__(int64_t warp) {
    const int64_t number = warp * per_warp + lane_id() / team;
    if (CHUNKS)
      job.fold_chunk(number, number < cells, lane_id() % team, team);
    else
      job.fold_slot(number, number < cells, lane_id() % team, team);
  });
}

/* `t` is grouped, and has at least one slot. */
template <class Fold>
SURE_MUST_CHECK sure_status fold_slots(sure_context *ctx, const table &t, const Fold &fold) {
  SURE_SCRATCH_SCOPE(ctx);
  const bool wide = t.layout.channel.size >= WIDE;
  const int64_t chunk = wide ? 256 : 1024, average = t.problem.length / t.problem.slot_count;
  folding<Fold> job = {t, fold, chunk, t.problem.length / chunk, nullptr};
  if (job.chunks > 0)
    SURE_TRY(scratch(ctx, &job.of_chunks, t.cells(job.chunks)));
  SURE_TRY(run_teams<true>(ctx, job, t.cells(job.chunks), wide ? 1 : WARP));
  int team = 1;
  while (!wide && team < WARP && 4 * team <= average)
    team *= 2;
  return run_teams<false>(ctx, job, t.cells(t.problem.slot_count), team);
}

} // namespace sure::scatter

#endif
