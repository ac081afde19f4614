/* Strided copies, transposes and zeroing on a device, and transfers to and from the host. See
 * runtime/copy.h. */
#include "cuda/backend.cuh"

namespace sure {
namespace {

enum { TO, FROM };
constexpr int INLINE_BYTES = 2048, MAX_INLINE_LAUNCHES = 4;

/* A small upload travels as a kernel argument. */
struct inline_data {
  uint8_t bytes[INLINE_BYTES];
};

/* Truncates and saturates, with NaN as 0. */
SURE_DEVICE int64_t to_integer(double value) {
  constexpr double LIMIT = 9223372036854775808.0;
  if (value >= LIMIT)
    return INT64_MAX;
  return value >= -LIMIT ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

SURE_DEVICE void copy_element(const sure_tensor &to, int64_t at, const sure_tensor &from,
                              int64_t source) {
  const int64_t size = sure_dtype_size(to.dtype);
  if (to.dtype == from.dtype)
    move_bytes((char *)to.data + at * size, (const char *)from.data + source * size, size);
  else if (to.dtype == SURE_F64)
    store(to, at, load_as<double>(from, source));
  else if (sure_dtype_in(to.dtype, SURE_FLOATS))
    store(to, at, load_as<float>(from, source));
  else if (sure_dtype_in(from.dtype, SURE_FLOATS))
    store(to, at, to_integer(load_as<double>(from, source)));
  else
    store(to, at, load<int64_t>(from, source));
}

/* The axis on which an operand's elements are adjacent, or -1. */
int dense_axis(const sure_loop &loop, int operand) {
  for (int d = loop.ndim - 1; d >= 0; d--)
    if (loop.axes[d].stride[operand] == 1)
      return d;
  return -1;
}

/* A block transposes a 32 x 32 tile through shared memory, so that reads and writes coalesce. */
template <class Real>
sure_status transpose(sure_context *ctx, const sure_tensor &to, const sure_tensor &from,
                      const sure_loop &planes, sure_axis written, sure_axis read) {
  const int64_t columns = sure_ceil_div(written.size, WARP), rows = sure_ceil_div(read.size, WARP);
  const int64_t tiles = sure_loop_count(&planes) * rows * columns;
  return for_each_block(ctx, tiles, [=] __device__(int64_t tile_index) {
    __shared__ Real tile[WARP][WARP + 1];
    const int64_t w = tile_index % columns * WARP, r = tile_index / columns % rows * WARP;
    const sure_offsets plane = sure_loop_offsets(&planes, tile_index / columns / rows);
    const int lane = lane_id();
    for (int i = warp_id(); i < WARP; i += BLOCK / WARP)
      if (w + i < written.size && r + lane < read.size)
        tile[i][lane] =
            load<Real>(from, plane.of[FROM] + (w + i) * written.stride[FROM] + r + lane);
    __syncthreads();
    for (int i = warp_id(); i < WARP; i += BLOCK / WARP)
      if (r + i < read.size && w + lane < written.size)
        store(to, plane.of[TO] + (r + i) * read.stride[TO] + w + lane, tile[lane][i]);
  });
}

sure_status copy_on_device(sure_context *ctx, sure_tensor to, sure_tensor from) {
  sure_loop loop = sure_loop_over(&to, &from);
  const int written = dense_axis(loop, TO), read = dense_axis(loop, FROM);
  const bool same_dtype = to.dtype == from.dtype;
  const unsigned singles = SURE_HALVES | SURE_ONLY(SURE_F32);
  if (written >= 0 && read >= 0 && written != read && loop.axes[written].size >= 8 &&
      loop.axes[read].size >= 8 &&
      (same_dtype || (sure_dtype_in(to.dtype, singles) && sure_dtype_in(from.dtype, singles)))) {
    const sure_axis across = sure_loop_take(&loop, written);
    const sure_axis down = sure_loop_take(&loop, read - (read > written));
    if (!same_dtype)
      return transpose<float>(ctx, to, from, loop, across, down);
    const int64_t size = sure_dtype_size(to.dtype); /* As integers, so that NaNs keep their bits. */
    to.dtype = from.dtype = size == 8   ? SURE_I64
                            : size == 4 ? SURE_I32
                            : size == 2 ? SURE_I16
                                        : SURE_U8;
    return transpose<int64_t>(ctx, to, from, loop, across, down);
  }
  if (written >= 0) /* Neighbouring threads write neighbouring elements. */
    sure_loop_add(&loop, sure_loop_take(&loop, written));
  return for_each(ctx, sure_loop_count(&loop), [=] __device__(int64_t i) {
    const sure_offsets at = sure_loop_offsets(&loop, i);
    copy_element(to, at.of[TO], from, at.of[FROM]);
  });
}

sure_status upload_as_argument(sure_context *ctx, uint8_t *to, const uint8_t *host, int64_t bytes) {
  inline_data sent = {};
  memcpy(sent.bytes, host, (size_t)bytes);
  return for_each(ctx, bytes, [=] __device__(int64_t i) { to[i] = sent.bytes[i]; });
}

} // namespace

sure_status upload_bytes(sure_context *ctx, void *to, const void *host, int64_t bytes) {
  if (bytes > INLINE_BYTES * MAX_INLINE_LAUNCHES && !ctx->capturing) {
    SURE_TRY(checked(
        ctx, cudaMemcpyAsync(to, host, (size_t)bytes, cudaMemcpyHostToDevice, stream_of(ctx))));
    return wait_for_stream(ctx); /* `host` may be pinned. */
  }
  /* A kernel's arguments are copied at once, so this needs no wait, and a graph can keep them. */
  for (int64_t done = 0; done < bytes; done += INLINE_BYTES)
    SURE_TRY(upload_as_argument(ctx, (uint8_t *)to + done, (const uint8_t *)host + done,
                                sure_min(INLINE_BYTES, bytes - done)));
  return SURE_OK;
}

void *reply_bytes(const sure_context *ctx, bool on_device) {
  return (on_device ? ctx->gpu->reply_on_device : ctx->gpu->reply)->bytes;
}

sure_status download_bytes(sure_context *ctx, void *host, const void *from, int64_t bytes) {
  SURE_TRY(check_may_wait(ctx));
  if (bytes <= REPLY_BYTES) {
    uint8_t *reply = (uint8_t *)reply_bytes(ctx, true);
    SURE_TRY(
        for_each(ctx, bytes, [=] __device__(int64_t i) { reply[i] = ((const uint8_t *)from)[i]; }));
    SURE_TRY(wait_for_stream(ctx));
    if (bytes > 0)
      memcpy(host, reply_bytes(ctx, false), (size_t)bytes);
    return SURE_OK;
  }
  SURE_TRY(await_checks(ctx)); /* `host` may be the caller's, which a fault must not change. */
  SURE_TRY(checked(
      ctx, cudaMemcpyAsync(host, from, (size_t)bytes, cudaMemcpyDeviceToHost, stream_of(ctx))));
  return wait_for_stream(ctx);
}

sure_status copy(sure_context *ctx, const sure_tensor *to, const sure_tensor *from) {
  if (to->device.type == from->device.type)
    return copy_on_device(ctx, *to, *from);
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t bytes = sure_numel(to) * sure_dtype_size(to->dtype);
  sure_tensor packed, staged;
  SURE_TRY(sure_pack(ctx, from, to->dtype, &packed));
  if (to->device.type == SURE_CPU) {
    SURE_TRY(sure_stage(ctx, to, to->dtype, &staged));
    SURE_TRY(download_bytes(ctx, staged.data, packed.data, bytes));
  } else {
    /* A memcpy does not pass the gate, so a kernel makes the last copy. */
    SURE_TRY(may_be_faulty(ctx) ? sure_scratch_tensor(ctx, to->dtype, to->ndim, to->shape, &staged)
                                : sure_stage(ctx, to, to->dtype, &staged));
    SURE_TRY(upload_bytes(ctx, staged.data, packed.data, bytes));
  }
  return sure_unstage(ctx, to, &staged);
}

sure_status zero(sure_context *ctx, const sure_tensor *t) {
  const sure_tensor real = sure_dtype_in(t->dtype, SURE_COMPLEX) ? sure_as_real(t) : *t;
  const int64_t size = sure_dtype_size(real.dtype), bytes = sure_numel(&real) * size;
  char *data = (char *)real.data;
  if (sure_is_contiguous(&real) && (uintptr_t)data % 16 == 0)
    return for_each(ctx, bytes / 16 + bytes % 16, [=] __device__(int64_t i) {
      if (i < bytes / 16)
        move_bytes(data + 16 * i, nullptr, 16);
      else
        data[i + bytes / 16 * 15] = 0;
    });
  const sure_loop loop = sure_loop_over(&real, nullptr);
  return for_each(ctx, sure_numel(&real), [=] __device__(int64_t i) {
    move_bytes(data + sure_loop_offsets(&loop, i).of[0] * size, nullptr, size);
  });
}

} // namespace sure
