/* The shim's tensor cores: WMMA for 16 x 16 x 16 products of 16-bit floats, summed in float32.
 *
 * CUDA does not say which lane holds what. Here a lane has half a row of the sums, and keeps the
 * row of A and the columns of B that it needs. */
#ifndef SURE_SHIM_MMA_H
#define SURE_SHIM_MMA_H

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  static_assert(M == 16 && N == 16 && K == 16, "the shim has one shape");
  float held[std::is_same<Use, matrix_a>::value ? 1 : 8][std::is_void<Layout>::value ? 1 : 16];
};

namespace detail {
inline float widen(__half value) { return __half2float(value); }
inline float widen(__nv_bfloat16 value) { return __uint_as_float((unsigned)value.bits << 16); }
inline unsigned own_row() { return threadIdx.x % 32 / 2; }
inline unsigned first_column() { return threadIdx.x % 2 * 8; }

/* All lanes must arrive, with a 256-bit aligned address and lines of a multiple of 16 bytes. */
template <class T> void check_access(const T *at, unsigned stride) {
  __syncwarp();
  simt::expect_aligned(at, 32);
  simt::expect_aligned(at + stride, 16);
}
} // namespace detail

template <class Sums> void fill_fragment(Sums &sums, float value) {
  for (auto &sum : sums.held)
    sum[0] = value;
}

template <class Use, class T, class Layout>
void load_matrix_sync(fragment<Use, 16, 16, 16, T, Layout> &to, const T *from, unsigned stride) {
  constexpr bool is_a = std::is_same<Use, matrix_a>::value;
  constexpr bool runs_along_k = is_a == std::is_same<Layout, row_major>::value;
  detail::check_access(from, stride);
  for (unsigned i = 0; i < (is_a ? 1 : 8); i++) {
    const unsigned line = is_a ? detail::own_row() : detail::first_column() + i;
    for (unsigned k = 0; k < 16; k++)
      to.held[i][k] = detail::widen(from[runs_along_k ? line * stride + k : k * stride + line]);
  }
}

template <class Sums, class A, class B>
void mma_sync(Sums &out, const A &a, const B &b, const Sums &sums) {
  for (int j = 0; j < 8; j++) {
    float sum = sums.held[j][0];
    for (int k = 0; k < 16; k++)
      sum += a.held[0][k] * b.held[j][k];
    out.held[j][0] = sum;
  }
}

template <class Sums>
void store_matrix_sync(float *to, const Sums &sums, unsigned stride, layout_t) {
  detail::check_access(to, stride);
  for (unsigned j = 0; j < 8; j++)
    to[detail::own_row() * stride + detail::first_column() + j] = sums.held[j][0];
}

} // namespace nvcuda::wmma

#endif
