/* The channels-first gather and its gradient on the CPU. A task owns channels of one cloud, so the
 * gradient needs no atomics. There are two strategies:
 *
 *   by lanes    SURE_LANES channels are transposed to [points][SURE_LANES], where an edge moves
 *               one vector. Squares of results are transposed in registers.
 *   by channel  One element at a time, where there are too few channels or edges to repay that.
 */
#include "ops/grouping/batch_kernels.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/simd.h"
#include "simd/transpose.h"

enum {
  QUERY_BLOCK = 1 << 13, /* The forward pass splits a cloud's queries into items of this many. */
  SUM_BLOCK = 1 << 16, /* Sums of more queries are merged in float64, in blocks of at least this. */
};

typedef struct {
  sure_context *ctx;
  sure_point_gather p;
  int64_t group, groups; /* Channels in an item, and such items in a cloud. */
  int64_t blocks;        /* Of queries. */
  sure_vec *tables;      /* By lanes: [workers][rows] */
  double *totals;        /* For long sums, and by channel: [workers][rows][group] */
  int64_t rows;          /* The points, in whole squares. */
} gather_job;

/* An item's channels. */
typedef struct {
  int64_t first, count; /* Counted over all clouds. */
  const int32_t *index;
  const sure_real *weight;
} channel_group;

SURE_INLINE channel_group group_at(const gather_job *job, int64_t number) {
  const sure_point_gather *p = &job->p;
  const int64_t b = number / job->groups, channel = number % job->groups * job->group;
  const int64_t edge = b * p->queries * p->k;
  return (channel_group){b * p->channels + channel, sure_min(job->group, p->channels - channel),
                         (const int32_t *)p->index.data + edge,
                         p->weight ? (const sure_real *)p->weight + edge : NULL};
}

/* Reads `columns` of `rows` rows, and leaves a vector for each column. The rest is zeros. */
SURE_INLINE void load_square(sure_vec *square, const sure_real *from, int64_t stride, int64_t rows,
                             int64_t columns) {
  SURE_UNROLL for (int r = 0; r < SURE_LANES; r++) {
    square[r] = r >= rows               ? sure_splat(0)
                : columns == SURE_LANES ? sure_load_real(from + r * stride)
                                        : sure_load_real_n(from + r * stride, columns);
  }
  sure_transpose(square);
}

SURE_INLINE void store_square(sure_real *to, int64_t stride, sure_vec *square, int64_t rows,
                              int64_t columns) {
  sure_transpose(square);
  SURE_UNROLL for (int r = 0; r < SURE_LANES; r++) {
    if (r < rows && columns == SURE_LANES)
      sure_store_real(to + r * stride, square[r]);
    else if (r < rows)
      sure_store_real_n(to + r * stride, square[r], columns);
  }
}

/* The same out of line, for tables and ragged ends. */
static __attribute__((noinline)) void read_square(sure_vec *to, const sure_real *from,
                                                  int64_t stride, int64_t rows, int64_t columns) {
  sure_vec square[SURE_LANES];
  load_square(square, from, stride, rows, columns);
  memcpy(to, square, sizeof square);
}

static __attribute__((noinline)) void
write_square(sure_real *to, int64_t stride, const sure_vec *from, int64_t rows, int64_t columns) {
  sure_vec square[SURE_LANES];
  memcpy(square, from, sizeof square);
  store_square(to, stride, square, rows, columns);
}

static void gather_queries(const sure_point_gather *p, channel_group group, const sure_vec *table,
                           int64_t i, int64_t end) {
  const int64_t stride = p->queries, k = p->k;
  sure_real *to = (sure_real *)p->to + group.first * stride;
  for (; !group.weight && i + SURE_LANES <= end; i += SURE_LANES) {
    sure_vec square[SURE_LANES];
    SURE_UNROLL for (int q = 0; q < SURE_LANES; q++) square[q] = table[group.index[i + q]];
    store_square(to + i, stride, square, group.count, SURE_LANES);
  }
  for (; i < end; i += SURE_LANES) {
    const int64_t count = sure_min(SURE_LANES, end - i);
    sure_vec square[SURE_LANES];
    for (int64_t q = 0; q < SURE_LANES; q++) {
      const int64_t e = (i + sure_min(q, count - 1)) * k;
      sure_vec sum = table[group.index[e]];
      if (group.weight)
        sum *= group.weight[e];
      for (int64_t s = 1; group.weight && s < k; s++)
        sum += table[group.index[e + s]] * group.weight[e + s];
      square[q] = sum;
    }
    write_square(to + i, stride, square, group.count, count);
  }
}

