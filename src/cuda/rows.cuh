/* Kernels that write a contiguous matrix from rows that an index picks. */
#ifndef SURE_CUDA_ROWS_CUH
#define SURE_CUDA_ROWS_CUH

#include "cuda/packs.cuh"

/* function<Unit>(...) for a plain type of 1, 2, 4, 8 or 16 bytes. */
#define SURE_BY_UNIT(bytes, function, ...)                                                         \
  ((bytes) == 16  ? function<sure::pack<uint32_t, 4>>(__VA_ARGS__)                                 \
   : (bytes) == 8 ? function<uint64_t>(__VA_ARGS__)                                                \
   : (bytes) == 4 ? function<uint32_t>(__VA_ARGS__)                                                \
   : (bytes) == 2 ? function<uint16_t>(__VA_ARGS__)                                                \
                  : function<uint8_t>(__VA_ARGS__))

namespace sure {

/* A list of int32 or int64 that the kernel does not write. */
struct index_list {
  const void *data;
  int64_t stride;
  sure_dtype dtype;

  SURE_DEVICE int64_t operator[](int64_t i) const {
    return dtype == SURE_I64 ? read_only((const int64_t *)data + i * stride)
                             : read_only((const int32_t *)data + i * stride);
  }
};

/* `count` rows of `bytes` each, which start `stride` bytes apart. */
struct row_table {
  const void *data;
  int64_t count, bytes, stride;

  /* The widest access that copies these rows to contiguous ones at `out`. */
  int64_t unit_for(const void *out) const {
    return INT64_C(1) << __builtin_ctzll((uint64_t)(bytes | stride) | (uintptr_t)data |
                                         (uintptr_t)out | 16);
  }

  /* Zeros if there is no such row. */
  template <class Unit> SURE_DEVICE Unit read(int64_t row, int64_t unit) const {
    return (uint64_t)row < (uint64_t)count
               ? read_only((const Unit *)((const char *)data + row * stride) + unit)
               : Unit{};
  }
};

namespace detail {

template <class T, class Value> struct row_generator {
  static constexpr int PER_THREAD = 4;
  T *out;
  int64_t count, width, row_step, column_step;
  Value value_at;

  SURE_DEVICE void operator()(int64_t block) const {
    const int64_t first = block * (PER_THREAD * BLOCK) + threadIdx.x;
    int64_t row = first / width, column = first - row * width;
    T values[PER_THREAD];
    SURE_UNROLL for (int k = 0; k < PER_THREAD; k++) {
      values[k] = value_at(first + k * BLOCK < count ? row : 0, column);
      const bool wraps = column + column_step >= width;
      row += row_step + wraps;
      column += column_step - (wraps ? width : 0);
    }
    SURE_UNROLL for (int k = 0; k < PER_THREAD; k++) {
      if (first + k * BLOCK < count)
        store_aligned(out + first + k * BLOCK, values[k]);
    }
  }
};

} // namespace detail

/* out[row][column] = value_at(row, column), which may be asked more than once. A thread has several
 * values in flight before it stores one. T may be a pack. */
template <class T, class Value>
SURE_MUST_CHECK sure_status generate_rows(sure_context *ctx, T *out, int64_t rows, int64_t width,
                                          const Value &value_at) {
  using job = detail::row_generator<T, Value>;
  if (rows * width == 0)
    return SURE_OK;
  return for_each_block(ctx, sure_ceil_div(rows * width, job::PER_THREAD * BLOCK),
                        job{out, rows * width, width, BLOCK / width, BLOCK % width, value_at});
}

/* Row i of `out` is row index[i] of `table`, or zeros if it has no such row. */
SURE_MUST_CHECK sure_status gather_rows(sure_context *ctx, void *out, const row_table &table,
                                        const index_list &index, int64_t rows);

} // namespace sure

#endif
