/* Dynamic scatter. One thread sorts the points by cell. Then a task owns a range of voxels, and
 * keeps their channels in the vector lanes. */
#include "algo/counting_sort.h"
#include "algo/radix_sort.h"
#include "ops/voxels/cell_keys.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "simd/copy.h"
#include "simd/simd.h"

enum { PREFETCH_AHEAD = 8, PREFETCH_BYTES = 512, POLL_POINTS = 1 << 14 };

typedef struct {
  sure_tensor cells;
  sure_key_columns columns;
  uint64_t *greatest;
  sure_sort_item *items;
} key_job;

static void set_keys(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const key_job job = *(const key_job *)arg;
  for (int64_t i = begin; i < end; i++)
    job.items[i].key = sure_cell_key(&job.cells, job.items[i].index, job.columns, job.greatest);
}

/* Lists the points that are in a cell, and finds the bits that each column uses. */
static sure_status list_points(sure_context *ctx, const key_job *job, int64_t *count) {
  const sure_tensor cells = job->cells;
  sure_pacer pace = {.ctx = ctx};
  int64_t listed = 0;
  memset(job->greatest, 0, (size_t)cells.shape[1] * sizeof *job->greatest);
  for (int64_t i = 0; i < cells.shape[0] && !sure_must_stop(&pace, cells.shape[1]); i++) {
    if (sure_is_outside(&cells, i))
      continue;
    job->items[listed++].index = i;
    for (int64_t c = 0; c < cells.shape[1]; c++)
      job->greatest[c] |= (uint64_t)sure_cell_at(&cells, i, c);
  }
  *count = listed;
  return sure_poll(ctx);
}

static sure_status group(sure_context *ctx, const sure_tensor *cells, sure_point_groups *groups) {
  const int64_t width = cells->shape[1];
  key_job job = {.cells = *cells, .columns.begin = width};
  sure_sort_item *spare;
  int64_t count, voxels = 0;
  SURE_TRY(SURE_SCRATCH(ctx, job.greatest, width));
  SURE_TRY(SURE_SCRATCH(ctx, job.items, cells->shape[0]));
  SURE_TRY(list_points(ctx, &job, &count));
  SURE_TRY(SURE_SCRATCH(ctx, spare, count + 1));
  while (job.columns.begin > 0) {
    job.columns = sure_columns_before(job.columns.begin, job.greatest);
    SURE_TRY(sure_parallel_for(ctx, count, 1.5 * (double)(job.columns.end - job.columns.begin),
                               set_keys, &job));
    sure_radix_sort(ctx, 0, job.items, spare, count);
    SURE_TRY(sure_poll(ctx));
  }

  /* The sort's spare memory is just large enough for both arrays. */
  int64_t *order = (int64_t *)spare, *offsets = order + count;
  const sure_sort_item *items = job.items;
  sure_pacer pace = {.ctx = ctx};
  for (int64_t i = 0; i < count && !sure_must_stop(&pace, width); i++) {
    order[i] = items[i].index;
    offsets[voxels] = i;
    voxels += i == 0 || ((items[i].key != items[i - 1].key) |
                         sure_cells_differ(cells, order[i], order[i - 1], job.columns.end));
  }
  offsets[voxels] = count;
  *groups = (sure_point_groups){voxels, offsets, order};
  return sure_poll(ctx);
}

typedef struct {
  sure_context *ctx;
  sure_point_groups groups;
  const sure_voxel_scatter_problem *forward;
  const sure_voxel_scatter_gradients *backward;
} voxel_job;

/* Asks for the row of a point that comes soon after entry `at`. Rows are read in no order. */
SURE_INLINE void prefetch_row(const sure_point_groups *groups, int64_t at, const sure_real *rows,
                              int64_t channels) {
  const int64_t later = sure_min(at + PREFETCH_AHEAD, groups->offsets[groups->voxels] - 1);
  if (channels > 0)
    sure_prefetch(rows + groups->order[later] * channels,
                  sure_min(channels * (int64_t)sizeof *rows, PREFETCH_BYTES));
}

/* Polls within one pass over a crowded voxel, which can take seconds. */
SURE_INLINE bool must_stop(const voxel_job *job, int worker, int64_t point) {
  return SURE_UNLIKELY(point % POLL_POINTS == POLL_POINTS - 1) && sure_cancelled(job->ctx, worker);
}

_Static_assert(POLL_POINTS % SURE_VOXEL_BLOCK == 0, "a sum polls at the end of a block");