static void gather_by_lanes(const void *arg, int64_t begin, int64_t end, int worker) {
  const gather_job *job = arg;
  const sure_point_gather *p = &job->p;
  sure_vec *table = job->tables + worker * job->rows;
  for (int64_t item = begin; item < end; item++) {
    const channel_group group = group_at(job, item / job->blocks);
    const sure_real *from = (const sure_real *)p->from + group.first * p->points;
    const int64_t first = item % job->blocks * sure_ceil_div(p->queries, job->blocks);
    for (int64_t j = 0; (item == begin || first == 0) && j < p->points; j += SURE_LANES)
      read_square(table + j, from + j, p->points, group.count, sure_min(SURE_LANES, p->points - j));
    const int64_t stop = sure_min(first + sure_ceil_div(p->queries, job->blocks), p->queries);
    const int64_t step = sure_round_up(sure_ceil_div(QUERY_BLOCK, p->k), SURE_LANES);
    for (int64_t i = first; i < stop; i += step) {
      if (i > first && sure_cancelled(job->ctx, worker))
        return;
      gather_queries(p, group, table, i, sure_min(i + step, stop));
    }
  }
}

static void gather_by_channel(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gather_job *job = arg;
  const sure_point_gather *p = &job->p;
  for (int64_t item = begin; item < end; item++) {
    const channel_group group = group_at(job, item / job->blocks);
    const sure_real *from = (const sure_real *)p->from + group.first * p->points;
    sure_real *restrict to = (sure_real *)p->to + group.first * p->queries;
    const int64_t first = item % job->blocks * QUERY_BLOCK, k = p->k;
    const int64_t stop = sure_min(first + QUERY_BLOCK, p->queries);
    for (int64_t i = first; !group.weight && i < stop; i++)
      to[i] = from[group.index[i]];
    for (int64_t i = first; group.weight && i < stop; i++) {
      sure_real sum = from[group.index[i * k]] * group.weight[i * k];
      for (int64_t e = i * k + 1; e < (i + 1) * k; e++)
        sum += from[group.index[e]] * group.weight[e];
      to[i] = sum;
    }
  }
}

static void scatter_queries(const sure_point_gather *p, channel_group group, sure_vec *sums,
                            int64_t i, int64_t end) {
  const int64_t stride = p->queries, k = p->k;
  const sure_real *from = (const sure_real *)p->from + group.first * stride;
  for (; !group.weight && i + SURE_LANES <= end; i += SURE_LANES) {
    sure_vec square[SURE_LANES];
    load_square(square, from + i, stride, group.count, SURE_LANES);
    SURE_UNROLL for (int q = 0; q < SURE_LANES; q++) sums[group.index[i + q]] += square[q];
  }
  for (; i < end; i += SURE_LANES) {
    const int64_t count = sure_min(SURE_LANES, end - i);
    sure_vec square[SURE_LANES];
    read_square(square, from + i, stride, group.count, count);
    for (int64_t q = 0; q < count; q++)
      for (int64_t e = (i + q) * k; e < (i + q + 1) * k; e++)
        sums[group.index[e]] += group.weight ? square[q] * group.weight[e] : square[q];
  }
}

/* Queries whose terms are added in the kernel's own precision. */
SURE_INLINE int64_t sum_block(const sure_point_gather *p) {
  return sure_round_up(sure_ceil_div(sure_max(SUM_BLOCK, sure_min(4 * p->points, 1 << 20)), p->k),
                       SURE_LANES);
}

static void scatter_by_lanes(const void *arg, int64_t begin, int64_t end, int worker) {
  const gather_job *job = arg;
  const sure_point_gather *p = &job->p;
  const int64_t block = sum_block(p), length = job->rows * SURE_LANES;
  sure_vec *sums = job->tables + worker * job->rows;
  sure_real *lanes = (sure_real *)sums;
  double *totals = job->totals ? job->totals + worker * length : NULL;
  for (int64_t item = begin; item < end; item++) {
    const channel_group group = group_at(job, item);
    for (int64_t first = 0; first < p->queries; first += block) {
      if (first > 0 && sure_cancelled(job->ctx, worker))
        return;
      memset(sums, 0, (size_t)job->rows * sizeof *sums);
      scatter_queries(p, group, sums, first, sure_min(first + block, p->queries));
      for (int64_t at = 0; totals && at < length; at++)
        totals[at] = (first ? totals[at] : 0) + lanes[at];
    }
    for (int64_t at = 0; totals && at < length; at++)
      lanes[at] = (sure_real)totals[at];
    sure_real *to = (sure_real *)p->to + group.first * p->points;
    for (int64_t j = 0; j < p->points; j += SURE_LANES)
      write_square(to + j, p->points, sums + j, group.count, sure_min(SURE_LANES, p->points - j));
  }
}

