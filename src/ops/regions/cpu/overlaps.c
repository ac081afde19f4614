/* box_overlaps on the CPU, with the second boxes in the vector lanes. */
#include "ops/regions/kernels.h"
#include "runtime/parallel.h"

/* It needs the enums. */
#include "ops/regions/box_formulas.h"

enum { SPAN = 1024 }; /* The second boxes of one item, which stay in the cache. */

/* Aligned boxes are one row of the result, in which each lane has a first box of its own. */
static void compare_spans(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const sure_overlaps_problem p = *(const sure_overlaps_problem *)arg;
  const sure_real *rows = p.rows.data, *columns = p.columns.data;
  const bool aligned = p.out.ndim == 1;
  const int64_t width = p.columns.shape[1], height = aligned ? 1 : p.rows.shape[0];
  for (int64_t item = begin; item < end; item++) {
    const int64_t row = item % height, first = item / height * SPAN;
    sure_vec a[4], b[4];
    SURE_UNROLL for (int c = 0; c < 4; c++) a[c] = sure_splat(rows[row * 4 + c]);
    for (int64_t i = first; i < sure_min(first + SPAN, width); i += SURE_LANES) {
      const int64_t n = sure_min(SURE_LANES, width - i);
      SURE_UNROLL for (int c = 0; c < 4; c++) {
        a[c] = aligned ? sure_load_strided(rows + i * 4 + c, 4, n) : a[c];
        b[c] = sure_load_strided(columns + c * width + i, 1, n);
      }
      sure_store_strided((sure_real *)p.out.data + row * width + i, 1,
                         sure_overlap_of(a, b, p.base, p.pixels), n);
    }
  }
}

static sure_status compare(sure_context *ctx, const sure_overlaps_problem *p) {
  const int64_t width = p->columns.shape[1], height = sure_numel(&p->out) / width;
  return sure_parallel_for(ctx, height * sure_ceil_div(width, SPAN),
                           10 + 0.5 * (double)sure_min(width, SPAN), compare_spans, p);
}

const sure_overlaps_kernels SURE_VARIANT(overlaps) = {compare};
