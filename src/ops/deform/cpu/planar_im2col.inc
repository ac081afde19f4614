/* im2col, col2im and the gradients of the offset and mask, on an input that is not packed.
 *
 * A row is one position of one image, and tiles of rows run across the images of a chunk. For one
 * tile and tap, sampling is a sparse matrix in COO form, with an entry for each corner that exists.
 * It is built once and applied to each channel. Its cells are scattered, so those loops are scalar:
 * sure_deform_prefers_planar() chooses them only where packing would cost more. */

typedef struct {
  int64_t element; /* From the start of a channel in the chunk's first image. */
  int16_t row, corner;
  sure_real weight;
} corner_entry;

typedef struct {
  deform_worker base;
  int64_t image_start[TILE], entry_count;
  corner_entry entries[SURE_BILINEAR_CORNERS * TILE];
  sure_real dots[SURE_BILINEAR_CORNERS][TILE];
} planar_worker;

/* A chunk of X or dX. */
typedef struct {
  sure_real *data;
  int64_t image_stride, channel_stride, cell_stride;
} planar_images;

typedef struct {
  sure_context *ctx;
  const sure_deform_problem *problem;
  int64_t chunk, first_image, images, rows;
  /* [channels, rows], with rows `pitch` apart. `result` is Y or dY. The backward pass ends by
   * replacing the other two with their gradients. */
  sure_real *offset, *mask, *result;
  int64_t pitch;
  /* cols or dCols. Each group has `width` columns in the order of W, padded to `group_columns`. */
  sure_real *cols;
  int64_t row_stride, column_stride, width, group_columns;
  int64_t *first_column; /* Of each channel. */
  planar_worker *workers;
} planar_job;

typedef struct {
  const planar_job *job;
  planar_images images;
  int64_t span; /* Rows for each task. */
  bool adjoint; /* col2im. */
} planar_pass;

enum { PLANAR_CHANNELS = SURE_DEFORM_PLANAR_CHANNELS };

static void start_planar_tile(const planar_pass *pass, int64_t first, int64_t end,
                              planar_worker *worker) {
  const sure_deform_problem *problem = pass->job->problem;
  const position_range at = {0, first, sure_min(TILE, end - first)};
  start_tile(problem, at, &worker->base);
  int64_t image = first / problem->positions,
          left = problem->positions - first % problem->positions;
  for (int64_t i = 0; i < at.count; i++) {
    worker->image_start[i] = image * pass->images.image_stride;
    if (--left == 0) {
      image++;
      left = problem->positions;
    }
  }
}

SURE_INLINE void list_corners_on_axes(const planar_pass *pass, planar_worker *worker,
                                      int64_t offset_group, int64_t tap, bool all_corners,
                                      int axes) {
  const planar_job *job = pass->job;
  const position_range at = worker->base.at;
  const int64_t channel = offset_group * job->problem->taps + tap;
  const sure_real *offsets[SURE_DEFORM_AXES] = {0};
  for (int a = 0; a < axes; a++)
    offsets[a] = job->offset + sure_deform_offset_channel(channel, axes, a) * job->pitch + at.first;
  locate_samples(job->problem, &worker->base, tap, offsets,
                 job->mask ? job->mask + channel * job->pitch + at.first : NULL, axes);
  const sure_bilinear_samples *s = &worker->base.samples;
  const int64_t cell_stride = pass->images.cell_stride;
  int64_t count = 0;
  for (int e = 0; e < (all_corners || s->trilinear ? 1 << axes : 4); e++)
    for (int64_t i = 0; i < at.count; i++) {
      const int64_t cell = s->cell[e][i];
      worker->entries[count] =
          (corner_entry){worker->image_start[i] + sure_max(cell - 1, 0) * cell_stride, (int16_t)i,
                         (int16_t)e, s->weight[e][i]};
      count += cell != 0;
    }
  worker->entry_count = count;
}

/* Without `all_corners`, it leaves out those of a 3-D tile that have no weight. */
static void list_corners(const planar_pass *pass, planar_worker *worker, int64_t offset_group,
                         int64_t tap, bool all_corners) {
  if (pass->job->problem->axes == 2)
    list_corners_on_axes(pass, worker, offset_group, tap, all_corners, 2);
  else
    list_corners_on_axes(pass, worker, offset_group, tap, all_corners, 3);
}

SURE_INLINE sure_real *tile_column(const planar_job *job, const planar_worker *worker,
                                   int64_t channel, int64_t tap) {
  return job->cols + worker->base.at.first * job->row_stride +
         (job->first_column[channel] + tap) * job->column_stride;
}

static void apply_corners(const planar_pass *pass, const planar_worker *worker, int64_t tap,
                          int64_t first_channel, int64_t end_channel) {
  const corner_entry *end = worker->entries + worker->entry_count;
  const int64_t row_stride = pass->job->row_stride;
  for (int64_t c = first_channel; worker->entry_count && c < end_channel; c++) {
    sure_real *plane = pass->images.data + c * pass->images.channel_stride;
    sure_real *column = tile_column(pass->job, worker, c, tap);
    if (pass->adjoint)
      for (const corner_entry *entry = worker->entries; entry < end; entry++)
        plane[entry->element] += entry->weight * column[entry->row * row_stride];
    else
      for (const corner_entry *entry = worker->entries; entry < end; entry++)
        column[entry->row * row_stride] += entry->weight * plane[entry->element];
  }
}

static int64_t channel_blocks(const sure_deform_problem *problem) {
  return sure_ceil_div(problem->channels / problem->offset_groups, PLANAR_CHANNELS);
}

