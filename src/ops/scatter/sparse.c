/* Renumbers the occupied slots through a hash table with linear probing. Then the usual kernels
 * run on a problem with at most E slots, between a gather and a scatter of those slots. */
#include "ops/scatter/sparse.h"

#include <string.h>

#include "ops/scatter/layout.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"

enum { GIVEN, SCRATCH }; /* The operands of the loop over rows. */

typedef struct {
  sure_context *ctx;
  const sure_slot_problem *problem;
  sure_loop rows;
  int64_t stride; /* Along a row of `numbers` and of `slots`. */
  int32_t *numbers;
  int64_t *slots;
  int bits;
  int32_t *tables; /* For each worker, 2^bits new numbers, or -1. */
  int64_t *most;   /* For each worker, the most occupied slots in a row. */
} renumber_job;

static void renumber_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const renumber_job *job = arg;
  const sure_slot_problem *problem = job->problem;
  const sure_tensor index = problem->index;
  const int64_t size = INT64_C(1) << job->bits, stride = job->stride, length = problem->length;
  int32_t *table = job->tables + worker * size;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  int64_t most = job->most[worker];
  for (int64_t row = begin; row < end; row++) {
    const sure_offsets start = sure_loop_offsets(&job->rows, row);
    int32_t *numbers = job->numbers + start.of[SCRATCH], count = 0;
    int64_t *slots = job->slots + start.of[SCRATCH];
    memset(table, -1, (size_t)size * sizeof *table);
    for (int64_t e = 0; e < length; e++) {
      int64_t slot = sure_read_index(&index, start.of[GIVEN] + e * index.stride[problem->axis]);
      slot = sure_slot_out_of_range(problem, slot, problem->slot_count) ? 0 : slot;
      int64_t at = sure_hash_slot(slot, job->bits), probes = 1;
      for (; table[at] >= 0 && slots[table[at] * stride] != slot; probes++)
        at = (at + 1) & (size - 1);
      if (table[at] < 0) {
        slots[count * stride] = slot;
        table[at] = count++;
      }
      numbers[e * stride] = table[at];
      if (sure_must_stop(&pace, probes))
        return;
    }
    most = sure_max(most, count);
    for (int64_t unused = count; unused < length; unused++)
      slots[unused * stride] = problem->slot_count;
  }
  job->most[worker] = most;
}

/* Broadcasts `t` to the shape of `index`, except on the axis. */
static void broadcast_like(sure_tensor *t, const sure_tensor *index, int axis) {
  for (int d = 0; d < t->ndim; d++) {
    if (d != axis && t->shape[d] == 1) {
      t->shape[d] = index->shape[d];
      t->stride[d] = 0;
    }
  }
}

sure_status sure_renumber_slots(sure_context *ctx, const sure_slot_problem *problem,
                                sure_compact_problem *compact) {
  const sure_tensor *index = &problem->index;
  const int axis = problem->axis;
  int64_t shape[SURE_MAX_DIMS];
  for (int d = 0; d < index->ndim; d++)
    shape[d] = d == axis || index->stride[d] ? index->shape[d] : 1;
  compact->problem = *problem;
  compact->problem.bad_index = NULL;
  sure_tensor *numbers = &compact->problem.index;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I32, index->ndim, shape, numbers));
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, index->ndim, shape, &compact->slots));

  renumber_job job = {.ctx = ctx,
                      .problem = problem,
                      .stride = numbers->stride[axis],
                      .numbers = numbers->data,
                      .slots = compact->slots.data,
                      .bits = sure_bits_for(4 * problem->length)};
  for (int d = 0; d < index->ndim; d++)
    if (d != axis)
      sure_loop_add(&job.rows, (sure_axis){shape[d], {index->stride[d], numbers->stride[d]}});
  const int64_t rows = sure_loop_count(&job.rows);
  const double row_ns = 10 + 3 * (double)problem->length;
  const int64_t workers = sure_workers(ctx, rows, row_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.tables, workers << job.bits));
  SURE_TRY(SURE_SCRATCH(ctx, job.most, workers));
  memset(job.most, 0, (size_t)workers * sizeof *job.most);
  SURE_TRY(sure_parallel_for(ctx, rows, row_ns, renumber_rows, &job));

  int64_t most = 0;
  for (int64_t worker = 0; worker < workers; worker++)
    most = sure_max(most, job.most[worker]);
  compact->problem.slot_count = compact->slots.shape[axis] = most;
  broadcast_like(numbers, index, axis);
  broadcast_like(&compact->slots, index, axis);
  return SURE_OK;
}

/* Moving the occupied slots is taking and placing winners, with `slots` as their `arg`. */
static sure_slot_problem move_of(const sure_slot_problem *problem,
                                 const sure_compact_problem *compact, const sure_tensor *from,
                                 const sure_tensor *to) {
  return (sure_slot_problem){.axis = problem->axis,
                             .length = problem->slot_count,
                             .slot_count = compact->problem.slot_count,
                             .src = *from,
                             .index = compact->slots,
                             .out = *to};
}

sure_status sure_compact_slots(sure_context *ctx, const sure_slot_problem *problem,
                               sure_compact_problem *compact) {
  SURE_TRY(sure_renumber_slots(ctx, problem, compact));
  const sure_tensor *slots = &compact->slots;
  sure_slot_problem *small = &compact->problem;
  SURE_TRY(sure_scratch_tensor(ctx, problem->out.dtype, slots->ndim, slots->shape, &small->out));
  if (problem->arg.data)
    SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, slots->ndim, slots->shape, &small->arg));
  if (!problem->initial.data)
    return SURE_OK;
  small->initial = small->out;
  const sure_slot_problem move = move_of(problem, compact, &problem->initial, &small->out);
  return sure_gather_kernels_for(ctx, move.out.dtype)->take_winners(ctx, &move);
}

static sure_status place(sure_context *ctx, const sure_slot_problem *problem,
                         const sure_compact_problem *compact, const sure_tensor *from,
                         const sure_tensor *to) {
  sure_slot_problem move = move_of(problem, compact, from, to);
  move.initial = *to;
  return sure_gather_kernels_for(ctx, to->dtype)->place_winners(ctx, &move);
}

sure_status sure_expand_slots(sure_context *ctx, const sure_slot_problem *problem,
                              const sure_compact_problem *compact, int64_t empty_value) {
  if (problem->arg.data) {
    SURE_TRY(sure_fill_slots(ctx, &problem->arg, problem->length));
    SURE_TRY(place(ctx, problem, compact, &compact->problem.arg, &problem->arg));
  }
  if (!problem->initial.data)
    SURE_TRY(sure_fill_slots(ctx, &problem->out, empty_value));
  else if (!sure_updates_out(problem))
    SURE_TRY(sure_copy(ctx, &problem->out, &problem->initial));
  return place(ctx, problem, compact, &compact->problem.out, &problem->out);
}
