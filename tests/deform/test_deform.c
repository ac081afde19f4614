#include <math.h>
#include <stdlib.h>

#include "harness.h"
#include "ops/deform/cpu/plan.h"

enum { INPUT, OFFSET, WEIGHT, BIAS, MASK, TENSORS };

/* Every axis has the same settings. */
typedef struct {
  int axes;
  int64_t images, channels, filters, groups, offset_groups, size, kernel, stride, padding;
} layer;

typedef struct {
  layer is;
  sure_tensor *t[TENSORS], *grad_output;
  int64_t stride[3], padding[3], dilation[3], taps, out;
} call;

#define ARGUMENTS(c)                                                                               \
  ctx, (c).t[INPUT], (c).t[OFFSET], (c).t[WEIGHT], (c).t[BIAS], (c).t[MASK], (c).is.axes,          \
      (c).stride, (c).is.axes, (c).padding, (c).is.axes, (c).dilation, (c).is.axes, NULL, 0, NULL, \
      NULL

static sure_tensor *cubes(sure_dtype dtype, int axes, int64_t rows, int64_t columns, int64_t side) {
  return uniform(dtype, axes + 2, (int64_t[]){rows, columns, side, side, side}, -1, 1);
}

static call make_call(layer l, sure_dtype dtype) {
  call c = {l, .stride = {l.stride, l.stride, l.stride},
            .padding = {l.padding, l.padding, l.padding}, .dilation = {1, 1, 1}};
  c.taps = l.kernel * l.kernel * (l.axes == 3 ? l.kernel : 1);
  c.out = (l.size + 2 * l.padding - l.kernel) / l.stride + 1;
  c.t[INPUT] = cubes(dtype, l.axes, l.images, l.channels, l.size);
  c.t[OFFSET] = cubes(dtype, l.axes, l.images, l.offset_groups * c.taps * l.axes, c.out);
  c.t[WEIGHT] = cubes(dtype, l.axes, l.filters, l.channels / l.groups, l.kernel);
  c.t[BIAS] = uniform(dtype, SHAPE(l.filters), -1, 1);
  c.t[MASK] = cubes(dtype, l.axes, l.images, l.offset_groups * c.taps, c.out);
  c.grad_output = cubes(dtype, l.axes, l.images, l.filters, c.out);
  for (int64_t i = 0; i < count_of(c.t[OFFSET]); i++) /* No sum with these is rounded. */
    set(c.t[OFFSET], i, round(get(c.t[OFFSET], i) * 24) / 16);
  return c;
}

/* Adds one sample's part of the result and of each gradient. */
static void add_sample(const call *c, int64_t image, int64_t channel, int64_t tap, int64_t position,
                       const sure_tensor *out, sure_tensor *const *grads) {
  const layer l = c->is;
  const int64_t positions = count_of(out) / l.images / l.filters;
  const int64_t per_group = l.channels / l.groups, filters = l.filters / l.groups;
  const int64_t row = (image * l.offset_groups + channel * l.offset_groups / l.channels) * c->taps;
  double at[3];
  for (int64_t a = l.axes - 1, t = tap, o = position; a >= 0; a--, t /= l.kernel, o /= c->out) {
    at[a] = (double)(o % c->out * l.stride - l.padding + t % l.kernel) +
            get(c->t[OFFSET], ((row + tap) * l.axes + a) * positions + position);
    if (!(at[a] >= -1 && at[a] < (double)l.size))
      return;
  }
  const int64_t first = channel / per_group * filters, mask_at = (row + tap) * positions + position;
  const double mask = get(c->t[MASK], mask_at);
  double grad = 0, value = 0;
  for (int64_t m = first; m < first + filters; m++)
    grad += get(c->t[WEIGHT], (m * per_group + channel % per_group) * c->taps + tap) *
            get(c->grad_output, (image * l.filters + m) * positions + position);
  for (int corner = 0; corner < 1 << l.axes; corner++) {
    int64_t cell = image * l.channels + channel;
    double shares[3] = {1, 1, 1};
    bool exists = true;
    for (int a = 0; a < l.axes; a++) {
      const int64_t i = (int64_t)floor(at[a]) + (corner >> a & 1);
      shares[a] = 1 - fabs(at[a] - (double)i);
      exists &= i >= 0 && i < l.size;
      cell = cell * l.size + i;
    }
    if (!exists)
      continue;
    const double x = get(c->t[INPUT], cell), share = shares[0] * shares[1] * shares[2];
    value += share * x;
    add_to(grads[INPUT], cell, share * mask * grad);
    for (int a = 0; a < l.axes; a++)
      add_to(grads[OFFSET], ((row + tap) * l.axes + a) * positions + position,
             (corner >> a & 1 ? x : -x) * shares[(a + 1) % 3] * shares[(a + 2) % 3] * mask * grad);
  }
  add_to(grads[MASK], mask_at, value * grad);
  for (int64_t m = first; m < first + filters; m++) {
    const int64_t w = (m * per_group + channel % per_group) * c->taps + tap;
    const int64_t o = (image * l.filters + m) * positions + position;
    add_to(out, o, get(c->t[WEIGHT], w) * mask * value);
    add_to(grads[WEIGHT], w, get(c->grad_output, o) * mask * value);
  }
}

