/* Deformable attention and DCNv3 on the CPU, head by head.
 *
 * A task owns one head of one image, and so its part of grad_value. It walks the queries in tiles
 * of up to SURE_BILINEAR_BATCH samples: it locates them with samples in the vector lanes, and then
 * runs the loops of corners.inc. 16-bit tensors are converted a tile at a time. */
#include "ops/attention/check.h"
#include "ops/attention/cpu/corners.inc"
#include "runtime/copy.h"
#include "runtime/pacer.h"
#include "runtime/prefetch.h"
#include "runtime/rows.h"
#include "runtime/workspaces.h"

enum {
  BATCH = SURE_BILINEAR_BATCH,
  MAX_TILE_CHANNELS = 1 << 14, /* In all rows of a tile, unless it has one query. */
  PREFETCH_QUERIES = 12,
  STRIP_QUERIES = 24,
  SPARE_BYTES = 24 << 20, /* What workspaces may take beyond the size of `value`. */
};

/* A contiguous tensor of any float dtype, as rows of `width` for each query or pixel and head. */
typedef struct {
  char *data;
  const sure_rows_kernels *converts; /* NULL if the dtype is sure_real. */
  int64_t width, element_size, head_stride;
} operand;

static operand operand_of(const sure_context *ctx, const sure_tensor *t, int64_t heads,
                          int64_t width) {
  if (!t || !t->dtype)
    return (operand){0};
  const int64_t size = sure_dtype_size(t->dtype);
  return (operand){t->data, t->dtype == SURE_REAL_DTYPE ? NULL : SURE_KERNELS(ctx, rows, t->dtype),
                   width, size, heads * width * size};
}

SURE_INLINE char *address_of(const operand *t, int64_t row, int64_t column) {
  return t->data + (row * t->width + column) * t->element_size;
}

/* Reads `count` elements from `column` on, of one head's `rows` rows, to rows that are `pitch`
 * apart. It may fill the rest of a row's last vector with zeros. */
static void read_rows(const operand *t, int64_t row, int64_t column, int64_t rows, int64_t count,
                      sure_real *to, int64_t pitch) {
  const char *from = address_of(t, row, column);
  const int64_t stride = t->head_stride, whole = count - count % SURE_LANES;
  if (t->converts) {
    for (int64_t r = 0; r < rows; r++)
      t->converts->read(from + r * stride, 1, count, SURE_REAL_DTYPE, to + r * pitch);
    return;
  }
  for (int64_t r = 0; r < rows; r++, from += stride, to += pitch) {
    const sure_real *values = (const sure_real *)from;
    for (int64_t i = 0; i < whole; i += SURE_LANES)
      sure_store_real(to + i, sure_load_real(values + i));
    if (whole < count)
      sure_store_real(to + whole, sure_load_real_n(values + whole, count - whole));
  }
}

static void write_rows(const operand *t, int64_t row, int64_t column, int64_t rows, int64_t count,
                       const sure_real *from, int64_t pitch) {
  char *to = address_of(t, row, column);
  const int64_t stride = t->head_stride, whole = count - count % SURE_LANES;
  if (t->converts) {
    for (int64_t r = 0; r < rows; r++)
      t->converts->write(to + r * stride, 1, count, SURE_REAL_DTYPE, from + r * pitch);
    return;
  }
  for (int64_t r = 0; r < rows; r++, to += stride, from += pitch) {
    sure_real *values = (sure_real *)to;
    for (int64_t i = 0; i < whole; i += SURE_LANES)
      sure_store_real(values + i, sure_load_real(from + i));
    if (whole < count)
      sure_store_real_n(values + whole, sure_load_real(from + whole), count - whole);
  }
}

/* One head's rows are too far apart for the hardware's prefetchers. This is inline because GCC
 * deletes a call of a function that only prefetches. */
SURE_INLINE void prefetch_rows(const operand *t, int64_t row, int64_t rows) {
  if (!t->data)
    return;
  const int64_t bytes = sure_min(t->width * t->element_size, INT64_C(8) * SURE_CACHE_LINE);
  const char *at = address_of(t, row, 0);
  for (int64_t r = 0; r < rows; r++, at += t->head_stride) {
    sure_prefetch(at, bytes);
    __builtin_prefetch(at + bytes - 1);
  }
}

/* sure_place_of_sample() for a vector of samples, by axis. */
typedef struct {
  sure_ivec size[2], start;
  sure_vec tap[2], factor[2];
} places;

