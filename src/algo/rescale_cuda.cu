/* The CUDA kernels of rescale.h. */
#include "cuda/arrays.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "algo/rescale.h"
}

namespace sure {
namespace {

constexpr int TILE = 16 * BLOCK;

struct merge_magnitudes {
  SURE_DEVICE sure_magnitudes operator()(sure_magnitudes a, sure_magnitudes b) const {
    return {maximum()(a.greatest, b.greatest), maximum()(a.negated_least, b.negated_least)};
  }
};

/* A thread's share. `Bits` is the unsigned integer that is as wide as an element. */
template <class Bits>
SURE_DEVICE sure_magnitudes measure_every(const Bits *values, int64_t first, int64_t end,
                                          int64_t step) {
  sure_magnitudes seen = {0, 0};
#pragma unroll 4
  for (int64_t i = first; i < end; i += step) {
    const uint64_t bits = values[i] & (~Bits(0) >> 1);
    seen = merge_magnitudes()(seen, {bits, 0 - bits});
  }
  return seen;
}

/* A block reduces a tile. */
template <class Bits>
sure_status measure_as(sure_context *ctx, const sure_tensor *t, sure_magnitudes *found) {
  const Bits *values = (const Bits *)t->data;
  const int64_t count = sure_numel(t);
  return for_each_block(ctx, sure_ceil_div(count, TILE), [=] __device__(int64_t tile) {
    const int64_t end = sure_min((tile + 1) * TILE, count);
    const sure_magnitudes seen = block_reduce(
        measure_every(values, tile * TILE + threadIdx.x, end, BLOCK), merge_magnitudes());
    if (threadIdx.x == 0) {
      atomic_max(&found->greatest, seen.greatest);
      atomic_max(&found->negated_least, seen.negated_least);
    }
  });
}

sure_status measure(sure_context *ctx, const sure_tensor *t, sure_magnitudes *found) {
  return t->dtype == SURE_F32 ? measure_as<uint32_t>(ctx, t, found)
                              : measure_as<uint64_t>(ctx, t, found);
}

/* Each block answers the host by itself, so nothing has to be zeroed or merged on the device. */
struct survey_reply {
  static constexpr int BLOCKS = REPLY_BYTES / sizeof(sure_magnitudes);
  sure_magnitudes of_block[BLOCKS];
};

template <class Bits, int THREADS>
sure_status survey_as(sure_context *ctx, const sure_scaled_points *sets, int count,
                      sure_magnitudes *found) {
  const Bits *a = (const Bits *)sets[0].packed.data, *b = (const Bits *)sets[count - 1].packed.data;
  const int64_t of_a = sure_numel(&sets[0].packed);
  const int64_t of_b = count > 1 ? sure_numel(&sets[1].packed) : 0;
  const int64_t blocks = sure_min(sure_ceil_div(of_a + of_b, 8 * THREADS), survey_reply::BLOCKS);
  survey_reply *slot, reply;
  SURE_TRY(reply_slot(ctx, &slot));
  SURE_TRY(for_each_block<THREADS>(ctx, blocks, [=] __device__(int64_t block) {
    const int64_t first = block * THREADS + threadIdx.x, step = blocks * THREADS;
    const sure_magnitudes seen =
        block_reduce(merge_magnitudes()(measure_every(a, first, of_a, step),
                                        measure_every(b, first, of_b, step)),
                     merge_magnitudes());
    if (threadIdx.x == 0)
      slot->of_block[block] = seen;
  }));
  SURE_TRY(await_reply(ctx, &reply));
  for (int64_t block = 0; block < blocks; block++) {
    const sure_magnitudes &seen = reply.of_block[block];
    found->greatest = seen.greatest > found->greatest ? seen.greatest : found->greatest;
    found->negated_least =
        seen.negated_least > found->negated_least ? seen.negated_least : found->negated_least;
  }
  return SURE_OK;
}

template <class Real>
sure_status survey_real(sure_context *ctx, const sure_scaled_points *sets, int count,
                        sure_magnitudes *found) {
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  const bool large = sure_numel(&sets[0].packed) + sure_numel(&sets[count - 1].packed) > 1 << 18;
  return large ? survey_as<Bits, 1024>(ctx, sets, count, found)
               : survey_as<Bits, BLOCK>(ctx, sets, count, found);
}

sure_status survey(sure_context *ctx, const sure_scaled_points *sets, int count,
                   sure_magnitudes *found) {
  return SURE_BY_FLOAT(sets[0].packed.dtype, survey_real, ctx, sets, count, found);
}

template <class Real>
sure_status scale_as(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                     sure_scale scale) {
  Real *scaled = (Real *)to->data;
  const Real *values = (const Real *)from->data;
  return for_each(ctx, sure_numel(to), [=] __device__(int64_t i) {
    scaled[i] = values[i] * (Real)sure_scale_factor(scale);
  });
}

sure_status scale_points(sure_context *ctx, const sure_tensor *to, const sure_tensor *from,
                         sure_scale scale) {
  return SURE_BY_FLOAT(to->dtype, scale_as, ctx, to, from, scale);
}

sure_status choose_factor(sure_context *ctx, const sure_magnitudes *found, int64_t width,
                          sure_dtype dtype, double *factor) {
  return for_each(ctx, 1, [=] __device__(int64_t) {
    *factor = sure_choose_factor(sure_safe_shifts(*found, width, dtype));
  });
}

const sure_rescale_kernels kernels = {measure, scale_points, survey, choose_factor};
SURE_CUDA_KERNELS(rescale, kernels);

} // namespace
} // namespace sure