static sure_tensor *like(const sure_tensor *t, sure_dtype dtype) {
  return zeros(dtype, t->ndim, t->shape);
}

static void check_call(sure_context *ctx, call c, double tolerance) {
  const sure_tensor *expected = like(c.grad_output, SURE_F64);
  sure_tensor *expected_grads[TENSORS], *grads[TENSORS];
  for (int i = 0; i < TENSORS; i++) {
    expected_grads[i] = like(c.t[i], SURE_F64);
    grads[i] = like(c.t[i], c.t[i]->dtype);
    if (c.t[i]->stride[c.t[i]->ndim - 1] != 1)
      grads[i] = scrambled(grads[i]);
  }
  const int64_t positions = count_of(expected) / c.is.images / c.is.filters;
  for (int64_t i = 0; i < count_of(expected); i++) {
    set(expected, i, get(c.t[BIAS], i / positions % c.is.filters));
    add_to(expected_grads[BIAS], i / positions % c.is.filters, get(c.grad_output, i));
  }
  for (int64_t i = 0; i < c.is.images * c.is.channels; i++)
    for (int64_t j = 0; j < c.taps * positions; j++)
      add_sample(&c, i / c.is.channels, i % c.is.channels, j / positions, j % positions, expected,
                 expected_grads);

  sure_tensor out = {0};
  CHECK_OK(sure_deform_conv(ARGUMENTS(c), &out));
  CHECK(all_close(&out, expected, tolerance));
  CHECK_OK(sure_deform_conv_backward(ARGUMENTS(c), c.grad_output, SURE_RIM_INSIDE, grads[0],
                                     grads[1], grads[2], grads[3], grads[4]));
  for (int i = 0; i < TENSORS; i++)
    CHECK(all_close(grads[i], expected_grads[i], tolerance));
}

static const layer small = {2, 2, 4, 6, 1, 1, 4, 3, 1, 1};

static bool is_planar(call c) {
  const layer l = c.is;
  return sure_deform_prefers_planar(
      &(sure_deform_problem){.given.weight = c.t[WEIGHT],
                             .axes = l.axes,
                             .images = l.images,
                             .channels = l.channels,
                             .filters = l.filters,
                             .groups = l.groups,
                             .offset_groups = l.offset_groups,
                             .taps = c.taps,
                             .cells = count_of(c.t[INPUT]) / l.images / l.channels,
                             .positions = count_of(c.grad_output) / l.images / l.filters});
}

static void check_layers(sure_context *ctx, const layer *layers, int count, bool planar) {
  for (int i = 0; i < count; i++) {
    const call c = make_call(layers[i], SURE_F32);
    CHECK(is_planar(c) == planar);
    check_call(ctx, c, 1e-4);
    check_call(ctx, make_call(layers[i], SURE_F64), 1e-11);
  }
}

