/* One block's tile of a matrix product, with shared-memory slabs and register blocking. The
 * operands are functions, so they may gather, scale or convert their elements. */
#ifndef SURE_CUDA_GEMM_TILE_CUH
#define SURE_CUDA_GEMM_TILE_CUH

#include "cuda/launch.cuh"

namespace sure {

constexpr int GEMM_TILE = 64;

/* The block computes up to 64 x 64 results. Each of its 16 x 16 threads holds 4 x 4 in registers,
 * and the threads of a row are adjacent lanes. */
template <class Real> class gemm_tile {
public:
  static constexpr int ACROSS = 16, HELD = GEMM_TILE / ACROSS;
  static_assert(ACROSS * ACROSS == BLOCK, "the threads form a square");

  /* Sizes above GEMM_TILE count as that. */
  SURE_DEVICE gemm_tile(int64_t height, int64_t width)
      : rows((int)sure_min(height, GEMM_TILE)), columns((int)sure_min(width, GEMM_TILE)) {}

  /* Adds the sum over k < depth of a(i, k) b(j, k). Neither is called outside the tile. An
   * operand is `along_k` if that index runs along memory. All threads must call this, and unless
   * `depth` is 0 it ends with a barrier. */
  template <class A, class B>
  SURE_DEVICE void add(int64_t depth, A a, bool a_along_k, B b, bool b_along_k) {
    __shared__ Real a_slab[SLAB][GEMM_TILE + 1], b_slab[SLAB][GEMM_TILE + 1];
    const bool idle = row(0) >= rows || column(0) >= columns;
    for (int64_t first = 0; first < depth; first += SLAB) {
      stage(a_slab, a, a_along_k, rows, first, depth);
      stage(b_slab, b, b_along_k, columns, first, depth);
      __syncthreads();
      for (int k = 0; k < SLAB && !idle; k++) {
        SURE_UNROLL for (int n = 0; n < HELD * HELD; n++) {
          sums[n] = fma(a_slab[k][row(n / HELD)], b_slab[k][column(n % HELD)], sums[n]);
        }
      }
      __syncthreads();
    }
  }

  /* Calls use(i, j, sum) for each result that this thread holds. */
  template <class Use> SURE_DEVICE void each(Use use) const {
    SURE_UNROLL for (int n = 0; n < HELD * HELD; n++) {
      if (row(n / HELD) < rows && column(n % HELD) < columns)
        use(row(n / HELD), column(n % HELD), sums[n]);
    }
  }

  /* Adds to totals[r] this thread's share of the sum over j of sum(i, j) weight(i, j), for
   * i = row(r). */
  template <class Weight> SURE_DEVICE void add_row_dots(Real *totals, Weight weight) const {
    SURE_UNROLL for (int n = 0; n < HELD * HELD; n++) {
      if (row(n / HELD) < rows && column(n % HELD) < columns)
        totals[n / HELD] = fma(sums[n], weight(row(n / HELD), column(n % HELD)), totals[n / HELD]);
    }
  }

  static SURE_DEVICE int row(int r) { return (int)threadIdx.x / ACROSS + r * ACROSS; }
  static SURE_DEVICE int column(int c) { return (int)threadIdx.x % ACROSS + c * ACROSS; }

private:
  static constexpr int SLAB = 16;

  template <class Element>
  static SURE_DEVICE void stage(Real (*slab)[GEMM_TILE + 1], Element element, bool along_k,
                                int lines, int64_t first, int64_t depth) {
    for (int n = (int)threadIdx.x; n < SLAB * GEMM_TILE; n += BLOCK) {
      const int k = along_k ? n % SLAB : n / GEMM_TILE, i = along_k ? n / SLAB : n % GEMM_TILE;
      const Real value = i < lines && first + k < depth ? element(i, first + k) : 0;
      slab[k][i] = value;
    }
  }

  int rows, columns;
  Real sums[HELD * HELD] = {};
};

} // namespace sure

#endif
