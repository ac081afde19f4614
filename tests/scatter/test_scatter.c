#include <math.h>

#include "harness.h"

static const sure_dtype reals[] = {SURE_U8,  SURE_I8,   SURE_I16, SURE_I32, SURE_I64,
                                   SURE_F16, SURE_BF16, SURE_F32, SURE_F64};

TEST(max_with_an_index_per_element) {
  const sure_tensor *index = TENSOR(SURE_I64, SHAPE(2, 5), 4, 5, 4, 2, 3, 0, 0, 2, 2, 1);
  for (size_t i = 0; i < sizeof reals / sizeof *reals; i++) {
    const sure_tensor *src = TENSOR(reals[i], SHAPE(2, 5), 2, 0, 1, 4, 3, 0, 2, 1, 3, 4);
    sure_tensor out = {0}, arg = {0};
    CHECK_OK(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, -1, NULL, SURE_REDUCE_MAX, NULL,
                               &out, &arg));
    CHECK_VALUES(&out, 0, 0, 0, 4, 3, 2, 0, 2, 4, 3, 0, 0, 0);
    CHECK_VALUES(&arg, 0, 5, 5, 3, 4, 0, 1, 1, 4, 3, 5, 5, 5);
  }
}

static bool is_ranked(sure_reduce reduce) {
  return reduce == SURE_REDUCE_MIN || reduce == SURE_REDUCE_MAX;
}

/* Reduces rows one at a time. `initial` may be NULL. */
static void reduce_plainly(const sure_tensor *src, const sure_tensor *index, sure_reduce reduce,
                           const sure_tensor *initial, const sure_tensor *out,
                           const sure_tensor *arg) {
  const int64_t rows = src->shape[0], channels = src->shape[1];
  const sure_tensor *counts = zeros(SURE_I64, 2, out->shape);
  for (int64_t cell = 0; cell < count_of(out); cell++) {
    set(out, cell, initial ? get(initial, cell) : reduce == SURE_REDUCE_MUL && rows > 0);
    set(arg, cell, (double)rows);
  }
  for (int64_t i = 0; i < count_of(src); i++) {
    const int64_t row = i / channels, cell = (int64_t)get(index, row) * channels + i % channels;
    const double x = get(src, i), old = get(out, cell), seen = get(counts, cell);
    set(counts, cell, seen + 1);
    if (!is_ranked(reduce)) {
      set(out, cell, reduce == SURE_REDUCE_MUL ? old * x : old + x);
    } else if ((seen == 0 && !initial) || (reduce == SURE_REDUCE_MIN ? x < old : x > old)) {
      set(out, cell, x);
      set(arg, cell, (double)row);
    }
  }
  for (int64_t cell = 0; reduce == SURE_REDUCE_MEAN && cell < count_of(out); cell++)
    set(out, cell, get(out, cell) / fmax(get(counts, cell), 1));
}

static void check_reductions(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                             int64_t slots) {
  for (sure_reduce reduce = SURE_REDUCE_SUM; reduce <= SURE_REDUCE_MUL; reduce++) {
    const bool ranked = is_ranked(reduce);
    const double tolerance = reduce == SURE_REDUCE_SUM ? 0.05 : 1e-3;
    const sure_tensor *values = zeros(SURE_F64, SHAPE(slots, src->shape[1]));
    const sure_tensor *winners = zeros(SURE_I64, 2, values->shape);
    reduce_plainly(src, index, reduce, NULL, values, winners);
    sure_tensor out = {0}, *arg = ranked ? scrambled(winners) : NULL;
    CHECK_OK(
        sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, &slots, reduce, NULL, &out, arg));
    CHECK(all_close(&out, values, tolerance));
    CHECK(!ranked || all_close(arg, winners, 0));
    sure_tensor alone = {0};
    CHECK_OK(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, NULL, reduce, NULL, &alone,
                               NULL));
    /* On a GPU, the order of atomic sums varies. */
    CHECK(all_close(&alone, &out, mirrored() && !ranked ? tolerance : 0));
  }
}