static void scatter_by_channel(const void *arg, int64_t begin, int64_t end, int worker) {
  const gather_job *job = arg;
  const sure_point_gather *p = &job->p;
  double *totals = job->totals + worker * job->rows;
  for (int64_t item = begin; item < end; item++) {
    const channel_group group = group_at(job, item);
    const sure_real *from = (const sure_real *)p->from + group.first * p->queries;
    memset(totals, 0, (size_t)p->points * sizeof *totals);
    for (int64_t first = 0, k = p->k; first < p->queries; first += SUM_BLOCK) {
      const int64_t stop = sure_min(first + SUM_BLOCK, p->queries);
      if (first > 0 && sure_cancelled(job->ctx, worker))
        return;
      for (int64_t i = first; !group.weight && i < stop; i++)
        totals[group.index[i]] += from[i];
      for (int64_t i = first; group.weight && i < stop; i++)
        for (int64_t e = i * k; e < (i + 1) * k; e++)
          totals[group.index[e]] += from[i] * group.weight[e];
    }
    for (int64_t j = 0; j < p->points; j++)
      ((sure_real *)p->to)[group.first * p->points + j] = (sure_real)totals[j];
  }
}

/* `share` is how many points each edge must repay the transposition of. */
static gather_job plan_job(sure_context *ctx, const sure_point_gather *p, int64_t share) {
  const bool by_lanes =
      3 * p->channels > SURE_LANES && p->channels > 1 && share * p->queries * p->k >= p->points;
  const int64_t group = by_lanes ? SURE_LANES : 1;
  return (gather_job){.ctx = ctx,
                      .p = *p,
                      .group = group,
                      .groups = sure_ceil_div(p->channels, group),
                      .blocks = 1,
                      .rows = sure_round_up(p->points, SURE_LANES)};
}

static sure_status gather(sure_context *ctx, const sure_point_gather *p) {
  gather_job job = plan_job(ctx, p, 1);
  /* A block that transposes its own table needs several edges for each point. */
  const int64_t block = job.group > 1 ? sure_max(QUERY_BLOCK, 8 * p->points) : QUERY_BLOCK;
  if (job.group == 1 || p->clouds * job.groups < 4 * (int64_t)ctx->threads)
    job.blocks = sure_ceil_div(p->queries, block);
  const int64_t items = p->clouds * job.groups * job.blocks;
  const double item_ns =
      (double)(p->queries / job.blocks * p->k) * (job.group > 1 ? 0.25 * SURE_LANES : 0.6) + 10;
  if (job.group == 1)
    return sure_parallel_for(ctx, items, item_ns, gather_by_channel, &job);
  SURE_TRY(
      SURE_SCRATCH(ctx, job.tables, sure_size_mul(job.rows, sure_workers(ctx, items, item_ns))));
  return sure_parallel_for(ctx, items, item_ns, gather_by_lanes, &job);
}

static sure_status scatter(sure_context *ctx, const sure_point_gather *p) {
  gather_job job = plan_job(ctx, p, 2);
  const int64_t items = p->clouds * job.groups;
  const double item_ns =
      (double)(p->queries * p->k + p->points) * (job.group > 1 ? 0.25 * SURE_LANES : 0.8) + 10;
  const int64_t rows = sure_size_mul(job.rows, sure_workers(ctx, items, item_ns));
  if (job.group == 1 || p->queries > sum_block(p))
    SURE_TRY(SURE_SCRATCH(ctx, job.totals, sure_size_mul(rows, job.group)));
  if (job.group == 1)
    return sure_parallel_for(ctx, items, item_ns, scatter_by_channel, &job);
  SURE_TRY(SURE_SCRATCH(ctx, job.tables, rows));
  return sure_parallel_for(ctx, items, item_ns, scatter_by_lanes, &job);
}

const sure_point_gather_kernels SURE_VARIANT(point_gather) = {.gather = gather, .scatter = scatter};
