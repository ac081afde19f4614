/* Boxes and points in tiles of SURE_LANES, as the family's CPU kernels hold them. Tiles are private
 * copies, so nothing that is computed from them changes during a call. */
#ifndef SURE_OPS_BOXES3D_CPU_TILES_H
#define SURE_OPS_BOXES3D_CPU_TILES_H

#include "ops/boxes3d/formulas.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

/* Rough times in nanoseconds: to read a box, most of it for the sine and cosine; and to compare a
 * box with a tile of points. */
#define SURE_BOX_NS 12.0
#define SURE_POINT_TILE_NS 2.0

/* Row `row` of contiguous boxes with 5 or 7 columns goes into one lane. */
SURE_INLINE void sure_read_box(sure_box3d *tile, int64_t lane, const sure_tensor *boxes,
                               int64_t row, bool ignore_heading) {
  const int64_t columns = boxes->shape[boxes->ndim - 1], axes = columns / 2;
  const sure_real *box = (const sure_real *)boxes->data + row * columns;
  const sure_real heading = ignore_heading ? 0 : box[columns - 1];
  tile->centre.x[lane] = box[0];
  tile->centre.y[lane] = box[1];
  tile->centre.z[lane] = axes == 3 ? box[2] : 0;
  tile->half.x[lane] = box[axes] / 2;
  tile->half.y[lane] = box[axes + 1] / 2;
  tile->half.z[lane] = axes == 3 ? box[5] / 2 : 0;
  tile->cos[lane] = SURE_LIBM(cos)(heading);
  tile->sin[lane] = SURE_LIBM(sin)(heading);
}

/* Rows [first, end), or the first SURE_LANES of them. The other lanes are 0. */
static inline sure_box3d sure_read_boxes(const sure_tensor *boxes, int64_t first, int64_t end,
                                         bool ignore_heading) {
  sure_box3d tile = {0};
  for (int64_t lane = 0; lane < sure_min(SURE_LANES, end - first); lane++)
    sure_read_box(&tile, lane, boxes, first + lane, ignore_heading);
  return tile;
}

/* One lane's box, in every lane. */
SURE_INLINE sure_box3d sure_splat_box3d(const sure_box3d *tile, int64_t lane) {
  return (sure_box3d){{sure_splat(tile->centre.x[lane]), sure_splat(tile->centre.y[lane]),
                       sure_splat(tile->centre.z[lane])},
                      {sure_splat(tile->half.x[lane]), sure_splat(tile->half.y[lane]),
                       sure_splat(tile->half.z[lane])},
                      sure_splat(tile->cos[lane]),
                      sure_splat(tile->sin[lane])};
}

SURE_INLINE sure_envelope sure_splat_envelope(const sure_envelope *tile, int64_t lane) {
  return (sure_envelope){sure_splat(tile->x1[lane]), sure_splat(tile->y1[lane]),
                         sure_splat(tile->x2[lane]), sure_splat(tile->y2[lane])};
}

/* Box `row` of a batch, in every lane. */
static inline sure_box3d sure_one_box(const sure_tensor *boxes, int64_t row) {
  const sure_box3d tile = sure_read_boxes(boxes, row, row + 1, false);
  return sure_splat_box3d(&tile, 0);
}

/* The points of a batch as three columns, in which the clouds follow each other. */
typedef struct {
  const sure_real *x, *y, *z;
  int64_t count; /* Of a cloud. */
} sure_point_columns;

static inline sure_status sure_transpose_points(sure_context *ctx, const sure_tensor *points,
                                                sure_point_columns *columns) {
  const int64_t rows = points->shape[0] * points->shape[1];
  sure_real *data;
  SURE_TRY(SURE_SCRATCH(ctx, data, 3 * rows + SURE_LANES));
  sure_store_real(data + 3 * rows, sure_splat(0));
  sure_tensor transposed = sure_view(data, SURE_REAL_DTYPE, 3, points->shape);
  transposed.stride[0] = points->shape[1];
  transposed.stride[1] = 1;
  transposed.stride[2] = rows;
  *columns = (sure_point_columns){data, data + rows, data + 2 * rows, points->shape[1]};
  return sure_copy(ctx, &transposed, points);
}

/* A cloud's points from `first` on. Lanes past its end are NaN, and so inside no box. */
SURE_INLINE sure_xyz sure_load_points(const sure_point_columns *columns, int64_t cloud,
                                      int64_t first) {
  const int64_t at = cloud * columns->count + first, left = columns->count - first;
  sure_xyz tile = {sure_load_real(columns->x + at), sure_load_real(columns->y + at),
                   sure_load_real(columns->z + at)};
  if (SURE_UNLIKELY(left < SURE_LANES))
    tile.z = sure_select(sure_first_lanes(left), tile.z, sure_splat(NAN));
  return tile;
}

#endif