TEST(every_path_agrees_with_a_plain_loop) {
  /* Rows, channels, slots: short, long and many slots; one channel, a few, and over a tile. */
  const int64_t cases[][3] = {{300, 1, 50},  {70000, 1, 2}, {300, 3, 7},     {1500, 150, 2},
                              {20000, 5, 9}, {300, 16, 7},  {20001, 1, 9000}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const int64_t rows = cases[i][0], slots = cases[i][2];
    const sure_tensor *src = uniform(SURE_F32, SHAPE(rows, cases[i][1]), 0.999, 1.001);
    const sure_tensor *index = zeros(SURE_I32, SHAPE(rows));
    for (int64_t e = 0; e < rows; e++)
      set(index, e, floor((double)(e * slots) / (double)rows));
    check_reductions(ctx, src, index, slots);
    for (int64_t e = 0; e < rows; e++)
      set(index, e, (double)(e % slots));
    check_reductions(ctx, src, scrambled(index), slots);
  }
}

/* Into a new result, then onto `initial`, and then onto `initial` in place. */
static void check_updates(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                          int64_t slots, sure_reduce reduce) {
  const sure_tensor *values = zeros(SURE_F64, SHAPE(slots, src->shape[1]));
  const sure_tensor *winners = zeros(SURE_I64, 2, values->shape);
  sure_tensor *old = uniform(SURE_F32, 2, values->shape, 0.5, 1.5), fresh = {0}, updated = {0};
  const sure_tensor *initials[] = {NULL, old, old};
  sure_tensor *outs[] = {&fresh, &updated, old};
  for (int i = 0; i < 3; i++) {
    /* Asking for the winners changes the strategy, so the last call goes without. */
    sure_tensor found = {0}, *arg = is_ranked(reduce) && i < 2 ? &found : NULL;
    if (i < 2)
      reduce_plainly(src, index, reduce, initials[i], values, winners);
    CHECK_OK(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, &slots, reduce, initials[i],
                               outs[i], arg));
    CHECK(all_close(outs[i], values, 1e-4));
    CHECK(!arg || all_close(arg, winners, 0));
  }
}

TEST(every_path_for_more_slots_than_rows) {
  /* Rows, channels, slots: no rows; occupied slots renumbered; empty ones skipped; and threads that
   * each take a range of the slots, for a table and for `out` itself. */
  const int64_t cases[][3] = {
      {0, 3, 5}, {10, 3, 200}, {50, 40, 300}, {9000, 1, 66000}, {15000, 12, 16000}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const int64_t slots = cases[i][2];
    const sure_tensor *src = uniform(SURE_F32, 2, cases[i], 0.5, 1.5);
    for (sure_reduce reduce = SURE_REDUCE_SUM; reduce <= SURE_REDUCE_MUL; reduce++) {
      const sure_dtype dtype = reduce % 2 ? SURE_I32 : SURE_I64;
      check_updates(ctx, src, uniform(dtype, 1, cases[i], 0, (double)slots), slots, reduce);
    }
  }
}

TEST(old_contents_take_part_in_place) {
  const sure_tensor *src = TENSOR(SURE_I32, SHAPE(3), -3, -4, 5);
  const sure_tensor *index = TENSOR(SURE_I64, SHAPE(3), 0, 0, 2);
  sure_tensor *out = scrambled(TENSOR(SURE_I32, SHAPE(3), 2, 9, 7)), arg = {0};
  CHECK_OK(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, NULL, SURE_REDUCE_MEAN, out,
                             out, NULL));
  CHECK_VALUES(out, 0, -3, 9, 12);
  CHECK_OK(
      sure_reduce_slots(ctx, src, index, SURE_SLOTS_COO, 0, NULL, SURE_REDUCE_MIN, out, out, &arg));
  CHECK_VALUES(out, 0, -4, 9, 5);
  CHECK_VALUES(&arg, 0, 1, 3, 2);
}

