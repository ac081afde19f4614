/* upfirdn2d on the CPU, in polyphase form: the inserted zeros are never stored or multiplied.
 *
 * A task owns a tile of one output plane. It first fills lines, which are rows in the cache with
 * zeros beyond the image's edges, and then filters those along x.
 *
 *     separable    The kernel is an outer product. A line is the input filtered along y, for one
 *                  output row.
 *     otherwise    A line is an input row, and an output row sums over several.
 *
 * Small planes take small_planes.inc instead. */
#include "check/values.h"
#include "ops/filters/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/pacer.h"
#include "simd/pieces.h"

#include "ops/filters/cpu/small_planes.inc"

enum {
  LINE = 2048,            /* Pixels or outputs along a tile, at most. */
  TILE = 4096,            /* Elements in a tile's lines. */
  MAX_ROW_WORK = 1 << 26, /* Multiplications for one row of a tile, so that a task can stop. */
  SLACK = 4 * SURE_LANES, /* What a line's last vectors may read beyond it. */
};

typedef struct {
  sure_context *ctx;
  const sure_upfirdn_problem *p;
  sure_elem *out;
  const sure_real *taps;     /* [kh, kw], or the factor along x. */
  const sure_real *vertical; /* The factor along y, or NULL if there is none. */
  int64_t period, advance;   /* After `period` outputs the taps repeat, `advance` pixels on. */
  int64_t rows, columns, bands, strips; /* A tile's size, and their number down and across. */
  int64_t pitch, lines;                 /* Of a worker's buffer. */
  sure_real *buffers;
} filter_job;

/* The terms of outputs that share their taps: weights[r * row_step + t * tap_step] multiplies
 * pixels[r * pitch + t], for the first of those outputs. */
typedef struct {
  const sure_real *pixels, *weights;
  int64_t rows, taps, pitch, row_step, tap_step;
} phase;

SURE_INLINE sure_vec load_spaced(const sure_real *from, int64_t spacing, int64_t count) {
  if (spacing == 1)
    return sure_load_real(from);
  if (spacing == 2)
    return sure_alternate_lanes(sure_load_real(from), sure_load_real(from + SURE_LANES), 0);
  sure_real lanes[SURE_LANES] = {0};
  for (int64_t i = 0; i < count; i++)
    lanes[i] = from[i * spacing];
  return sure_load_real(lanes);
}

/* Sets `vectors` sums to the phase's outputs from number `first`, whose pixels lie `spacing` apart.
 * Only `count` lanes need be right. */
SURE_INLINE void filter_vectors(const phase *f, int64_t first, int64_t spacing, int64_t count,
                                int vectors, sure_vec *sums) {
  SURE_UNROLL for (int v = 0; v < vectors; v++) sums[v] = sure_splat(0);
  for (int64_t r = 0; r < f->rows; r++) {
    const sure_real *pixels = f->pixels + r * f->pitch + first * spacing;
    for (int64_t t = 0; t < f->taps; t++) {
      const sure_vec weight = sure_splat(f->weights[r * f->row_step + t * f->tap_step]);
      SURE_UNROLL for (int v = 0; v < vectors; v++) {
        const sure_vec values = load_spaced(pixels + t + v * SURE_LANES * spacing, spacing, count);
        sums[v] = sure_fma(weight, values, sums[v]);
      }
    }
  }
}

/* For one phase, and a constant spacing of 1 or 2. */
SURE_INLINE void filter_dense(sure_elem *out, int64_t count, phase f, int64_t spacing) {
  sure_vec sums[4];
  int64_t i = 0;
  for (; i + 4 * SURE_LANES <= count; i += 4 * SURE_LANES) {
    filter_vectors(&f, i, spacing, SURE_LANES, 4, sums);
    SURE_UNROLL for (int v = 0; v < 4; v++) sure_store(out + i + v * SURE_LANES, sums[v]);
  }
  for (; i < count; i += SURE_LANES) {
    filter_vectors(&f, i, spacing, SURE_LANES, 1, sums);
    sure_store_strided(out + i, 1, sums[0], sure_min(SURE_LANES, count - i));
  }
}

/* For two phases that alternate. */
SURE_INLINE void filter_doubled(sure_elem *out, int64_t count, phase even, phase odd) {
  for (int64_t i = 0; i < count; i += 4 * SURE_LANES) {
    sure_vec evens[2], odds[2];
    filter_vectors(&even, i / 2, 1, SURE_LANES, 2, evens);
    filter_vectors(&odd, i / 2, 1, SURE_LANES, 2, odds);
    SURE_UNROLL for (int v = 0; v < 4; v++) {
      const int64_t at = i + v * SURE_LANES;
      if (at < count)
        sure_store_strided(out + at, 1, sure_zip_half(evens[v / 2], odds[v / 2], v % 2),
                           sure_min(SURE_LANES, count - at));
    }
  }
}

/* The outputs [first, first + count) of each row, and the pixels [left, left + span) under them. */
typedef struct {
  int64_t first, count, left, span;
  sure_fir_taps taps[2]; /* Of the first two outputs. */
} strip;

