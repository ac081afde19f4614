/* Chooses the channel axis, groups batches, and converts an index from COO to CSR on the CPU: by a
 * scan if it is sorted, and by a stable counting sort if not. */
#include "ops/scatter/layout.h"

#include <string.h>

#include "algo/counting_sort.h"
#include "runtime/copy.h"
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

const sure_gather_kernels *sure_gather_kernels_for(const sure_context *ctx, sure_dtype dtype) {
  const int64_t size = sure_dtype_size(dtype);
  const sure_dtype same_size = size == 1   ? SURE_U8
                               : size == 2 ? SURE_I16
                               : size == 4 ? SURE_I32
                                           : SURE_I64;
  return SURE_KERNELS(ctx, gather, same_size);
}

sure_status sure_fill_slots(sure_context *ctx, const sure_tensor *t, int64_t value) {
  if (value == 0)
    return sure_zero(ctx, t);
  int64_t element = 0; /* Converted once, so that the rest is a plain copy. */
  const sure_tensor given = sure_view(&value, SURE_I64, 0, t->shape);
  sure_tensor repeated = sure_view(&element, t->dtype, 0, t->shape);
  SURE_TRY(sure_copy(ctx, &repeated, &given));
  repeated = *t;
  repeated.data = &element;
  memset(repeated.stride, 0, sizeof repeated.stride);
  return sure_copy(ctx, t, &repeated);
}

sure_batch_groups sure_group_batches(const sure_slot_layout *layout, int64_t cells) {
  enum { GROUP_CELLS = 2048 };
  const sure_loop *batches = &layout->batches;
  sure_batch_groups groups = {.axis = batches->ndim ? batches->axes[batches->ndim - 1]
                                                    : (sure_axis){.size = 1}};
  groups.size = sure_max(1, sure_min(GROUP_CELLS / sure_max(cells, 1), groups.axis.size));
  groups.per_axis = sure_ceil_div(groups.axis.size, groups.size);
  groups.count = sure_loop_count(batches) / groups.axis.size * groups.per_axis;
  return groups;
}

/* One position of every SAMPLE_EVERY is counted in a hash table with at most one sample a bucket on
 * average, so that chance alone does not give a bucket LONG_SLOT_HITS. */
enum { SAMPLE_EVERY_BITS = 8, SAMPLE_EVERY = 1 << SAMPLE_EVERY_BITS, LONG_SLOT_HITS = 12 };

sure_status sure_find_long_slot(sure_context *ctx, const sure_slot_problem *problem, bool *found) {
  *found = false;
  const int64_t samples = problem->length / SAMPLE_EVERY;
  if (samples < LONG_SLOT_HITS)
    return SURE_OK;
  SURE_SCRATCH_SCOPE(ctx);
  const sure_tensor *index = &problem->index;
  sure_loop rows = {0};
  for (int d = 0; d < index->ndim; d++)
    if (d != problem->axis && index->stride[d])
      sure_loop_add(&rows, (sure_axis){index->shape[d], {index->stride[d]}});
  const int bits = sure_bits_for(samples);
  uint8_t *hits;
  SURE_TRY(SURE_SCRATCH(ctx, hits, INT64_C(1) << bits));
  for (int64_t row = 0; row < sure_loop_count(&rows) && !*found; row++) {
    const int64_t start = sure_loop_offsets(&rows, row).of[0];
    memset(hits, 0, (size_t)1 << bits);
    for (int64_t i = 0; i < samples && !*found; i++) {
      /* The jitter keeps a periodic index from hiding a slot. */
      const int64_t e = i * SAMPLE_EVERY + sure_hash_slot(i, SAMPLE_EVERY_BITS);
      const int64_t slot = sure_read_index(index, start + e * index->stride[problem->axis]);
      *found = ++hits[sure_hash_slot(slot, bits)] == LONG_SLOT_HITS;
    }
    SURE_TRY(sure_poll(ctx));
  }
  return SURE_OK;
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
  for (int64_t e = end - 1; e >= begin; e--) {
    const int64_t slot = sure_read_index(&index, start + e * stride);
    if (SURE_LIKELY(slot >= first && slot < last))
      offsets[slot] = e;
  }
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
    offsets_from_sorted(job, start, offsets, first, last);
  }
}

/* Offsets that were read from a changing index lie in [0, E], but may decrease. */
static void restore_order(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const csr_job *job = arg;
  const int64_t width = job->problem->slot_count + 1;
  for (int64_t *offsets = job->offsets + begin * width; begin < end; begin++, offsets += width)
    for (int64_t i = 1; i < width; i++)
      if (SURE_UNLIKELY(offsets[i] < offsets[i - 1]))
        offsets[i] = offsets[i - 1];
}

/* A contiguous snapshot of the distinct rows of the index, which have `length` entries. */
static sure_status snapshot_rows(sure_context *ctx, const csr_job *job, int64_t length,
                                 sure_index_rule rule, sure_dtype dtype, sure_tensor *rows) {
  *rows = job->problem->index;
  rows->ndim = job->index_rows.ndim + 1;
  for (int d = 0; d < rows->ndim; d++) {
    const sure_axis axis =
        d + 1 < rows->ndim ? job->index_rows.axes[d] : (sure_axis){length, {job->stride}};
    rows->shape[d] = axis.size;
    rows->stride[d] = axis.stride[0];
  }
  return sure_snapshot_indices(ctx, "index", rows, &rule, dtype, rows, NULL);
}

static sure_status sort_rows(sure_context *ctx, const csr_job *job) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t length = job->problem->length, slots = job->problem->slot_count;
  sure_tensor rows;
  SURE_TRY(snapshot_rows(ctx, job, length, (sure_index_rule){.greatest = slots - 1},
                         slots < INT32_MAX ? SURE_I32 : SURE_I64, &rows));
  sure_keys keys = {.index = &rows, .length = length, .stride = 1, .key_count = slots};
  sure_loop_add(&keys.rows, (sure_axis){sure_loop_count(&job->index_rows), {length}});
  return sure_counting_sort(ctx, &keys, job->offsets, job->order);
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
  if (problem->form == SURE_SLOTS_CSR && width > 1) {
    const sure_index_rule rule = {.greatest = problem->length, .sorted = true};
    sure_tensor rows;
    SURE_TRY(snapshot_rows(ctx, &job, width, rule, SURE_I64, &rows));
    layout->offsets = rows.data;
    return SURE_OK;
  }
  SURE_TRY(SURE_SCRATCH(ctx, job.offsets, sure_size_mul(index_rows, width)));
  if (problem->form == SURE_SLOTS_CSR) { /* With no slots, there may be no offset to read. */
    memset(job.offsets, 0, (size_t)index_rows * sizeof *job.offsets);
  } else if (problem->sorted) {
    SURE_TRY(sure_parallel_for(ctx, index_rows * width,
                               0.5 + 0.4 * (double)problem->length / (double)width, fill_offsets,
                               &job));
    SURE_TRY(sure_parallel_for(ctx, index_rows, 1 + 0.3 * (double)width, restore_order, &job));
  } else {
    SURE_TRY(SURE_SCRATCH(ctx, job.order, sure_size_mul(index_rows, problem->length)));
    SURE_TRY(sort_rows(ctx, &job));
  }
  layout->offsets = job.offsets;
  layout->order = job.order;
  return SURE_OK;
}
