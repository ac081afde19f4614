/* The kernels that read `indices`: the searches for links, and copies to and from a dense grid.
 *
 * A search gives a warp one tap of 32 voxels. It counts their links, and after a prefix sum finds
 * them again to write them. It waits once, for the sizes of its results. */
#include <numeric>

#include "cuda/arrays.cuh"
extern "C" {
#include "ops/sparse_conv/check.h"
}

namespace sure {
namespace {

struct voxel_list {
  sure_voxel_grid grid;
  sure_tensor indices;

  SURE_DEVICE int64_t at(int64_t row, int column) const {
    return sure_index_at(&indices, row * indices.stride[0] + column * indices.stride[1]);
  }

  SURE_DEVICE sure_voxel operator[](int64_t row) const {
    sure_voxel voxel = {(int32_t)at(row, 0), {}};
    SURE_UNROLL for (int a = 0; a < SURE_GRID_AXES; a++) {
      const int column = 1 + a - (SURE_GRID_AXES - grid.axes);
      voxel.at[a] = column > 0 ? (int32_t)at(row, column) : 0;
    }
    return voxel;
  }
};

sure_status refuse_voxel(sure_context *ctx, const fault_details &found) {
  sure_voxel_grid grid = {};
  grid.axes = (int)found.integers[3];
  grid.batch_size = (int64_t)found.reals[SURE_GRID_AXES];
  for (int a = 0; a < SURE_GRID_AXES; a++)
    grid.axis[a].extent = (int64_t)found.reals[a];
  return sure_refuse_voxel(ctx, &grid, found.integers[0], (int)found.integers[1],
                           found.integers[2]);
}

sure_status check_voxels(sure_context *ctx, const voxel_list voxels) {
  const int columns = 1 + voxels.grid.axes;
  return check_each(
      ctx, sure_numel(&voxels.indices), refuse_voxel,
      [=] __device__(int64_t i) {
        const int column = (int)(i % columns);
        return !sure_in_range(voxels.at(i / columns, column),
                              sure_column_extent(&voxels.grid, column));
      },
      [=] __device__(int64_t i) {
        const sure_voxel_grid &grid = voxels.grid;
        return fault_details{
            {i / columns, i % columns, voxels.at(i / columns, (int)(i % columns)), grid.axes},
            {(double)grid.axis[0].extent, (double)grid.axis[1].extent, (double)grid.axis[2].extent,
             (double)grid.batch_size}};
      });
}

/* One more than the greatest key. */
uint64_t cell_count(const sure_voxel_grid &grid) {
  uint64_t cells = (uint64_t)grid.batch_size;
  for (const sure_grid_axis &axis : grid.axis)
    cells *= (uint64_t)axis.out_extent;
  return cells;
}

struct sorted_keys {
  uint64_t *keys;
  const int64_t *order;
};

sure_status check_and_sort(sure_context *ctx, const voxel_list voxels, sorted_keys *sorted) {
  const int64_t rows = voxels.indices.shape[0];
  uint64_t *keys;
  SURE_TRY(check_voxels(ctx, voxels));
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t row) {
    keys[row] = (uint64_t)sure_voxel_key(&voxels.grid, voxels[row]);
  }));
  sorted->keys = keys;
  return sort_keys(ctx, keys, rows, cell_count(voxels.grid), &sorted->order);
}

/* Where the links of each tap and warp of voxels start. `find(tap, i)` is negative without one. */
struct link_places {
  int64_t *starts; /* [taps][warps], and then the total. */
  int64_t rows, warps, taps;

  SURE_DEVICE int32_t tap_start(int64_t tap) const { return (int32_t)starts[tap * warps]; }
  const int64_t *total() const { return starts + taps * warps; }
};

template <class Find>
sure_status place_links(sure_context *ctx, int64_t rows, int64_t taps, Find find,
                        link_places *result) {
  link_places places = {nullptr, rows, sure_ceil_div(rows, WARP), taps};
  SURE_TRY(scratch(ctx, &places.starts, taps * places.warps + 1));
  SURE_TRY(for_each_warp(ctx, taps * places.warps, [=] __device__(int64_t item) {
    const int64_t i = item % places.warps * WARP + lane_id();
    const unsigned hits = ballot(i < rows && find(item / places.warps, i) >= 0);
    if (lane_id() == 0)
      places.starts[item] = __popc(hits);
  }));
  *result = places;
  return exclusive_sum(ctx, places.starts, taps * places.warps);
}