/* `f` starts at the line's first pixel and the kernel's first column. */
SURE_INLINE phase along_x(phase f, const strip *s, sure_fir_taps taps) {
  f.taps = taps.count;
  if (taps.count) {
    f.pixels += taps.pixel - s->left;
    f.weights += taps.tap;
  }
  return f;
}

static void filter_row(const filter_job *job, const strip *s, const phase *rows, sure_elem *out) {
  const phase first = along_x(*rows, s, s->taps[0]);
  if (job->period == 1 && job->advance == 1) {
    filter_dense(out, s->count, first, 1);
  } else if (job->period == 1 && job->advance == 2) {
    filter_dense(out, s->count, first, 2);
  } else if (job->period == 2 && job->advance == 1) {
    filter_doubled(out, s->count, first, along_x(*rows, s, s->taps[1]));
  } else {
    for (int64_t k = 0; k < sure_min(job->period, s->count); k++) {
      const phase f = along_x(*rows, s, sure_fir_taps_of(&job->p->x, s->first + k));
      const int64_t count = sure_ceil_div(s->count - k, job->period);
      for (int64_t i = 0; i < count; i += SURE_LANES) {
        sure_vec sum;
        filter_vectors(&f, i, job->advance, sure_min(SURE_LANES, count - i), 1, &sum);
        sure_store_strided(out + k + i * job->period, job->period, sum,
                           sure_min(SURE_LANES, count - i));
      }
    }
  }
}

/* to[i] = the sum over r < rows of weights[r * step] * from[r * stride + i]. It may write zeros to
 * the rest of the last vector. */
static void sum_rows(sure_real *to, const sure_elem *from, int64_t stride, int64_t count,
                     const sure_real *weights, int64_t step, int64_t rows) {
  int64_t i = 0;
  for (; i + 4 * SURE_LANES <= count; i += 4 * SURE_LANES) {
    sure_vec sums[4] = {{0}};
    for (int64_t r = 0; r < rows; r++) {
      const sure_vec weight = sure_splat(weights[r * step]);
      SURE_UNROLL for (int v = 0; v < 4; v++) {
        sums[v] = sure_fma(weight, sure_load(from + r * stride + i + v * SURE_LANES), sums[v]);
      }
    }
    SURE_UNROLL for (int v = 0; v < 4; v++) sure_store_real(to + i + v * SURE_LANES, sums[v]);
  }
  for (; i < count; i += SURE_LANES) {
    sure_vec sum = sure_splat(0);
    for (int64_t r = 0; r < rows; r++)
      sum = sure_fma(sure_splat(weights[r * step]),
                     sure_load_strided(from + r * stride + i, 1, sure_min(SURE_LANES, count - i)),
                     sum);
    sure_store_real(to + i, sum);
  }
}

static strip strip_at(const filter_job *job, int64_t number) {
  const sure_fir_axis *ax = &job->p->x;
  strip s = {.first = number * job->columns};
  s.count = sure_min(job->columns, ax->out - s.first);
  s.taps[0] = sure_fir_taps_of(ax, s.first);
  s.taps[1] = sure_fir_taps_of(ax, s.first + 1);
  const sure_fir_taps last = sure_fir_taps_of(ax, s.first + s.count - 1);
  s.left = s.taps[0].pixel;
  s.span = last.pixel + last.count - s.left;
  return s;
}

static void filter_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  const filter_job *job = arg;
  const sure_tensor *input = &job->p->input;
  const sure_fir_axis *ay = &job->p->y, *ax = &job->p->x;
  const int64_t stride = ay->size > 1 ? input->stride[2] : 0;
  sure_real *lines = job->buffers + worker * job->lines * job->pitch;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  strip s = {0};
  for (int64_t item = begin; item < end; item++) {
    const int64_t band = item / job->strips % job->bands, plane = item / job->strips / job->bands;
    if (item == begin || job->strips > 1) { /* Tiles of one strip have their zeros in one place. */
      s = strip_at(job, item % job->strips);
      memset(lines, 0, (size_t)(job->lines * job->pitch) * sizeof *lines);
    }
    const int64_t top = band * job->rows, rows = sure_min(job->rows, ay->out - top);
    const int64_t from = sure_max(s.left, 0), count = sure_min(s.left + s.span, ax->size) - from;
    const sure_elem *pixels = (const sure_elem *)input->data +
                              plane / input->shape[1] * input->stride[0] +
                              plane % input->shape[1] * input->stride[1];
    const int64_t first = sure_max(0, sure_fir_taps_of(ay, top).pixel);
    if (count > 0 && job->vertical) {
      for (int64_t r = 0; r < rows && !sure_must_stop(&pace, ay->kernel * count / SURE_LANES);
           r++) {
        const sure_fir_taps taps = sure_fir_taps_on_image(ay, top + r);
        sum_rows(lines + r * job->pitch + (from - s.left), pixels + taps.pixel * stride + from,
                 stride, count, job->vertical + taps.tap, ay->up, taps.count);
      }
    } else if (count > 0) {
      const sure_fir_taps last = sure_fir_taps_of(ay, top + rows - 1);
      for (int64_t y = first; y < sure_min(last.pixel + last.count, ay->size); y++)
        sure_read_row(lines + (y - first) * job->pitch + (from - s.left),
                      pixels + y * stride + from, 1, count);
    }
    for (int64_t r = 0; r < rows; r++) {
      phase f = {lines, job->taps, 1, 0, job->pitch, ay->up * ax->kernel, ax->up};
      if (job->vertical) {
        f.pixels += r * job->pitch;
      } else {
        const sure_fir_taps taps = sure_fir_taps_on_image(ay, top + r);
        f.pixels += sure_max(0, taps.pixel - first) * job->pitch;
        f.weights += taps.tap * ax->kernel;
        f.rows = taps.count;
      }
      if (sure_must_stop(&pace, (1 + f.rows * ax->kernel) * (1 + s.count / SURE_LANES)))
        return;
      filter_row(job, &s, &f, job->out + (plane * ay->out + top + r) * ax->out + s.first);
    }
  }
}

