/* The kernels of rows.h: conversion, copying, and the scans behind the value checks. */
#include "runtime/rows.h"
#include "simd/simd.h"

enum { BATCH = 256 };

static int64_t saturate(double value) {
  if (value >= 0x1p63)
    return INT64_MAX;
  return value >= -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

static void read_converted(const void *row, int64_t stride, int64_t count, sure_dtype as,
                           void *buffer) {
  if (as == SURE_REAL_DTYPE) {
    sure_read_row(buffer, row, stride, count);
    return;
  }
  for (int64_t first = 0; first < count; first += BATCH) {
    const int64_t n = sure_min(BATCH, count - first);
    sure_real values[BATCH];
    sure_read_row(values, (const sure_elem *)row + first * stride, stride, n);
    if (as == SURE_F32)
      for (int64_t i = 0; i < n; i++)
        ((float *)buffer)[first + i] = (float)values[i];
    else if (as == SURE_F64)
      for (int64_t i = 0; i < n; i++)
        ((double *)buffer)[first + i] = (double)values[i];
    else
      for (int64_t i = 0; i < n; i++)
        ((int64_t *)buffer)[first + i] = saturate((double)values[i]);
  }
}

SURE_INLINE sure_real from_float(double value) {
  return SURE_IS_FLOAT ? (sure_real)value : (sure_real)saturate(value);
}

static void write_converted(void *row, int64_t stride, int64_t count, sure_dtype from,
                            const void *buffer) {
  if (from == SURE_REAL_DTYPE) {
    sure_write_row(row, stride, buffer, count);
    return;
  }
  for (int64_t first = 0; first < count; first += BATCH) {
    const int64_t n = sure_min(BATCH, count - first);
    sure_real values[BATCH];
    if (from == SURE_F32)
      for (int64_t i = 0; i < n; i++)
        values[i] = from_float(((const float *)buffer)[first + i]);
    else if (from == SURE_F64)
      for (int64_t i = 0; i < n; i++)
        values[i] = from_float(((const double *)buffer)[first + i]);
    else
      for (int64_t i = 0; i < n; i++)
        values[i] = (sure_real)((const int64_t *)buffer)[first + i];
    sure_write_row((sure_elem *)row + first * stride, stride, values, n);
  }
}

static void copy(void *to, int64_t to_stride, const void *from, int64_t from_stride,
                 int64_t count) {
  sure_copy_row(to, to_stride, from, from_stride, count);
}

#if SURE_IS_FLOAT

static int64_t find_special(const void *row, int64_t stride, int64_t count, bool allow_infinity) {
  const sure_vec limit = sure_splat(allow_infinity ? SURE_REAL_TOP : SURE_REAL_MAX);
  for (int64_t first = 0; first < count; first += SURE_LANES) {
    const sure_elem *at = (const sure_elem *)row + first * stride;
    const sure_vec values = sure_load_strided(at, stride, sure_min(SURE_LANES, count - first));
    const unsigned special = sure_bits(sure_le(sure_abs(values), limit)) ^ SURE_ALL_LANES;
    if (SURE_UNLIKELY(special))
      return first + __builtin_ctz(special);
  }
  return count;
}

#define DTYPE_SPECIFIC .find_special = find_special

#else

/* A plain loop, so that the compiler vectorises it in lanes as narrow as the dtype. */
SURE_INLINE void summarise_with_stride(const sure_elem *row, int64_t stride, int64_t count,
                                       sure_index_summary *summary) {
  sure_elem least = row[0], greatest = row[0], decreases = 0;
  for (int64_t i = 1; i < count; i++) {
    const sure_elem value = row[i * stride];
    least = value < least ? value : least;
    greatest = value > greatest ? value : greatest;
    decreases |= (sure_elem)(value < row[(i - 1) * stride]);
  }
  summary->least = sure_min(summary->least, least);
  summary->greatest = sure_max(summary->greatest, greatest);
  summary->sorted &= !decreases;
}

static void summarise(const void *row, int64_t stride, int64_t count, sure_index_summary *summary) {
  if (stride == 1)
    summarise_with_stride(row, 1, count, summary);
  else
    summarise_with_stride(row, stride, count, summary);
}

SURE_INLINE void read_indices_with_stride(const sure_elem *restrict row, int64_t stride,
                                          int64_t count, sure_dtype as, void *restrict buffer) {
  if (as == SURE_I64)
    for (int64_t i = 0; i < count; i++)
      ((int64_t *)buffer)[i] = (int64_t)row[i * stride];
  else
    for (int64_t i = 0; i < count; i++)
      ((int32_t *)buffer)[i] = (int32_t)sure_max(INT32_MIN, sure_min(row[i * stride], INT32_MAX));
}

static void read_indices(const void *row, int64_t stride, int64_t count, sure_dtype as,
                         void *buffer) {
  if (stride == 1)
    read_indices_with_stride(row, 1, count, as, buffer);
  else
    read_indices_with_stride(row, stride, count, as, buffer);
}

#define DTYPE_SPECIFIC .summarise = summarise, .read_indices = read_indices

#endif

const sure_rows_kernels SURE_VARIANT(rows) = {
    .read = read_converted, .write = write_converted, .copy = copy, DTYPE_SPECIFIC};
