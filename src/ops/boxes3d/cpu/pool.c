/* The two RoI poolings. A task owns a box, and tests its cloud a tile at a time, which meets the
 * points in ascending order. Writing the results costs more than that scan. */
#include "ops/boxes3d/cpu/tiles.h"
#include "runtime/pacer.h"
#include "simd/compress.h"
#include "simd/copy.h"

enum { FILL_STEP = 1 << 20 };

typedef struct {
  sure_context *ctx;
  const sure_scenes *scenes;
  sure_point_columns points;
  sure_roi_cells cells;
  int32_t *counts; /* [workers][cells]. */
} roiaware_job;

/* memset() of elements [first, first + count) of `array`, unless that is NULL. */
static void fill_bytes(sure_pacer *pace, void *array, int64_t size, int64_t first, int64_t count,
                       int byte) {
  for (int64_t done = 0; array && done < count && !pace->stopped; done += FILL_STEP) {
    const int64_t bytes = sure_min(FILL_STEP, count - done) * size;
    memset((char *)array + (first + done) * size, byte, (size_t)bytes);
    sure_must_stop(pace, bytes / SURE_VECTOR_BYTES);
  }
}

/* Pools `point` into `cell`, which counts across all boxes and has `count` points so far. */
static void pool_point(const roiaware_job *job, int64_t cell, int32_t count, int32_t point) {
  const sure_roi_cells *cells = &job->cells;
  const int64_t channels = cells->channels;
  if (cells->lists) {
    int32_t *list = cells->lists + cell * (1 + cells->max_points);
    list[0] = count + 1;
    list[count + 1] = point;
  }
  if (channels == 0)
    return;
  const sure_real *restrict row = (const sure_real *)job->scenes->features.data + point * channels;
  sure_real *restrict pooled = (sure_real *)cells->pooled + cell * channels;
  if (cells->reduce == SURE_CELL_REDUCE_MEAN) {
    for (int64_t c = 0; c < channels; c++)
      pooled[c] += row[c];
    return;
  }
  const bool is_first = count == 0;
  if (cells->argmax) {
    int32_t *restrict argmax = cells->argmax + cell * channels;
    for (int64_t c = 0; c < channels; c++)
      argmax[c] = (is_first | sure_beats_maximum(row[c], pooled[c])) ? point : argmax[c];
  }
  for (int64_t c = 0; c < channels; c++)
    pooled[c] = (is_first | sure_beats_maximum(row[c], pooled[c])) ? row[c] : pooled[c];
}

static void pool_box(const roiaware_job *job, int64_t b, int32_t *counts, sure_pacer *pace) {
  const sure_roi_cells *cells = &job->cells;
  const sure_point_columns points = job->points;
  const sure_box3d box = sure_one_box(&job->scenes->boxes, b);
  const sure_box3d widened = sure_widened_box(box, (sure_real)job->scenes->margin);
  for (int64_t first = 0; first < points.count && !sure_must_stop(pace, 8); first += SURE_LANES) {
    const sure_xyz tile = sure_load_points(&points, 0, first);
    const sure_xyz local = sure_in_frame_of(&box, &tile);
    unsigned inside = sure_bits(sure_is_inside(&widened, &local));
    if (!inside)
      continue;
    const int64_t *grid = cells->grid;
    const sure_ivec x = sure_to_int(sure_cell_along(local.x, box.half.x, (sure_real)grid[0]));
    const sure_ivec y = sure_to_int(sure_cell_along(local.y, box.half.y, (sure_real)grid[1]));
    const sure_ivec z = sure_to_int(sure_cell_along(local.z, box.half.z, (sure_real)grid[2]));
    const sure_ivec cell_of = (x * (sure_int)grid[1] + y) * (sure_int)grid[2] + z;
    for (; inside; inside &= inside - 1) {
      const int lane = __builtin_ctz(inside);
      const int64_t cell = cell_of[lane];
      if (counts[cell] < cells->max_points)
        pool_point(job, b * cells->cells + cell, counts[cell]++, (int32_t)(first + lane));
      pace->work += cells->channels / SURE_LANES + 8;
    }
  }
}

static void pool_boxes(const void *arg, int64_t begin, int64_t end, int worker) {
  const roiaware_job *job = arg;
  const sure_roi_cells *cells = &job->cells;
  const int64_t values = cells->cells * cells->channels;
  const int64_t entries = cells->lists ? cells->cells * (1 + cells->max_points) : 0;
  int32_t *counts = job->counts + worker * cells->cells;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t b = begin; b < end && !pace.stopped; b++) {
    fill_bytes(&pace, counts, sizeof *counts, 0, cells->cells, 0);
    fill_bytes(&pace, cells->pooled, sizeof(sure_real), b * values, values, 0);
    fill_bytes(&pace, cells->argmax, sizeof(int32_t), b * values, values, -1);
    fill_bytes(&pace, cells->lists, sizeof(int32_t), b * entries, entries, 0);
    pool_box(job, b, counts, &pace);
    if (cells->reduce != SURE_CELL_REDUCE_MEAN)
      continue;
    for (int64_t cell = 0; cell < cells->cells && !sure_must_stop(&pace, 1); cell++) {
      const sure_real count = (sure_real)counts[cell];
      for (int64_t c = 0; count > 1 && c < cells->channels; c++)
        ((sure_real *)cells->pooled)[b * values + cell * cells->channels + c] /= count;
    }
  }
}

