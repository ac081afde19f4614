/* The float32 GEMM of each instruction set, on row-major matrices, whose layout is the same for
 * all of them. test_deform.c covers float64 and the packed layout. */
#define SURE_FOR_BASELINE
#define SURE_ELEM_F32
#include "algo/gemm.h"

#include <math.h>

#include "harness.h"

enum { ROWS = 15, DEPTH = 7, COLUMNS = 144, LONGEST_VECTOR = 16 };

/* Small whole numbers, so that no sum is rounded. */
static float *whole_numbers(int64_t count) {
  float *values = uniform(SURE_F32, SHAPE(count), -9, 9)->data;
  for (int64_t i = 0; i < count; i++)
    values[i] = roundf(values[i]);
  return values;
}

static void check_product(sure_context *ctx, sure_gemm_args args, const float *before) {
  memcpy(args.c.data, before, sizeof(float[ROWS][COLUMNS]));
  SURE_KERNELS(ctx, gemm, SURE_F32)->multiply(&args);
  for (int64_t i = 0; i < ROWS; i++)
    for (int64_t j = 0; j < COLUMNS; j++) {
      const bool in_product = i < args.m && j < args.n;
      const bool in_padding =
          i < args.m && j >= args.n && j < sure_round_up(args.n, LONGEST_VECTOR);
      float expected = in_product && !args.accumulate ? 0 : before[i * COLUMNS + j];
      for (int64_t k = 0; in_product && k < args.k; k++)
        expected +=
            args.a[i * args.a_row_stride + k * args.a_column_stride] * args.b.data[k * COLUMNS + j];
      CHECK(in_padding || args.c.data[i * COLUMNS + j] == expected);
    }
}

TEST(every_edge_of_the_register_block_matches_the_triple_loop) {
  const float *before = whole_numbers(ROWS * COLUMNS);
  sure_gemm_args args = {.a = whole_numbers(ROWS * DEPTH),
                         .b = sure_gemm_row_major(whole_numbers(DEPTH * COLUMNS), COLUMNS),
                         .c = sure_gemm_row_major(whole_numbers(ROWS * COLUMNS), COLUMNS)};
  for (args.m = 0; args.m <= ROWS; args.m++)
    for (args.n = 0; args.n <= COLUMNS; args.n += 9)
      for (int form = 0; form < 8; form++) {
        const bool transposed = form & 1;
        args.a_row_stride = transposed ? 1 : DEPTH;
        args.a_column_stride = transposed ? ROWS : 1;
        args.accumulate = form & 2;
        args.k = form & 4 ? DEPTH : 0;
        check_product(ctx, args, before);
      }
}

TEST(indirect_rows_are_gathered_and_scattered_and_may_repeat) {
  enum { PAIRS = 23 };
  const float *a = whole_numbers(ROWS * DEPTH), *a_rows[PAIRS];
  float *b = whole_numbers(DEPTH * COLUMNS), *c = whole_numbers(ROWS * COLUMNS), *c_rows[PAIRS];
  float *expected = memcpy(whole_numbers(ROWS * COLUMNS), c, sizeof(float[ROWS][COLUMNS]));
  for (int64_t i = 0; i < PAIRS; i++) {
    const int64_t from = i * 7 % ROWS, to = i / 2 * 4 % ROWS;
    a_rows[i] = a + from * DEPTH;
    c_rows[i] = c + to * COLUMNS;
    for (int64_t j = 0; j < COLUMNS; j++)
      for (int64_t k = 0; k < DEPTH; k++)
        expected[to * COLUMNS + j] += a_rows[i][k] * b[k * COLUMNS + j];
  }
  SURE_KERNELS(ctx, gemm, SURE_F32)
      ->multiply(&(sure_gemm_args){.m = PAIRS,
                                   .n = COLUMNS,
                                   .k = DEPTH,
                                   .a_rows = a_rows,
                                   .a_column_stride = 1,
                                   .b = sure_gemm_row_major(b, COLUMNS),
                                   .c_rows = c_rows,
                                   .accumulate = true});
  for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++)
    CHECK(c[i] == expected[i]);
}