/* An item is a span of rows, and a block of one offset group's channels. */
static void sample_spans(const void *arg, int64_t begin, int64_t end, int worker_id) {
  const planar_pass *pass = arg;
  const sure_deform_problem *problem = pass->job->problem;
  const int64_t blocks = channel_blocks(problem), groups = problem->offset_groups;
  const int64_t per_group = problem->channels / groups;
  planar_worker *worker = pass->job->workers + worker_id;
  for (int64_t item = begin; item < end; item++) {
    const int64_t group = item / blocks % groups, first_row = item / blocks / groups * pass->span;
    const int64_t end_row = sure_min(first_row + pass->span, pass->job->rows);
    const int64_t first = group * per_group + item % blocks * PLANAR_CHANNELS;
    for (int64_t row = first_row; row < end_row; row += TILE) {
      start_planar_tile(pass, row, end_row, worker);
      for (int64_t tap = 0; tap < problem->taps; tap++) {
        if (tap % 64 == 63 && sure_cancelled(pass->job->ctx, worker_id))
          return;
        list_corners(pass, worker, group, tap, false);
        apply_corners(pass, worker, tap, first,
                      sure_min(first + PLANAR_CHANNELS, (group + 1) * per_group));
      }
    }
  }
}

static sure_status run_planar_pass(const planar_pass *pass, int64_t items_per_span,
                                   sure_task task) {
  const planar_job *job = pass->job;
  const int64_t count = sure_ceil_div(job->rows, pass->span) * items_per_span;
  const double total_ns = sure_deform_planar_sampling_ns(job->problem, job->rows);
  return sure_parallel_for(job->ctx, count, total_ns / (double)count, task, pass);
}

static sure_status planar_im2col(const planar_job *job, planar_images input) {
  const sure_deform_problem *problem = job->problem;
  const int64_t size = job->row_stride == 1
                           ? problem->groups * job->group_columns * job->column_stride
                           : job->rows * job->row_stride;
  memset(job->cols, 0, (size_t)size * sizeof *job->cols);
  return run_planar_pass(&(planar_pass){job, input, TILE, false},
                         problem->offset_groups * channel_blocks(problem), sample_spans);
}

/* A span is whole images, so that each element of dX has one owner. */
static sure_status planar_col2im_add(const planar_job *job, planar_images grad_input) {
  const sure_deform_problem *problem = job->problem;
  const int64_t span = sure_max(1, TILE / problem->positions) * problem->positions;
  return run_planar_pass(&(planar_pass){job, grad_input, span, true},
                         problem->offset_groups * channel_blocks(problem), sample_spans);
}

/* Turns the sums at the corners into one tap's dOffset and dMask. */
SURE_INLINE void store_tap_grads(const planar_job *job, const planar_worker *worker,
                                 int64_t channel, int axes) {
  const position_range at = worker->base.at;
  for (int64_t i = 0; i < at.count; i += SURE_LANES) {
    sure_vec dots[SURE_BILINEAR_CORNERS];
    SURE_UNROLL for (int e = 0; e < 1 << axes; e++) dots[e] = sure_load_real(worker->dots[e] + i);
    SURE_UNROLL for (int a = 0; a <= axes; a++) {
      if (a == axes && !job->mask)
        break;
      sure_real *row = a < axes
                           ? job->offset + sure_deform_offset_channel(channel, axes, a) * job->pitch
                           : job->mask + channel * job->pitch;
      store_up_to(row + at.first, i, at.count,
                  sure_bilinear_coordinate_grad(&worker->base.samples, i, dots, axes, a));
    }
  }
}

/* An item is one tap of one offset group, in one tile. */
static void differentiate_taps(const void *arg, int64_t begin, int64_t end, int worker_id) {
  const planar_pass *pass = arg;
  const planar_job *job = pass->job;
  const sure_deform_problem *problem = job->problem;
  const int64_t per_tile = problem->offset_groups * problem->taps, row_stride = job->row_stride;
  const int64_t per_group = problem->channels / problem->offset_groups;
  planar_worker *worker = job->workers + worker_id;
  for (int64_t item = begin; item < end; item++) {
    const int64_t channel = item % per_tile;
    const int64_t group = channel / problem->taps, tap = channel % problem->taps;
    if (item == begin || channel == 0)
      start_planar_tile(pass, item / per_tile * TILE, job->rows, worker);
    list_corners(pass, worker, group, tap, true);
    for (int64_t i = 0; i < worker->base.at.count; i += SURE_LANES)
      for (int e = 0; e < SURE_BILINEAR_CORNERS; e++)
        sure_store_real(worker->dots[e] + i, sure_splat(0));
    const corner_entry *last = worker->entries + worker->entry_count;
    for (int64_t c = group * per_group; worker->entry_count && c < (group + 1) * per_group; c++) {
      const sure_real *plane = pass->images.data + c * pass->images.channel_stride;
      const sure_real *column = tile_column(job, worker, c, tap);
      for (const corner_entry *entry = worker->entries; entry < last; entry++)
        worker->dots[entry->corner][entry->row] +=
            column[entry->row * row_stride] * plane[entry->element];
    }
    if (problem->axes == 2)
      store_tap_grads(job, worker, channel, 2);
    else
      store_tap_grads(job, worker, channel, 3);
  }
}

static sure_status planar_offset_mask_grads(const planar_job *job, planar_images input) {
  return run_planar_pass(&(planar_pass){job, input, TILE, false},
                         job->problem->offset_groups * job->problem->taps, differentiate_taps);
}