/* A worker's buffers for one tile. Rows are stored in whole vectors, so each has one to spare. */
typedef struct {
  sure_bilinear_samples located;
  _Alignas(SURE_CACHE_LINE) sure_real terms[BATCH * CORNERS * DOT_TERMS];
  sure_real points[2 * BATCH + SURE_LANES], weights[BATCH + SURE_LANES];
  sure_real origin[2][BATCH + SURE_LANES];
} tile_buffers;

typedef struct {
  sure_context *ctx;
  const sure_attention_problem *problem;
  operand value, points, weights, rows; /* `rows` is the result or its gradient. */
  operand grad_value, grad_points, grad_weights;
  bool is_backward, reads_value;
  int64_t padded_channels, tile_queries;
  int64_t parts; /* Into which the queries of a head are split. */
  /* Whether `value` and its gradient are used where they lie, or else through a compact copy. */
  bool in_place;
  bool by_strips;
  const places *places; /* For the samples of a tile, or of a query if that has more. */
  sure_workspaces spaces;
  int64_t buffers_at, rows_at, value_at, grad_value_at;
} job;

/* The samples [first_sample, first_sample + samples) of some consecutive queries. */
typedef struct {
  int64_t row; /* That of the first query, in an operand. */
  int64_t first_query, queries, first_sample, samples;
} tile_range;

static void fill_origins(const sure_attention_problem *p, tile_range r, tile_buffers *b) {
  const int64_t width = p->window[SURE_ATTENTION_X].out_size;
  int64_t output[2] = {r.first_query / width, r.first_query % width};
  for (int64_t q = 0; q < r.queries; q++) {
    SURE_UNROLL for (int a = 0; a < 2; a++) {
      const sure_vec origin = sure_splat(SURE_QUERY_ORIGIN(sure_real, p, a, output[a]));
      for (int64_t k = 0; k < r.samples; k += SURE_LANES)
        sure_store_real(b->origin[a] + q * r.samples + k, origin);
    }
    if (++output[SURE_ATTENTION_X] == width) {
      output[SURE_ATTENTION_X] = 0;
      output[SURE_ATTENTION_Y]++;
    }
  }
}

static void locate(const job *j, tile_range r, tile_buffers *b) {
  read_rows(&j->points, r.row, 2 * r.first_sample, r.queries, 2 * r.samples, b->points,
            2 * r.samples);
  read_rows(&j->weights, r.row, r.first_sample, r.queries, r.samples, b->weights, r.samples);
  if (!j->problem->has_levels)
    fill_origins(j->problem, r, b);
  const places *place = j->places + r.first_sample / SURE_LANES;
  for (int64_t i = 0; i < r.queries * r.samples; i += SURE_LANES, place++) {
    const sure_vec low = sure_load_real(b->points + 2 * i);
    const sure_vec high = sure_load_real(b->points + 2 * i + SURE_LANES);
    sure_vec position[2];
    SURE_UNROLL for (int a = 0; a < 2; a++) {
      const sure_vec point = sure_alternate_lanes(low, high, a == SURE_ATTENTION_Y);
      position[a] = sure_load_real(b->origin[a] + i) + (place->tap[a] + point) * place->factor[a];
    }
    sure_bilinear_locate_each(&b->located, 2, place->size, false, i, position,
                              sure_load_real(b->weights + i));
    SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
      const sure_ivec cell = sure_load_int(b->located.cell[e] + i);
      sure_store_int(b->located.cell[e] + i, sure_select_int(sure_eq_int(cell, sure_splat_int(0)),
                                                             cell, cell + place->start));
    }
  }
}

/* Writes the gradients of a tile's points and weights, from its dot products. */
static void write_point_grads(const job *j, tile_range r, tile_buffers *b) {
  const places *place = j->places + r.first_sample / SURE_LANES;
  for (int64_t i = 0; i < r.queries * r.samples; i += SURE_LANES, place++) {
    sure_vec dots[CORNERS], grad[2];
    finish_dots(b->terms + i * CORNERS * DOT_TERMS, dots);
    SURE_UNROLL for (int a = 0; a < 2; a++) {
      grad[a] = sure_bilinear_coordinate_grad(&b->located, i, dots, 2, a) * place->factor[a];
    }
    SURE_UNROLL for (int half = 0; half < 2; half++) {
      sure_store_real(b->points + 2 * i + half * SURE_LANES,
                      sure_zip_half(grad[SURE_ATTENTION_X], grad[SURE_ATTENTION_Y], half));
    }
    sure_store_real(b->weights + i, sure_bilinear_coordinate_grad(&b->located, i, dots, 2, 2));
  }
  if (j->grad_points.data)
    write_rows(&j->grad_points, r.row, 2 * r.first_sample, r.queries, 2 * r.samples, b->points,
               2 * r.samples);
  if (j->grad_weights.data)
    write_rows(&j->grad_weights, r.row, r.first_sample, r.queries, r.samples, b->weights,
               r.samples);
}

