/* Two counting sorts: of the edges by target, and then of each tile's terms by matrix. */
#include "ops/spline/cpu/plan.h"

#include <string.h>

#include "algo/counting_sort.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"

enum {
  CACHED_BYTES = 384 << 10,
  LEAST_TERMS_PER_MATRIX = 48,
  LEAST_TERMS = 512,
  WANTED_TILES = 16
};

typedef struct {
  sure_context *ctx;
  const sure_spline_terms *terms;
  const sure_spline_plan *plan;
  sure_spline_edges edges;
} plan_job;

sure_status sure_group_edges(sure_context *ctx, const sure_spline_terms *terms,
                             sure_spline_edges *edges) {
  *edges = (sure_spline_edges){0};
  if (!terms->target)
    return SURE_OK;
  const sure_tensor target = sure_view(terms->target, SURE_I32, 1, &terms->edges);
  const sure_keys keys = {
      .index = &target, .length = terms->edges, .stride = 1, .key_count = terms->rows};
  SURE_TRY(SURE_SCRATCH(ctx, edges->offsets, terms->rows + 1));
  SURE_TRY(SURE_SCRATCH(ctx, edges->order, terms->edges));
  return sure_counting_sort(ctx, &keys, edges->offsets, edges->order);
}

static int64_t first_edge(const plan_job *job, int64_t tile) {
  return sure_first_edge(&job->edges, sure_min(tile * job->plan->height, job->terms->rows));
}

static void sort_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const plan_job *job = arg;
  const sure_spline_terms terms = *job->terms;
  const int64_t *order = job->edges.order;
  sure_spline_term *sorted = job->plan->terms;
  sure_pacer pacer = {.ctx = job->ctx, .worker = worker};
  for (int64_t tile = begin; tile < end; tile++) {
    const int64_t first = first_edge(job, tile), last = first_edge(job, tile + 1);
    /* Each cursor ends where the next matrix starts. */
    int32_t *bounds = job->plan->bounds + tile * (terms.matrices + 1), *cursors = bounds + 1;
    memset(cursors, 0, (size_t)terms.matrices * sizeof *cursors);
    for (int64_t i = first; i < last && !sure_must_stop(&pacer, terms.support); i++) {
      const int32_t *index = terms.index + (order ? order[i] : i) * terms.support;
      /* The next pass fills the tile in no order that the hardware could foresee. */
      sure_prefetch(sorted + i * terms.support, terms.support * (int64_t)sizeof *sorted);
      if (order) {
        const int64_t ahead = order[sure_min(i + SURE_SPLINE_LOOKAHEAD, last - 1)];
        __builtin_prefetch(terms.index + ahead * terms.support);
        __builtin_prefetch(terms.source + ahead);
        __builtin_prefetch(terms.target + ahead);
      }
      for (int64_t s = 0; s < terms.support; s++)
        cursors[index[s]]++;
    }
    int32_t total = bounds[0] = (int32_t)(first * terms.support);
    for (int64_t k = 0; k < terms.matrices; k++) {
      const int32_t count = cursors[k];
      cursors[k] = total;
      total += count;
    }
    for (int64_t i = first; i < last && !sure_must_stop(&pacer, terms.support); i++) {
      const int64_t e = order ? order[i] : i;
      const int32_t source = order ? terms.source[e] : (int32_t)e;
      const int32_t target = order ? terms.target[e] : (int32_t)e;
      for (int64_t at = e * terms.support; at < (e + 1) * terms.support; at++)
        sorted[cursors[terms.index[at]]++] = (sure_spline_term){source, target, (int32_t)at};
    }
  }
}

static void count_loads(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sure_spline_plan *plan = arg;
  memset(plan->loads + begin, 0, (size_t)(end - begin) * sizeof *plan->loads);
  for (int64_t tile = 0; tile < plan->tiles; tile++) {
    const int32_t *bounds = plan->bounds + tile * (plan->matrices + 1);
    for (int64_t k = begin; k < end; k++)
      plan->loads[k] += bounds[k + 1] - bounds[k];
  }
}

/* A tile fits the cache, and there are enough for the threads. But it has enough terms to pay for
 * reading every matrix. */
static int64_t tile_height(const sure_spline_terms *terms, int64_t row_bytes) {
  const int64_t least_terms = sure_max(LEAST_TERMS, LEAST_TERMS_PER_MATRIX * terms->matrices);
  const int64_t most_tiles = sure_max(1, terms->edges * terms->support / least_terms);
  const int64_t cached_rows = sure_max(1, CACHED_BYTES / row_bytes);
  const int64_t tiles = sure_max(WANTED_TILES, sure_ceil_div(terms->rows, cached_rows));
  return sure_ceil_div(terms->rows, sure_min(tiles, most_tiles));
}

sure_status sure_plan_terms(sure_context *ctx, const sure_spline_terms *terms, int64_t row_bytes,
                            sure_spline_plan *plan) {
  plan->height = tile_height(terms, row_bytes);
  plan->tiles = sure_ceil_div(terms->rows, plan->height);
  plan->matrices = terms->matrices;
  plan->count = terms->edges * terms->support;
  SURE_TRY(SURE_SCRATCH(ctx, plan->terms, plan->count + SURE_SPLINE_LOOKAHEAD));
  SURE_TRY(SURE_SCRATCH(ctx, plan->bounds, plan->tiles * (plan->matrices + 1)));
  SURE_TRY(SURE_SCRATCH(ctx, plan->loads, plan->matrices));
  memset(plan->terms + plan->count, 0, SURE_SPLINE_LOOKAHEAD * sizeof *plan->terms);

  SURE_SCRATCH_SCOPE(ctx);
  plan_job job = {.ctx = ctx, .terms = terms, .plan = plan};
  SURE_TRY(sure_group_edges(ctx, terms, &job.edges));
  const double tile_ns = 3.0 * (double)plan->count / (double)plan->tiles + (double)plan->matrices;
  SURE_TRY(sure_parallel_for(ctx, plan->tiles, tile_ns, sort_tiles, &job));
  return sure_parallel_for(ctx, plan->matrices, (double)plan->tiles, count_loads, plan);
}