static sure_status roiaware(sure_context *ctx, const sure_scenes *scenes,
                            const sure_roi_cells *out) {
  roiaware_job job = {.ctx = ctx, .scenes = scenes, .cells = *out};
  const double row = (double)out->channels + (out->lists ? (double)out->max_points : 0);
  const double box_ns = SURE_POINT_TILE_NS * (double)scenes->points.shape[1] / SURE_LANES +
                        0.3 * (double)out->cells * (1 + row) + 5 * SURE_BOX_NS;
  SURE_TRY(SURE_SCRATCH(ctx, job.counts, sure_workers(ctx, out->boxes, box_ns) * out->cells));
  SURE_TRY(sure_transpose_points(ctx, &scenes->points, &job.points));
  return sure_parallel_for(ctx, out->boxes, box_ns, pool_boxes, &job);
}

/* Most cells are empty. A first pass marks the others and checks their entries. In the second, a
 * task owns a range of points and walks the marked cells, so that the sums keep their order. */
typedef struct {
  sure_context *ctx;
  sure_roi_cells cells;
  int64_t cell_count, point_count, ranges;
  uint8_t *marks;
  sure_real *grad;
} backward_job;

enum { EMPTY, OCCUPIED, INVALID };

SURE_INLINE uint8_t mark_of(const backward_job *job, int64_t cell) {
  const sure_roi_cells *cells = &job->cells;
  if (cells->lists) {
    if (*sure_cell_row(cells, cell) == 0)
      return EMPTY;
    return sure_bad_cell_entry(cells, cell, job->point_count) < 0 ? OCCUPIED : INVALID;
  }
  const int32_t *argmax = cells->argmax + cell * cells->channels;
  uint32_t greatest = 0; /* Of the entries plus 1, so that -1 is least and -2 is greatest. */
  for (int64_t c = 0; c < cells->channels; c++) {
    const uint32_t entry = (uint32_t)argmax[c] + 1;
    greatest = entry > greatest ? entry : greatest;
  }
  return greatest > job->point_count ? INVALID : greatest ? OCCUPIED : EMPTY;
}

static void mark_cells(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const backward_job job = *(const backward_job *)arg;
  for (int64_t cell = begin; cell < end; cell++)
    job.marks[cell] = mark_of(&job, cell);
}

static sure_status refuse_cell(const backward_job *job, int64_t cell) {
  const sure_roi_cells *cells = &job->cells;
  /* Another thread may have mended the row since. */
  const int64_t slot = sure_max(sure_bad_cell_entry(cells, cell, job->point_count), 0);
  return sure_refuse_cell_entry(job->ctx, cell, slot, sure_cell_row(cells, cell)[slot],
                                cells->lists ? sure_cell_row_length(cells) : 0, job->point_count);
}

/* Adds a cell's gradient to those of its points that lie in [first, first + count). Returns the
 * work done. */
SURE_INLINE int64_t spread_cell(const backward_job *job, int64_t cell, int64_t first,
                                int64_t count) {
  const sure_roi_cells *cells = &job->cells;
  const int64_t channels = cells->channels;
  const sure_real *restrict grad = (const sure_real *)cells->pooled + cell * channels;
  if (cells->argmax) {
    for (int64_t c = 0; c < channels; c++) {
      const int64_t point = SURE_READ_ONCE(cells->argmax + cell * channels + c);
      if (sure_in_range(point - first, count))
        job->grad[point * channels + c] += grad[c];
    }
    return channels;
  }
  const int32_t *list = cells->lists + cell * (1 + cells->max_points);
  const int64_t length = sure_clamp_index(SURE_READ_ONCE(list), 1 + cells->max_points);
  for (int64_t slot = 1; slot <= length; slot++) {
    const int64_t point = SURE_READ_ONCE(list + slot);
    if (!sure_in_range(point - first, count))
      continue;
    sure_real *restrict row = job->grad + point * channels;
    for (int64_t c = 0; c < channels; c++)
      row[c] += grad[c] / (sure_real)length;
  }
  return length * (1 + channels / SURE_LANES);
}

static void spread_ranges(const void *arg, int64_t begin, int64_t end, int worker) {
  const backward_job job = *(const backward_job *)arg;
  const int64_t first = job.point_count * begin / job.ranges, channels = job.cells.channels;
  const int64_t count = job.point_count * end / job.ranges - first;
  const uint8_t *mark = job.marks, *last = job.marks + job.cell_count;
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  fill_bytes(&pace, job.grad, sizeof *job.grad, first * channels, count * channels, 0);
  for (; !pace.stopped && (mark = memchr(mark, OCCUPIED, (size_t)(last - mark))); mark++)
    sure_must_stop(&pace, spread_cell(&job, mark - job.marks, first, count));
}

