/* upfirdn2d on CUDA, in polyphase form. A warp's threads are neighbours in x.
 *
 * For StyleGAN2's three uses of a 4 x 4 kernel, a thread holds its taps in registers and computes
 * ROWS outputs below each other, which share their loads. Otherwise it computes one output. */
#include "cuda/packs.cuh"
extern "C" {
#include "ops/filters/kernels.h"
}

namespace sure::filters {
namespace {

constexpr int SIDE = 4, ROWS = 8;

template <class T> SURE_DEVICE const T *plane_of(const sure_tensor &input, int64_t plane) {
  return (const T *)input.data + plane / input.shape[1] * input.stride[0] +
         plane % input.shape[1] * input.stride[1];
}

template <class T>
sure_status any_kernel(sure_context *ctx, const sure_upfirdn_problem &p, int64_t planes, T *out) {
  using Real = real_of<T>;
  return for_each(ctx, planes * p.y.out * p.x.out, [=] __device__(int64_t item) {
    const int64_t line = item / p.x.out;
    const sure_fir_taps x = sure_fir_taps_on_image(&p.x, item % p.x.out);
    const sure_fir_taps y = sure_fir_taps_on_image(&p.y, line % p.y.out);
    const T *pixels = plane_of<T>(p.input, line / p.y.out) + x.pixel;
    Real sum = 0;
    for (int64_t i = 0; i < y.count; i++)
      for (int64_t j = 0; j < x.count; j++) {
        const Real weight = load_as<Real>(p.taps, (y.tap + i * p.y.up) * p.taps.stride[0] +
                                                      (x.tap + j * p.x.up) * p.taps.stride[1]);
        sum = fma(weight, widen(read_only(pixels + (y.pixel + i) * p.input.stride[2] + j)), sum);
      }
    out[item] = narrow<T>(sum);
  });
}

/* A strip starts at an output whose first tap lies on a pixel. So the kernel row under each pixel
 * is known when compiling. */
template <class T, int UP, int DOWN>
sure_status small_kernel(sure_context *ctx, const sure_upfirdn_problem &p, int64_t planes, T *out) {
  using Real = real_of<T>;
  constexpr int TAPS = SIDE / UP, PIXELS = ((ROWS - 1) * DOWN + SIDE + UP - 1) / UP;
  const int64_t lead = sure_magnitude(p.y.padding % UP);
  const int64_t strips = sure_ceil_div(p.y.out + lead, ROWS);
  return for_each(ctx, planes * strips * p.x.out, [=] __device__(int64_t item) {
    const int64_t ox = item % p.x.out, line = item / p.x.out, plane = line / strips;
    const int64_t top = line % strips * ROWS - lead, y = (top * DOWN - p.y.padding) / UP;
    const int64_t start = ox * DOWN - p.x.padding, x = sure_ceil_div(start, UP);
    Real weights[SIDE][TAPS], sums[ROWS] = {};
    SURE_UNROLL for (int i = 0; i < SIDE; i++) {
      SURE_UNROLL for (int j = 0; j < TAPS; j++) {
        const int64_t at = i * p.taps.stride[0] + ((x + j) * UP - start) * p.taps.stride[1];
        weights[i][j] = read_only((const Real *)p.taps.data + at);
      }
    }
    const T *pixels = plane_of<T>(p.input, plane);
    SURE_UNROLL for (int i = 0; i < PIXELS; i++) {
      SURE_UNROLL for (int j = 0; j < TAPS; j++) {
        const bool is_inside =
            (uint64_t)(y + i) < (uint64_t)p.y.size && (uint64_t)(x + j) < (uint64_t)p.x.size;
        const Real value =
            is_inside ? widen(read_only(pixels + (y + i) * p.input.stride[2] + x + j)) : 0;
        SURE_UNROLL for (int r = 0; r < ROWS; r++) {
          const int tap = i * UP - r * DOWN;
          if (tap >= 0 && tap < SIDE)
            sums[r] = fma(weights[tap][j], value, sums[r]);
        }
      }
    }
    SURE_UNROLL for (int r = 0; r < ROWS; r++) {
      if ((uint64_t)(top + r) < (uint64_t)p.y.out)
        out[(plane * p.y.out + top + r) * p.x.out + ox] = narrow<T>(sums[r]);
    }
  });
}

bool is_small(const sure_upfirdn_problem &p, int up, int down) {
  return p.y.kernel == SIDE && p.x.kernel == SIDE && p.y.up == up && p.x.up == up &&
         p.y.down == down && p.x.down == down;
}

template <class T>
sure_status run_as(sure_context *ctx, sure_upfirdn_problem p, const sure_tensor &out) {
  const auto small = is_small(p, 1, 1)   ? small_kernel<T, 1, 1>
                     : is_small(p, 2, 1) ? small_kernel<T, 2, 1>
                     : is_small(p, 1, 2) ? small_kernel<T, 1, 2>
                                         : nullptr;
  if (small && p.taps.dtype != dtype_of<real_of<T>>)
    SURE_TRY(sure_pack(ctx, &p.taps, dtype_of<real_of<T>>, &p.taps));
  return (small ? small : any_kernel<T>)(ctx, p, out.shape[0] * out.shape[1], (T *)out.data);
}

sure_status run(sure_context *ctx, const sure_upfirdn_problem *problem, const sure_tensor *out) {
  return SURE_BY_STORED_FLOAT(out->dtype, run_as, ctx, *problem, *out);
}

const sure_upfirdn_kernels kernels = {run};
SURE_CUDA_KERNELS(upfirdn, kernels);

} // namespace
} // namespace sure::filters
