/* Sparse times dense, and the sampled product, on a GPU.
 *
 * A thread owns a pack of channels of one row, so neighbouring threads read neighbouring parts of a
 * row of `mat`, and each has several entries' loads in flight. A row of more than CHUNK entries is
 * cut at the multiples of CHUNK: a first launch reduces the parts, and the row's threads merge them
 * in order. Nothing is atomic, so every run gives the same bits. */
#include <limits>

#include "cuda/arrays.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/spmm/formulas.h"
}

namespace sure {
namespace {

constexpr int CHUNK = 256, IN_FLIGHT = 4, WIDE = 4;

/* Integers wrap. */
template <class Real> SURE_DEVICE Real add(Real a, Real b) {
  return is_float<Real> ? a + b : (Real)((uint64_t)a + (uint64_t)b);
}

template <class Real> SURE_DEVICE Real times(Real a, Real b) {
  return is_float<Real> ? a * b : (Real)((uint64_t)a * (uint64_t)b);
}

/* With N = 1, T is the type that the tensor computes in, whatever it stores. */
template <class T, int N>
SURE_DEVICE pack<real_of<T>, N> load_channels(const sure_tensor &t, int64_t offset) {
  if constexpr (N == 1)
    return {{load<T>(t, offset)}};
  else
    return load_pack<N>((const T *)t.data + offset);
}

/* Terms tie if their stored values do. */
template <class Real> SURE_DEVICE Real as_stored(sure_dtype dtype, Real value) {
  if constexpr (std::is_same<Real, float>::value) {
    if (dtype != SURE_F32)
      return dtype == SURE_F16 ? widen(narrow<float16>(value)) : widen(narrow<bfloat16>(value));
  }
  return value;
}

/* Where a maximum starts: the lowest finite value of the dtype. */
template <class Real> Real lowest(sure_dtype dtype) {
  if constexpr (std::is_same<Real, float>::value) {
    if (dtype != SURE_F32)
      return dtype == SURE_F16 ? -65504.0F : -0x1.fep127F;
  }
  return std::numeric_limits<Real>::lowest();
}

template <class T, int N, bool WINNERS> struct product {
  using Real = real_of<T>;
  struct running {
    pack<Real, N> values;
    int64_t args[WINNERS ? N : 1];
  };

  sure_spmm_problem p;
  int64_t width, packs, slots;
  Real start;
  /* [batch][slot][width]. Chunk t has slot 2t for the long row that holds its first entry, and
   * 2t + 1 for one that starts later in it. */
  Real *partials;
  int64_t *partial_args;
  bool reduces_parts;

  SURE_DEVICE void take(running *r, int c, Real x, int64_t entry) const {
    if constexpr (WINNERS) {
      if (p.reduce == SURE_REDUCE_MIN ? x < r->values.of[c] : x > r->values.of[c])
        r->values.of[c] = x, r->args[c] = entry;
    } else {
      r->values.of[c] = add(r->values.of[c], x);
    }
  }

  SURE_DEVICE void take_entries(running *r, int64_t first, int64_t last, int64_t batch,
                                int64_t column) const {
    const int64_t base = batch * p.pattern.columns * width + column, heads = p.sizes.heads;
    const Real *value = (const Real *)p.value;
    const int64_t head = heads > 1 ? column / p.sizes.channels : 0;
    for (int64_t e = first; e < last; e += IN_FLIGHT) {
      pack<Real, N> x[IN_FLIGHT];
      Real weights[IN_FLIGHT];
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        const int64_t entry = sure_min(e + k, last - 1);
        x[k] = load_channels<T, N>(p.mat, base + sure_index(&p.pattern.col, entry) * width);
        weights[k] = value ? value[entry * heads + head] : 1;
      }
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        SURE_UNROLL for (int c = 0; c < N; c++) {
          const Real term = times(weights[k], x[k].of[c]);
          if (e + k < last)
            take(r, c, WINNERS ? as_stored(p.mat.dtype, term) : term, e + k);
        }
      }
    }
  }