TEST(planar_layers_match_the_definition) {
  static const layer layers[] = {
      {2, 1, 68, 51, 1, 1, 3, 2, 1, 0}, {2, 27, 3, 2, 1, 1, 1, 2, 1, 1},
      {3, 2, 30, 40, 2, 3, 2, 2, 1, 0}, {2, 2, 2, 4, 2, 1, 100, 2, 10, 1},
      {3, 1, 2, 2, 1, 2, 24, 2, 12, 1},
  };
  check_layers(ctx, layers, SURE_COUNT_OF(layers), true);
  call c = make_call(layers[2], SURE_F16);
  for (int i = 0; i < TENSORS; i++)
    c.t[i] = scrambled(c.t[i]);
  check_call(ctx, c, 0.02);
}

TEST(packed_layers_match_the_definition) {
  static const layer layers[] = {
      {2, 1, 83, 3, 1, 1, 3, 2, 1, 0}, {2, 2, 3, 69, 1, 1, 7, 2, 2, 1},
      {3, 1, 17, 2, 1, 1, 2, 2, 2, 1}, {3, 1, 30, 4, 2, 3, 2, 2, 1, 0},
      {2, 1, 2, 33, 1, 1, 3, 1, 1, 0}, {2, 1, 21, 42, 21, 1, 3, 2, 1, 0},
      {3, 2, 4, 4, 4, 2, 2, 2, 1, 1},  {2, 1, 2, 2, 1, 2, 20, 1, 1, 0},
      {2, 2, 8, 1, 1, 1, 4, 5, 1, 2},
  };
  check_layers(ctx, layers, SURE_COUNT_OF(layers), false);
}

TEST(any_layout_and_half_dtypes) {
  call c = make_call((layer){3, 2, 3, 2, 1, 1, 3, 2, 1, 0}, SURE_F32);
  for (int i = 0; i < TENSORS; i++)
    c.t[i] = scrambled(c.t[i]);
  c.grad_output = scrambled(c.grad_output);
  check_call(ctx, c, 1e-4);
  check_call(ctx, make_call(small, SURE_F16), 0.02);
  check_call(ctx, make_call(small, SURE_BF16), 0.1);

  c = make_call((layer){2, 1, 31, 2, 1, 1, 3, 1, 1, 0}, SURE_F32);
  c.t[INPUT]->stride[1] = 1; /* Channels last. */
  c.t[INPUT]->stride[2] = 93;
  c.t[INPUT]->stride[3] = 31;
  check_call(ctx, c, 1e-4);
}

TEST(wild_offsets_are_outside) {
  const call c = make_call(small, SURE_F32);
  const double wild[] = {NAN, INFINITY, -INFINITY, 3e9, -1e30};
  for (int64_t i = 0; i < count_of(c.t[OFFSET]); i += 7)
    set(c.t[OFFSET], i, wild[i % 5]);
  check_call(ctx, c, 1e-4);
}

TEST(the_rim_decides_the_slope_at_minus_one) {
  const call c = {.is = {.axes = 2},
                  .t = {TENSOR(SURE_F32, SHAPE(1, 1, 1, 2), 2, 7),
                        zeros(SURE_F32, SHAPE(1, 2, 1, 4)), TENSOR(SURE_F32, SHAPE(1, 1, 1, 1), 1)},
                  .stride = {1, 1},
                  .padding = {0, 1},
                  .dilation = {1, 1}};
  const sure_tensor *ones = TENSOR(SURE_F32, SHAPE(1, 1, 1, 4), 1, 1, 1, 1);
  sure_tensor out = {0};
  CHECK_OK(sure_deform_conv(ARGUMENTS(c), &out));
  CHECK_VALUES(&out, 0, 0, 2, 7, 0);
  for (sure_rim rim = SURE_RIM_INSIDE; rim <= SURE_RIM_OUTSIDE; rim++) {
    sure_tensor grad = {0};
    CHECK_OK(sure_deform_conv_backward(ARGUMENTS(c), ones, rim, NULL, &grad, NULL, NULL, NULL));
    CHECK_VALUES(&grad, 0, 0, -2, -7, 0, rim == SURE_RIM_INSIDE ? 2 : 0, 5, -7, 0);
  }
}

