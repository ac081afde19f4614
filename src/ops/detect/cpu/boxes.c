/* Pairwise IoU with its gradient, and the value checks of priors and targets.
 *
 * Both lists of boxes are first transposed into tiles of SURE_LANES. The forward pass broadcasts
 * one box against a tile of columns. The backward pass owns a tile of rows and sums over all
 * columns, so it needs no reduction across lanes or threads. */
#include "ops/detect/check.h"
#include "ops/detect/cpu/matrix.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { COLUMN_BLOCK = 4096, POLL_EVERY = 1 << 14 };

typedef struct {
  sure_matrix matrix;
  sure_boxes *tiles;
  bool *extreme;
} tiling_job;

static void fill_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const tiling_job *job = arg;
  for (int64_t tile = begin; tile < end; tile++)
    job->tiles[tile] = sure_boxes_from(sure_read_quads(&job->matrix, tile * SURE_LANES));
  if (sure_has_extreme(job->tiles + begin, end - begin))
    __atomic_store_n(job->extreme, true, __ATOMIC_RELAXED);
}

static sure_status tile_boxes(sure_context *ctx, const sure_tensor *boxes, const sure_boxes **tiles,
                              bool *extreme) {
  tiling_job job = {sure_matrix_of(ctx, boxes, 0), NULL, extreme};
  const int64_t count = sure_ceil_div(boxes->shape[0], SURE_LANES);
  SURE_TRY(SURE_SCRATCH(ctx, job.tiles, count));
  *tiles = job.tiles;
  return sure_parallel_for(ctx, count, 20, fill_tiles, &job);
}

typedef struct {
  sure_context *ctx;
  const sure_boxes *own, *others;
  int64_t own_count, other_count;
  sure_matrix grad;
  sure_real *out;
  bool extreme; /* Whether any box is: see sure_is_extreme(). */
} pairs_job;

static sure_status start_pairs(sure_context *ctx, const sure_tensor *own, const sure_tensor *others,
                               const sure_tensor *out, pairs_job *job) {
  *job = (pairs_job){
      .ctx = ctx, .own_count = own->shape[0], .other_count = others->shape[0], .out = out->data};
  SURE_TRY(tile_boxes(ctx, own, &job->own, &job->extreme));
  return tile_boxes(ctx, others, &job->others, &job->extreme);
}

/* An item is one row of a block of columns. Rows vary fastest, so the block's boxes stay cached. */
SURE_INLINE void fill_blocks(const pairs_job job, int64_t begin, int64_t end, bool extreme) {
  int64_t row = begin % job.own_count, first = begin / job.own_count * COLUMN_BLOCK;
  for (int64_t item = begin; item < end; item++) {
    const sure_boxes box = sure_splat_box(job.own, row), *other = job.others + first / SURE_LANES;
    sure_real *out = job.out + row * job.other_count + first;
    int64_t left = sure_min(COLUMN_BLOCK, job.other_count - first);
    for (; left >= SURE_LANES; left -= SURE_LANES, out += SURE_LANES)
      sure_store_real(out, sure_tile_iou(&box, other++, extreme));
    if (left)
      sure_store_real_n(out, sure_tile_iou(&box, other, extreme), left);
    if (++row == job.own_count) {
      row = 0;
      first += COLUMN_BLOCK;
    }
  }
}

static void iou_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const pairs_job *job = arg;
  if (job->extreme)
    fill_blocks(*job, begin, end, true);
  else
    fill_blocks(*job, begin, end, false);
}

/* One tile against another needs no scratch memory, which would cost most in a batch of these. */
static void iou_of_tiles(const sure_matrix *rows, const sure_matrix *columns, sure_real *out) {
  const sure_boxes tiles[] = {sure_boxes_from(sure_read_quads(rows, 0)),
                              sure_boxes_from(sure_read_quads(columns, 0))};
  const pairs_job job = {.own = &tiles[0],
                         .others = &tiles[1],
                         .own_count = rows->rows,
                         .other_count = columns->rows,
                         .out = out,
                         .extreme = sure_has_extreme(tiles, 2)};
  iou_blocks(&job, 0, rows->rows, 0);
}

static sure_status iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                       const sure_tensor *out) {
  if (boxes1->shape[0] <= SURE_LANES && boxes2->shape[0] <= SURE_LANES) {
    const sure_matrix rows = sure_matrix_of(ctx, boxes1, 0),
                      columns = sure_matrix_of(ctx, boxes2, 0);
    iou_of_tiles(&rows, &columns, out->data);
    return SURE_OK;
  }
  pairs_job job;
  SURE_TRY(start_pairs(ctx, boxes1, boxes2, out, &job));
  return sure_parallel_for(ctx, job.own_count * sure_ceil_div(job.other_count, COLUMN_BLOCK),
                           3 + 0.2 * (double)sure_min(COLUMN_BLOCK, job.other_count), iou_blocks,
                           &job);
}

SURE_LOCAL void add_extreme_gradients(const pairs_job *job, int64_t tile, int64_t first, int64_t n,
                                      const sure_vec *grads, sure_quads *corners) {
  for (int64_t j = 0; j < n; j++) {
    const sure_boxes other = sure_splat_box(job->others, first + j);
    sure_scaled_iou_backward_add(&job->own[tile], &other, grads[j], corners);
  }
}

