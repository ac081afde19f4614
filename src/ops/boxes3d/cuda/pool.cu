/* The two RoI poolings. A block owns a box, and tests its cloud THREADS points at a time. A prefix
 * sum lists those inside in ascending order, so the forward passes need no atomics. */
#include "ops/boxes3d/cuda/common.cuh"

namespace sure::boxes3d {
namespace {

constexpr int THREADS = 512;

/* The points of one round that are inside the box. Those of a cell form a chain. */
struct round_members {
  int point[THREADS], cell[THREADS];
  int rank[THREADS];  /* How many points of any round came to the cell before it. */
  int next[THREADS];  /* The next member in the same cell, or -1. */
  bool head[THREADS]; /* Whether its chain starts with it. */
};

/* Thread m links member m, and enters it in its cell's count and list. */
SURE_DEVICE void chain_members(const sure_roi_cells &cells, int64_t first_cell, int *counts,
                               int size, round_members *members) {
  const int m = (int)threadIdx.x;
  if (m < size) {
    int earlier = 0, next = -1;
    for (int other = size - 1; other >= 0; other--) {
      const bool shares = members->cell[other] == members->cell[m];
      earlier += shares && other < m;
      next = shares && other > m ? other : next;
    }
    members->rank[m] = counts[first_cell + members->cell[m]] + earlier;
    members->next[m] = next;
    members->head[m] = earlier == 0;
  }
  __syncthreads();
  if (m >= size)
    return;
  const int64_t cell = first_cell + members->cell[m], rank = members->rank[m];
  int32_t *list = cells.lists ? cells.lists + cell * (1 + cells.max_points) : nullptr;
  if (list && rank < cells.max_points)
    list[1 + rank] = members->point[m];
  if (members->next[m] < 0) {
    counts[cell] = (int)sure_min(rank + 1, cells.max_points);
    if (list)
      list[0] = counts[cell];
  }
}

/* A thread owns one channel of a chain. */
template <class Real>
SURE_DEVICE void pool_members(const sure_roi_cells &cells, const Real *features, int64_t first_cell,
                              int size, const round_members &members) {
  for (int64_t item = threadIdx.x; item < size * cells.channels; item += THREADS) {
    const int head = (int)(item / cells.channels);
    if (!members.head[head])
      continue;
    const int64_t c = item - head * cells.channels;
    const int64_t at = (first_cell + members.cell[head]) * cells.channels + c;
    Real pooled = ((Real *)cells.pooled)[at];
    int winner = -1;
    for (int m = head; m >= 0 && members.rank[m] < cells.max_points; m = members.next[m]) {
      const Real value = features[members.point[m] * cells.channels + c];
      if (cells.reduce == SURE_CELL_REDUCE_MEAN) {
        pooled += value;
      } else if (members.rank[m] == 0 || formulas<Real>::sure_beats_maximum(value, pooled)) {
        pooled = value;
        winner = members.point[m];
      }
    }
    ((Real *)cells.pooled)[at] = pooled;
    if (cells.argmax && winner >= 0)
      cells.argmax[at] = winner;
  }
}

template <class Real>
SURE_DEVICE void pool_box(const sure_scenes &scenes, const sure_roi_cells &cells, int *counts,
                          int64_t b) {
  using F = formulas<Real>;
  __shared__ round_members members;
  const box3d<Real> box = box_at<Real>(scenes.boxes, b);
  const box3d<Real> widened = F::sure_widened_box(box, (Real)scenes.margin);
  for (int64_t first = 0; first < scenes.points.shape[1]; first += THREADS) {
    const xyz<Real> point = point_at<Real>(scenes.points, 0, first + threadIdx.x);
    const xyz<Real> local = F::sure_in_frame_of(&box, &point);
    const bool inside = F::sure_is_inside(&widened, &local);
    if (!__syncthreads_or(inside))
      continue;
    int size;
    const int m = block_exclusive_sum((int)inside, &size);
    if (inside) {
      const int x = (int)F::sure_cell_along(local.x, box.half.x, (Real)cells.grid[0]);
      const int y = (int)F::sure_cell_along(local.y, box.half.y, (Real)cells.grid[1]);
      const int z = (int)F::sure_cell_along(local.z, box.half.z, (Real)cells.grid[2]);
      members.point[m] = (int)(first + threadIdx.x);
      members.cell[m] = (x * (int)cells.grid[1] + y) * (int)cells.grid[2] + z;
    }
    __syncthreads();
    chain_members(cells, b * cells.cells, counts, size, &members);
    pool_members(cells, (const Real *)scenes.features.data, b * cells.cells, size, members);
  }
}

template <class Real>
sure_status roiaware_as(sure_context *ctx, const sure_scenes scenes, const sure_roi_cells cells) {
  const int64_t all_cells = cells.boxes * cells.cells, values = all_cells * cells.channels;
  const int64_t entries = cells.lists ? all_cells * (1 + cells.max_points) : 0;
  Real *pooled = (Real *)cells.pooled;
  int *counts;
  SURE_TRY(scratch(ctx, &counts, all_cells));
  SURE_TRY(for_each(ctx, sure_max(values, entries), [=] __device__(int64_t i) {
    if (i < all_cells)
      counts[i] = 0;
    if (i < values)
      pooled[i] = 0;
    if (i < values && cells.argmax)
      cells.argmax[i] = -1;
    if (i < entries)
      cells.lists[i] = 0;
  }));
  SURE_TRY(for_each_block<THREADS>(
      ctx, cells.boxes, [=] __device__(int64_t b) { pool_box<Real>(scenes, cells, counts, b); }));
  return for_each(ctx, cells.reduce == SURE_CELL_REDUCE_MEAN ? values : 0,
                  [=] __device__(int64_t i) {
                    if (const int count = counts[i / cells.channels]; count > 1)
                      pooled[i] /= (Real)count;
                  });
}

sure_status roiaware(sure_context *ctx, const sure_scenes *scenes, const sure_roi_cells *out) {
  return SURE_BY_FLOAT(scenes->boxes.dtype, roiaware_as, ctx, *scenes, *out);
}

sure_status refuse_entry(sure_context *ctx, const fault_details &found) {
  return sure_refuse_cell_entry(ctx, found.integers[0], found.integers[1], (int64_t)found.reals[0],
                                found.integers[2], found.integers[3]);
}

sure_status check_entries(sure_context *ctx, const sure_roi_cells cells, int64_t points) {
  return check_each(
      ctx, cells.boxes * cells.cells, refuse_entry,
      [=] __device__(int64_t cell) { return sure_bad_cell_entry(&cells, cell, points) >= 0; },
      [=] __device__(int64_t cell) {
        const int64_t slot = sure_bad_cell_entry(&cells, cell, points);
        return fault_details{{cell, slot, cells.lists ? sure_cell_row_length(&cells) : 0, points},
                             {(double)sure_cell_row(&cells, cell)[slot]}};
      });
}

/* A thread owns one channel of a cell, and adds its gradient atomically. */
template <class Real>
sure_status scatter_gradients(sure_context *ctx, const sure_roi_cells cells, int64_t points,
                              Real *out) {
  const int64_t channels = cells.channels;
  SURE_TRY(fill(ctx, out, points * channels, (Real)0));
  return for_each(ctx, cells.boxes * cells.cells * channels, [=] __device__(int64_t i) {
    const int64_t cell = i / channels, c = i - cell * channels;
    const int32_t *row = sure_cell_row(&cells, cell);
    const int32_t *receivers = cells.lists ? row + 1 : row + c;
    const int count = cells.lists ? row[0] : row[c] >= 0;
    for (int r = 0; r < count; r++)
      atomic_add(&out[receivers[r] * channels + c], ((const Real *)cells.pooled)[i] / (Real)count);
  });
}

/* The deterministic way: entries are grouped by their point, and a thread owns one channel of it.
 */
template <class Real>
sure_status gather_gradients(sure_context *ctx, const sure_roi_cells cells, int64_t points,
                             Real *out) {
  const int64_t channels = cells.channels, length = sure_cell_row_length(&cells);
  const int64_t entries = cells.boxes * cells.cells * length, *offsets, *order;
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, entries));
  SURE_TRY(for_each(ctx, entries, [=] __device__(int64_t e) {
    const int32_t *row = sure_cell_row(&cells, e / length);
    const int64_t slot = e % length;
    const bool is_used = cells.lists ? slot > 0 && slot <= row[0] : row[slot] >= 0;
    keys[e] = (uint64_t)(is_used ? row[slot] : points);
  }));
  SURE_TRY(group_by_key(ctx, keys, entries, points, &offsets, &order));
  return for_each(ctx, points * channels, [=] __device__(int64_t i) {
    const int64_t point = i / channels, c = i - point * channels;
    Real sum = 0;
    for (int64_t at = offsets[point]; at < offsets[point + 1]; at++) {
      const int64_t cell = order[at] / length;
      if (cells.lists || order[at] - cell * length == c)
        sum += ((const Real *)cells.pooled)[cell * channels + c] /
               (Real)(cells.lists ? *sure_cell_row(&cells, cell) : 1);
    }
    out[i] = sum;
  });
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_roi_cells &cells, const sure_tensor *grad) {
  SURE_TRY(check_entries(ctx, cells, grad->shape[0]));
  if (grad->shape[0] == 0)
    return SURE_OK;
  return ctx->deterministic ? gather_gradients(ctx, cells, grad->shape[0], (Real *)grad->data)
                            : scatter_gradients(ctx, cells, grad->shape[0], (Real *)grad->data);
}