TEST(an_empty_batch_gives_zero_gradients) {
  const call c = make_call((layer){2, 0, 1, 2, 1, 1, 4, 1, 1, 0}, SURE_F32);
  sure_tensor out = {0}, weight = {0}, bias = {0};
  CHECK_OK(sure_deform_conv(ARGUMENTS(c), &out));
  CHECK(count_of(&out) == 0 && out.shape[1] == 2);
  CHECK_OK(sure_deform_conv_backward(ARGUMENTS(c), c.grad_output, SURE_RIM_INSIDE, NULL, NULL,
                                     &weight, &bias, NULL));
  CHECK_VALUES(&weight, 0, 0, 0);
  CHECK_VALUES(&bias, 0, 0, 0);
}

static void *allocate_and_count(void *total, sure_device device, size_t bytes) {
  (void)device;
  *(size_t *)total += bytes;
  return aligned_alloc(64, (bytes + 63) / 64 * 64);
}

static void release_counted(void *total, sure_device device, void *memory) {
  (void)total, (void)device;
  free(memory);
}

TEST(there_is_no_column_buffer) {
  const call c = make_call((layer){3, 1, 64, 1, 1, 1, 8, 3, 1, 1}, SURE_F32);
  const size_t columns = (size_t)(count_of(c.t[INPUT]) * c.taps) * sizeof(float);
  size_t total = 0;
  sure_context *counted = sure_context_create();
  sure_set_threads(counted, 1);
  sure_set_allocator(counted, &(sure_allocator){allocate_and_count, release_counted, NULL, &total});
  CHECK(sure_deform_conv(counted, c.t[INPUT], c.t[OFFSET], c.t[WEIGHT], NULL, NULL, 3, c.stride, 3,
                         c.padding, 3, c.dilation, 3, NULL, 0, NULL, NULL,
                         c.grad_output) == SURE_OK);
  CHECK(total < columns / 8);
  sure_context_destroy(counted);
}

TEST(gpu_tiles_shrink_to_the_memory_limit_and_cross_images) {
  if (!mirrored())
    return;
  sure_set_memory_limit(ctx, 4096);
  check_call(ctx, make_call((layer){2, 2, 4, 6, 2, 2, 4, 3, 1, 1}, SURE_F32), 1e-4);
  check_call(ctx, make_call((layer){3, 3, 2, 2, 1, 1, 2, 2, 1, 1}, SURE_F64), 1e-11);
  sure_set_memory_limit(ctx, 20 << 10); /* Two tiles of 16-bit products. */
  check_call(ctx, make_call((layer){2, 1, 32, 16, 1, 1, 6, 3, 1, 1}, SURE_F16), 2e-2);
}

static bool stop_at_once(void *user) {
  (void)user;
  return true;
}

/* A view that repeats one element. */
static sure_tensor *stretched(int ndim, const int64_t *shape) {
  sure_tensor *t = zeros(SURE_F32, SHAPE(1));
  *t = (sure_tensor){t->data, SURE_F32, .ndim = ndim};
  for (int d = 0; d < ndim; d++)
    t->shape[d] = shape[d];
  return t;
}