  SURE_DEVICE void take_parts(running *r, int64_t first, int64_t last, int64_t batch,
                              int64_t column) const {
    for (int64_t chunk = first / CHUNK; chunk * CHUNK < last; chunk++) {
      const int64_t at = (batch * slots + 2 * chunk + (first > chunk * CHUNK)) * width + column;
      SURE_UNROLL for (int c = 0; c < N; c++)
          take(r, c, partials[at + c], partial_args ? partial_args[at + c] : 0);
    }
  }

  /* Finds the entries of a slot. False if no long row uses it. */
  SURE_DEVICE bool find_part(int64_t slot, int64_t *first, int64_t *last) const {
    const int64_t begin = slot / 2 * CHUNK, end = sure_min(begin + CHUNK, p.pattern.entries);
    const int64_t *bounds = p.pattern.rowptr + sure_row_of(&p.pattern, slot % 2 ? end - 1 : begin);
    *first = sure_max(bounds[0], begin);
    *last = sure_min(bounds[1], end);
    return bounds[1] - bounds[0] > CHUNK && slot % 2 == (bounds[0] > begin);
  }

  SURE_DEVICE void put_row(running *r, int64_t at, int64_t length) const {
    SURE_UNROLL for (int c = 0; c < N; c++) {
      if (length == 0)
        r->values.of[c] = 0;
      else if (!WINNERS && p.reduce == SURE_REDUCE_MEAN)
        r->values.of[c] /= (Real)length;
      if (WINNERS && p.arg.data)
        store<int64_t>(p.arg, at + c, r->args[WINNERS ? c : 0]);
    }
    if constexpr (N == 1)
      store<T>(p.out, at, r->values.of[0]);
    else
      store_pack<N>((T *)p.out.data + at, r->values);
  }

  SURE_DEVICE void operator()(int64_t item) const {
    const int64_t unit = item / packs, column = (item - unit * packs) * N;
    const int64_t units = reduces_parts ? slots : p.pattern.rows;
    const int64_t batch = unit < units ? 0 : unit / units, i = unit - batch * units;
    int64_t first, last;
    if (!reduces_parts)
      first = p.pattern.rowptr[i], last = p.pattern.rowptr[i + 1];
    else if (!find_part(i, &first, &last))
      return;
    running r;
    SURE_UNROLL for (int c = 0; c < N; c++) {
      r.values.of[c] = start;
      r.args[WINNERS ? c : 0] = p.pattern.entries;
    }
    if (last - first > CHUNK)
      take_parts(&r, first, last, batch, column);
    else
      take_entries(&r, first, last, batch, column);
    if (!reduces_parts)
      return put_row(&r, item * N, last - first);
    SURE_UNROLL for (int c = 0; c < N; c++) {
      partials[item * N + c] = r.values.of[c];
      if (WINNERS && partial_args)
        partial_args[item * N + c] = r.args[WINNERS ? c : 0];
    }
  }
};

template <class T, int N, bool WINNERS>
sure_status launch_product(sure_context *ctx, const sure_spmm_problem &p) {
  using Real = real_of<T>;
  const int64_t width = p.sizes.heads * p.sizes.channels, entries = p.pattern.entries;
  const int64_t slots = entries > CHUNK ? 2 * sure_ceil_div(entries, CHUNK) : 0;
  const Real least = lowest<Real>(p.mat.dtype), greatest = is_float<Real> ? -least : -(least + 1);
  const Real start = !WINNERS ? 0 : p.reduce == SURE_REDUCE_MAX ? least : greatest;
  product<T, N, WINNERS> job = {p, width, width / N, slots, start, nullptr, nullptr, true};
  if (slots) {
    const int64_t elements = sure_size_mul(sure_size_mul(p.sizes.batches, width), slots);
    SURE_TRY(scratch(ctx, &job.partials, elements));
    if (p.arg.data)
      SURE_TRY(scratch(ctx, &job.partial_args, elements));
    SURE_TRY(for_each(ctx, elements / N, job));
  }
  job.reduces_parts = false;
  return for_each(ctx, sure_numel(&p.out) / N, job);
}

template <class T, int N> sure_status product_as(sure_context *ctx, const sure_spmm_problem &p) {
  return p.reduce == SURE_REDUCE_MIN || p.reduce == SURE_REDUCE_MAX
             ? launch_product<T, N, true>(ctx, p)
             : launch_product<T, N, false>(ctx, p);
}