/* The head whose first pixel is `row` of `t`. A workspace has the padding at `offset`, and then
 * room for a copy. */
static head_map map_of(const job *j, const operand *t, int64_t row, int worker, int64_t offset) {
  sure_real *padding = sure_workspace(&j->spaces, worker, offset);
  const int64_t row_bytes = j->padded_channels * (int64_t)sizeof *padding;
  memset(padding, 0, (size_t)row_bytes);
  return j->in_place ? (head_map){address_of(t, row, 0), t->head_stride, padding}
                     : (head_map){(char *)padding + row_bytes, row_bytes, padding};
}

typedef enum { LOAD_MAP, CLEAR_MAP, STORE_MAP } map_move;

/* Fills or stores the compact copy of a head. Returns false if the call was cancelled. */
static bool move_map(const job *j, map_move move, int64_t row, head_map map, sure_pacer *pace) {
  const sure_attention_problem *p = j->problem;
  const operand *t = move == LOAD_MAP ? &j->value : &j->grad_value;
  for (int64_t first = 0; first < p->pixels && !j->in_place; first += PREFETCH_QUERIES) {
    const int64_t count = sure_min(PREFETCH_QUERIES, p->pixels - first),
                  at = row + first * p->heads;
    sure_real *copy = (sure_real *)(map.rows + first * map.pitch);
    if (move == CLEAR_MAP || (move == LOAD_MAP && t->converts))
      memset(copy, 0, (size_t)(count * map.pitch));
    if (move != CLEAR_MAP && first + INT64_C(3) * PREFETCH_QUERIES <= p->pixels)
      prefetch_rows(t, at + p->heads * 2 * PREFETCH_QUERIES, count);
    if (move == LOAD_MAP)
      read_rows(t, at, 0, count, p->channels, copy, j->padded_channels);
    else if (move == STORE_MAP)
      write_rows(t, at, 0, count, p->channels, copy, j->padded_channels);
    if (sure_must_stop(pace, count * j->padded_channels))
      return false;
  }
  return true;
}

SURE_INLINE void prefetch_queries(const job *j, int64_t row, int64_t queries) {
  prefetch_rows(&j->points, row, queries);
  prefetch_rows(&j->weights, row, queries);
  prefetch_rows(&j->rows, row, queries);
  prefetch_rows(&j->grad_points, row, queries);
  prefetch_rows(&j->grad_weights, row, queries);
}

/* All samples of the queries of `r`. Returns false if the call was cancelled. */
static bool run_queries(const job *j, tile_range r, head_map value, head_map grad_value,
                        sure_pacer *pace) {
  const sure_attention_problem *p = j->problem;
  tile_buffers *b = sure_workspace(&j->spaces, pace->worker, j->buffers_at);
  sure_real *rows = sure_workspace(&j->spaces, pace->worker, j->rows_at);
  if (j->is_backward)
    read_rows(&j->rows, r.row, 0, r.queries, p->channels, rows, j->padded_channels);
  for (; r.first_sample < p->samples; r.first_sample += BATCH) {
    r.samples = sure_min(BATCH, p->samples - r.first_sample);
    const tile t = {&b->located, r.queries, r.samples, rows, j->padded_channels};
    locate(j, r, b);
    if (!j->is_backward) {
      gather(t, value, r.first_sample > 0);
    } else if (j->reads_value) {
      dot_corners(t, value, b->terms);
      write_point_grads(j, r, b);
    }
    if (j->grad_value.data)
      scatter_add(t, grad_value);
    if (sure_must_stop(pace, r.queries * r.samples * j->padded_channels))
      return false;
  }
  if (!j->is_backward)
    write_rows(&j->rows, r.row, 0, r.queries, p->channels, rows, j->padded_channels);
  return true;
}

typedef struct {
  int64_t first_row; /* That of query 0, in an operand. */
  head_map value, grad_value;
  sure_pacer *pace;
} head_task;