static void reduce_voxels(const void *arg, int64_t begin, int64_t end, int worker) {
  typedef double wide_lanes __attribute__((vector_size(SURE_LANES * sizeof(double))));
  const voxel_job job = *(const voxel_job *)arg;
  const sure_voxel_scatter_problem p = *job.forward;
  const sure_real *features = p.features.data;
  const int64_t channels = p.features.shape[1], *order = job.groups.order;
  const int64_t cell_bytes = p.cells.shape[1] * sure_dtype_size(p.cells.dtype);
  const bool takes_max = p.reduce == SURE_VOXEL_REDUCE_MAX;
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  for (int64_t voxel = begin; voxel < end; voxel++) {
    const int64_t first = job.groups.offsets[voxel], stop = job.groups.offsets[voxel + 1];
    ((int32_t *)p.counts.data)[voxel] = (int32_t)(stop - first);
    sure_copy_bytes((char *)p.out_cells.data + voxel * cell_bytes,
                    (const char *)p.cells.data + order[first] * cell_bytes, cell_bytes);
    for (int64_t at = first; at < stop; at++) {
      ((int32_t *)p.ids.data)[order[at]] = (int32_t)voxel;
      prefetch_row(&job.groups, at, features, channels);
      if (must_stop(&job, worker, at - first))
        return;
    }
    for (int64_t c = 0; c < channels; c += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, channels - c);
      sure_vec total = sure_splat(takes_max ? SURE_REAL_BOTTOM : 0);
      wide_lanes blocks = {0};
      for (int64_t at = first; at < stop; at++) {
        const sure_vec value = sure_load_strided(features + order[at] * channels + c, 1, n);
        total = takes_max ? sure_vmax(value, total) : total + value;
        if (SURE_LIKELY((at - first + 1) % SURE_VOXEL_BLOCK))
          continue;
        if (!takes_max) {
          blocks += __builtin_convertvector(total, wide_lanes);
          total = sure_splat(0);
        }
        if (must_stop(&job, worker, at - first))
          return;
      }
      if (!takes_max && stop - first >= SURE_VOXEL_BLOCK)
        total =
            __builtin_convertvector(blocks + __builtin_convertvector(total, wide_lanes), sure_vec);
      if (p.reduce == SURE_VOXEL_REDUCE_MEAN)
        total /= (sure_real)(stop - first);
      sure_store_strided((sure_real *)p.reduced.data + voxel * channels + c, 1, total, n);
      if (sure_must_stop(&pace, stop - first))
        return;
    }
  }
}

static sure_status for_each_voxel(const voxel_job *job, int64_t channels, sure_task task) {
  const int64_t voxels = job->groups.voxels;
  const double points = (double)job->groups.offsets[voxels] / (double)sure_max(voxels, 1);
  return sure_parallel_for(job->ctx, voxels, 5 + points * (5 + 0.4 * (double)channels), task, job);
}

static sure_status reduce(sure_context *ctx, const sure_voxel_scatter_problem *p,
                          const sure_point_groups *groups) {
  memset(p->ids.data, -1, (size_t)p->ids.shape[0] * sizeof(int32_t));
  return for_each_voxel(&(voxel_job){ctx, *groups, p, NULL}, p->features.shape[1], reduce_voxels);
}

/* Group 0 has the points that are in no voxel, and group v + 1 those of voxel v. */
static void spread_voxels(const void *arg, int64_t begin, int64_t end, int worker) {
  const voxel_job job = *(const voxel_job *)arg;
  const sure_voxel_scatter_gradients g = *job.backward;
  const int64_t channels = g.grad_reduced.shape[1];
  const sure_real *features = g.features.data;
  sure_real *out = g.grad_features.data;
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t first = job.groups.offsets[item], stop = job.groups.offsets[item + 1];
    const bool takes_max = g.reduce == SURE_VOXEL_REDUCE_MAX && item > 0;
    for (int64_t at = first; at < sure_min(stop, first + POLL_POINTS); at++)
      prefetch_row(&job.groups, at, takes_max ? features : out, channels);
    for (int64_t c = 0; c < channels && first < stop; c += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, channels - c), own = (item - 1) * channels + c;
      const sure_vec zero = sure_splat(0);
      sure_vec grad =
          item ? sure_load_strided((const sure_real *)g.grad_reduced.data + own, 1, n) : zero;
      const sure_vec greatest =
          takes_max ? sure_load_strided((const sure_real *)g.reduced.data + own, 1, n) : zero;
      if (g.reduce == SURE_VOXEL_REDUCE_MEAN)
        grad /= (sure_real)(stop - first);
      for (int64_t at = first; at < stop; at++) {
        const int64_t offset = job.groups.order[at] * channels + c;
        sure_vec share = grad;
        if (takes_max) { /* The first winner uses the gradient up. */
          const sure_mask wins = sure_eq(sure_load_strided(features + offset, 1, n), greatest);
          share = sure_select(wins, grad, zero);
          grad = sure_select(wins, zero, grad);
        }
        sure_store_strided(out + offset, 1, share, n);
        if (must_stop(&job, worker, at - first))
          return;
      }
      if (sure_must_stop(&pace, stop - first))
        return;
    }
  }
}

static sure_status backward(sure_context *ctx, const sure_voxel_scatter_gradients *g) {
  const sure_keys keys = {.index = &g->ids,
                          .length = g->ids.shape[0],
                          .stride = 1,
                          .least = -1,
                          .key_count = g->grad_reduced.shape[0] + 1};
  int64_t *offsets, *order;
  SURE_TRY(SURE_SCRATCH(ctx, offsets, keys.key_count + 1));
  SURE_TRY(SURE_SCRATCH(ctx, order, keys.length));
  SURE_TRY(sure_counting_sort(ctx, &keys, offsets, order));
  return for_each_voxel(&(voxel_job){ctx, {keys.key_count, offsets, order}, NULL, g},
                        g->grad_reduced.shape[1], spread_voxels);
}

const sure_voxel_scatter_kernels SURE_VARIANT(voxel_scatter) = {group, reduce, backward};