/* If `taps` is an outer product up to rounding, sets `factors` to its column and then its row. */
static bool factorise(const sure_real *taps, int64_t height, int64_t width, sure_real *factors) {
  int64_t pivot = 0;
  for (int64_t i = 1; i < height * width; i++)
    if (fabs((double)taps[i]) > fabs((double)taps[pivot]))
      pivot = i;
  sure_real *row = factors + height;
  for (int64_t y = 0; y < height; y++)
    factors[y] = taps[y * width + pivot % width];
  for (int64_t x = 0; x < width; x++)
    row[x] = taps[pivot / width * width + x] / taps[pivot];
  for (int64_t y = 0; y < height; y++)
    for (int64_t x = 0; x < width; x++) {
      const double tap = (double)taps[y * width + x];
      const double error = fabs((double)factors[y] * (double)row[x] - tap);
      if (!(error <= 4 * (double)SURE_REAL_EPSILON * fabs(tap)))
        return false;
    }
  return true;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  while (b) {
    const int64_t rest = a % b;
    a = b, b = rest;
  }
  return a;
}

/* At most this many pixels lie under `count` consecutive outputs. */
static int64_t span_of(const sure_fir_axis *axis, int64_t count) {
  return ((count - 1) * axis->down + axis->kernel) / axis->up + 1;
}

static void cut_into_tiles(filter_job *job) {
  const sure_fir_axis *ay = &job->p->y, *ax = &job->p->x;
  const int64_t divisor = greatest_common_divisor(ax->up, ax->down);
  job->period = ax->up / divisor, job->advance = ax->down / divisor;
  const int64_t most = sure_min(LINE * sure_min(ax->up, ax->down) / ax->down,
                                MAX_ROW_WORK / (ay->kernel * ax->kernel));
  job->columns = sure_ceil_div(ax->out, sure_ceil_div(ax->out, sure_max(1, most)));
  job->strips = sure_ceil_div(ax->out, job->columns);
  job->pitch = sure_round_up(span_of(ax, job->columns), SURE_LANES) + SLACK;
  const int64_t lines = sure_max(job->vertical ? 1 : 8, TILE / job->pitch);
  job->rows = job->vertical ? lines : sure_max(1, lines * sure_min(ay->up, ay->down) / ay->down);
  job->rows = sure_min(job->rows, ay->out);
  job->bands = sure_ceil_div(ay->out, job->rows);
  job->lines = job->vertical ? job->rows : sure_min(span_of(ay, job->rows), ay->size);
}

static sure_status run(sure_context *ctx, const sure_upfirdn_problem *p, const sure_tensor *out) {
  sure_tensor taps;
  sure_real *factors;
  SURE_TRY(sure_snapshot(ctx, &p->taps, SURE_REAL_DTYPE, &taps));
  if (has_small_planes(p, out->shape[0] * out->shape[1]))
    return run_on_small_planes(ctx, p, taps.data, out);
  SURE_TRY(SURE_SCRATCH(ctx, factors, p->y.kernel + p->x.kernel));
  filter_job job = {.ctx = ctx, .p = p, .out = out->data, .taps = taps.data};
  if (factorise(taps.data, p->y.kernel, p->x.kernel, factors))
    job.vertical = factors, job.taps = factors + p->y.kernel;
  cut_into_tiles(&job);
  const int64_t items = out->shape[0] * out->shape[1] * job.bands * job.strips;
  const int64_t terms = job.vertical ? p->y.kernel + p->x.kernel : p->y.kernel * p->x.kernel;
  const double item_ns =
      (double)job.rows * (20 + (double)sure_max(job.columns, job.pitch) * 0.04 * (double)terms);
  const int64_t workers = sure_workers(ctx, items, item_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.buffers, sure_size_mul(workers * job.lines, job.pitch)));
  return sure_parallel_for(ctx, items, item_ns, filter_tiles, &job);
}

const sure_upfirdn_kernels SURE_VARIANT(upfirdn) = {.run = run};
