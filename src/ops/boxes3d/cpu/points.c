/* Which boxes hold which points. One box is always broadcast against a tile of points.
 *
 * The mask needs every pair. The search for a point's first box uses a bitmap index: the ground is
 * cut into slabs along x and along y, and each slab has a bit for every box that reaches it. The
 * AND of a point's two slabs leaves its candidates, in ascending order. Slab numbers wrap around,
 * so outliers and huge boxes cost neither resolution nor memory. */
#include "ops/boxes3d/cpu/tiles.h"
#include "runtime/pacer.h"

enum {
  MASK_BLOCK = 8192, /* Points that stay in the cache while boxes pass. */
  VECTOR_WORDS = SURE_VECTOR_BYTES / 8,
  MOST_SLABS = 1024,
  MOST_INDEX_WORDS = 1 << 22, /* For each axis of a cloud. */
};

typedef uint64_t bit_vector __attribute__((vector_size(SURE_VECTOR_BYTES)));

typedef struct {
  sure_context *ctx;
  const sure_scenes *scenes;
  sure_point_columns points;
  int64_t box_count, box_tiles; /* Of a cloud. */
  int64_t first_cloud;          /* Of those that are indexed. */
  int64_t slabs, row_vectors;
  sure_box3d *boxes;    /* [clouds][box_tiles], widened. */
  sure_real *densities; /* [clouds]: slabs per unit of length. */
  bit_vector *bitmaps;  /* [clouds][2 axes][slabs][row_vectors]. */
  void *out;
} points_job;

/* Before it wraps around. It never decreases with `x`, which is all that the index relies on. */
SURE_INLINE sure_ivec slab_of(sure_vec x, sure_real density) {
  return sure_to_int(sure_floor(sure_clamp_around_0(x * density, sure_splat(0x1p29F))));
}

/* Makes a slab about as wide as the geometric mean of the boxes' half sizes. */
static sure_real choose_density(const sure_box3d *boxes, int64_t count) {
  int64_t exponents = 0, counted = 0;
  for (int64_t i = 0; i < count; i++) {
    const sure_xyz *half = &boxes[i / SURE_LANES].half;
    const sure_real size = half->x[i % SURE_LANES] + half->y[i % SURE_LANES];
    /* Padding has no height, and a footprint no larger than the margin. */
    if (size > 0 && size < SURE_REAL_TOP && half->z[i % SURE_LANES] > 0) {
      exponents += sure_min(sure_max(SURE_LIBM(ilogb)(size), -100), 100);
      counted++;
    }
  }
  return SURE_LIBM(ldexp)(2, counted ? (int)(-exponents / counted) : 0);
}

static void mark_slabs(const points_job *job, bit_vector *bitmap, int64_t box, int64_t first,
                       int64_t last) {
  bit_vector *column = bitmap + box / 64 / VECTOR_WORDS;
  for (int64_t slab = first; slab <= sure_min(last, first + job->slabs - 1); slab++)
    column[(slab & (job->slabs - 1)) * job->row_vectors][box / 64 % VECTOR_WORDS] |= UINT64_C(1)
                                                                                     << box % 64;
}

static void index_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  const points_job *job = arg;
  const int64_t axis_vectors = job->slabs * job->row_vectors;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t c = begin; c < end; c++) {
    sure_box3d *boxes = job->boxes + c * job->box_tiles;
    const int64_t first_row = (job->first_cloud + c) * job->box_count;
    for (int64_t t = 0; t < job->box_tiles; t++) {
      boxes[t] = sure_widened_box(sure_read_boxes(&job->scenes->boxes, first_row + t * SURE_LANES,
                                                  first_row + job->box_count, false),
                                  (sure_real)job->scenes->margin);
      if (sure_must_stop(&pace, 16 * SURE_LANES))
        return;
    }
    const sure_real density = job->densities[c] = choose_density(boxes, job->box_count);
    bit_vector *bitmap = job->bitmaps + c * 2 * axis_vectors;
    memset(bitmap, 0, (size_t)(2 * axis_vectors) * sizeof *bitmap);
    for (int64_t first = 0; first < job->box_count; first += SURE_LANES) {
      const sure_envelope envelope = sure_envelope_of(&boxes[first / SURE_LANES]);
      const sure_ivec x1 = slab_of(envelope.x1, density), x2 = slab_of(envelope.x2, density);
      const sure_ivec y1 = slab_of(envelope.y1, density), y2 = slab_of(envelope.y2, density);
      for (int64_t lane = 0; lane < sure_min(SURE_LANES, job->box_count - first); lane++) {
        mark_slabs(job, bitmap, first + lane, x1[lane], x2[lane]);
        mark_slabs(job, bitmap + axis_vectors, first + lane, y1[lane], y2[lane]);
      }
      if (sure_must_stop(&pace, job->slabs))
        return;
    }
  }
}