/* Calls write(link, tap, i, found) for each link. */
template <class Find, class Write>
sure_status write_links(sure_context *ctx, const link_places places, Find find, Write write) {
  return for_each_warp(ctx, places.taps * places.warps, [=] __device__(int64_t item) {
    if (places.starts[item] == places.starts[item + 1])
      return;
    const int64_t tap = item / places.warps, i = item % places.warps * WARP + lane_id();
    const int64_t found = i < places.rows ? find(tap, i) : -1;
    const int rank = __popc(ballot(found >= 0) & lanes_below());
    if (found >= 0)
      write(places.starts[item] + rank, tap, i, found);
  });
}

sure_status write_ptr(sure_context *ctx, const link_places places, int32_t *ptr) {
  return for_each(ctx, places.taps + 1,
                  [=] __device__(int64_t tap) { ptr[tap] = places.tap_start(tap); });
}

/* The row that a tap of the i-th sorted voxel reads. At the centre, that of the i-th row. */
struct neighbor_search {
  sure_voxel_grid grid;
  sorted_keys sorted;
  int64_t rows;

  SURE_DEVICE int64_t operator()(int64_t tap, int64_t i) const {
    if (tap == grid.taps / 2)
      return i;
    /* A negative key wraps round to more than any other. */
    const uint64_t wanted = sorted.keys[i] + (uint64_t)sure_tap_offset(&grid, tap);
    const int64_t at = partition_point(rows, [&](int64_t j) { return sorted.keys[j] < wanted; });
    return at < rows && sorted.keys[at] == wanted ? sorted.order[at] : -1;
  }
};

sure_status submanifold_links(sure_context *ctx, const sure_voxel_grid *grid,
                              const sure_tensor *indices, sure_link_results *results) {
  neighbor_search search = {*grid, {}, indices->shape[0]};
  link_places places;
  int64_t links;
  SURE_TRY(check_and_sort(ctx, {*grid, *indices}, &search.sorted));
  SURE_TRY(place_links(ctx, search.rows, grid->taps, search, &places));
  SURE_TRY(download(ctx, &links, places.total()));
  SURE_TRY(sure_open_links(ctx, grid, search.rows, links, results));
  int32_t *source = results->source, *target = results->target;
  const int64_t *order = search.sorted.order, centre = grid->taps / 2;
  SURE_TRY(write_ptr(ctx, places, results->ptr));
  return write_links(ctx, places, search,
                     [=] __device__(int64_t link, int64_t tap, int64_t i, int64_t found) {
                       source[link] = (int32_t)found;
                       target[link] = (int32_t)(tap == centre ? i : order[i]);
                     });
}

/* The key of the output cell that a tap links a row to. */
struct output_search {
  voxel_list voxels;

  SURE_DEVICE int64_t operator()(int64_t tap, int64_t row) const {
    const sure_voxel_grid &grid = voxels.grid;
    sure_voxel voxel = voxels[row];
    int rest = (int)tap;
    bool is_linked = true;
    SURE_UNROLL for (int a = SURE_GRID_AXES - 1; a >= 0; a--) {
      const int size = (int)grid.axis[a].kernel_size;
      voxel.at[a] =
          (int32_t)sure_linked_output(&grid.axis[a], grid.transposed, voxel.at[a], rest % size);
      is_linked &= voxel.at[a] >= 0;
      rest /= size;
    }
    return is_linked ? sure_voxel_key(&grid, voxel) : -1;
  }
};

/* A bound on the links of one voxel: a stride lets only every so many taps meet an output. */
int64_t most_links(const sure_voxel_grid &grid) {
  int64_t links = 1;
  for (const sure_grid_axis &axis : grid.axis) {
    const int64_t period = grid.transposed ? 1 : axis.stride / std::gcd(axis.stride, axis.dilation);
    links *= sure_ceil_div(axis.kernel_size, period);
  }
  return links;
}

struct strided_sizes {
  int64_t links, outputs;
};

/* Sorting the keys of the linked cells numbers the outputs. The host does not yet know how many
 * links there are, so the arrays have room for the most that there could be. */
