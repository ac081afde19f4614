/* The channels-first gather and its gradient on the CPU. A task owns channels of one cloud, so the
 * gradient needs no atomics. There are three strategies:
 *
 *   by lanes    SURE_LANES channels are transposed to [points][SURE_LANES], where an edge moves
 *               one vector. Squares of results are transposed in registers.
 *   by quads    The same with four lanes, for coordinates and colours, which a wider vector
 *               would mostly pad.
 *   by channel  One element at a time, where there are too few channels or edges to repay that.
 */
#include "ops/grouping/batch_kernels.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/quads.h"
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
  sure_real *tables;     /* By lanes and quads: [workers][rows][group] */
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

/* Queries whose terms are added in the kernel's own precision. */
SURE_INLINE int64_t sum_block(const sure_point_gather *p) {
  return sure_round_up(sure_ceil_div(sure_max(SUM_BLOCK, sure_min(4 * p->points, 1 << 20)), p->k),
                       SURE_LANES);
}

#define VEC sure_vec
#define LANES SURE_LANES
#define OP(name) sure_##name
#define BY(name) name##_by_lanes
#include "ops/grouping/cpu/points_lanes.inc"

#define VEC sure_quad
#define LANES SURE_QUAD
#define OP(name) sure_quad_##name
#define BY(name) name##_by_quads
#include "ops/grouping/cpu/points_lanes.inc"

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

SURE_INLINE bool by_quads(const gather_job *job) {
  return SURE_LANES > SURE_QUAD && job->group == SURE_QUAD;
}

/* `share` is how many points each edge must repay the transposition of. */
static gather_job plan_job(sure_context *ctx, const sure_point_gather *p, int64_t share) {
  const bool repaid = p->channels > 1 && share * p->queries * p->k >= p->points;
  const int64_t group = !repaid                    ? 1
                        : p->channels <= SURE_QUAD ? sure_min(SURE_QUAD, SURE_LANES)
                                                   : SURE_LANES;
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
      (double)(p->queries / job.blocks * p->k) * (job.group > 1 ? 0.25 * (double)job.group : 0.6) +
      10;
  if (job.group == 1)
    return sure_parallel_for(ctx, items, item_ns, gather_by_channel, &job);
  SURE_TRY(SURE_SCRATCH(ctx, job.tables,
                        sure_size_mul(job.rows, job.group * sure_workers(ctx, items, item_ns))));
  return sure_parallel_for(ctx, items, item_ns, by_quads(&job) ? gather_by_quads : gather_by_lanes,
                           &job);
}

static sure_status scatter(sure_context *ctx, const sure_point_gather *p) {
  gather_job job = plan_job(ctx, p, 2);
  const int64_t items = p->clouds * job.groups;
  const double item_ns =
      (double)(p->queries * p->k + p->points) * (job.group > 1 ? 0.25 * (double)job.group : 0.8) +
      10;
  const int64_t rows = sure_size_mul(job.rows, sure_workers(ctx, items, item_ns));
  if (job.group == 1 || p->queries > sum_block(p))
    SURE_TRY(SURE_SCRATCH(ctx, job.totals, sure_size_mul(rows, job.group)));
  if (job.group == 1)
    return sure_parallel_for(ctx, items, item_ns, scatter_by_channel, &job);
  SURE_TRY(SURE_SCRATCH(ctx, job.tables, sure_size_mul(rows, job.group)));
  return sure_parallel_for(ctx, items, item_ns,
                           by_quads(&job) ? scatter_by_quads : scatter_by_lanes, &job);
}

const sure_point_gather_kernels SURE_VARIANT(point_gather) = {.gather = gather, .scatter = scatter};
