/* Pairwise IoU with its gradient, and the value checks of priors and targets.
 *
 * Forward, a thread owns one column of ROWS_PER_THREAD rows, so stores coalesce. Backward, a
 * warp or a thread owns one row and sums over its columns, without atomics. */
#include "ops/detect/cuda/common.cuh"

namespace sure::detection {
namespace {

constexpr int ROWS_PER_THREAD = 8, MANY_ROWS = 4096;

template <class Real>
sure_status iou_as(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                   void *out) {
  using F = formulas<Real>;
  const int64_t rows = boxes1->shape[0], columns = boxes2->shape[0];
  const quad<Real> *own, *others;
  SURE_TRY(pack_quads<Real>(ctx, *boxes1, &own));
  SURE_TRY(pack_quads<Real>(ctx, *boxes2, &others));
  return for_each(ctx, sure_ceil_div(rows, ROWS_PER_THREAD) * columns, [=] __device__(int64_t i) {
    const int64_t first = i / columns * ROWS_PER_THREAD, column = i % columns;
    const box<Real> b = F::sure_boxes_from(others[column]);
    for (int64_t row = first; row < sure_min(first + ROWS_PER_THREAD, rows); row++) {
      const box<Real> a = F::sure_boxes_from(own[row]);
      ((Real *)out)[row * columns + column] = F::sure_scaled_iou(&a, &b);
    }
  });
}

sure_status iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, iou_as, ctx, boxes1, boxes2, out->data);
}

template <class Real>
sure_status iou_backward_as(sure_context *ctx, const sure_tensor *own_boxes,
                            const sure_tensor *other_boxes, const sure_tensor grad, void *out) {
  using F = formulas<Real>;
  const int64_t rows = grad.shape[0], columns = grad.shape[1];
  const quad<Real> *own, *others;
  SURE_TRY(pack_quads<Real>(ctx, *own_boxes, &own));
  SURE_TRY(pack_quads<Real>(ctx, *other_boxes, &others));
  /* With a transposed `grad`, a thread per row coalesces, if there are enough rows to fill the
   * GPU. */
  const bool column_major = sure_magnitude(grad.stride[0]) < sure_magnitude(grad.stride[1]);
  const bool by_warps = columns >= WARP && !(column_major && rows >= MANY_ROWS);
  return for_each_row(ctx, rows, by_warps, [=] __device__(int64_t row, row_threads threads) {
    const box<Real> a = F::sure_boxes_from(own[row]);
    quad<Real> sum = {};
    for (int64_t j = threads.lane; j < columns; j += threads.size) {
      const box<Real> b = F::sure_boxes_from(others[j]);
      const Real grad_iou = load_as<Real>(grad, row * grad.stride[0] + j * grad.stride[1]);
      F::sure_scaled_iou_backward_add(&a, &b, grad_iou, &sum);
    }
    const auto add = [](quad<Real> p, const quad<Real> &q) {
      SURE_UNROLL for (int c = 0; c < 4; c++) p.of[c] += q.of[c];
      return p;
    };
    sum = warp_reduce(sum, add, threads.size);
    if (threads.lane == 0)
      ((quad<Real> *)out)[row] = sum;
  });
}

sure_status iou_backward(sure_context *ctx, const sure_tensor *own, const sure_tensor *others,
                         const sure_tensor *grad, const sure_tensor *out) {
  return SURE_BY_FLOAT(out->dtype, iou_backward_as, ctx, own, others, *grad, out->data);
}

/* As many images' targets as fit a kernel's arguments, which a CUDA graph keeps. */
struct target_list {
  static constexpr int MOST = 96;
  struct {
    void *data;
    int64_t row_stride, column_stride;
    int first_row;
    sure_dtype dtype;
  } of[MOST + 1]; /* The entry after the last image has only `first_row`. */
};

/* A block copies one image's targets. */
sure_status join_targets(sure_context *ctx, const sure_tensor *targets, sure_targets *joined) {
  double *table = (double *)joined->table.data;
  int64_t *starts;
  SURE_TRY(scratch(ctx, &starts, joined->images + 1));
  joined->device_starts = starts;
  for (int64_t first = 0; first < joined->images; first += target_list::MOST) {
    const int64_t count = sure_min(target_list::MOST, joined->images - first);
    target_list list = {};
    for (int64_t i = 0; i < count; i++) {
      const sure_tensor &t = targets[first + i];
      list.of[i] = {t.data, t.stride[0], t.stride[1], (int)joined->starts[first + i], t.dtype};
    }
    list.of[count].first_row = (int)joined->starts[first + count];
    SURE_TRY(for_each_block(ctx, count, [=] __device__(int64_t i) {
      const int begin = list.of[i].first_row, end = list.of[i + 1].first_row;
      sure_tensor rows;
      rows.data = list.of[i].data;
      rows.dtype = list.of[i].dtype;
      for (int k = (int)threadIdx.x; k < 5 * (end - begin); k += BLOCK)
        table[5 * begin + k] =
            load_as<double>(rows, k / 5 * list.of[i].row_stride + k % 5 * list.of[i].column_stride);
      if (threadIdx.x == 0)
        starts[first + i + 1] = end;
      if (threadIdx.x == 0 && first + i == 0)
        starts[0] = 0;
    }));
  }
  return SURE_OK;
}