TEST(a_long_backward_pass_can_be_cancelled) {
  call c = make_call((layer){2, 1, 1, 1, 1, 1, 1, 1, 1, 0}, SURE_F32);
  const int64_t side = (1 << 20) + 1;
  c.padding[0] = c.padding[1] = side / 2;
  c.t[OFFSET] = stretched(SHAPE(1, 2, side, side));
  c.t[MASK] = c.grad_output = stretched(SHAPE(1, 1, side, side));
  sure_set_poll(ctx, stop_at_once, NULL);
  sure_tensor grad = {0};
  for (int i = 0; i < 3; i++)
    CHECK_REFUSED(sure_deform_conv_backward(ARGUMENTS(c), c.grad_output, SURE_RIM_INSIDE,
                                            i == 0 ? &grad : NULL, NULL, i == 1 ? &grad : NULL,
                                            i == 2 ? &grad : NULL, NULL),
                  SURE_CANCELLED, "cancelled");
}

#define CHECK_REFUSED_AFTER(change, status, words)                                                 \
  do {                                                                                             \
    call c = make_call(small, SURE_F32);                                                           \
    change;                                                                                        \
    CHECK_REFUSED(sure_deform_conv(ARGUMENTS(c), &(sure_tensor){0}), status, words);               \
  } while (0)

TEST(bad_tensors_are_refused) {
  CHECK_REFUSED_AFTER(c.t[INPUT] = NULL, SURE_BAD_VALUE, "input is needed");
  CHECK_REFUSED_AFTER(c.t[MASK] = like(c.t[MASK], SURE_F64), SURE_BAD_DTYPE, "mask has dtype");
  CHECK_REFUSED_AFTER(c.t[BIAS] = c.t[MASK], SURE_BAD_SHAPE, "bias has shape");
  CHECK_REFUSED_AFTER(c.t[INPUT]->shape[3] = 0, SURE_BAD_SHAPE, "only the batch");
  CHECK_REFUSED_AFTER(c.t[WEIGHT]->shape[1] = 3, SURE_BAD_SHAPE, "expected 3 input channels");
  CHECK_REFUSED_AFTER(c.t[WEIGHT]->shape[1] = 1, SURE_BAD_SHAPE, "4 groups");
  CHECK_REFUSED_AFTER(c.t[OFFSET]->shape[2] = 3, SURE_BAD_SHAPE, "expected (2, 18, 4, 4)");
  CHECK_REFUSED_AFTER(c.t[OFFSET] = stretched(SHAPE(2, 54, 4, 4)), SURE_BAD_SHAPE, "3 offset");
  CHECK_REFUSED_AFTER(c.t[MASK]->shape[0] = 1, SURE_BAD_SHAPE, "mask has shape");
  CHECK_REFUSED_AFTER(c.t[BIAS]->shape[0] = 5, SURE_BAD_SHAPE, "bias has shape");
  CHECK_REFUSED_AFTER((c.t[BIAS] = NULL, c.t[WEIGHT] = stretched(SHAPE(1 << 25, 4, 3, 3))),
                      SURE_TOO_LARGE, "2^24 output channels");
  CHECK_REFUSED_AFTER((c.t[INPUT] = stretched(SHAPE(2, 1 << 25, 4, 4)),
                       c.t[WEIGHT] = stretched(SHAPE(6, 1 << 25, 3, 3))),
                      SURE_TOO_LARGE, "2^24 channels");
}

