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

sure_slot_layout sure_lay_out_slots(const sure_slot_problem *problem, int rows, bool any_channel) {
  sure_slot_layout layout = {.problem = problem, .along = axis_of(problem, problem->axis)};
  layout.along.size = problem->length;
  for (int d = 0; d < problem->src.ndim; d++)
    if (d != problem->axis)
      sure_loop_add(&layout.lanes, axis_of(problem, d));

  int channel = -1;
  int64_t tightest = sure_magnitude(layout.along.stride[rows]);
  if (tightest == 0 || (rows == SRC ? problem->src : problem->out).shape[problem->axis] < 2)
    tightest = INT64_MAX;
  for (int d = layout.lanes.ndim - 1; d >= 0; d--) {
    const int64_t *stride = layout.lanes.axes[d].stride;
    if ((any_channel || stride[INDEX] == 0) && sure_magnitude(stride[rows]) < tightest) {
      tightest = sure_magnitude(stride[rows]);
      channel = d;
    }
  }
  layout.channel = sure_loop_take(&layout.lanes, channel);
  return layout;
}

/* Each distinct row of the index is grouped once. */
typedef struct {
  const sure_slot_problem *problem;
  sure_loop groupings; /* Operand 0 is the index. */
  int64_t stride;
  int64_t *offsets, *order;
} grouping_job;

/* The first position whose slot is at least `slot`. */
static int64_t first_position(const grouping_job *job, int64_t start, int64_t slot) {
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

/* Fills offsets [first, last) from a sorted index, without a branch that depends on it. */
static void find_runs(const grouping_job *job, int64_t start, int64_t *offsets, int64_t first,
                      int64_t last) {
  const sure_tensor index = job->problem->index;
  const int64_t stride = job->stride;
  const int64_t begin = first_position(job, start, first), end = first_position(job, start, last);
  if (end - begin > 256 * (last - first)) {
    for (int64_t slot = first; slot < last; slot++)
      offsets[slot] = first_position(job, start, slot);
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
  const grouping_job *job = arg;
  const sure_slot_problem *problem = job->problem;
  const int64_t width = problem->slot_count + 1;
  for (int64_t grouping = begin / width; grouping * width < end; grouping++) {
    const int64_t start = sure_loop_offsets(&job->groupings, grouping).of[0];
    const int64_t first = sure_max(begin - grouping * width, 0);
    const int64_t last = sure_min(end - grouping * width, width);
    int64_t *offsets = job->offsets + grouping * width;
    if (problem->form != SURE_SLOTS_CSR)
      find_runs(job, start, offsets, first, last);
    else /* An empty list of offsets has none to read. */
      for (int64_t i = first; i < last; i++)
        offsets[i] = width > 1 ? sure_index_at(&problem->index, start + i * job->stride) : 0;
  }
}

sure_loop sure_number_groupings(sure_slot_layout *layout) {
  sure_loop rows = {0};
  int64_t groupings = 1;
  for (int d = layout->lanes.ndim - 1; d >= 0; d--) {
    sure_axis *axis = &layout->lanes.axes[d];
    axis->stride[GROUPING] = axis->stride[INDEX] ? groupings : 0;
    groupings *= axis->stride[INDEX] ? axis->size : 1;
  }
  for (int d = 0; d < layout->lanes.ndim; d++) {
    const sure_axis *axis = &layout->lanes.axes[d];
    if (axis->stride[INDEX])
      sure_loop_add(&rows, (sure_axis){axis->size, {axis->stride[INDEX]}});
  }
  return rows;
}

sure_status sure_group_slots(sure_context *ctx, sure_slot_layout *layout) {
  const sure_slot_problem *problem = layout->problem;
  grouping_job job = {.problem = problem, .stride = layout->along.stride[INDEX]};
  job.groupings = sure_number_groupings(layout);
  const int64_t groupings = sure_loop_count(&job.groupings);
  const int64_t width = sure_size_add(problem->slot_count, 1);
  SURE_TRY(SURE_SCRATCH(ctx, job.offsets, sure_size_mul(groupings, width)));
  if (problem->sorted) {
    const double scanned = problem->form == SURE_SLOTS_CSR ? 0 : (double)problem->length;
    SURE_TRY(sure_parallel_for(ctx, groupings * width, 0.5 + 0.4 * scanned / (double)width,
                               fill_offsets, &job));
  } else {
    const sure_keys keys = {.index = &problem->index,
                            .rows = job.groupings,
                            .length = problem->length,
                            .stride = job.stride,
                            .key_count = problem->slot_count};
    SURE_TRY(SURE_SCRATCH(ctx, job.order, sure_size_mul(groupings, problem->length)));
    SURE_TRY(sure_counting_sort(ctx, &keys, job.offsets, job.order));
  }
  layout->offsets = job.offsets;
  layout->order = job.order;
  return SURE_OK;
}
