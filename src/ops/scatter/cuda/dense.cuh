/* The common case, which has kernels of its own: one index for all channels, one batch, and
 * contiguous rows. */
#ifndef SURE_OPS_SCATTER_CUDA_DENSE_CUH
#define SURE_OPS_SCATTER_CUDA_DENSE_CUH

#include "cuda/rows.cuh"
#include "ops/scatter/cuda/reducers.cuh"

namespace sure::scatter {

inline bool has_dense_rows(const slot_view &t) {
  const sure_axis &channel = t.layout.channel;
  return t.batches == 1 && sure_is_contiguous(&t.problem.out) &&
         (channel.size == 1 ||
          (channel.stride[SRC] == 1 && channel.stride[OUT] == 1 && channel.stride[INDEX] == 0));
}

inline index_list index_of(const slot_view &t) {
  return {t.problem.index.data, t.layout.along.stride[INDEX], t.problem.index.dtype};
}

/* Whether a dense_reduction can describe the problem. */
inline bool is_dense_reduction(const slot_view &t) {
  const sure_slot_problem &p = t.problem;
  return sure_dtype_in(p.src.dtype, SURE_HALVES | SURE_ONLY(SURE_F32)) && has_dense_rows(t) &&
         is_dense32(p.out) && p.length > 0 && t.elements(p.length) <= MOST_DENSE32 &&
         (!p.initial.data || sure_is_contiguous(&p.initial)) &&
         (!p.arg.data || sure_is_contiguous(&p.arg));
}

/* src is [length][width], and the others are [slots][width]. `initial` and `arg` may be null. */
template <class T> struct dense_reduction {
  sure_slots form;
  int length, slots, width;
  int64_t src_stride;
  const T *src, *initial;
  T *out;
  int64_t *arg;

  explicit dense_reduction(const slot_view &t)
      : form(t.problem.form), length((int)t.problem.length), slots((int)t.problem.slot_count),
        width((int)t.layout.channel.size), src_stride(t.layout.along.stride[SRC]),
        src((const T *)t.problem.src.data), initial((const T *)t.problem.initial.data),
        out((T *)t.problem.out.data), arg((int64_t *)t.problem.arg.data) {}

  template <int N> bool splits() const {
    return splits_into_packs<N>(src, src_stride) && splits_into_packs<N>(out, width);
  }

  template <int N> SURE_DEVICE pack<float, N> load_src(int row, int column) const {
    return load_pack<N>(src + row * src_stride + column);
  }

  /* `initial` may be `out`, so this is no read-only load. */
  SURE_DEVICE float initial_at(int offset) const { return initial ? widen(initial[offset]) : 0; }

  /* Sets arg[offset], and returns what belongs in out[offset]. */
  SURE_DEVICE float settle(const min_or_max<float> &rule, const min_or_max<float>::state &best,
                           int offset, int count) const {
    const auto result = rule.result_of(form, best, initial, initial_at(offset), count, length);
    if (arg)
      arg[offset] = result.position;
    return result.value;
  }
};

/* A row is cut into tiles of `lanes` packs, and each thread takes one pack of a tile. */
struct column_tiles {
  int lane_bits;
  divider count;

  column_tiles(int packs, int bits) : lane_bits(bits), count(sure_ceil_div(packs, 1 << bits)) {}

  /* The least `bits`, up to `most`, for which one tile covers a row. */
  static int bits_for(int packs, int most = 5) {
    return packs < 2 ? 0 : (int)sure_min(sure_bits_for(packs), most);
  }

  SURE_DEVICE int lane() const { return (int)threadIdx.x & ((1 << lane_bits) - 1); }
  SURE_DEVICE int pack_of(int tile) const { return (tile << lane_bits) + lane(); }
};

/* dense_atomic.cu: an index in any order. Anything but a product. */
SURE_MUST_CHECK sure_status reduce_dense_atomically(sure_context *ctx, const slot_view &t,
                                                    sure_reduce op);

/* dense_segmented.cu: the same through CSR, with repeatable bits. */
SURE_MUST_CHECK sure_status reduce_dense_segments(sure_context *ctx, slot_view t, sure_reduce op);

} // namespace sure::scatter

#endif