TEST(offsets_may_leave_positions_out) {
  const sure_tensor *src = TENSOR(SURE_F64, SHAPE(5, 2), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
  const sure_tensor *offsets = TENSOR(SURE_I32, SHAPE(4), 1, 3, 3, 4);
  sure_tensor sums = {0}, spread = {0}, kept = {0};
  CHECK_OK(sure_reduce_slots(ctx, src, offsets, SURE_SLOTS_CSR, 0, NULL, SURE_REDUCE_SUM, NULL,
                             &sums, NULL));
  CHECK_VALUES(&sums, 0, 8, 10, 0, 0, 7, 8);
  CHECK_OK(sure_gather_slots(ctx, &sums, offsets, SURE_SLOTS_CSR, 0, NULL, NULL, &spread));
  CHECK_VALUES(&spread, 0, 0, 0, 8, 10, 8, 10, 7, 8);
  CHECK_OK(sure_gather_slots(ctx, &sums, offsets, SURE_SLOTS_CSR, 0, NULL, src, &kept));
  CHECK_VALUES(&kept, 0, 1, 2, 8, 10, 8, 10, 7, 8, 9, 10);
}

TEST(gather_and_winners) {
  const sure_tensor *src = TENSOR(SURE_F16, SHAPE(2, 2), 1, 2, 3, 4);
  const sure_tensor *arg = TENSOR(SURE_I64, SHAPE(2, 2), 2, 3, 0, 1);
  sure_tensor rows = {0}, placed = {0}, taken = {0};
  CHECK_OK(sure_gather_slots(ctx, src, TENSOR(SURE_I64, SHAPE(3), 1, 0, 1), SURE_SLOTS_COO, 0, NULL,
                             NULL, &rows));
  CHECK_VALUES(&rows, 0, 3, 4, 1, 2, 3, 4);
  CHECK_OK(sure_place_winners(ctx, src, arg, 0, 3, &placed));
  CHECK_VALUES(&placed, 0, 3, 0, 0, 4, 1, 0);
  CHECK_OK(sure_take_winners(ctx, &placed, arg, 0, &taken));
  CHECK_VALUES(&taken, 0, 1, 0, 3, 4);
}

TEST(moments_of_narrow_and_wide_rows) {
  const sure_tensor *index = TENSOR(SURE_I64, SHAPE(3), 2, 0, 2);
  const double total = log(exp(1) + exp(3));
  for (int64_t channels = 1; channels <= 19; channels += 18) {
    sure_tensor src = *TENSOR(SURE_F64, SHAPE(3, 1), 1, 5, 3);
    src.shape[1] = channels;
    src.stride[1] = 0;
    sure_tensor out[4] = {0};
    CHECK_OK(sure_softmax_slots(ctx, &src, index, 0, NULL, false, 0, &out[0]));
    CHECK_OK(sure_softmax_slots(ctx, &src, index, 0, NULL, true, 0, &out[1]));
    CHECK_OK(sure_logsumexp_slots(ctx, &src, index, 0, NULL, 0, NULL, &out[2]));
    CHECK_OK(sure_std_slots(ctx, &src, index, 0, NULL, true, NULL, &out[3]));
    for (int i = 0; i < 4; i++) { /* Look at the last channel. */
      out[i].data = (double *)out[i].data + channels - 1;
      out[i].shape[1] = 1;
    }
    CHECK_VALUES(&out[0], 1e-14, exp(1 - total), 1, exp(3 - total));
    CHECK_VALUES(&out[1], 1e-14, 1 - total, 0, 3 - total);
    CHECK_VALUES(&out[2], 1e-14, 5, 0, total);
    CHECK_VALUES(&out[3], 1e-14, 0, 0, sqrt(2 / (1 + 1e-6)));
  }
}

TEST(bad_input_is_refused_and_out_is_untouched) {
  const sure_tensor *src = TENSOR(SURE_F32, SHAPE(3), 1, 2, 3);
  const sure_tensor *index = TENSOR(SURE_I64, SHAPE(3), 1, 0, 4);
  const int64_t two = 2, absurd = INT64_C(1) << 50;
  sure_tensor *out = TENSOR(SURE_F32, SHAPE(2), 7, 7), fresh = {0}, arg = {0};
  CHECK_REFUSED(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, &two, SURE_REDUCE_SUM,
                                  NULL, out, NULL),
                SURE_BAD_VALUE, "reduce_slots: index[2] is 4, but dim_size is 2");
  CHECK_REFUSED(
      sure_reduce_slots(ctx, src, index, SURE_SLOTS_COO, 0, NULL, SURE_REDUCE_SUM, NULL, out, NULL),
      SURE_BAD_VALUE, "index[1] is 0, after 1; index must be sorted");
  CHECK_REFUSED(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, NULL, SURE_REDUCE_SUM,
                                  NULL, out, NULL),
                SURE_BAD_SHAPE, "out has shape (2,); expected (5,)");
  CHECK_REFUSED(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, &absurd, SURE_REDUCE_SUM,
                                  NULL, &fresh, NULL),
                SURE_TOO_LARGE, "dim_size is 1125899906842624, so out needs 4.5 PB");
  CHECK_REFUSED(
      sure_reduce_slots(ctx, src, index, SURE_SLOTS_CSR, 0, NULL, SURE_REDUCE_MUL, NULL, out, NULL),
      SURE_BAD_VALUE, "only scatter");
  CHECK_REFUSED(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, NULL, SURE_REDUCE_SUM,
                                  NULL, &fresh, &arg),
                SURE_BAD_VALUE, "only min and max");
  CHECK_REFUSED(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, NULL, SURE_REDUCE_MAX,
                                  NULL, &fresh, out),
                SURE_BAD_DTYPE, "arg has dtype float32");
  CHECK_REFUSED(sure_place_winners(ctx, src, index, 0, 3, &fresh), SURE_BAD_VALUE, "arg[2] is 4");
  CHECK_VALUES(out, 0, 7, 7);
  CHECK(!fresh.data);
}

