#include "tensors.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void *take(arena *memory, size_t bytes) {
  char *start = memory->count < MAX_BLOCKS ? malloc(bytes ? bytes : 1) : NULL;
  if (!start)
    abort();
  memory->blocks[memory->count++] = (block){start, bytes, 0};
  return memset(start, UNWRITTEN, bytes);
}

void release_all(arena *memory) {
  while (memory->count > 0)
    free(memory->blocks[--memory->count].start);
}

/* The shape of what is stored: 1 on a broadcast axis. */
static sure_tensor stored_part(const sure_tensor *t) {
  sure_tensor part = *t;
  for (int a = 0; a < t->ndim; a++)
    part.shape[a] = t->stride[a] ? t->shape[a] : sure_min(t->shape[a], 1);
  return part;
}

static void choose_broadcasts(sure_tensor *t, dice *d, bool freely, int64_t room) {
  int64_t stored = 1;
  for (int a = t->ndim - 1; a >= 0; a--) {
    const int64_t with_axis = sure_size_mul(stored, sure_max(t->shape[a], 1));
    t->stride[a] = with_axis <= room && !(freely && one_in(d, 3));
    stored = t->stride[a] ? with_axis : stored;
  }
}

static void choose_strides(sure_tensor *t, dice *d, bool odd, bool overlapping) {
  int order[SURE_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
  for (int a = odd && one_in(d, 2) ? t->ndim - 1 : 0; a > 0; a--) {
    const int other = (int)roll(d, a + 1), moved = order[a];
    order[a] = order[other], order[other] = moved;
  }
  int64_t stride = odd && one_in(d, 3) ? 2 : 1;
  for (int i = t->ndim - 1; i >= 0; i--) {
    const int a = order[i];
    if (!t->stride[a])
      continue;
    t->stride[a] = odd && one_in(d, 4) ? -stride : stride;
    if (!overlapping || one_in(d, 2))
      stride = stride * sure_max(t->shape[a], 1) + (odd && one_in(d, 4));
    if (t->shape[a] < 2 && odd && one_in(d, 4)) /* No element uses this stride. */
      t->stride[a] = PICK(d, int64_t, 0, 1, -5, INT32_MAX, SURE_MAX_ELEMENTS, -SURE_MAX_ELEMENTS);
  }
}

sure_tensor *new_tensor(arena *memory, dice *d, sure_dtype dtype, int ndim, const int64_t *shape,
                        layouts allowed, int64_t room) {
  sure_tensor *t = take(memory, sizeof *t);
  *t = sure_view(NULL, dtype, ndim, shape);
  const bool odd = allowed != DENSE && one_in(d, 3), repeats = odd && allowed == ANY_LAYOUT;
  choose_broadcasts(t, d, repeats && one_in(d, 4), room);
  choose_strides(t, d, odd, repeats && one_in(d, 8));
  const sure_tensor stored = stored_part(t);
  int64_t least, greatest;
  if (sure_numel(t) == 0) {
    t->data = one_in(d, 2) ? NULL : (char *)take(memory, 16) + 16;
  } else if (sure_reach(&stored, &least, &greatest)) {
    const int64_t size = sure_dtype_size(dtype);
    t->data = (char *)take(memory, (size_t)((greatest - least + 1) * size)) - least * size;
  }
  return t;
}

/* Rounds towards zero, and flushes what would be subnormal. */
static uint16_t half_bits(uint32_t single) {
  const uint32_t sign = single >> 16 & 0x8000, magnitude = single & 0x7FFFFFFF;
  if (magnitude >= 0x47800000)
    return (uint16_t)(sign | (magnitude > 0x7F800000 ? 0x7E00 : 0x7C00));
  return (uint16_t)(magnitude < 0x38800000 ? sign : sign | (magnitude - 0x38000000) >> 13);
}

static void store(char *at, sure_dtype dtype, double value) {
  const size_t size = (size_t)sure_dtype_size(dtype);
  const float singles[] = {(float)value, (float)-value};
  uint32_t bits;
  memcpy(&bits, singles, sizeof bits);
  if (dtype == SURE_F32 || dtype == SURE_C64) {
    memcpy(at, singles, size);
  } else if (dtype == SURE_F64 || dtype == SURE_C128) {
    memcpy(at, (const double[]){value, -value}, size);
  } else if (sure_dtype_in(dtype, SURE_HALVES)) {
    memcpy(at, &(uint16_t){dtype == SURE_F16 ? half_bits(bits) : (uint16_t)(bits >> 16)}, size);
  } else {
    const int64_t whole = fabs(value) < 0x1p63 ? (int64_t)value : value > 0 ? INT64_MAX : INT64_MIN;
    memcpy(at, &(int64_t){dtype == SURE_BOOL ? whole & 1 : whole}, size); /* Little-endian. */
  }
}

int64_t extreme_integer(dice *d) {
  if (one_in(d, 2))
    return roll(d, 12) - 3;
  if (one_in(d, 3))
    return PICK(d, int64_t, INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1, INT32_MIN);
  const int power = PICK(d, int, 8, 16, 20, 24, 26, 30, 31, 32, 40, 53, 56, 60, 62);
  return (INT64_C(1) << power) + roll(d, 3) - 1;
}

static double extreme_finite(dice *d) {
  const double size = PICK(d, double, 0, 1, 0.5, 1 - 0x1p-24, 1e-20, 1e-42, DBL_TRUE_MIN, 127,
                           65504, 0x1p24, 0x1p31, 0x1p63, 2e19, FLT_MAX, 2e154, DBL_MAX);
  return one_in(d, 2) ? -size : size;
}

double extreme_real(dice *d) {
  return one_in(d, 3) ? PICK(d, double, NAN, INFINITY, -INFINITY) : extreme_finite(d);
}

enum { REAL_STYLES = 12, INDEX_STYLES = 6 };

static double draw_real(dice *d, int64_t style, double scale, int64_t row) {
  const double plain = scale * (2 * fraction(d) - 1);
  switch (style) {
  case 5: /* Ties. */
    return (double)(roll(d, 5) - 2);
  case 6: /* Coincident points. */
    return one_in(d, 200) ? plain : scale;
  case 7: /* Points on a line. */
    return scale * (double)row / 16;
  case 8:
    return ldexp(plain, (int)roll(d, 24) - 12);
  case 9:
    return one_in(d, 4) ? extreme_finite(d) : plain;
  case 10:
    return one_in(d, 16) ? extreme_real(d) : plain;
  case 11:
    return fraction(d);
  default:
    return plain;
  }
}

static int64_t draw_index(dice *d, int64_t style, int64_t bound, double progress) {
  switch (style) {
  case 3: /* Nearly all alike. */
    return one_in(d, 20) ? roll(d, bound) : bound / 2;
  case 4:
    return (int64_t)(progress * (double)bound);
  case 5:
    return one_in(d, 2) ? sure_max(bound - 1, 0) : 0;
  default:
    return roll(d, bound);
  }
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void draw_box(double *row, int64_t width, dice *d, bool on_grid, int64_t labels) {
  for (int64_t i = 0; i < width; i++) {
    const double step = on_grid ? (double)(1 + roll(d, 4)) / 8 : 0.02 + 0.5 * fraction(d);
    row[i] = i < 2 ? step : i < 4 ? row[i - 2] + step : (double)roll(d, labels);
  }
}

static void draw_indices(double *row, int64_t width, dice *d, content kind, int64_t style,
                         int64_t bound) {
  const int64_t range = kind == OFFSETS ? sure_size_add(bound, 1) : bound;
  const int64_t padding_from = kind == PADDED && style % 2 ? roll(d, width + 1) : width;
  for (int64_t i = 0; i < width; i++) {
    row[i] = (double)draw_index(d, style, range, (double)i / (double)width);
    if (i >= padding_from || (kind == PADDED && (bound < 1 || (style == 2 && one_in(d, 4)))))
      row[i] = -1;
  }
  if (kind == SORTED || kind == OFFSETS)
    qsort(row, (size_t)width, sizeof *row, ascending);
  if (kind == OFFSETS)
    row[width - 1] = (double)bound, row[0] = 0;
}

static void draw_order(double *row, int64_t width, dice *d) {
  for (int64_t i = 0; i < width; i++) {
    const int64_t other = roll(d, i + 1);
    row[i] = row[other];
    row[other] = (double)i;
  }
}

void fill(const sure_tensor *t, dice *d, content kind, int64_t bound) {
  const int64_t style = roll(d, kind == REAL ? REAL_STYLES : INDEX_STYLES);
  const double scale =
      sure_dtype_in(t->dtype, SURE_INTEGERS) ? 100 : PICK(d, double, 1, 1, 3, 0.1, 40);
  dice bulk = split(d);
  const sure_tensor stored = stored_part(t);
  if (sure_numel(&stored) == 0)
    return;
  const int64_t width = t->ndim ? stored.shape[t->ndim - 1] : 1;
  double *row = calloc((size_t)width, sizeof *row);
  if (!row)
    abort();
  cursor c = {.at = t->data};
  for (int64_t r = 0, rows = sure_numel(&stored) / width; r < rows; r++) {
    if (kind == BOXES)
      draw_box(row, width, &bulk, style % 2, bound);
    else if (kind == ORDER)
      draw_order(row, width, &bulk);
    else if (kind >= INDEX)
      draw_indices(row, width, &bulk, kind, style, bound);
    for (int64_t i = 0; i < width; i++, advance(&c, &stored)) {
      if (kind == REAL)
        row[i] = draw_real(&bulk, style, scale, t->ndim > 1 ? r : i);
      else if (kind == UNIT || kind == POSITIVE)
        row[i] = (double)(roll(&bulk, 128) + (kind == POSITIVE)) / 128;
      store(c.at, t->dtype, row[i]);
    }
  }
  free(row);
}

void spoil_element(const sure_tensor *t, dice *d, int64_t bound) {
  if (sure_numel(t) == 0)
    return;
  char *at = t->data;
  for (int a = 0; a < t->ndim; a++)
    at += (one_in(d, 3) ? t->shape[a] - 1 : roll(d, t->shape[a])) * t->stride[a] *
          sure_dtype_size(t->dtype);
  if (!sure_dtype_in(t->dtype, SURE_INTEGERS))
    store(at, t->dtype, extreme_real(d));
  else
    memcpy(at, &(int64_t){one_in(d, 3) ? sure_size_add(bound, roll(d, 2)) : extreme_integer(d)},
           (size_t)sure_dtype_size(t->dtype));
}
