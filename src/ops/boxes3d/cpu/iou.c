/* The overlap of all pairs of boxes, or of aligned ones. One box is broadcast against a tile of
 * others, and the exact formula runs only if its envelope meets one of theirs. */
#include "ops/boxes3d/cpu/tiles.h"

enum { COLUMN_BLOCK = 2048 };

typedef struct {
  const sure_tensor *boxes;
  bool volumes;
  sure_box3d *solids;
  sure_envelope *envelopes;
} box_tiles;

typedef struct {
  box_tiles rows, columns;
  sure_overlap_rule rule;
  sure_real *out;
} iou_job;

static sure_box3d solid_tile(const box_tiles *tiles, int64_t tile) {
  return sure_solid_box(
      sure_read_boxes(tiles->boxes, tile * SURE_LANES, tiles->boxes->shape[0], false),
      tiles->volumes);
}

static void fill_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const box_tiles *tiles = arg;
  for (int64_t tile = begin; tile < end; tile++) {
    tiles->solids[tile] = solid_tile(tiles, tile);
    tiles->envelopes[tile] = sure_envelope_of(&tiles->solids[tile]);
  }
}

static sure_status make_tiles(sure_context *ctx, box_tiles *tiles) {
  const int64_t count = sure_ceil_div(tiles->boxes->shape[0], SURE_LANES);
  SURE_TRY(SURE_SCRATCH(ctx, tiles->solids, count));
  SURE_TRY(SURE_SCRATCH(ctx, tiles->envelopes, count));
  return sure_parallel_for(ctx, count, SURE_LANES * SURE_BOX_NS, fill_tiles, tiles);
}

/* Not inlined, so that the loop over envelopes keeps its registers. */
static __attribute__((noinline)) sure_vec overlap(const sure_box3d *a, const sure_box3d *b,
                                                  const sure_overlap_rule *rule) {
  return sure_overlap_of(a, b, rule->mode, (sure_real)rule->eps);
}

/* An item is one row of a block of columns. Rows vary fastest, so the block's boxes stay cached. */
static void fill_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const iou_job job = *(const iou_job *)arg;
  const int64_t rows = job.rows.boxes->shape[0], columns = job.columns.boxes->shape[0];
  for (int64_t item = begin; item < end; item++) {
    const int64_t row = item % rows, first = item / rows * COLUMN_BLOCK;
    const sure_box3d box = sure_splat_box3d(&job.rows.solids[row / SURE_LANES], row % SURE_LANES);
    const sure_envelope envelope =
        sure_splat_envelope(&job.rows.envelopes[row / SURE_LANES], row % SURE_LANES);
    sure_real *out = job.out + row * columns + first;
    int64_t left = sure_min(COLUMN_BLOCK, columns - first);
    for (int64_t tile = first / SURE_LANES; left > 0; tile++, left -= SURE_LANES) {
      sure_vec result = sure_splat(0);
      if (sure_bits(sure_envelopes_meet(&envelope, &job.columns.envelopes[tile])))
        result = overlap(&box, &job.columns.solids[tile], &job.rule);
      if (left < SURE_LANES) {
        sure_store_real_n(out, result, left);
        break;
      }
      sure_store_real(out, result);
      out += SURE_LANES;
    }
  }
}

static void fill_aligned(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const iou_job *job = arg;
  for (int64_t tile = begin; tile < end; tile++) {
    const sure_box3d a = solid_tile(&job->rows, tile), b = solid_tile(&job->columns, tile);
    const int64_t first = tile * SURE_LANES;
    sure_store_real_n(job->out + first, overlap(&a, &b, &job->rule),
                      sure_min(SURE_LANES, job->rows.boxes->shape[0] - first));
  }
}

static sure_status iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                       sure_overlap_rule rule, const sure_tensor *out) {
  iou_job job = {.rows = {.boxes = boxes1, .volumes = rule.volumes},
                 .columns = {.boxes = boxes2, .volumes = rule.volumes},
                 .rule = rule,
                 .out = out->data};
  const int64_t rows = boxes1->shape[0], columns = boxes2->shape[0];
  if (out->ndim == 1)
    return sure_parallel_for(ctx, sure_ceil_div(rows, SURE_LANES), 2 * SURE_LANES * SURE_BOX_NS,
                             fill_aligned, &job);
  SURE_TRY(make_tiles(ctx, &job.rows));
  SURE_TRY(make_tiles(ctx, &job.columns));
  return sure_parallel_for(ctx, rows * sure_ceil_div(columns, COLUMN_BLOCK),
                           20 + 0.6 * (double)sure_min(COLUMN_BLOCK, columns), fill_blocks, &job);
}

const sure_rotated_iou_kernels SURE_VARIANT(rotated_iou) = {iou};