static sure_status roiaware_backward(sure_context *ctx, const sure_roi_cells *cells,
                                     const sure_tensor *grad_features) {
  backward_job job = {.ctx = ctx,
                      .cells = *cells,
                      .cell_count = cells->boxes * cells->cells,
                      .point_count = grad_features->shape[0],
                      .grad = grad_features->data};
  const double cell_ns = 4 + 0.2 * (double)cells->channels;
  SURE_TRY(SURE_SCRATCH(ctx, job.marks, job.cell_count));
  SURE_TRY(sure_parallel_for(ctx, job.cell_count, cell_ns, mark_cells, &job));
  const uint8_t *invalid = memchr(job.marks, INVALID, (size_t)job.cell_count);
  if (invalid)
    return refuse_cell(&job, invalid - job.marks);
  const double total_ns = cell_ns * (double)(job.cell_count / 8 + job.point_count);
  job.ranges = sure_workers(ctx, ctx->threads, total_ns / ctx->threads);
  return sure_parallel_for(ctx, job.ranges, total_ns / (double)job.ranges, spread_ranges, &job);
}

typedef struct {
  sure_context *ctx;
  const sure_scenes *scenes;
  sure_point_columns points;
  int64_t samples, room;
  sure_int *members; /* [workers][room]. */
  sure_real *pooled;
  uint8_t *empty;
} roipoint_job;

/* Lists the first points inside box `b`, until there are enough, and returns how many. */
static int64_t list_members(const roipoint_job *job, int64_t b, int64_t cloud, sure_int *members,
                            sure_pacer *pace) {
  const sure_point_columns points = job->points;
  const sure_box3d box =
      sure_widened_box(sure_one_box(&job->scenes->boxes, b), (sure_real)job->scenes->margin);
  int64_t count = 0;
  for (int64_t first = 0; first < points.count && count < job->samples && !sure_must_stop(pace, 8);
       first += SURE_LANES) {
    const sure_xyz tile = sure_load_points(&points, cloud, first);
    const sure_mask inside = sure_holds_point(&box, &tile);
    if (sure_bits(inside))
      count += sure_store_kept(members + count, sure_iota() + (sure_int)first, inside);
  }
  return count;
}

static void sample_boxes(const void *arg, int64_t begin, int64_t end, int worker) {
  const roipoint_job *job = arg;
  const int64_t channels = job->scenes->features.shape[2], width = 3 + channels;
  const sure_real *features = job->scenes->features.data;
  sure_int *members = job->members + worker * job->room;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t b = begin; b < end && !pace.stopped; b++) {
    const int64_t cloud = b / job->scenes->boxes.shape[1];
    const int64_t count = list_members(job, b, cloud, members, &pace);
    sure_real *row = job->pooled + b * job->samples * width;
    job->empty[b] = count == 0;
    if (count == 0) {
      fill_bytes(&pace, row, sizeof *row, 0, job->samples * width, 0);
      continue;
    }
    for (int64_t s = 0, member = 0; s < job->samples; s++, row += width) {
      const int64_t point = cloud * job->points.count + members[member];
      member = member + 1 < count ? member + 1 : 0;
      row[0] = job->points.x[point];
      row[1] = job->points.y[point];
      row[2] = job->points.z[point];
      if (channels)
        sure_copy_bytes((char *)(row + 3), (const char *)(features + point * channels),
                        channels * (int64_t)sizeof *row);
      if (sure_must_stop(&pace, 4 + channels / SURE_LANES))
        return;
    }
  }
}

static sure_status roipoint(sure_context *ctx, const sure_scenes *scenes, int64_t samples,
                            void *pooled, uint8_t *empty) {
  const int64_t boxes = scenes->boxes.shape[0] * scenes->boxes.shape[1];
  const int64_t count = scenes->points.shape[1];
  roipoint_job job = {.ctx = ctx,
                      .scenes = scenes,
                      .samples = samples,
                      .room = sure_min(samples, count) + 2 * SURE_LANES,
                      .pooled = pooled,
                      .empty = empty};
  const double box_ns = SURE_POINT_TILE_NS * (double)count / SURE_LANES + 2 * SURE_BOX_NS +
                        (double)samples * (2 + 0.3 * (double)scenes->features.shape[2]);
  SURE_TRY(SURE_SCRATCH(ctx, job.members, sure_workers(ctx, boxes, box_ns) * job.room));
  SURE_TRY(sure_transpose_points(ctx, &scenes->points, &job.points));
  return sure_parallel_for(ctx, boxes, box_ns, sample_boxes, &job);
}

const sure_roi_pool3d_kernels SURE_VARIANT(roi_pool3d) = {roiaware, roiaware_backward, roipoint};