static void iou_gradients(const void *arg, int64_t begin, int64_t end, int worker) {
  const pairs_job *job = arg;
  for (int64_t tile = begin; tile < end; tile++) {
    const sure_boxes own = job->own[tile];
    const int64_t row = tile * SURE_LANES;
    sure_boxes sum = {0};
    sure_quads corners = {0};
    for (int64_t first = 0; first < job->other_count; first += SURE_LANES) {
      if (first % POLL_EVERY == POLL_EVERY - SURE_LANES && sure_cancelled(job->ctx, worker))
        return;
      const int64_t n = sure_lanes_left(first, job->other_count);
      sure_vec grads[SURE_LANES];
      sure_load_transposed(&job->grad, row, first, n, grads);
      if (job->extreme) {
        add_extreme_gradients(job, tile, first, n, grads, &corners);
        continue;
      }
      for (int64_t j = 0; j < n; j++) {
        const sure_boxes other = sure_splat_box(job->others, first + j);
        sure_iou_backward_add(&own, &other, grads[j], &sum);
      }
    }
    if (!job->extreme)
      corners = sure_corner_gradients(&own, &sum);
    sure_write_quads(job->out + 4 * row, 4, &corners, sure_lanes_left(row, job->own_count));
  }
}

static sure_status iou_backward(sure_context *ctx, const sure_tensor *own,
                                const sure_tensor *others, const sure_tensor *grad,
                                const sure_tensor *out) {
  pairs_job job;
  SURE_TRY(start_pairs(ctx, own, others, out, &job));
  job.grad = sure_matrix_of(ctx, grad, 0);
  return sure_parallel_for(ctx, sure_ceil_div(job.own_count, SURE_LANES),
                           20 + 6 * (double)job.other_count, iou_gradients, &job);
}

static sure_status join_targets(sure_context *ctx, const sure_tensor *targets,
                                sure_targets *joined) {
  const int64_t *starts = joined->starts;
  for (int64_t i = 0; i < joined->images; i++) {
    const sure_tensor rows = sure_narrow(&joined->table, 0, starts[i], starts[i + 1] - starts[i]);
    SURE_TRY(sure_copy(ctx, &rows, &targets[i]));
  }
  return SURE_OK;
}

static sure_status check_priors(sure_context *ctx, const sure_tensor *priors, bool *normalised) {
  const sure_matrix matrix = sure_matrix_of(ctx, priors, 0);
  const sure_vec zero = sure_splat(0);
  sure_vec max_centre = zero;
  for (int64_t row = 0; row < matrix.rows; row += SURE_LANES) {
    if (row % POLL_EVERY == POLL_EVERY - SURE_LANES)
      SURE_TRY(sure_poll(ctx));
    const sure_quads q = sure_read_quads(&matrix, row);
    /* x * 0 is 0 for a finite x, and NaN for any other. */
    const sure_vec zero_if_finite = q.of[0] * 0 + q.of[1] * 0 + q.of[2] * 0 + q.of[3] * 0;
    const sure_mask good =
        sure_eq(zero_if_finite, zero) & sure_lt(zero, sure_vmin(q.of[2], q.of[3]));
    const unsigned bad =
        sure_bits(sure_not(good) & sure_first_lanes(sure_lanes_left(row, matrix.rows)));
    max_centre = sure_vmax(max_centre, sure_vmax(q.of[0], q.of[1]));
    if (bad) {
      const int lane = __builtin_ctz(bad);
      const double values[] = {q.of[0][lane], q.of[1][lane], q.of[2][lane], q.of[3][lane]};
      return sure_refuse_prior(ctx, row + lane, values);
    }
  }
  *normalised = !sure_bits(sure_lt(sure_splat(2), max_centre));
  return SURE_OK;
}

static sure_status check_matching(sure_context *ctx, sure_dtype real, const sure_tensor *priors,
                                  const sure_targets *targets, int64_t classes) {
  (void)real;
  bool normalised = true;
  SURE_TRY(check_priors(ctx, priors, &normalised));
  for (int64_t image = 0; targets && image < targets->images; image++) {
    for (int64_t row = targets->starts[image]; row < targets->starts[image + 1]; row++) {
      if (row % POLL_EVERY == POLL_EVERY - 1)
        SURE_TRY(sure_poll(ctx));
      const double *values = (const double *)targets->table.data + 5 * row;
      const unsigned faults = sure_faults_of_target(values, sure_last_label(classes), normalised);
      if (faults)
        return sure_refuse_target(ctx, image, row - targets->starts[image], faults, classes,
                                  values);
    }
  }
  return SURE_OK;
}

static sure_status target_faults(sure_context *ctx, const sure_tensor *table, int64_t last_label,
                                 bool normalised, const sure_tensor *faults) {
  for (int64_t row = 0; row < table->shape[0]; row++) {
    if (row % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    const double *values = (const double *)table->data + 5 * row;
    ((uint8_t *)faults->data)[row] = (uint8_t)sure_faults_of_target(values, last_label, normalised);
  }
  return SURE_OK;
}

const sure_boxes_kernels SURE_VARIANT(boxes) = {.iou = iou,
                                                .iou_backward = iou_backward,
                                                .join_targets = join_targets,
                                                .check_matching = check_matching,
                                                .target_faults = target_faults};
