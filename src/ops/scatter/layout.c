/* Chooses the channel axis, and converts an index from COO to CSR on the CPU: by a scan if it is
 * sorted, and by a stable counting sort if not. */
#include "ops/scatter/layout.h"

#include "algo/counting_sort.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

static sure_axis axis_of(const sure_slot_problem *problem, int d) {
  return (sure_axis){problem->src.shape[d],
                     {[SRC] = problem->src.stride[d],
                      [INDEX] = problem->index.stride[d],
                      [INITIAL] = problem->initial.stride[d],
                      [OUT] = problem->out.stride[d],
                      [ARG] = problem->arg.stride[d]}};
}

sure_slot_layout sure_slot_layout_of(const sure_slot_problem *problem, int operand,
                                     bool index_may_vary) {
  sure_slot_layout layout = {.problem = problem, .along = axis_of(problem, problem->axis)};
  layout.along.size = problem->length;
  for (int d = 0; d < problem->src.ndim; d++)
    if (d != problem->axis)
      sure_loop_add(&layout.batches, axis_of(problem, d));

  int channel = -1;
  int64_t least_stride = sure_magnitude(layout.along.stride[operand]);
  if (least_stride == 0 || (operand == SRC ? problem->src : problem->out).shape[problem->axis] < 2)
    least_stride = INT64_MAX;
  for (int d = layout.batches.ndim - 1; d >= 0; d--) {
    const int64_t *stride = layout.batches.axes[d].stride;
    if ((index_may_vary || stride[INDEX] == 0) && sure_magnitude(stride[operand]) < least_stride) {
      least_stride = sure_magnitude(stride[operand]);
      channel = d;
    }
  }
  layout.channel = sure_loop_take(&layout.batches, channel);
  return layout;
}

/* Each distinct row of the index is converted once. */
typedef struct {
  const sure_slot_problem *problem;
  sure_loop index_rows; /* Operand 0 is the index. */
  int64_t stride;
  int64_t *offsets, *order;
} csr_job;

/* The first position whose slot is at least `slot`. */
static int64_t lower_bound(const csr_job *job, int64_t start, int64_t slot) {
  int64_t low = 0, high = job->problem->length;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (sure_index_at(&job->problem->index, start + middle * job->stride) < slot)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Fills offsets[first, last). Long slots are found by binary search. Otherwise a backward scan
 * records each slot's first position, and a suffix minimum fills in the empty slots: neither has
 * a branch to mispredict. */
static void offsets_from_sorted(const csr_job *job, int64_t start, int64_t *offsets, int64_t first,
                                int64_t last) {
  const sure_tensor index = job->problem->index;
  const int64_t stride = job->stride;
  const int64_t begin = lower_bound(job, start, first), end = lower_bound(job, start, last);
  if (end - begin > 256 * (last - first)) {
    for (int64_t slot = first; slot < last; slot++)
      offsets[slot] = lower_bound(job, start, slot);
    return;
  }
  for (int64_t slot = first; slot < last; slot++)
    offsets[slot] = end;
  for (int64_t e = end - 1; e >= begin; e--)
    offsets[sure_index_at(&index, start + e * stride)] = e;
  for (int64_t slot = last - 1, least = end; slot >= first; slot--)
    offsets[slot] = least = sure_min(least, offsets[slot]);
}

static void fill_offsets(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const csr_job *job = arg;
  const sure_slot_problem *problem = job->problem;
  const int64_t width = problem->slot_count + 1;
  for (int64_t index_row = begin / width; index_row * width < end; index_row++) {
    const int64_t start = sure_loop_offsets(&job->index_rows, index_row).of[0];
    const int64_t first = sure_max(begin - index_row * width, 0);
    const int64_t last = sure_min(end - index_row * width, width);
    int64_t *offsets = job->offsets + index_row * width;
    if (problem->form != SURE_SLOTS_CSR)
      offsets_from_sorted(job, start, offsets, first, last);
    else /* An empty list of offsets has none to read. */
      for (int64_t i = first; i < last; i++)
        offsets[i] = width > 1 ? sure_index_at(&problem->index, start + i * job->stride) : 0;
  }
}

sure_loop sure_distinct_index_rows(sure_slot_layout *layout) {
  sure_loop rows = {0};
  int64_t index_rows = 1;
  for (int d = layout->batches.ndim - 1; d >= 0; d--) {
    sure_axis *axis = &layout->batches.axes[d];
    axis->stride[INDEX_ROW] = axis->stride[INDEX] ? index_rows : 0;
    index_rows *= axis->stride[INDEX] ? axis->size : 1;
  }
  for (int d = 0; d < layout->batches.ndim; d++) {
    const sure_axis *axis = &layout->batches.axes[d];
    if (axis->stride[INDEX])
      sure_loop_add(&rows, (sure_axis){axis->size, {axis->stride[INDEX]}});
  }
  return rows;
}

sure_status sure_build_slot_csr(sure_context *ctx, sure_slot_layout *layout) {
  const sure_slot_problem *problem = layout->problem;
  csr_job job = {.problem = problem, .stride = layout->along.stride[INDEX]};
  job.index_rows = sure_distinct_index_rows(layout);
  const int64_t index_rows = sure_loop_count(&job.index_rows);
  const int64_t width = sure_size_add(problem->slot_count, 1);
  SURE_TRY(SURE_SCRATCH(ctx, job.offsets, sure_size_mul(index_rows, width)));
  if (problem->sorted) {
    const double scanned = problem->form == SURE_SLOTS_CSR ? 0 : (double)problem->length;
    SURE_TRY(sure_parallel_for(ctx, index_rows * width, 0.5 + 0.4 * scanned / (double)width,
                               fill_offsets, &job));
  } else {
    const sure_keys keys = {.index = &problem->index,
                            .rows = job.index_rows,
                            .length = problem->length,
                            .stride = job.stride,
                            .key_count = problem->slot_count};
    SURE_TRY(SURE_SCRATCH(ctx, job.order, sure_size_mul(index_rows, problem->length)));
    SURE_TRY(sure_counting_sort(ctx, &keys, job.offsets, job.order));
  }
  layout->offsets = job.offsets;
  layout->order = job.order;
  return SURE_OK;
}