/* The first box of indexed cloud `c` that holds each point of the tile, or -1. */
SURE_INLINE sure_ivec first_boxes(const points_job *job, int64_t c, const sure_xyz *tile,
                                  sure_pacer *pace) {
  const sure_box3d *boxes = job->boxes + c * job->box_tiles;
  const bit_vector *along_x = job->bitmaps + c * 2 * job->slabs * job->row_vectors;
  const bit_vector *along_y = along_x + job->slabs * job->row_vectors;
  const sure_int wrap = (sure_int)job->slabs - 1, row_vectors = (sure_int)job->row_vectors;
  const sure_ivec x_rows = (slab_of(tile->x, job->densities[c]) & wrap) * row_vectors;
  const sure_ivec y_rows = (slab_of(tile->y, job->densities[c]) & wrap) * row_vectors;
  sure_ivec found = sure_splat_int(-1);
  sure_mask open = sure_eq(tile->z, tile->z);
  for (int64_t v = 0; v < row_vectors && !sure_must_stop(pace, SURE_LANES); v++) {
    bit_vector candidates = {0};
    SURE_UNROLL for (int lane = 0; lane < SURE_LANES; lane++) {
      candidates |= along_x[x_rows[lane] + v] & along_y[y_rows[lane] + v];
    }
    const int64_t first_word = v * VECTOR_WORDS;
    for (int64_t w = 0; w < VECTOR_WORDS && (first_word + w) * 64 < job->box_count; w++) {
      for (uint64_t bits = candidates[w]; bits; bits &= bits - 1) {
        const uint64_t i = (uint64_t)(first_word + w) * 64 + __builtin_ctzll(bits);
        const sure_box3d box = sure_splat_box3d(&boxes[i / SURE_LANES], (int64_t)(i % SURE_LANES));
        const sure_mask inside = sure_holds_point(&box, tile) & open;
        found = sure_select_int(inside, sure_splat_int((sure_int)i), found);
        open ^= inside;
        if (!sure_bits(open))
          return found;
      }
    }
  }
  return found;
}

static void search_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  typedef int64_t wide_lanes __attribute__((vector_size(SURE_LANES * sizeof(int64_t))));
  const points_job job = *(const points_job *)arg;
  const int64_t count = job.points.count, tiles = sure_ceil_div(count, SURE_LANES);
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  int64_t c = begin / tiles, first = begin % tiles * SURE_LANES;
  for (int64_t item = begin; item < end; item++) {
    const sure_xyz tile = sure_load_points(&job.points, job.first_cloud + c, first);
    const wide_lanes found =
        __builtin_convertvector(first_boxes(&job, c, &tile, &pace), wide_lanes);
    int64_t *out = (int64_t *)job.out + (job.first_cloud + c) * count + first;
    if (count - first >= SURE_LANES)
      memcpy(out, &found, sizeof found);
    else
      memcpy(out, &found, (size_t)(count - first) * sizeof *out);
    first += SURE_LANES;
    if (first >= count) {
      first = 0;
      c++;
    }
  }
}

