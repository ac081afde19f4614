/* Dynamic scatter by a stable sort of the points by cell. A thread then owns one channel of a
 * voxel, so no float is added atomically. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/voxels/cell_keys.h"
}

namespace sure {
namespace {

/* The greatest value of each column, on the device and on the host. */
sure_status find_greatest(sure_context *ctx, const sure_tensor cells, uint64_t **on_device,
                          uint64_t **on_host) {
  constexpr int64_t ROWS = 32 * WARP; /* Of one column, for each warp. */
  const int64_t rows = cells.shape[0], width = cells.shape[1];
  SURE_TRY(SURE_SCRATCH(ctx, *on_host, width));
  SURE_TRY(zeroed_scratch(ctx, on_device, width));
  uint64_t *greatest = *on_device;
  SURE_TRY(for_each_warp(ctx, sure_ceil_div(rows, ROWS) * width, [=] __device__(int64_t i) {
    const int64_t first = i / width * ROWS;
    int64_t most = 0;
    for (int64_t row = first + lane_id(); row < sure_min(first + ROWS, rows); row += WARP)
      most = sure_max(most, sure_cell_at(&cells, row, i % width));
    most = warp_reduce(most, maximum());
    if (lane_id() == 0)
      atomic_max(greatest + i % width, (uint64_t)most);
  }));
  return download(ctx, *on_host, greatest, width);
}

/* Sorts the points of `*order`, or all if that is null, by some columns. Those outside come last.
 */
sure_status sort_by_columns(sure_context *ctx, const sure_tensor cells, sure_key_columns columns,
                            const uint64_t *greatest, uint64_t *keys, const int64_t **order) {
  const int64_t rows = cells.shape[0], *before = *order, *moved;
  const uint64_t outside = UINT64_C(1) << columns.bits;
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t i) {
    const int64_t row = before ? before[i] : i;
    keys[i] =
        sure_is_outside(&cells, row) ? outside : sure_cell_key(&cells, row, columns, greatest);
  }));
  SURE_TRY(sort_keys(ctx, keys, rows, outside, &moved));
  *order = moved;
  if (!before)
    return SURE_OK;
  int64_t *composed;
  SURE_TRY(scratch(ctx, &composed, rows));
  *order = composed;
  return for_each(ctx, rows, [=] __device__(int64_t i) { composed[i] = before[moved[i]]; });
}

sure_status group(sure_context *ctx, const sure_tensor *given, sure_point_groups *groups) {
  const sure_tensor cells = *given;
  const int64_t rows = cells.shape[0], *order = nullptr;
  uint64_t *greatest, *greatest_on_host, *keys;
  int64_t *number, *offsets, *reply;
  SURE_TRY(find_greatest(ctx, cells, &greatest, &greatest_on_host));
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(scratch(ctx, &number, rows + 1));
  SURE_TRY(scratch(ctx, &offsets, rows + 1));
  sure_key_columns columns = {cells.shape[1], 0, 0};
  while (columns.begin > 0) {
    columns = sure_columns_before(columns.begin, greatest_on_host);
    SURE_TRY(sort_by_columns(ctx, cells, columns, greatest, keys, &order));
  }
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t at) {
    number[at] = !(keys[at] >> columns.bits) &&
                 (at == 0 || keys[at] != keys[at - 1] ||
                  sure_cells_differ(&cells, order[at], order[at - 1], columns.end));
  }));
  SURE_TRY(exclusive_sum(ctx, number, rows));
  SURE_TRY(reply_slot(ctx, &reply));
  SURE_TRY(for_each(ctx, rows + 1, [=] __device__(int64_t at) {
    const bool is_past = at == rows || keys[at] >> columns.bits;
    if (is_past ? at == 0 || !(keys[at - 1] >> columns.bits) : number[at + 1] > number[at])
      offsets[number[at]] = at;
    if (at == 0)
      *reply = number[rows];
  }));
  groups->offsets = offsets;
  groups->order = order;
  return await_reply(ctx, &groups->voxels);
}

