/* One block's tile of a matrix product whose operands are gathered line by line.
 *
 * The sums of a 64 x N tile stay in registers. Each step stages a slab of both operands in shared
 * memory and multiplies them: on tensor cores for 16-bit floats, else with a 4 x N/8 outer product
 * in each thread. A line is a run of elements that are adjacent in global memory. With ALONG_K it
 * runs along the summed axis, and otherwise across it. */
#ifndef SURE_OPS_SPARSE_CONV_CUDA_TILE_PRODUCT_CUH
#define SURE_OPS_SPARSE_CONV_CUDA_TILE_PRODUCT_CUH

#include <cuda_bf16.h>
#include <mma.h>

#include "cuda/packs.cuh"

namespace sure {

constexpr int TILE_ROWS = 64, TILE_THREADS = 128;

/* Elements past `length` count as 0. */
template <class T> struct line {
  const T *data;
  int length;
};

/* The elements of a line from `first` on. `is_aligned` allows one load of 16 bytes. */
template <class T>
SURE_DEVICE pack<T, PACK<T>> read_line(line<T> from, int first, bool is_aligned) {
  if (is_aligned && first + PACK<T> <= from.length)
    return read_only((const pack<T, PACK<T>> *)(from.data + first));
  pack<T, PACK<T>> values;
  SURE_UNROLL for (int i = 0; i < PACK<T>; i++) {
    values.of[i] = first + i < from.length ? from.data[first + i] : T{};
  }
  return values;
}

/* Shares a slab of LINES lines among the threads, and calls put(line, position, pack). */
template <class T, int LINES, int LENGTH, class Lines, class Put>
SURE_DEVICE void stage_slab(Lines lines, bool is_aligned, Put put) {
  constexpr int PER_LINE = LENGTH / PACK<T>, PER_THREAD = LINES * PER_LINE / TILE_THREADS;
  static_assert(PER_THREAD * TILE_THREADS == LINES * PER_LINE, "threads must have equal shares");
  pack<T, PACK<T>> held[PER_THREAD];
  SURE_UNROLL for (int i = 0; i < PER_THREAD; i++) {
    const int at = i * TILE_THREADS + (int)threadIdx.x;
    held[i] = read_line(lines(at / PER_LINE), at % PER_LINE * PACK<T>, is_aligned);
  }
  SURE_UNROLL for (int i = 0; i < PER_THREAD; i++) {
    const int at = i * TILE_THREADS + (int)threadIdx.x;
    put(at / PER_LINE, at % PER_LINE * PACK<T>, held[i]);
  }
}

template <class T> constexpr int SLAB_DEPTH = sizeof(T) == 2 ? 32 : 16;

template <class T, int N, bool ALONG_K> class outer_product_tile {
  using Real = real_of<T>;
  static constexpr int K = SLAB_DEPTH<T>, ROWS = 4, COLUMNS = N / 8, PAD = PACK<Real>;
  Real sums[ROWS][COLUMNS] = {};

  template <int WIDTH, class Lines>
  static SURE_DEVICE void stage(Real (*slab)[WIDTH + PAD], Lines lines, bool is_aligned) {
    stage_slab<T, (ALONG_K ? WIDTH : K), (ALONG_K ? K : WIDTH)>(
        lines, is_aligned, [=](int which, int first, const pack<T, PACK<T>> &values) {
          SURE_UNROLL for (int i = 0; i < PACK<T>; i++) {
            slab[ALONG_K ? first + i : which][ALONG_K ? which : first + i] = widen(values.of[i]);
          }
        });
  }

public:
  /* Adds the product of one slab. a(i) and b(i) give its lines. It ends with a barrier. */
  template <class A, class B> SURE_DEVICE void add(A a, B b, bool is_aligned) {
    alignas(16) __shared__ Real a_slab[K][TILE_ROWS + PAD];
    alignas(16) __shared__ Real b_slab[K][N + PAD];
    stage<TILE_ROWS>(a_slab, a, is_aligned);
    stage<N>(b_slab, b, is_aligned);
    __syncthreads();
    const int row = (int)threadIdx.x / 8 * ROWS, column = (int)threadIdx.x % 8 * COLUMNS;
#pragma unroll 8
    for (int k = 0; k < K; k++) {
      Real left[ROWS], right[COLUMNS];
      SURE_UNROLL for (int i = 0; i < ROWS; i++) left[i] = a_slab[k][row + i];
      SURE_UNROLL for (int j = 0; j < COLUMNS; j++) right[j] = b_slab[k][column + j];
      SURE_UNROLL for (int i = 0; i < ROWS; i++) {
        SURE_UNROLL for (int j = 0; j < COLUMNS; j++) sums[i][j] =
            fma(left[i], right[j], sums[i][j]);
      }
    }
    __syncthreads();
  }

  /* Calls write(row, column, sum) for each element of the tile. */
  template <class Write> SURE_DEVICE void finish(Write write) {
    const int row = (int)threadIdx.x / 8 * ROWS, column = (int)threadIdx.x % 8 * COLUMNS;
    SURE_UNROLL for (int i = 0; i < ROWS; i++) {
      SURE_UNROLL for (int j = 0; j < COLUMNS; j++) write(row + i, column + j, sums[i][j]);
    }
  }
};

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700

/* The same on tensor cores. Each warp has 16 rows. */
template <class T, int N, bool ALONG_K> class tensor_core_tile {
  static constexpr int K = SLAB_DEPTH<T>, SIDE = 16, PAD = PACK<T>;
  using Half = std::conditional_t<std::is_same<T, float16>::value, __half, __nv_bfloat16>;
  template <class Use, bool IS_ROW_MAJOR>
  using operand = nvcuda::wmma::fragment<
      Use, SIDE, SIDE, SIDE, Half,
      std::conditional_t<IS_ROW_MAJOR, nvcuda::wmma::row_major, nvcuda::wmma::col_major>>;
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, SIDE, SIDE, SIDE, float> sums[N / SIDE];

  template <int WIDTH> struct alignas(32) slab {
    static constexpr int LINES = ALONG_K ? WIDTH : K, LENGTH = ALONG_K ? K : WIDTH;
    T of[LINES][LENGTH + PAD];

    template <class Lines> SURE_DEVICE void stage(Lines lines, bool is_aligned) {
      stage_slab<T, LINES, LENGTH>(lines, is_aligned,
                                   [this](int which, int first, const pack<T, PACK<T>> &values) {
                                     *(pack<T, PACK<T>> *)&of[which][first] = values;
                                   });
    }

    template <class Fragment> SURE_DEVICE void read(Fragment &fragment, int first, int k) const {
      const T *corner = &of[ALONG_K ? first : k][ALONG_K ? k : first];
      nvcuda::wmma::load_matrix_sync(fragment, (const Half *)corner, LENGTH + PAD);
    }
  };

public:
  SURE_DEVICE tensor_core_tile() {
    SURE_UNROLL for (int j = 0; j < N / SIDE; j++) nvcuda::wmma::fill_fragment(sums[j], 0.0F);
  }

  template <class A, class B> SURE_DEVICE void add(A a, B b, bool is_aligned) {
    __shared__ slab<TILE_ROWS> a_slab;
    __shared__ slab<N> b_slab;
    a_slab.stage(a, is_aligned);
    b_slab.stage(b, is_aligned);
    __syncthreads();
    SURE_UNROLL for (int k = 0; k < K; k += SIDE) {
      operand<nvcuda::wmma::matrix_a, ALONG_K> left;
      a_slab.read(left, warp_id() * SIDE, k);
      SURE_UNROLL for (int j = 0; j < N / SIDE; j++) {
        operand<nvcuda::wmma::matrix_b, !ALONG_K> right;
        b_slab.read(right, j * SIDE, k);
        nvcuda::wmma::mma_sync(sums[j], left, right, sums[j]);
      }
    }
    __syncthreads();
  }

  /* Which lane holds which sum is not documented, so they pass through shared memory. */
  template <class Write> SURE_DEVICE void finish(Write write) {
    constexpr int STRIDE = N + 4;
    alignas(32) __shared__ float tile[TILE_ROWS][STRIDE];
    SURE_UNROLL for (int j = 0; j < N / SIDE; j++) {
      nvcuda::wmma::store_matrix_sync(&tile[warp_id() * SIDE][j * SIDE], sums[j], STRIDE,
                                      nvcuda::wmma::mem_row_major);
    }
    __syncthreads();
    for (int at = (int)threadIdx.x; at < TILE_ROWS * N; at += TILE_THREADS)
      write(at / N, at % N, tile[at / N][at % N]);
  }
};

#endif

/* Tensor cores take float16 from sm_70, and bfloat16 from sm_80. */
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
template <class T, int N, bool ALONG_K>
using tile_product = std::conditional_t<sizeof(T) == 2, tensor_core_tile<T, N, ALONG_K>,
                                        outer_product_tile<T, N, ALONG_K>>;
#elif __CUDA_ARCH__ >= 700
template <class T, int N, bool ALONG_K>
using tile_product =
    std::conditional_t<std::is_same<T, float16>::value, tensor_core_tile<T, N, ALONG_K>,
                       outer_product_tile<T, N, ALONG_K>>;
#else
template <class T, int N, bool ALONG_K> using tile_product = outer_product_tile<T, N, ALONG_K>;
#endif

} // namespace sure

#endif
