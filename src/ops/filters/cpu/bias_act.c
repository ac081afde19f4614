/* The fused activation and its gradients on the CPU, in one pass.
 *
 *     by planes    A task owns a piece of one plane, with one bias and one partial sum.
 *     by columns   For small planes. The tensor is a matrix [outer, channels * inner], and a task
 *                  owns a block of it, with a bias and a partial sum for each column.
 *
 * Either way the partial sums are [groups, channels, pieces], and are merged in a fixed order. */
#include "ops/filters/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

enum { SMALL_PLANE = 64, PIECE = 8192, BLOCK_ROWS = 64, BLOCK_COLUMNS = 512 };

typedef struct {
  sure_bias_act_problem p;
  int64_t groups, pieces;
  sure_real *partials;
} activation_job;

/* Handles `count` elements from `at`, and returns their results, with 0 in the other lanes. */
SURE_INLINE sure_vec activate(const sure_bias_act_problem *p, int64_t at, int64_t count,
                              sure_vec bias) {
  const sure_vec x = sure_load_strided((const sure_elem *)p->input + at, 1, count) + bias;
  const sure_vec sign =
      p->reference ? sure_load_strided((const sure_elem *)p->reference + at, 1, count) : x;
  const sure_vec y =
      x * sure_select(sure_lt(sure_splat(0), sign), sure_splat((sure_real)p->positive),
                      sure_splat((sure_real)p->negative));
  if (p->out)
    sure_store_strided((sure_elem *)p->out + at, 1, y, count);
  return count == SURE_LANES ? y : sure_select(sure_first_lanes(count), y, sure_splat(0));
}

/* Adding -0 changes nothing, not even a zero's sign. */
SURE_INLINE sure_real bias_of(const sure_bias_act_problem *p, int64_t channel) {
  return p->bias ? ((const sure_real *)p->bias)[channel] : (sure_real)-0.0;
}

static void by_planes(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const activation_job *job = arg;
  const sure_bias_act_problem p = job->p;
  for (int64_t item = begin; item < end; item++) {
    const int64_t plane = item / job->pieces, first = item % job->pieces * PIECE;
    const int64_t stop = plane * p.inner + sure_min(first + PIECE, p.inner);
    const sure_vec bias = sure_splat(bias_of(&p, plane % p.channels));
    sure_vec sum = sure_splat(0);
    int64_t at = plane * p.inner + first;
    for (; at + SURE_LANES <= stop; at += SURE_LANES)
      sum += activate(&p, at, SURE_LANES, bias);
    if (at < stop)
      sum += activate(&p, at, stop - at, bias);
    if (p.sums)
      job->partials[item] = sure_fold_sum(sum)[0];
  }
}

static void by_columns(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const activation_job *job = arg;
  const sure_bias_act_problem p = job->p;
  const int64_t width = p.channels * p.inner;
  sure_real bias[BLOCK_COLUMNS] = {0}, sums[BLOCK_COLUMNS];
  for (int64_t item = begin; item < end; item++) {
    const int64_t group = item % job->groups, first = item / job->groups * BLOCK_COLUMNS;
    const int64_t count = sure_min(BLOCK_COLUMNS, width - first);
    if (item == begin || group == 0)
      for (int64_t i = 0, channel = first / p.inner; i < count; channel++)
        for (const int64_t stop = sure_min(count, (channel + 1) * p.inner - first); i < stop; i++)
          bias[i] = bias_of(&p, channel);
    memset(sums, 0, (size_t)sure_round_up(count, SURE_LANES) * sizeof *sums);
    for (int64_t row = group * BLOCK_ROWS; row < sure_min((group + 1) * BLOCK_ROWS, p.outer); row++)
      for (int64_t i = 0; i < count; i += SURE_LANES) {
        const sure_vec y = activate(&p, row * width + first + i, sure_min(SURE_LANES, count - i),
                                    sure_load_real(bias + i));
        sure_store_real(sums + i, sure_load_real(sums + i) + y);
      }
    if (p.sums)
      memcpy(job->partials + group * width + first, sums, (size_t)count * sizeof *sums);
  }
}

static void merge_partials(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const activation_job *job = arg;
  for (int64_t channel = begin; channel < end; channel++) {
    double total = 0;
    for (int64_t group = 0; group < job->groups; group++)
      for (int64_t i = 0; i < job->pieces; i++)
        total += (double)job->partials[(group * job->p.channels + channel) * job->pieces + i];
    ((sure_real *)job->p.sums)[channel] = (sure_real)total;
  }
}

static sure_status run(sure_context *ctx, const sure_bias_act_problem *p) {
  const bool is_small = p->inner < SMALL_PLANE;
  activation_job job = {.p = *p,
                        .groups = is_small ? sure_ceil_div(p->outer, BLOCK_ROWS) : p->outer,
                        .pieces = is_small ? p->inner : sure_ceil_div(p->inner, PIECE)};
  const int64_t partials = job.groups * p->channels * job.pieces, width = p->channels * p->inner;
  if (p->sums)
    SURE_TRY(SURE_SCRATCH(ctx, job.partials, partials));
  const int64_t items = is_small ? job.groups * sure_ceil_div(width, BLOCK_COLUMNS) : partials;
  const double item_ns = 20 + 0.25 * (double)(p->outer * width) / (double)items;
  SURE_TRY(sure_parallel_for(ctx, items, item_ns, is_small ? by_columns : by_planes, &job));
  return sure_parallel_for(ctx, p->sums ? p->channels : 0, (double)(job.groups * job.pieces),
                           merge_partials, &job);
}

const sure_bias_act_kernels SURE_VARIANT(bias_act) = {.run = run};
