/* Gather, take_winners and place_winners on CUDA, as in cpu/gather.c, and the conversion of an
 * index to CSR: a sort by slot, then a binary search for each offset. */
#include <initializer_list>

#include "ops/scatter/cuda/dense.cuh"

namespace sure::scatter {
namespace {

/* The distinct rows of the index. */
struct index_rows {
  sure_tensor index;
  sure_loop loop;
  int64_t count, stride, length, slots;

  SURE_DEVICE int64_t at(int64_t row, int64_t position) const {
    return sure_index_at(&index, sure_loop_offsets(&loop, row).of[0] + position * stride);
  }
};

/* One sort by (row, slot) orders all the rows at once. */
sure_status sort_by_slot(sure_context *ctx, const index_rows &rows, const int64_t **order) {
  const int64_t entries = sure_size_mul(rows.count, rows.length);
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, entries));
  SURE_TRY(for_each_beside_checks(ctx, entries, [=] __device__(int64_t i) {
    const int64_t row = i / rows.length;
    keys[i] = (uint64_t)(row * rows.slots) + (uint64_t)rows.at(row, i - row * rows.length);
  }));
  SURE_TRY(sort_keys(ctx, keys, entries, (uint64_t)(rows.count * rows.slots - 1), order));
  int64_t *positions = const_cast<int64_t *>(*order);
  return for_each(ctx, rows.count > 1 ? entries : 0,
                  [=] __device__(int64_t i) { positions[i] %= rows.length; });
}

/* Where whole rows are copied, merges neighbouring channels into aligned accesses of up to 16
 * bytes. Returns the bytes that a thread moves. */
int64_t vectorise_channels(slot_view *t) {
  sure_slot_layout &layout = t->layout;
  const sure_slot_problem &problem = t->problem;
  const sure_axis &channel = layout.channel;
  const int64_t size = sure_dtype_size(problem.src.dtype);
  if (channel.stride[SRC] != 1 || channel.stride[OUT] != 1 || channel.stride[INDEX] != 0 ||
      (problem.initial.data && channel.stride[INITIAL] != 1))
    return size;
  int64_t steps = channel.size;
  for (const int operand : {SRC, INITIAL, OUT}) {
    steps |= layout.along.stride[operand];
    for (int d = 0; d < layout.batches.ndim; d++)
      steps |= layout.batches.axes[d].stride[operand];
  }
  const uint64_t bits = (uint64_t)steps * (uint64_t)size | (uintptr_t)problem.src.data |
                        (uintptr_t)problem.initial.data | (uintptr_t)problem.out.data | 16;
  const int64_t bytes = INT64_C(1) << __builtin_ctzll(bits), per_thread = bytes / size;
  layout.channel.size /= per_thread;
  for (const int operand : {SRC, INITIAL, OUT})
    layout.channel.stride[operand] = per_thread;
  return bytes;
}

SURE_DEVICE char *address_of(const sure_tensor &t, int64_t offset, int64_t size) {
  return (char *)t.data + offset * size;
}

row_table rows_of_src(const slot_view &t) {
  const sure_tensor &src = t.problem.src;
  const int64_t size = sure_dtype_size(src.dtype);
  return {src.data, src.shape[t.problem.axis], t.layout.channel.size * size,
          t.layout.along.stride[SRC] * size};
}

/* out[e] = src[index[e]]. A thread owns one access of `out`. An index out of range gives 0. */
sure_status take_rows(sure_context *ctx, const sure_slot_problem *problem, int64_t rows) {
  slot_view t(problem, OUT, true);
  if (has_dense_rows(t))
    return gather_rows(ctx, problem->out.data, rows_of_src(t), index_of(t), rows);
  const int64_t bytes = vectorise_channels(&t), size = sure_dtype_size(problem->src.dtype);
  const int64_t src_rows = problem->src.shape[problem->axis];
  return for_each(ctx, t.elements(rows), [=] __device__(int64_t i) {
    const coords at = t.coords_of(i, rows);
    const int64_t target_row = t.index_at(at, at.row);
    move_bytes(address_of(t.problem.out, t.offset(OUT, at, at.row), size),
               !sure_in_range(target_row, src_rows)
                   ? nullptr
                   : address_of(t.problem.src, t.offset(SRC, at, target_row), size),
               bytes);
  });
}