sure_status strided_links(sure_context *ctx, const sure_voxel_grid *given,
                          const sure_tensor *indices, sure_link_results *results) {
  const sure_voxel_grid grid = *given;
  const output_search search = {{grid, *indices}};
  const uint64_t no_cell = cell_count(grid);
  link_places places;
  SURE_TRY(check_voxels(ctx, search.voxels));
  SURE_TRY(place_links(ctx, indices->shape[0], grid.taps, search, &places));
  int64_t room = indices->shape[0] * most_links(grid);
  if (room > INT32_MAX) {
    SURE_TRY(download(ctx, &room, places.total()));
    SURE_TRY(sure_check_link_count(ctx, &grid, room));
  }

  uint64_t *keys;
  int32_t *rows;
  int64_t *ranks; /* How many outputs start before each sorted key. */
  const int64_t *order, *total = places.total();
  SURE_TRY(scratch(ctx, &keys, room));
  SURE_TRY(scratch(ctx, &rows, room));
  SURE_TRY(scratch(ctx, &ranks, room + 1));
  SURE_TRY(fill(ctx, keys, room, no_cell));
  SURE_TRY(write_links(ctx, places, search,
                       [=] __device__(int64_t link, int64_t, int64_t row, int64_t key) {
                         keys[link] = (uint64_t)key;
                         rows[link] = (int32_t)row;
                       }));
  SURE_TRY(sort_keys(ctx, keys, room, no_cell, &order));
  SURE_TRY(for_each(ctx, room, [=] __device__(int64_t i) {
    ranks[i] = keys[i] != no_cell && (i == 0 || keys[i] != keys[i - 1]);
  }));
  SURE_TRY(exclusive_sum(ctx, ranks, room));

  strided_sizes sizes, *reply;
  SURE_TRY(reply_slot(ctx, &reply));
  SURE_TRY(for_each(ctx, 1, [=] __device__(int64_t) {
    reply->links = *total;
    reply->outputs = ranks[room];
  }));
  SURE_TRY(await_reply(ctx, &sizes));
  SURE_TRY(sure_open_links(ctx, &grid, sizes.outputs, sizes.links, results));
  int32_t *cells = results->out_indices, *source = results->source, *target = results->target;
  SURE_TRY(write_ptr(ctx, places, results->ptr));
  return for_each(ctx, sizes.links, [=] __device__(int64_t i) {
    source[i] = rows[i];
    target[order[i]] = (int32_t)(ranks[i + 1] - 1);
    if (ranks[i + 1] > ranks[i])
      sure_write_voxel(&grid, (int64_t)keys[i], cells + ranks[i] * (1 + grid.axes));
  });
}

sure_status copy_voxels(sure_context *ctx, const sure_voxel_grid *grid, const sure_tensor *indices,
                        const sure_tensor *given_rows, const sure_tensor *given_dense,
                        bool to_dense) {
  const voxel_list voxels = {*grid, *indices};
  const sure_tensor rows = *given_rows, dense = *given_dense;
  const int64_t count = rows.shape[0], channels = rows.shape[1];
  const int64_t bytes = sure_dtype_size(rows.dtype);
  sorted_keys sorted;
  SURE_TRY(check_and_sort(ctx, voxels, &sorted));
  SURE_TRY(sure_zero(ctx, to_dense ? &dense : &rows));
  /* Adjacent threads take what is adjacent in the grid: channels, or else sorted voxels. */
  const bool by_channel = dense.stride[1] == 1;
  return for_each(ctx, count * channels, [=] __device__(int64_t e) {
    const int64_t i = by_channel ? e / channels : e % count;
    const int64_t c = by_channel ? e % channels : e / count;
    if (i + 1 < count && sorted.keys[i + 1] == sorted.keys[i])
      return;
    const int64_t row = sorted.order[i];
    const int64_t cell = sure_dense_offset(&dense, voxels[row]) + c * dense.stride[1];
    char *in_rows = (char *)rows.data + (row * rows.stride[0] + c * rows.stride[1]) * bytes;
    char *in_grid = (char *)dense.data + cell * bytes;
    move_bytes(to_dense ? in_grid : in_rows, to_dense ? in_rows : in_grid, bytes);
  });
}

const sure_sparse_grid_kernels kernels = {submanifold_links, strided_links, copy_voxels};
SURE_CUDA_KERNELS(sparse_grid, kernels);

} // namespace
} // namespace sure