TEST(bad_settings_are_refused) {
  CHECK_REFUSED_AFTER(c.is.axes = 1, SURE_BAD_VALUE, "axes is 1");
  CHECK_REFUSED_AFTER(c.stride[1] = 0, SURE_BAD_VALUE, "stride[1] is 0");
  CHECK_REFUSED_AFTER(c.padding[0] = INT64_MAX, SURE_TOO_LARGE, "2^30");
  CHECK_REFUSED_AFTER(c.dilation[0] = INT64_MAX, SURE_BAD_SHAPE, "dilated kernel");
  CHECK_REFUSED_AFTER(c.dilation[0] = 2, SURE_BAD_SHAPE, "the same dilation");

  const call c = make_call(small, SURE_F32);
  const int64_t *square = (int64_t[]){3, 3}, *oblong = (int64_t[]){3, 2};
  const struct {
    const int64_t *kernel;
    int64_t kernel_count, groups, offset_groups;
    sure_status status;
    const char *words;
  } rows[] = {{NULL, 2, 1, 1, SURE_BAD_VALUE, "kernel is needed"},
              {square, -1, 1, 1, SURE_BAD_VALUE, "kernel has -1 values"},
              {square, 1, 1, 1, SURE_BAD_VALUE, "kernel is (3,)"},
              {oblong, 2, 1, 1, SURE_BAD_SHAPE, "kernel[1] is 2"},
              {square, 2, 0, 1, SURE_BAD_VALUE, "groups is 0"},
              {square, 2, 2, 1, SURE_BAD_SHAPE, "expected 8 input channels"},
              {square, 2, 1, 3, SURE_BAD_VALUE, "offset_groups is 3"}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
    CHECK_REFUSED(sure_deform_conv(ctx, c.t[INPUT], c.t[OFFSET], c.t[WEIGHT], NULL, NULL, 2,
                                   c.stride, 2, c.padding, 2, c.dilation, 2, rows[i].kernel,
                                   rows[i].kernel_count, &rows[i].groups, &rows[i].offset_groups,
                                   &(sure_tensor){0}),
                  rows[i].status, rows[i].words);
}

TEST(bad_gradient_requests_are_refused) {
  call c = make_call(small, SURE_F32);
  c.t[MASK] = NULL;
  sure_tensor grad = {0}, other = {0};
  CHECK_REFUSED(
      sure_deform_conv_backward(ARGUMENTS(c), NULL, SURE_RIM_INSIDE, &grad, NULL, NULL, NULL, NULL),
      SURE_BAD_VALUE, "grad_output is needed");
  CHECK_REFUSED(sure_deform_conv_backward(ARGUMENTS(c), c.grad_output, (sure_rim)2, &grad, NULL,
                                          NULL, NULL, NULL),
                SURE_BAD_VALUE, "rim is 2");
  CHECK_REFUSED(sure_deform_conv_backward(ARGUMENTS(c), c.grad_output, SURE_RIM_INSIDE, &grad, NULL,
                                          NULL, NULL, &other),
                SURE_BAD_VALUE, "grad_mask was asked for");
  CHECK(!grad.data);
  c.t[BIAS] = like(c.t[BIAS], SURE_I32);
  CHECK_REFUSED(sure_deform_conv_backward(ARGUMENTS(c), c.grad_output, SURE_RIM_INSIDE, NULL, NULL,
                                          NULL, &other, NULL),
                SURE_BAD_DTYPE, "grad_bias was asked for");
}

static void run_out_of_memory(sure_context *ctx, int64_t step) {
  enum { IMAGES = 40 };
  sure_tensor input = *zeros(SURE_F32, SHAPE(1, 16, 64, 64));
  input.shape[0] = IMAGES;
  input.stride[0] = 0;
  const sure_tensor *offset = zeros(SURE_F32, SHAPE(IMAGES, 2, 64 / step, 64 / step));
  const sure_tensor *weight = zeros(SURE_F32, SHAPE(1, 16, 1, 1));
  sure_tensor *out = uniform(SURE_F32, SHAPE(IMAGES, 1, 64 / step, 64 / step), 7, 7);
  const int64_t stride[] = {step, step}, padding[] = {0, 0}, dilation[] = {1, 1};
  sure_status status = SURE_NO_MEMORY;
  for (int failing = 0; status == SURE_NO_MEMORY; failing++) {
    arm_allocator(failing);
    status = sure_deform_conv(ctx, &input, offset, weight, NULL, NULL, 2, stride, 2, padding, 2,
                              dilation, 2, NULL, 0, NULL, NULL, out);
    CHECK(get(out, 0) == (status == SURE_OK ? 0 : 7));
  }
  CHECK(status == SURE_OK);
}

TEST(running_out_of_memory_between_chunks_of_images_leaves_out_untouched) {
  if (mirrored())
    return;
  run_out_of_memory(ctx, 1);  /* Packed. */
  run_out_of_memory(ctx, 64); /* Planar. */
}