/* A thread owns one access in each of a run of rows, and searches only where a slot ends. */
template <class Unit>
sure_status repeat_dense_rows(sure_context *ctx, void *out, const row_table src,
                              const index_list offsets, int64_t rows) {
  const int64_t units = src.bytes / (int64_t)sizeof(Unit), run = src.bytes < 32 ? 4 : 16;
  return for_each(ctx, sure_ceil_div(rows, run) * units, [=] __device__(int64_t i) {
    const int64_t first = i / units * run, unit = i % units;
    int64_t next = 0, end = 0; /* The rows before `end` lie in slot `next` - 1. */
    Unit value = {};
    for (int64_t row = first; row < sure_min(first + run, rows); row++) {
      if (row >= end) {
        const bool is_near = next < src.count && offsets[next + 1] > row && row > first;
        next = is_near ? next + 1 : partition_point(src.count + 1, [&](int64_t slot) {
          return offsets[slot] <= row;
        });
        end = next <= src.count ? offsets[next] : rows;
        value = src.read<Unit>(next - 1, unit);
      }
      store_aligned((Unit *)out + row * units + unit, value);
    }
  });
}

/* A gather by CSR: each thread finds its slot by binary search in the offsets. */
sure_status repeat_rows(sure_context *ctx, const sure_slot_problem *problem) {
  slot_view t(problem, OUT, false);
  if (has_dense_rows(t) && !problem->initial.data && problem->slot_count > 0) {
    const row_table src = rows_of_src(t);
    return SURE_BY_UNIT(src.unit_for(problem->out.data), repeat_dense_rows, ctx, problem->out.data,
                        src, index_of(t), problem->length);
  }
  const int64_t bytes = vectorise_channels(&t), size = sure_dtype_size(problem->src.dtype);
  const int64_t rows = problem->length, offsets = problem->slot_count ? problem->slot_count + 1 : 0;
  return for_each(ctx, t.elements(rows), [=] __device__(int64_t i) {
    const coords at = t.coords_of(i, rows);
    const int64_t next =
        partition_point(offsets, [&](int64_t slot) { return t.index_at(at, slot) <= at.row; });
    const char *from = nullptr;
    if (next > 0 && next < offsets)
      from = address_of(t.problem.src, t.offset(SRC, at, next - 1), size);
    else if (t.problem.initial.data)
      from = address_of(t.problem.initial, t.offset(INITIAL, at, at.row), size);
    move_bytes(address_of(t.problem.out, t.offset(OUT, at, at.row), size), from, bytes);
  });
}

sure_status gather(sure_context *ctx, const sure_slot_problem *problem) {
  skip_repeated_checks(ctx);
  return problem->form == SURE_SLOTS_CSR ? repeat_rows(ctx, problem)
                                         : take_rows(ctx, problem, problem->length);
}

sure_status take_winners(sure_context *ctx, const sure_slot_problem *problem) {
  skip_repeated_checks(ctx);
  return take_rows(ctx, problem, problem->slot_count);
}

sure_status place_winners(sure_context *ctx, const sure_slot_problem *problem) {
  skip_repeated_checks(ctx);
  SURE_TRY(sure_zero(ctx, &problem->out));
  const slot_view t(problem, SRC, true);
  const int64_t size = sure_dtype_size(problem->src.dtype), rows = problem->slot_count;
  return for_each(ctx, t.elements(rows), [=] __device__(int64_t i) {
    const coords at = t.coords_of(i, rows);
    const int64_t target_row = t.index_at(at, at.row);
    if (sure_in_range(target_row, t.problem.length))
      move_bytes(address_of(t.problem.out, t.offset(OUT, at, target_row), size),
                 address_of(t.problem.src, t.offset(SRC, at, at.row), size), size);
  });
}

const sure_gather_kernels kernels = {gather, place_winners, take_winners};
SURE_CUDA_KERNELS(gather, kernels);

} // namespace

sure_status build_slot_csr(sure_context *ctx, slot_view *t) {
  const sure_slot_problem &problem = t->problem;
  index_rows rows = {problem.index,
                     sure_distinct_index_rows(&t->layout),
                     0,
                     t->layout.along.stride[INDEX],
                     problem.length,
                     problem.slot_count};
  rows.count = sure_loop_count(&rows.loop);
  const int64_t width = sure_size_add(rows.slots, 1), *order = nullptr;
  int64_t *offsets;
  SURE_TRY(scratch(ctx, &offsets, sure_size_mul(rows.count, width)));
  if (!problem.sorted && rows.length > 0)
    SURE_TRY(sort_by_slot(ctx, rows, &order));
  t->layout.offsets = offsets;
  t->layout.order = order;
  const bool csr = problem.form == SURE_SLOTS_CSR;
  return for_each_beside_checks(ctx, rows.count * width, [=] __device__(int64_t i) {
    const int64_t row = i / width, slot = i - row * width;
    offsets[i] = csr ? rows.at(row, slot) : partition_point(rows.length, [&](int64_t entry) {
      return rows.at(row, order ? order[row * rows.length + entry] : entry) < slot;
    });
  });
}

} // namespace sure::scatter
