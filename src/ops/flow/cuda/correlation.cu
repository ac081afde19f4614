/* Correlation and its gradients on CUDA, with the formulas of cpu/correlation.c.
 *
 * A warp's threads are neighbours in x, so every load is coalesced. A thread keeps a tile of sums
 * in registers, whose rows lie `step` apart and so share their shifted loads. Both gradients are
 * gathers, in one launch: there are no atomics, and the bits repeat. */
#include "cuda/packs.cuh"
extern "C" {
#include "ops/flow/kernels.h"
}

namespace sure::flow {
namespace {

constexpr int ROWS = 3, SHIFTS = 7,
              CHANNELS = 8; /* A thread's tile is ROWS by one of the others. */

SURE_DEVICE bool is_on(const sure_correlation_axis &axis, int64_t pixel) {
  return (uint64_t)pixel < (uint64_t)axis.size;
}

/* Kernels read both inputs in one dtype, and contiguous. */
sure_status pack_inputs(sure_context *ctx, sure_correlation_problem *p, sure_dtype dtype) {
  SURE_TRY(sure_pack(ctx, &p->input1, dtype, &p->input1));
  return sure_pack(ctx, &p->input2, dtype, &p->input2);
}

/* Row r of a tile is displacement v + r of output row oy - r * step. Without `shares_rows`, a tile
 * has one row. */
template <class T>
sure_status forward_as(sure_context *ctx, const sure_correlation_problem &p,
                       const sure_tensor &out) {
  using Real = real_of<T>;
  const bool shares_rows = p.y.stride == 1 && p.y.patch > 1 && ROWS * p.y.step <= p.y.out;
  const int rows = shares_rows ? ROWS : 1;
  const int64_t height = p.y.out + (rows - 1) * p.y.step, channels = p.input1.shape[1];
  const int64_t across = sure_ceil_div(p.x.patch, SHIFTS), down = sure_ceil_div(p.y.patch, rows);
  /* Tiles of equal width: 9 displacements are 5 and 4. */
  const int64_t width = sure_ceil_div(p.x.patch, across), area = p.y.size * p.x.size;
  const int64_t items = out.shape[0] * height * down * across * p.x.out;
  return for_each(ctx, items, [=] __device__(int64_t item) {
    const int64_t ox = item % p.x.out, tile = item / p.x.out, u = tile % across * width;
    const int64_t v = tile / across % down * rows, line = tile / across / down;
    const int64_t oy = line % height, image = line / height;
    Real sums[ROWS][SHIFTS] = {};
    for (int64_t ty = 0; ty < p.y.kernel; ty++) {
      const int64_t y = sure_tap_pixel(&p.y, oy, ty);
      const int64_t y2 = y + sure_first_shift(&p.y, false) + v * p.y.step;
      for (int64_t tx = 0; is_on(p.y, y2) && tx < p.x.kernel; tx++) {
        const int64_t x = sure_tap_pixel(&p.x, ox, tx);
        const int64_t x2 = x + sure_first_shift(&p.x, false) + u * p.x.step;
        if (!is_on(p.x, x))
          continue;
        bool has_row[ROWS], has_shift[SHIFTS];
        SURE_UNROLL for (int r = 0; r < ROWS; r++) {
          has_row[r] = r < rows && is_on(p.y, y - r * p.y.step);
        }
        SURE_UNROLL for (int j = 0; j < SHIFTS; j++) {
          has_shift[j] = j < width && is_on(p.x, x2 + j * p.x.step);
        }
        const T *first = (const T *)p.input1.data, *second = (const T *)p.input2.data;
        int64_t at1 = image * channels * area + y * p.x.size + x;
        int64_t at2 = image * channels * area + y2 * p.x.size + x2;
        const int64_t row_step = rows > 1 ? p.y.step * p.x.size : 0;
        for (int64_t c = 0; c < channels; c++, at1 += area, at2 += area) {
          Real a[ROWS], b[SHIFTS];
          SURE_UNROLL for (int r = 0; r < ROWS; r++) {
            a[r] = has_row[r] ? widen(read_only(first + (at1 - r * row_step))) : 0;
          }
          SURE_UNROLL for (int j = 0; j < SHIFTS; j++) {
            b[j] = has_shift[j] ? widen(read_only(second + (at2 + j * p.x.step))) : 0;
          }
          SURE_UNROLL for (int r = 0; r < ROWS; r++) {
            SURE_UNROLL for (int j = 0; j < SHIFTS; j++) sums[r][j] = fma(a[r], b[j], sums[r][j]);
          }
        }
      }
    }
    SURE_UNROLL for (int r = 0; r < ROWS; r++) {
      const int64_t row = oy - r * p.y.step;
      if (r >= rows || v + r >= p.y.patch || row < 0 || row >= p.y.out)
        continue;
      const int64_t at = image * out.stride[0] + (v + r) * out.stride[1] + row * out.stride[3] +
                         ox * out.stride[4];
      SURE_UNROLL for (int j = 0; j < SHIFTS; j++) {
        if (j < width && u + j < p.x.patch)
          store<Real>(out, at + (u + j) * out.stride[2], sums[r][j] * (Real)p.scale);
      }
    }
  });
}

sure_status forward(sure_context *ctx, const sure_correlation_problem *problem,
                    const sure_tensor *out) {
  sure_correlation_problem p = *problem;
  const sure_dtype dtype = p.input1.dtype == p.input2.dtype ? p.input1.dtype : SURE_F32;
  SURE_TRY(pack_inputs(ctx, &p, dtype));
  return SURE_BY_STORED_FLOAT(dtype, forward_as, ctx, p, *out);
}

/* G at pixel (y, x) of input1: the sum of `plane` over the windows that read it. */
template <class T>
SURE_DEVICE real_of<T> spread(const sure_correlation_problem &p, const sure_tensor &grad,
                              const T *plane, int64_t y, int64_t x, bool is_pointwise) {
  if (is_pointwise)
    return widen(read_only(plane + y * grad.stride[3] + x * grad.stride[4]));
  real_of<T> sum = 0;
  for (int64_t ty = 0; ty < p.y.kernel; ty++) {
    const int64_t oy = sure_tap_output(&p.y, y, ty);
    for (int64_t tx = 0; oy >= 0 && tx < p.x.kernel; tx++) {
      const int64_t ox = sure_tap_output(&p.x, x, tx);
      if (ox >= 0)
        sum += widen(read_only(plane + oy * grad.stride[3] + ox * grad.stride[4]));
    }
  }
  return sum;
}

bool is_identity(const sure_correlation_axis &axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.out == axis.size;
}

/* Row r of a tile is row top + r * step of one gradient. One that is not wanted has no dtype. */
template <class T>
sure_status backward_as(sure_context *ctx, const sure_correlation_problem &p,
                        const sure_tensor &grad, const sure_tensor &grad1,
                        const sure_tensor &grad2) {
  using Real = real_of<T>;
  const bool is_pointwise = is_identity(p.y) && is_identity(p.x);
  const int64_t channels = p.input1.shape[1], blocks = sure_ceil_div(channels, CHANNELS);
  const int64_t residues = sure_min(p.y.step, p.y.size), area = p.y.size * p.x.size;
  const int64_t bands = residues * sure_ceil_div(p.y.size, ROWS * p.y.step);
  const int64_t each = grad.shape[0] * bands * blocks * p.x.size;
  const int64_t skipped = grad1.dtype ? 0 : each, items = (grad2.dtype ? 2 : 1) * each - skipped;
  return for_each(ctx, items, [=] __device__(int64_t number) {
    const bool mirrored = number + skipped >= each;
    const int64_t item = number + skipped - (mirrored ? each : 0), x = item % p.x.size;
    const int64_t channel = item / p.x.size % blocks * CHANNELS, line = item / p.x.size / blocks;
    const int64_t band = line % bands, image = line / bands;
    const int64_t top = band % residues + band / residues * ROWS * p.y.step;
    const int64_t first_y = top + sure_first_shift(&p.y, mirrored);
    const int64_t first_x = x + sure_first_shift(&p.x, mirrored);
    const sure_terms ys = sure_terms_within(first_y, p.y.step, p.y.patch + ROWS - 1, 0, p.y.size);
    const sure_terms xs = sure_terms_within(first_x, p.x.step, p.x.patch, 0, p.x.size);
    const T *other =
        (const T *)(mirrored ? p.input1.data : p.input2.data) + (image * channels + channel) * area;
    Real sums[ROWS][CHANNELS] = {};
    for (int64_t s = ys.begin; s < ys.end; s++) {
      const int64_t y2 = first_y + s * p.y.step;
      for (int64_t u = xs.begin; u < xs.end; u++) {
        const int64_t x2 = first_x + u * p.x.step;
        Real values[CHANNELS];
        SURE_UNROLL for (int c = 0; c < CHANNELS; c++) {
          values[c] =
              channel + c < channels ? widen(read_only(other + c * area + y2 * p.x.size + x2)) : 0;
        }
        SURE_UNROLL for (int r = 0; r < ROWS; r++) {
          const int64_t y = top + r * p.y.step;
          if (y >= p.y.size || s < r || s - r >= p.y.patch)
            continue;
          const T *plane = (const T *)grad.data + image * grad.stride[0] +
                           sure_displacement(&p.y, mirrored, s - r) * grad.stride[1] +
                           sure_displacement(&p.x, mirrored, u) * grad.stride[2];
          const Real g = spread(p, grad, plane, mirrored ? y2 : y, mirrored ? x2 : x, is_pointwise);
          SURE_UNROLL for (int c = 0; c < CHANNELS; c++) sums[r][c] = fma(g, values[c], sums[r][c]);
        }
      }
    }
    const auto write = [&](const sure_tensor &to) {
      SURE_UNROLL for (int r = 0; r < ROWS; r++) {
        const int64_t y = top + r * p.y.step;
        SURE_UNROLL for (int c = 0; c < CHANNELS; c++) {
          if (y < p.y.size && channel + c < channels)
            store<Real>(to,
                        image * to.stride[0] + (channel + c) * to.stride[1] + y * to.stride[2] +
                            x * to.stride[3],
                        sums[r][c] * (Real)p.scale);
        }
      }
    };
    if (mirrored)
      write(grad2);
    else
      write(grad1);
  });
}

sure_status backward(sure_context *ctx, const sure_correlation_problem *problem,
                     const sure_tensor *grad_output, const sure_tensor *grad_input1,
                     const sure_tensor *grad_input2) {
  sure_correlation_problem p = *problem;
  sure_tensor grad = *grad_output;
  const bool is_uniform = p.input1.dtype == grad.dtype && p.input2.dtype == grad.dtype;
  const sure_dtype dtype = is_uniform ? grad.dtype : SURE_F32;
  SURE_TRY(pack_inputs(ctx, &p, dtype));
  if (grad.dtype != dtype)
    SURE_TRY(sure_pack(ctx, &grad, dtype, &grad));
  return SURE_BY_STORED_FLOAT(dtype, backward_as, ctx, p, grad,
                              grad_input1 ? *grad_input1 : sure_tensor{},
                              grad_input2 ? *grad_input2 : sure_tensor{});
}

const sure_correlation_kernels kernels = {forward, backward};
SURE_CUDA_KERNELS(correlation, kernels);

} // namespace
} // namespace sure::flow
