/* Device-wide primitives, called from host code: allocation, transfers, scan, sort and GEMM.
 * All pointers are to device memory unless named `host`.
 * What these allocate is scratch memory (runtime/memory.h). */
#ifndef SURE_CUDA_ARRAYS_CUH
#define SURE_CUDA_ARRAYS_CUH

#include "cuda/checks.cuh"

namespace sure {

SURE_MUST_CHECK sure_status upload_bytes(sure_context *ctx, void *to, const void *host,
                                         int64_t bytes);
SURE_MUST_CHECK sure_status download_bytes(sure_context *ctx, void *host, const void *from,
                                           int64_t bytes);

/* Fails during graph capture. */
SURE_MUST_CHECK sure_status check_may_wait(sure_context *ctx);

/* Waits for the stream, and fails if a check of this call has. */
SURE_MUST_CHECK sure_status wait_for_stream(sure_context *ctx);

/* Makes the next `bytes` of scratch memory one allocation, which lasts until the call ends. Blocks
 * of up to 8 MB share allocations without it. */
SURE_MUST_CHECK sure_status reserve_scratch(sure_context *ctx, int64_t bytes);

/* Points `*array` at `count` uninitialised elements. */
template <class T>
SURE_MUST_CHECK sure_status scratch(sure_context *ctx, T **array, int64_t count) {
  return sure_scratch_on(ctx, ctx->device, count, sizeof(T), array);
}

/* The same, with every byte 0, which costs a launch. */
template <class T>
SURE_MUST_CHECK sure_status zeroed_scratch(sure_context *ctx, T **array, int64_t count) {
  SURE_TRY(scratch(ctx, array, count));
  return checked(ctx, cudaMemsetAsync(*array, 0, (size_t)count * sizeof(T), stream_of(ctx)));
}

/* Points `*array` at a copy of `host`, which may be freed at once and may be `*array`. */
template <class T>
SURE_MUST_CHECK sure_status upload(sure_context *ctx, const T **array, const T *host,
                                   int64_t count) {
  T *copy;
  SURE_TRY(scratch(ctx, &copy, count));
  *array = copy;
  return upload_bytes(ctx, copy, host, count * (int64_t)sizeof(T));
}

/* Waits for the stream, and fails if a check of this call has. So it is for sizes that depend on
 * the data, and for little else. Up to REPLY_BYTES, one wait serves the checks too. */
template <class T>
SURE_MUST_CHECK sure_status download(sure_context *ctx, T *host, const T *from, int64_t count = 1) {
  return download_bytes(ctx, host, from, count * (int64_t)sizeof(T));
}

void *reply_bytes(const sure_context *ctx, bool on_device);

/* A download without its launch: a kernel stores a T at reply_slot(), which is host memory, and
 * await_reply() waits for it. The kernel should not read it, nor use atomics on it. */
template <class T> SURE_MUST_CHECK sure_status reply_slot(sure_context *ctx, T **slot) {
  static_assert(sizeof(T) <= REPLY_BYTES, "too large for a reply");
  *slot = (T *)reply_bytes(ctx, true);
  return check_may_wait(ctx);
}

template <class T> SURE_MUST_CHECK sure_status await_reply(sure_context *ctx, T *host) {
  SURE_TRY(wait_for_stream(ctx));
  memcpy(host, reply_bytes(ctx, false), sizeof(T));
  return SURE_OK;
}

template <class T>
SURE_MUST_CHECK sure_status fill(sure_context *ctx, T *array, int64_t count, T value) {
  return for_each(ctx, count, [=] __device__(int64_t i) { array[i] = value; });
}

/* The least i in [0, count) for which `holds(i)`, else `count`: for a decision of the host.
 * It waits, as download() does; check_each() does not. */
template <class Test>
SURE_MUST_CHECK sure_status find_first(sure_context *ctx, int64_t count, int64_t *host,
                                       Test holds) {
  int64_t *first;
  SURE_TRY(scratch(ctx, &first, 1));
  SURE_TRY(fill(ctx, first, 1, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t i) {
    if (holds(i))
      atomic_min(first, i);
  }));
  return download(ctx, host, first);
}

/* An exclusive prefix sum of `count` values, in place, in one launch. Sets values[count] to the
 * total. */
SURE_MUST_CHECK sure_status exclusive_sum(sure_context *ctx, int64_t *values, int64_t count);

/* Sorts `keys`, none above `greatest`, in place and stably. Then entry i came from position
 * (*order)[i]. Up to 2,048 keys take one launch; more take two, and one for each 8 bits of
 * `greatest`. */
SURE_MUST_CHECK sure_status sort_keys(sure_context *ctx, uint64_t *keys, int64_t count,
                                      uint64_t greatest, const int64_t **order);

/* Converts keys in [0, groups] to CSR, by sorting as above. Group g is entries
 * [(*offsets)[g], (*offsets)[g + 1]) of `*order`, ascending, and the key `groups` is in none. This
 * turns a scatter-add into a deterministic segmented sum. */
SURE_MUST_CHECK sure_status group_by_key(sure_context *ctx, uint64_t *keys, int64_t count,
                                         int64_t groups, const int64_t **offsets,
                                         const int64_t **order);

/* Batched GEMM: out = a b, or with `accumulate` out += a b, for [B, M, N], [B, M, K] and
 * [B, K, N] of one floating dtype and any strides. It uses the host program's GEMM if there is one
 * (sure_set_multiplier). */
SURE_MUST_CHECK sure_status multiply(sure_context *ctx, const sure_tensor &out,
                                     const sure_tensor &a, const sure_tensor &b, bool accumulate);

/* Binary search in a kernel: the first i in [0, count) at which `before(i)` is false, else
 * `count`. */
template <class Test> SURE_DEVICE int64_t partition_point(int64_t count, Test before) {
  int64_t low = 0, high = count;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (before(middle))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

} // namespace sure

#endif