static sure_status first_box(sure_context *ctx, const sure_scenes *scenes, int64_t *out) {
  const int64_t clouds = scenes->points.shape[0], count = scenes->points.shape[1];
  points_job job = {.ctx = ctx, .scenes = scenes, .box_count = scenes->boxes.shape[1], .out = out};
  job.box_tiles = sure_ceil_div(job.box_count, SURE_LANES);
  job.row_vectors = sure_ceil_div(job.box_count, 64 * VECTOR_WORDS);
  /* Few points or boxes do not pay for many slabs. */
  const int64_t row_words = sure_max(1, job.row_vectors * VECTOR_WORDS);
  const int64_t useful = sure_min(sure_min(count / 8, sure_max(256, job.box_count)),
                                  sure_min(MOST_SLABS, MOST_INDEX_WORDS / row_words));
  job.slabs = 1;
  while (2 * job.slabs <= useful)
    job.slabs *= 2;
  /* Clouds are indexed in groups, which bounds the memory. */
  const int64_t group =
      sure_min(clouds, sure_max(1, MOST_INDEX_WORDS / 16 / job.slabs / row_words));
  SURE_TRY(SURE_SCRATCH(ctx, job.boxes, group * job.box_tiles));
  SURE_TRY(SURE_SCRATCH(ctx, job.densities, group));
  SURE_TRY(SURE_SCRATCH(ctx, job.bitmaps, group * 2 * job.slabs * job.row_vectors));
  SURE_TRY(sure_transpose_points(ctx, &scenes->points, &job.points));
  for (; job.first_cloud < clouds; job.first_cloud += group) {
    const int64_t size = sure_min(group, clouds - job.first_cloud);
    const double index_ns =
        3 * SURE_BOX_NS * (double)job.box_count + (double)(job.slabs * row_words);
    SURE_TRY(sure_parallel_for(ctx, size, index_ns, index_clouds, &job));
    SURE_TRY(sure_parallel_for(ctx, size * sure_ceil_div(count, SURE_LANES),
                               (double)(SURE_LANES * (1 + job.row_vectors)), search_tiles, &job));
    SURE_TRY(sure_poll(ctx));
  }
  return SURE_OK;
}

/* An item is one box against a block of its cloud. Boxes vary fastest, so an item may be the first
 * to touch a huge page and take far longer than its estimate; hence the pacer. */
static void fill_mask(const void *arg, int64_t begin, int64_t end, int worker) {
  typedef uint8_t byte_lanes __attribute__((vector_size(SURE_LANES)));
  const points_job job = *(const points_job *)arg;
  const int64_t count = job.points.count, blocks = sure_ceil_div(count, MASK_BLOCK);
  sure_pacer pace = {.ctx = job.ctx, .worker = worker};
  for (int64_t item = begin; item < end && !sure_must_stop(&pace, MASK_BLOCK); item++) {
    const int64_t block = item / job.box_count, cloud = block / blocks;
    const int64_t row = cloud * job.box_count + item % job.box_count;
    const sure_box3d box =
        sure_widened_box(sure_one_box(&job.scenes->boxes, row), (sure_real)job.scenes->margin);
    const int64_t start = block % blocks * MASK_BLOCK, stop = sure_min(start + MASK_BLOCK, count);
    uint8_t *out = (uint8_t *)job.out + row * count;
    memset(out + start, 0, (size_t)(stop - start));
    for (int64_t first = start; first < stop; first += SURE_LANES) {
      const sure_xyz tile = sure_load_points(&job.points, cloud, first);
      const sure_mask inside = sure_holds_point(&box, &tile);
      if (!sure_bits(inside))
        continue;
      const byte_lanes flags = __builtin_convertvector(
          sure_select_int(inside, sure_splat_int(1), sure_splat_int(0)), byte_lanes);
      if (stop - first >= SURE_LANES)
        memcpy(out + first, &flags, sizeof flags);
      else
        memcpy(out + first, &flags, (size_t)(stop - first));
    }
  }
}

static sure_status mask(sure_context *ctx, const sure_scenes *scenes, uint8_t *out) {
  const int64_t clouds = scenes->points.shape[0], count = scenes->points.shape[1];
  points_job job = {.ctx = ctx, .scenes = scenes, .box_count = scenes->boxes.shape[1], .out = out};
  SURE_TRY(sure_transpose_points(ctx, &scenes->points, &job.points));
  const int64_t tiles = sure_ceil_div(sure_min(count, MASK_BLOCK), SURE_LANES);
  return sure_parallel_for(ctx, clouds * sure_ceil_div(count, MASK_BLOCK) * job.box_count,
                           2 * SURE_BOX_NS + SURE_POINT_TILE_NS * (double)tiles, fill_mask, &job);
}

const sure_box_points_kernels SURE_VARIANT(box_points) = {first_box, mask};