/* Queries [first, end), while fetching those `ahead` later. Returns false if cancelled. */
static bool run_range(const job *j, const head_task *task, int64_t first, int64_t end,
                      int64_t ahead) {
  const sure_attention_problem *p = j->problem;
  for (int64_t q = first; q < end; q += j->tile_queries) {
    const tile_range r = {.row = task->first_row + q * p->heads,
                          .first_query = q,
                          .queries = sure_min(j->tile_queries, end - q)};
    if (q + ahead + r.queries <= p->queries)
      prefetch_queries(j, r.row + ahead * p->heads, r.queries);
    if (!run_queries(j, r, task->value, task->grad_value, task->pace))
      return false;
  }
  return true;
}

/* Whether the queries can be the levels' pixels, as in an encoder. */
static bool queries_are_pixels(const sure_attention_problem *p) {
  int64_t end = 0;
  for (int64_t l = 0; l < p->levels && sure_level_at(p, l).start == end; l++)
    end = sure_level_end(sure_level_at(p, l));
  return end == p->queries;
}

/* Such queries sample near themselves. Going down each level in narrow strips keeps the rows that
 * they share in the cache. */
static bool run_strips(const job *j, const head_task *task) {
  const sure_attention_problem *p = j->problem;
  for (int64_t l = 0, done = 0; done < p->queries; l++) {
    const sure_level level = sure_level_at(p, l);
    const int64_t width = level.size[SURE_ATTENTION_X];
    const int64_t strip = sure_ceil_div(width, sure_ceil_div(width, STRIP_QUERIES));
    done = sure_level_end(level);
    for (int64_t x = 0; x < width; x += strip)
      for (int64_t q = level.start + x; q < done; q += width)
        if (!run_range(j, task, q, q + sure_min(strip, width - x), width))
          return false;
  }
  return true;
}

/* Images vary fastest, since neighbouring heads share cache lines of the results. */
static void run_heads(const void *arg, int64_t begin, int64_t end, int worker) {
  const job *j = arg;
  const sure_attention_problem *p = j->problem;
  sure_pacer pace = {.ctx = j->ctx, .worker = worker};
  /* The unused lanes of a tile are computed too, and the padding of its rows enters sums. */
  tile_buffers *b = sure_workspace(&j->spaces, worker, j->buffers_at);
  memset(b, 0, (size_t)(j->value_at - j->buffers_at));
  for (int a = 0; a < 2 && p->has_levels; a++)
    for (int i = 0; i < BATCH; i++)
      b->origin[a][i] = SURE_QUERY_ORIGIN(sure_real, p, a, 0);

  for (int64_t item = begin; item < end; item++) {
    const int64_t part = item % j->parts, image = item / j->parts % p->images;
    const int64_t head = item / j->parts / p->images;
    const int64_t first_pixel = image * p->pixels * p->heads + head;
    head_map value = {0}, grad_value = {0};
    if (j->reads_value) {
      value = map_of(j, &j->value, first_pixel, worker, j->value_at);
      if (!move_map(j, LOAD_MAP, first_pixel, value, &pace))
        return;
    }
    if (j->grad_value.data) {
      grad_value = map_of(j, &j->grad_value, first_pixel, worker, j->grad_value_at);
      if (!move_map(j, CLEAR_MAP, first_pixel, grad_value, &pace))
        return;
    }
    const head_task task = {image * p->queries * p->heads + head, value, grad_value, &pace};
    const int64_t share = sure_ceil_div(p->queries, j->parts);
    if (!(j->by_strips ? run_strips(j, &task)
                       : run_range(j, &task, part * share, sure_min((part + 1) * share, p->queries),
                                   PREFETCH_QUERIES)))
      return;
    if (j->grad_value.data && !move_map(j, STORE_MAP, first_pixel, grad_value, &pace))
      return;
  }
}

static sure_status list_places(sure_context *ctx, job *j) {
  const sure_attention_problem *p = j->problem;
  const int64_t count = sure_round_up(j->tile_queries * p->samples, SURE_LANES);
  places *list;
  SURE_TRY(SURE_SCRATCH(ctx, list, count / SURE_LANES));
  for (int64_t i = 0; i < count; i++) {
    const sure_sample_place place = sure_place_of_sample(p, (int32_t)i % (int32_t)p->samples);
    places *to = &list[i / SURE_LANES];
    to->start[i % SURE_LANES] = (sure_int)place.level.start;
    for (int a = 0; a < 2; a++) {
      to->size[a][i % SURE_LANES] = (sure_int)place.level.size[a];
      to->tap[a][i % SURE_LANES] = (sure_real)place.tap[a];
      to->factor[a][i % SURE_LANES] = SURE_SAMPLE_FACTOR(sure_real, p, a, place);
    }
  }
  j->places = list;
  return SURE_OK;
}