/* Whether two tensors of one dtype can move WIDE channels of a head at a time. */
bool moves_in_packs(const sure_tensor &a, const sure_tensor &b, int64_t channels) {
  const uintptr_t addresses = (uintptr_t)a.data | (uintptr_t)b.data;
  return sure_dtype_in(a.dtype, SURE_HALVES | SURE_ONLY(SURE_F32)) && channels % WIDE == 0 &&
         addresses % (uintptr_t)(WIDE * sure_dtype_size(a.dtype)) == 0;
}

template <class T> sure_status packed_product(sure_context *ctx, const sure_spmm_problem &p) {
  return product_as<T, WIDE>(ctx, p);
}

template <class Real> sure_status plain_product(sure_context *ctx, const sure_spmm_problem &p) {
  return product_as<Real, 1>(ctx, p);
}

sure_status spmm(sure_context *ctx, const sure_spmm_problem *p) {
  if (moves_in_packs(p->mat, p->out, p->sizes.channels))
    return SURE_BY_STORED_SINGLE(p->mat.dtype, packed_product, ctx, *p);
  return SURE_BY_REAL(p->mat.dtype, plain_product, ctx, *p);
}

struct wrapping_plus {
  template <class Real> SURE_DEVICE Real operator()(Real a, Real b) const { return add(a, b); }
};

/* A warp takes 32 entries, and each lane looks up the row of one. Teams of lanes then take the dot
 * products in turn. */
template <class T, int N> sure_status sample_as(sure_context *ctx, const sure_sddmm_problem p) {
  using Real = real_of<T>;
  const int64_t heads = p.sizes.heads, channels = p.sizes.channels, width = heads * channels;
  int team = 1;
  while (team < WARP && (int64_t)team * N < channels)
    team *= 2;
  return for_each_warp(ctx, sure_ceil_div(p.pattern.entries, WARP), [=] __device__(int64_t group) {
    const int64_t first = group * WARP, count = sure_min(p.pattern.entries - first, WARP);
    const int64_t own = first + sure_min(lane_id(), count - 1);
    const int own_row = (int)sure_row_of(&p.pattern, own);
    const int own_col = (int)sure_index(&p.pattern.col, own);
    for (int done = 0; done < count; done += WARP / team) {
      const int k = done + lane_id() / team;
      const int64_t row = shuffle(own_row, k), col = shuffle(own_col, k);
      for (int64_t head = 0; head < heads; head++) {
        Real sum = 0;
        for (int64_t batch = 0; batch < p.sizes.batches; batch++) {
          const int64_t in_a = (batch * p.pattern.rows + row) * width + head * channels;
          const int64_t in_b = (batch * p.pattern.columns + col) * width + head * channels;
          for (int64_t c = lane_id() % team * N; c < channels; c += team * N) {
            const pack<Real, N> a = load_channels<T, N>(p.a, in_a + c);
            const pack<Real, N> b = load_channels<T, N>(p.b, in_b + c);
            SURE_UNROLL for (int i = 0; i < N; i++) sum = add(sum, times(a.of[i], b.of[i]));
          }
        }
        sum = warp_reduce(sum, wrapping_plus(), team);
        if (k < count && lane_id() % team == 0)
          ((Real *)p.out)[(first + k) * heads + head] =
              p.mean ? sum / (Real)(p.pattern.rowptr[row + 1] - p.pattern.rowptr[row]) : sum;
      }
    }
  });
}

template <class T> sure_status packed_sample(sure_context *ctx, const sure_sddmm_problem &p) {
  return sample_as<T, WIDE>(ctx, p);
}

template <class Real> sure_status plain_sample(sure_context *ctx, const sure_sddmm_problem &p) {
  return sample_as<Real, 1>(ctx, p);
}

sure_status sddmm(sure_context *ctx, const sure_sddmm_problem *p) {
  if (moves_in_packs(p->a, p->b, p->sizes.channels))
    return SURE_BY_STORED_SINGLE(p->a.dtype, packed_sample, ctx, *p);
  return SURE_BY_REAL(p->a.dtype, plain_sample, ctx, *p);
}

const sure_spmm_kernels kernels = {spmm, sddmm};
SURE_CUDA_KERNELS(spmm, kernels);

} // namespace
} // namespace sure
