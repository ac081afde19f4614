/* What pixel_nms does before and after the detect family's NMS. Both take far less time than it. */
#include "ops/regions/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "simd/simd.h"

static sure_status include_last_pixel(sure_context *ctx, const sure_tensor *boxes) {
  sure_real *box = boxes->data;
  for (int64_t i = 0; i < boxes->shape[0]; i++, box += 4) {
    box[2] += 1;
    box[3] += 1;
  }
  return sure_poll(ctx);
}

static sure_status sort_indices(sure_context *ctx, const sure_tensor *indices, int64_t bound) {
  const int64_t words = sure_ceil_div(bound, 64);
  int64_t *values = indices->data;
  uint64_t *is_present;
  SURE_TRY(SURE_SCRATCH(ctx, is_present, words));
  memset(is_present, 0, (size_t)words * sizeof *is_present);
  for (int64_t i = 0; i < indices->shape[0]; i++)
    is_present[values[i] / 64] |= UINT64_C(1) << values[i] % 64;
  for (int64_t word = 0; word < words; word++)
    for (uint64_t bits = is_present[word]; bits; bits &= bits - 1)
      *values++ = word * 64 + __builtin_ctzll(bits);
  return SURE_OK;
}

const sure_pixel_boxes_kernels SURE_VARIANT(pixel_boxes) = {include_last_pixel, sort_indices};