/* Plans and runs a job whose operands are set. No result depends on the number of threads. */
static sure_status run(sure_context *ctx, job j, const sure_tensor *grad_value) {
  const sure_attention_problem *p = j.problem;
  const int64_t heads = p->images * p->heads;
  j.grad_value = operand_of(ctx, grad_value, p->heads, p->channels);
  j.padded_channels = sure_round_up(p->channels, SURE_LANES);
  j.tile_queries = sure_max(
      1, sure_min(sure_min(BATCH / p->samples, p->queries), MAX_TILE_CHANNELS / j.padded_channels));
  j.parts = j.grad_value.data ? 1 : sure_min(sure_ceil_div(ctx->threads, heads), p->queries);
  const double corners = (double)p->queries * (double)p->samples * CORNERS / (double)j.parts;
  /* A copy keeps a head's rows from falling in the same few cache sets, which pays once each is
   * read a few times. */
  j.in_place = !j.value.converts && p->channels == j.padded_channels &&
               (p->heads == 1 || corners < 4 * (double)p->pixels);
  j.by_strips = j.parts == 1 && queries_are_pixels(p);
  SURE_TRY(list_places(ctx, &j));
  if (j.grad_value.data && j.in_place)
    SURE_TRY(sure_zero(ctx, grad_value));

  const int64_t map_size = j.padded_channels * (j.in_place ? 1 : 1 + p->pixels);
  j.buffers_at = sure_reserve(&j.spaces, 1, sizeof(tile_buffers));
  j.rows_at = sure_reserve(&j.spaces, j.tile_queries * j.padded_channels, sizeof(sure_real));
  j.value_at = sure_reserve(&j.spaces, j.reads_value ? map_size : 0, sizeof(sure_real));
  j.grad_value_at = sure_reserve(&j.spaces, j.grad_value.data ? map_size : 0, sizeof(sure_real));
  const double vectors = (double)j.padded_channels / SURE_LANES;
  const double item_ns = corners * (0.5 + 0.3 * vectors) * (j.is_backward ? 2 : 1) +
                         (double)map_size / SURE_LANES + 200;
  const int64_t budget = SPARE_BYTES + sure_numel(&p->value) * j.value.element_size;
  return sure_parallel_for_within(ctx, &j.spaces, budget, heads * j.parts, item_ns, run_heads, &j);
}

static job job_for(sure_context *ctx, const sure_attention_problem *p, const sure_tensor *rows) {
  return (job){.ctx = ctx,
               .problem = p,
               .value = operand_of(ctx, &p->value, p->heads, p->channels),
               .points = operand_of(ctx, &p->points, p->heads, 2 * p->samples),
               .weights = operand_of(ctx, &p->weights, p->heads, p->samples),
               .rows = operand_of(ctx, rows, p->heads, p->channels)};
}

static sure_status forward(sure_context *ctx, const sure_attention_problem *problem,
                           const sure_tensor *out) {
  job j = job_for(ctx, problem, out);
  j.reads_value = true;
  return run(ctx, j, NULL);
}

static sure_status backward(sure_context *ctx, const sure_attention_problem *p,
                            const sure_attention_gradients *grads) {
  job value_only = job_for(ctx, p, &grads->grad_output);
  value_only.is_backward = true;
  job j = value_only;
  j.grad_points = operand_of(ctx, &grads->points, p->heads, 2 * p->samples);
  j.grad_weights = operand_of(ctx, &grads->weights, p->heads, p->samples);
  j.reads_value = j.grad_points.data || j.grad_weights.data;
  if (!j.reads_value || !grads->value.dtype || p->images * p->heads >= ctx->threads)
    return run(ctx, j, &grads->value);
  /* With fewer heads than threads, the small gradients get a pass that can split the queries. */
  SURE_TRY(run(ctx, j, NULL));
  return run(ctx, value_only, &grads->value);
}

static sure_status check_levels(sure_context *ctx, const sure_attention_problem *p) {
  for (int64_t l = 0; l < p->levels; l++)
    if (!sure_level_fits(sure_level_at(p, l), p->pixels))
      return sure_refuse_level(ctx, l, sure_level_at(p, l), p->pixels);
  return SURE_OK;
}

const sure_attention_kernels SURE_VARIANT(attention) = {check_levels, forward, backward};
