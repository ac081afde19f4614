#include "ops/scatter/layout.h"

#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"

enum { POLL_EVERY = 1 << 18, MOST_PARTS = 16 };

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
  if (tightest == 0 || problem->length < 2)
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

/* A counting sort of each distinct row of the index. A row is cut into `parts` that are counted
 * and placed side by side; the result does not depend on their number. */
typedef struct {
  sure_context *ctx;
  const sure_slot_problem *problem;
  sure_loop groupings;
  int64_t stride, parts;
  int64_t *offsets, *order;
  int64_t *cursors; /* [grouping][part][slot] */
} grouping_job;

typedef struct {
  int64_t start, first, last, *cursors, *order;
} index_part;

static index_part part_at(const grouping_job *job, int64_t item) {
  const int64_t grouping = item / job->parts, length = job->problem->length;
  const int64_t size = sure_ceil_div(length, job->parts), first = item % job->parts * size;
  return (index_part){
      sure_loop_offsets(&job->groupings, grouping).of[INDEX], first, sure_min(first + size, length),
      job->cursors + item * job->problem->slot_count, job->order + grouping * length};
}

SURE_INLINE void sweep_parts(const grouping_job *job, int64_t begin, int64_t end, int worker,
                             bool place) {
  const sure_tensor index = job->problem->index;
  const int64_t stride = job->stride;
  for (int64_t item = begin; item < end; item++) {
    const index_part part = part_at(job, item);
    if (!place)
      memset(part.cursors, 0, (size_t)job->problem->slot_count * sizeof *part.cursors);
    for (int64_t e = part.first; e < part.last; e++) {
      if (SURE_UNLIKELY((e + 1) % POLL_EVERY == 0) && sure_cancelled(job->ctx, worker))
        return;
      const int64_t entry = part.cursors[sure_index_at(&index, part.start + e * stride)]++;
      if (place)
        part.order[entry] = e;
    }
  }
}

static void count_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  sweep_parts(arg, begin, end, worker, false);
}

static void place_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  sweep_parts(arg, begin, end, worker, true);
}

static void counts_to_cursors(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const grouping_job *job = arg;
  const int64_t slots = job->problem->slot_count, parts = job->parts;
  for (int64_t grouping = begin; grouping < end; grouping++) {
    int64_t *offsets = job->offsets + grouping * (slots + 1), total = 0;
    int64_t *cursors = job->cursors + grouping * parts * slots;
    for (int64_t slot = 0; slot < slots; slot++) {
      offsets[slot] = total;
      for (int64_t part = 0; part < parts; part++) {
        const int64_t count = cursors[part * slots + slot];
        cursors[part * slots + slot] = total;
        total += count;
      }
    }
    offsets[slots] = total;
  }
}

static sure_status sort_by_slot(sure_context *ctx, grouping_job *job, int64_t groupings) {
  const int64_t length = job->problem->length, slots = job->problem->slot_count;
  SURE_TRY(SURE_SCRATCH(ctx, job->order, sure_size_mul(groupings, length)));
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t worthwhile = sure_min(length / (2 * slots + 8192), MOST_PARTS);
  job->parts = sure_max(1, sure_min(ctx->threads / groupings, worthwhile));
  const int64_t items = groupings * job->parts;
  SURE_TRY(SURE_SCRATCH(ctx, job->cursors, sure_size_mul(items, slots)));
  const double part_ns = (double)length / (double)job->parts + (double)slots + 10;
  SURE_TRY(sure_parallel_for(ctx, items, part_ns, count_parts, job));
  SURE_TRY(sure_parallel_for(ctx, groupings, (double)slots, counts_to_cursors, job));
  return sure_parallel_for(ctx, items, 2 * part_ns, place_parts, job);
}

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
    const int64_t start = sure_loop_offsets(&job->groupings, grouping).of[INDEX];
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

sure_status sure_group_slots(sure_context *ctx, sure_slot_layout *layout) {
  const sure_slot_problem *problem = layout->problem;
  grouping_job job = {.ctx = ctx, .problem = problem, .stride = layout->along.stride[INDEX]};
  int64_t groupings = 1;
  for (int d = layout->lanes.ndim - 1; d >= 0; d--) {
    sure_axis *axis = &layout->lanes.axes[d];
    axis->stride[GROUPING] = axis->stride[INDEX] ? groupings : 0;
    groupings *= axis->stride[INDEX] ? axis->size : 1;
  }
  for (int d = 0; d < layout->lanes.ndim; d++)
    if (layout->lanes.axes[d].stride[INDEX])
      sure_loop_add(&job.groupings, layout->lanes.axes[d]);

  const int64_t width = sure_size_add(problem->slot_count, 1);
  SURE_TRY(SURE_SCRATCH(ctx, job.offsets, sure_size_mul(groupings, width)));
  if (problem->sorted) {
    const double scanned = problem->form == SURE_SLOTS_CSR ? 0 : (double)problem->length;
    SURE_TRY(sure_parallel_for(ctx, groupings * width, 0.5 + 0.4 * scanned / (double)width,
                               fill_offsets, &job));
  } else {
    SURE_TRY(sort_by_slot(ctx, &job, groupings));
  }
  layout->offsets = job.offsets;
  layout->order = job.order;
  return SURE_OK;
}