TEST(an_empty_source_needs_no_memory) {
  const sure_tensor src = sure_view(NULL, SURE_F32, SHAPE(2, 0, 9));
  const sure_tensor index = sure_view(NULL, SURE_I64, SHAPE(0));
  const int64_t slots = 3;
  sure_tensor means = {0}, deviations = {0};
  CHECK_OK(sure_reduce_slots(ctx, &src, &index, SURE_SLOTS_SCATTER, 1, &slots, SURE_REDUCE_MEAN,
                             NULL, &means, NULL));
  CHECK_OK(sure_std_slots(ctx, &src, &index, 1, &slots, true, NULL, &deviations));
  CHECK(all_close(&means, zeros(SURE_F32, SHAPE(2, 3, 9)), 0) && all_close(&deviations, &means, 0));
}

TEST(kernels_find_a_stray_in_an_index_as_large_as_the_data) {
  /* Rows, channels, slots: ranges of slots, one table, strips of channels, and adding in place. */
  const int64_t cases[][3] = {{60000, 1, 50000}, {50, 1, 20}, {100, 37, 90}, {5, 70, 11}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const int64_t slots = cases[i][2];
    const sure_tensor *src = zeros(SURE_F32, 2, cases[i]), *index = zeros(SURE_I64, 2, cases[i]);
    const sure_tensor *table = zeros(SURE_F32, SHAPE(slots, cases[i][1]));
    set(index, count_of(index) - 1, -0x1p62);
    sure_tensor out = {0};
    CHECK_REFUSED(sure_reduce_slots(ctx, src, index, SURE_SLOTS_SCATTER, 0, &slots, SURE_REDUCE_SUM,
                                    NULL, &out, NULL),
                  SURE_BAD_VALUE, "is -4611686018427387904");
    CHECK_REFUSED(sure_gather_slots(ctx, table, index, SURE_SLOTS_SCATTER, 0, NULL, NULL, &out),
                  SURE_BAD_VALUE, "is -4611686018427387904");
    CHECK(!out.data);
  }
}

TEST(winners_of_short_batches_clear_all_of_their_rows) {
  const sure_tensor *src = scrambled(TENSOR(SURE_F32, SHAPE(2, 2, 1), 1, 2, 3, 4));
  const sure_tensor *arg = TENSOR(SURE_I64, SHAPE(2, 2, 1), 0, 1, 1, 0);
  sure_tensor *out = uniform(SURE_F32, SHAPE(2, 2, 2), 8, 9);
  CHECK_OK(sure_place_winners(ctx, src, arg, 2, 2, out));
  CHECK_VALUES(out, 0, 1, 0, 0, 2, 0, 3, 4, 0);
}