/* One check over the priors and then the targets, so that the first bad row wins as on the CPU. */
template <class Real> struct matching_rule {
  sure_tensor priors;
  sure_targets targets;
  int64_t classes;

  /* Asked only for a box in pixels. Priors in pixels answer at once, since the last are the most
   * central; with the others the call is about to fail. */
  SURE_DEVICE bool priors_are_normalised() const {
    for (int64_t row = priors.shape[0] - 1; row >= 0; row--) {
      const quad<Real> q = quad_at<Real>(priors, row);
      if (q.of[0] > 2 || q.of[1] > 2)
        return false;
    }
    return true;
  }

  SURE_DEVICE const double *target(int64_t row) const {
    return (const double *)targets.table.data + 5 * row;
  }

  SURE_DEVICE unsigned faults_of(int64_t row) const {
    constexpr unsigned PIXELS = 1U << SURE_FAULT_PIXELS;
    const unsigned faults =
        formulas<Real>::sure_faults_of_target(target(row), sure_last_label(classes), true);
    return faults == PIXELS && !priors_are_normalised() ? 0 : faults;
  }

  SURE_DEVICE bool is_bad(int64_t i) const {
    if (i >= priors.shape[0])
      return faults_of(i - priors.shape[0]) != 0;
    const quad<Real> q = quad_at<Real>(priors, i);
    /* x * 0 is 0 for a finite x, and NaN for any other. */
    const Real zero_if_finite = q.of[0] * 0 + q.of[1] * 0 + q.of[2] * 0 + q.of[3] * 0;
    return !(zero_if_finite == 0 && q.of[2] > 0 && q.of[3] > 0);
  }

  /* The integers are the row, then for a target its faults, its image and `classes`. */
  SURE_DEVICE fault_details describe(int64_t i) const {
    if (i < priors.shape[0]) {
      const quad<Real> q = quad_at<Real>(priors, i);
      return {{i}, {q.of[0], q.of[1], q.of[2], q.of[3]}};
    }
    const int64_t row = i - priors.shape[0];
    const int64_t image = partition_point(
        targets.images, [&](int64_t k) { return first_target(targets, k + 1) <= row; });
    const double *v = target(row);
    return {{row - first_target(targets, image), faults_of(row), image, classes},
            {v[0], v[1], v[2], v[3], v[4]}};
  }
};

sure_status refuse_row(sure_context *ctx, const fault_details &found) {
  const auto [row, faults, image, classes] = found.integers;
  return faults ? sure_refuse_target(ctx, image, row, (unsigned)faults, classes, found.reals)
                : sure_refuse_prior(ctx, row, found.reals);
}

template <class Real>
sure_status check_matching_as(sure_context *ctx, const sure_tensor *priors,
                              const sure_targets *targets, int64_t classes) {
  const matching_rule<Real> rule = {*priors, targets ? *targets : sure_targets{}, classes};
  return check_each(
      ctx, priors->shape[0] + rule.targets.table.shape[0], refuse_row,
      [=] __device__(int64_t i) { return rule.is_bad(i); },
      [=] __device__(int64_t i) { return rule.describe(i); });
}

sure_status check_matching(sure_context *ctx, sure_dtype real, const sure_tensor *priors,
                           const sure_targets *targets, int64_t classes) {
  return SURE_BY_FLOAT(real, check_matching_as, ctx, priors, targets, classes);
}

sure_status target_faults(sure_context *ctx, const sure_tensor *table, int64_t last_label,
                          bool normalised, const sure_tensor *faults) {
  const double *rows = (const double *)table->data;
  uint8_t *out = (uint8_t *)faults->data;
  return for_each(ctx, table->shape[0], [=] __device__(int64_t i) {
    out[i] = (uint8_t)formulas<float>::sure_faults_of_target(rows + 5 * i, last_label, normalised);
  });
}

const sure_boxes_kernels kernels = {iou, iou_backward, join_targets, check_matching, target_faults};
/* gather needs only the scatter family's table. */
SURE_CUDA_KERNELS(boxes, kernels);

} // namespace
} // namespace sure::detection