sure_status roiaware_backward(sure_context *ctx, const sure_roi_cells *cells,
                              const sure_tensor *grad_features) {
  return SURE_BY_FLOAT(grad_features->dtype, backward_as, ctx, *cells, grad_features);
}

template <class Real>
sure_status roipoint_as(sure_context *ctx, const sure_scenes scenes, int64_t samples, void *pooled,
                        uint8_t *empty) {
  const int64_t per_cloud = scenes.boxes.shape[1], boxes = scenes.boxes.shape[0] * per_cloud;
  const int64_t points = scenes.points.shape[1], room = sure_min(samples, points);
  const int64_t channels = scenes.features.shape[2];
  int *members, *counts;
  SURE_TRY(scratch(ctx, &members, boxes * room));
  SURE_TRY(scratch(ctx, &counts, boxes));
  SURE_TRY(for_each_block<THREADS>(ctx, boxes, [=] __device__(int64_t b) {
    const box3d<Real> box = widened_box<Real>(scenes, b);
    int64_t count = 0;
    for (int64_t first = 0; first < points && count < room; first += THREADS) {
      const xyz<Real> point = point_at<Real>(scenes.points, b / per_cloud, first + threadIdx.x);
      const bool inside = formulas<Real>::sure_holds_point(&box, &point);
      if (!__syncthreads_or(inside))
        continue;
      int found;
      const int64_t slot = count + block_exclusive_sum((int)inside, &found);
      if (inside && slot < room)
        members[b * room + slot] = (int)(first + threadIdx.x);
      count += found;
    }
    if (threadIdx.x == 0) {
      counts[b] = (int)sure_min(count, room);
      empty[b] = count == 0;
    }
  }));
  /* A warp owns a sample. */
  return for_each_warp(ctx, boxes * samples, [=] __device__(int64_t sample) {
    const int64_t b = sample / samples, cloud = b / per_cloud, count = counts[b];
    const int64_t i = count ? members[b * room + (sample - b * samples) % count] : 0;
    const sure_tensor &xyz = scenes.points;
    Real *row = (Real *)pooled + sample * (3 + channels);
    for (int64_t c = lane_id(); c < 3 + channels; c += WARP) {
      if (count == 0)
        row[c] = 0;
      else if (c < 3)
        row[c] = load_as<Real>(xyz, cloud * xyz.stride[0] + i * xyz.stride[1] + c * xyz.stride[2]);
      else
        row[c] = ((const Real *)scenes.features.data)[(cloud * points + i) * channels + c - 3];
    }
  });
}

sure_status roipoint(sure_context *ctx, const sure_scenes *scenes, int64_t samples, void *pooled,
                     uint8_t *empty) {
  return SURE_BY_FLOAT(scenes->boxes.dtype, roipoint_as, ctx, *scenes, samples, pooled, empty);
}

const sure_roi_pool3d_kernels kernels = {roiaware, roiaware_backward, roipoint};
SURE_CUDA_KERNELS(roi_pool3d, kernels);

} // namespace
} // namespace sure::boxes3d
