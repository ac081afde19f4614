/* Draws each row's edges. A row has a random stream of its own, so threads change nothing.
 *
 * Small uniform samples take Floyd's method, with a row in each lane: for j from n - k to n - 1,
 * draw t in [0, j], and take it, or j if t was taken before. */
#include "ops/graph_sampling/cpu/draw.h"

#include <float.h>

#include "algo/random.h"
#include "algo/random_sample.h"
#include "algo/weighted_sample.h"
#include "runtime/rows.h"
#include "simd/simd.h"

enum { MOST_IN_LANES = 64, BLOCK = 4096, ROWS_AHEAD = 4 };
#define MOST_EXACT (INT64_C(1) << 52)

typedef struct {
  const sure_draw *draw;
  uint64_t seed;
  const sure_rows_kernels *weights; /* Or NULL. */
  char *scratch;
  int64_t pitch; /* Bytes for each worker. */
} draw_job;

/* sure_random_uniform() in each lane, with 52 bits. */
SURE_INLINE sure_vec uniform_lanes(sure_uvec *streams) {
  sure_uvec bits;
  SURE_SPLITMIX(bits, *streams);
  return (sure_vec)(bits >> 12 | (sure_uvec)sure_splat(1)) - 1;
}

static void draw_in_lanes(const draw_job *job, const int64_t *rows, int count) {
  const sure_draw *draw = job->draw;
  const int fanout = (int)draw->fanout;
  const bool replace = draw->sampler->replace;
  sure_vec top = {0};
  sure_uvec streams = {0};
  for (int lane = 0; lane < count; lane++) {
    top[lane] = (double)(draw->ranges[rows[lane]].population - (replace ? 1 : fanout));
    streams[lane] = sure_random_stream(job->seed, rows[lane]);
  }
  sure_vec picks[MOST_IN_LANES];
  for (int j = 0; j < fanout; j++) {
    sure_vec pick = sure_vmin(sure_floor(uniform_lanes(&streams) * (top + 1)), top);
    if (!replace) {
      sure_mask taken = sure_first_lanes(0);
      for (int earlier = 0; earlier < j; earlier++)
        taken |= sure_eq(picks[earlier], pick);
      pick = sure_select(taken, top, pick);
      top += 1;
    }
    picks[j] = pick;
  }
  for (int lane = 0; lane < count; lane++) {
    int64_t *out = draw->block.edges + draw->block.offsets[rows[lane]];
    const int64_t first = draw->ranges[rows[lane]].first;
    for (int j = 0; j < fanout; j++)
      out[j] = first + (int64_t)picks[j][lane];
  }
}

static void take_all(sure_pacer *pace, int64_t first, int64_t count, int64_t *restrict out) {
  for (int64_t begin = 0; begin < count; begin += BLOCK) {
    const int64_t end = sure_min(begin + BLOCK, count);
    if (sure_must_stop(pace, end - begin))
      return;
    for (int64_t i = begin; i < end; i++)
      out[i] = first + i;
  }
}

/* Copies a row's weights, and checks the copy. */
static bool read_weights(const draw_job *job, sure_pacer *pace, int64_t row, double *weights) {
  const sure_edge_range *range = &job->draw->ranges[row];
  const sure_tensor *from = &job->draw->type->weight.view;
  const int64_t step = from->stride[0] * sure_dtype_size(from->dtype);
  for (int64_t begin = 0; begin < range->population; begin += BLOCK) {
    const int64_t end = sure_min(begin + BLOCK, range->population);
    if (sure_must_stop(pace, end - begin))
      return false;
    job->weights->read((const char *)from->data + (range->first + begin) * step, from->stride[0],
                       end - begin, SURE_F64, weights + begin);
    int64_t valid = 0;
    for (int64_t i = begin; i < end; i++)
      valid += (weights[i] >= 0) & (weights[i] <= DBL_MAX);
    if (valid == end - begin)
      continue;
    while (weights[begin] >= 0 && weights[begin] <= DBL_MAX)
      begin++;
    sure_note_fault(job->draw->fault,
                    &(sure_graph_fault){SURE_BAD_WEIGHT, row, .edge = range->first + begin,
                                        .weight = weights[begin]});
    return false;
  }
  return true;
}

static void prefetch_weights(const sure_draw *draw, int64_t row) {
  const sure_tensor *weight = &draw->type->weight.view;
  const sure_edge_range *range = &draw->ranges[row];
  const int64_t step = weight->stride[0] * sure_dtype_size(weight->dtype);
  for (int64_t i = 0; i < sure_min(range->population, 64); i += 8)
    __builtin_prefetch((const char *)weight->data + (range->first + i) * step);
}

static void draw_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const draw_job *job = arg;
  const sure_draw *draw = job->draw;
  const int64_t fanout = draw->fanout;
  const bool replace = draw->sampler->replace;
  void *scratch = job->scratch + worker * job->pitch;
  sure_pacer pace = {.ctx = draw->ctx, .worker = worker};
  int64_t waiting[SURE_LANES];
  int waiting_count = 0;
  for (int64_t row = begin; row < end && !pace.stopped; row++) {
    const int64_t first = draw->ranges[row].first, population = draw->ranges[row].population;
    int64_t *out = draw->block.edges + draw->block.offsets[row];
    if (job->weights && row + ROWS_AHEAD < end)
      prefetch_weights(draw, row + ROWS_AHEAD);
    if (sure_takes_all(draw, population)) {
      take_all(&pace, first, population, out);
      continue;
    }
    if (!job->weights && fanout <= MOST_IN_LANES && population <= MOST_EXACT) {
      waiting[waiting_count++] = row;
      if (waiting_count == SURE_LANES)
        draw_in_lanes(job, waiting, waiting_count);
      waiting_count %= SURE_LANES;
      continue;
    }
    uint64_t stream = sure_random_stream(job->seed, row);
    if (job->weights) {
      if (!read_weights(job, &pace, row, (double *)scratch + population))
        return;
      sure_sample_weighted(&pace, &stream, first, population, fanout, replace, scratch, out);
    } else if (replace) {
      for (int64_t i = 0; i < fanout && !sure_must_stop(&pace, 4); i++)
        out[i] = first + sure_random_below(&stream, population);
    } else {
      sure_sample_distinct(&pace, &stream, first, population, fanout, scratch, out);
    }
  }
  if (waiting_count)
    draw_in_lanes(job, waiting, waiting_count);
}

static sure_status draw_edges(const sure_draw *draw, uint64_t seed) {
  sure_context *ctx = draw->ctx;
  SURE_SCRATCH_SCOPE(ctx);
  draw_job job = {.draw = draw, .seed = seed};
  int64_t entries = 0;
  if (sure_is_given(&draw->type->weight) && !sure_takes_all(draw, draw->most_population)) {
    job.weights = SURE_KERNELS(ctx, rows, draw->type->weight.view.dtype);
    entries = 2 * draw->most_population;
  } else if (!draw->sampler->replace && !sure_takes_all(draw, draw->most_population)) {
    entries = sure_sample_scratch_size(draw->most_population, draw->fanout);
  }
  job.pitch = sure_round_up(entries * 8, SURE_CACHE_LINE);
  const double row_ns = sure_row_ns(&draw->block, job.weights ? 40 : 2);
  const int workers = sure_workers(ctx, draw->block.row_count, row_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.scratch, sure_size_mul(workers, job.pitch)));
  return sure_run_pass(draw, draw->block.row_count, row_ns, draw_rows, &job);
}

const sure_edge_draw_kernels SURE_VARIANT(edge_draw) = {draw_edges};