/* One launch: thread i writes element i of each result that is so long. */
template <class Real>
sure_status reduce_as(sure_context *ctx, const sure_voxel_scatter_problem p,
                      const sure_point_groups g) {
  const int64_t rows = p.cells.shape[0], width = p.cells.shape[1], channels = p.features.shape[1];
  return for_each(
      ctx, sure_max(rows, g.voxels * sure_max(channels, width)), [=] __device__(int64_t i) {
        if (i < g.voxels * channels) {
          const int64_t voxel = i / channels, first = g.offsets[voxel], stop = g.offsets[voxel + 1];
          const Real *column = (const Real *)p.features.data + (i - voxel * channels);
          Real total = p.reduce == SURE_VOXEL_REDUCE_MAX ? -(Real)INFINITY : 0;
          double blocks = 0;
          for (int64_t at = first; at < stop; at++) {
            const Real value = column[g.order[at] * channels];
            total = p.reduce == SURE_VOXEL_REDUCE_MAX ? maximum()(total, value) : total + value;
            if (p.reduce != SURE_VOXEL_REDUCE_MAX && (at - first + 1) % SURE_VOXEL_BLOCK == 0)
              blocks += total, total = 0;
          }
          if (p.reduce != SURE_VOXEL_REDUCE_MAX && stop - first >= SURE_VOXEL_BLOCK)
            total = (Real)(blocks + total);
          ((Real *)p.reduced.data)[i] =
              p.reduce == SURE_VOXEL_REDUCE_MEAN ? total / (Real)(stop - first) : total;
        }
        if (i < g.voxels * width)
          store<int64_t>(p.out_cells, i,
                         sure_cell_at(&p.cells, g.order[g.offsets[i / width]], i % width));
        if (i < g.voxels)
          ((int32_t *)p.counts.data)[i] = (int32_t)(g.offsets[i + 1] - g.offsets[i]);
        if (i < rows) {
          const int64_t voxel =
              partition_point(g.voxels, [&](int64_t v) { return g.offsets[v + 1] <= i; });
          ((int32_t *)p.ids.data)[g.order[i]] = voxel < g.voxels ? (int32_t)voxel : -1;
        }
      });
}

sure_status reduce(sure_context *ctx, const sure_voxel_scatter_problem *problem,
                   const sure_point_groups *groups) {
  return SURE_BY_FLOAT(problem->features.dtype, reduce_as, ctx, *problem, *groups);
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_voxel_scatter_gradients g) {
  const int64_t rows = g.ids.shape[0], voxels = g.grad_reduced.shape[0];
  const int64_t channels = g.grad_reduced.shape[1], *ids = (const int64_t *)g.ids.data;
  const int64_t *offsets, *order;
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t i) {
    keys[i] = (uint64_t)(sure_in_range(ids[i], voxels) ? ids[i] : voxels);
  }));
  SURE_TRY(group_by_key(ctx, keys, rows, voxels, &offsets, &order));
  return for_each(ctx, sure_max(rows, voxels) * channels, [=] __device__(int64_t i) {
    const int64_t entry = i / channels, channel = i - entry * channels;
    Real *out = (Real *)g.grad_features.data;
    if (entry < rows && !sure_in_range(ids[entry], voxels))
      out[i] = 0;
    if (entry >= voxels)
      return;
    Real grad = ((const Real *)g.grad_reduced.data)[i];
    if (g.reduce == SURE_VOXEL_REDUCE_MEAN)
      grad /= (Real)(offsets[entry + 1] - offsets[entry]);
    for (int64_t at = offsets[entry]; at < offsets[entry + 1]; at++) {
      const int64_t offset = order[at] * channels + channel;
      const bool takes_max = g.reduce == SURE_VOXEL_REDUCE_MAX;
      const bool wins =
          takes_max && ((const Real *)g.features.data)[offset] == ((const Real *)g.reduced.data)[i];
      out[offset] = wins || !takes_max ? grad : 0;
      grad = wins ? 0 : grad;
    }
  });
}

sure_status backward(sure_context *ctx, const sure_voxel_scatter_gradients *grads) {
  return SURE_BY_FLOAT(grads->grad_features.dtype, backward_as, ctx, *grads);
}

const sure_voxel_scatter_kernels kernels = {group, reduce, backward};
SURE_CUDA_KERNELS(voxel_scatter, kernels);

} // namespace
} // namespace sure
