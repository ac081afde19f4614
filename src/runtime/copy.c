/* Strided copy with dtype conversion, on the CPU. Adjacent axes are merged, and the innermost
 * axes of the source and the destination are tiled, as in a cache-blocked transpose. */
#include "runtime/copy.h"

#include "runtime/device.h"
#include "runtime/loop.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/precision.h"
#include "runtime/rows.h"

enum { TO, FROM };
enum { LONG_RUN = 4096, TILE = 64, BUFFER = 512 };

/* An item is a tile: `run` elements of up to TILE rows. Short runs keep a transposing copy
 * within the cache. */
typedef struct {
  const sure_rows_kernels *to_kernels, *from_kernels;
  const sure_tensor *to, *from;
  sure_loop planes;
  sure_axis down, across;
  int64_t run, tile_rows, tiles_down, tiles_across;
} copy_job;

static void convert_row(const copy_job *job, char *to, const char *from, int64_t count) {
  const sure_dtype source = job->from->dtype;
  const sure_dtype via =
      sure_dtype_in(source, SURE_INTEGERS) ? SURE_I64 : sure_working_dtype(source);
  const int64_t to_stride = job->across.stride[TO], from_stride = job->across.stride[FROM];
  union {
    float f32[BUFFER];
    double f64[BUFFER];
    int64_t i64[BUFFER];
  } buffer;
  for (int64_t i = 0; i < count; i += BUFFER) {
    const int64_t n = sure_min(BUFFER, count - i);
    job->from_kernels->read(from + i * from_stride * sure_dtype_size(source), from_stride, n, via,
                            &buffer);
    job->to_kernels->write(to + i * to_stride * sure_dtype_size(job->to->dtype), to_stride, n, via,
                           &buffer);
  }
}

static void copy_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const copy_job *job = arg;
  const sure_axis *down = &job->down, *across = &job->across;
  const int64_t to_size = sure_dtype_size(job->to->dtype);
  const int64_t from_size = sure_dtype_size(job->from->dtype);
  for (int64_t tile = begin; tile < end; tile++) {
    const int64_t band = tile / job->tiles_across, column = tile % job->tiles_across * job->run;
    const int64_t first_row = band % job->tiles_down * job->tile_rows;
    const int64_t count = sure_min(job->run, across->size - column);
    const sure_offsets plane = sure_loop_offsets(&job->planes, band / job->tiles_down);
    for (int64_t row = first_row; row < sure_min(first_row + job->tile_rows, down->size); row++) {
      char *to = (char *)job->to->data +
                 (plane.of[TO] + row * down->stride[TO] + column * across->stride[TO]) * to_size;
      const char *from =
          (const char *)job->from->data +
          (plane.of[FROM] + row * down->stride[FROM] + column * across->stride[FROM]) * from_size;
      if (job->to->dtype == job->from->dtype)
        job->to_kernels->copy(to, across->stride[TO], from, across->stride[FROM], count);
      else
        convert_row(job, to, from, count);
    }
  }
}

static int smallest_stride_axis(const sure_loop *loop, int operand) {
  int best = loop->ndim - 1;
  for (int d = best - 1; d >= 0; d--)
    if (sure_magnitude(loop->axes[d].stride[operand]) <
        sure_magnitude(loop->axes[best].stride[operand]))
      best = d;
  return best;
}

sure_status sure_copy(sure_context *ctx, const sure_tensor *to, const sure_tensor *from) {
  if (sure_numel(to) == 0)
    return SURE_OK;
  if (to->device.type != SURE_CPU || from->device.type != SURE_CPU)
    return ctx->backend->copy(ctx, to, from);
  copy_job job = {.to_kernels = SURE_KERNELS(ctx, rows, to->dtype),
                  .from_kernels = SURE_KERNELS(ctx, rows, from->dtype),
                  .to = to,
                  .from = from,
                  .planes = sure_loop_over(to, from)};
  job.across = sure_loop_take(&job.planes, smallest_stride_axis(&job.planes, TO));
  job.down = sure_loop_take(&job.planes, smallest_stride_axis(&job.planes, FROM));
  if (job.across.size < 8 && job.down.size > job.across.size) { /* Such as x[:, :3]. */
    const sure_axis narrow = job.across;
    job.across = job.down;
    job.down = narrow;
  }
  const bool sequential = sure_magnitude(job.across.stride[FROM]) <= 8;
  job.run = sure_min(job.across.size, sequential ? LONG_RUN : TILE);
  job.tile_rows = sure_min(job.down.size, sure_max(8, LONG_RUN / job.run));
  job.tiles_across = sure_ceil_div(job.across.size, job.run);
  job.tiles_down = sure_ceil_div(job.down.size, job.tile_rows);
  const int64_t tiles = sure_loop_count(&job.planes) * job.tiles_down * job.tiles_across;
  return sure_parallel_for(ctx, tiles, (double)job.tile_rows * (5 + 0.3 * (double)job.run),
                           copy_tiles, &job);
}

sure_status sure_zero(sure_context *ctx, const sure_tensor *t) {
  if (t->device.type != SURE_CPU)
    return sure_numel(t) ? ctx->backend->zero(ctx, t) : SURE_OK;
  static const union {
    int64_t i64;
    double f64;
  } zero;
  sure_tensor zeros = *t;
  zeros.data = (void *)&zero;
  for (int d = 0; d < t->ndim; d++)
    zeros.stride[d] = 0;
  return sure_copy(ctx, t, &zeros);
}

sure_status sure_stage(sure_context *ctx, const sure_tensor *out, sure_dtype dtype,
                       sure_tensor *staged) {
  const bool usable = out->dtype == dtype && sure_is_contiguous(out);
  const sure_device device = out->device;
  *staged = sure_view(out->data, dtype, out->ndim, out->shape);
  staged->device = device;
  return usable ? SURE_OK
                : sure_scratch_on(ctx, device, sure_numel(staged), sure_dtype_size(dtype),
                                  (void *)&staged->data);
}

sure_status sure_unstage(sure_context *ctx, const sure_tensor *out, const sure_tensor *staged) {
  return staged->data == out->data ? SURE_OK : sure_copy(ctx, out, staged);
}

sure_status sure_pack(sure_context *ctx, const sure_tensor *t, sure_dtype dtype,
                      sure_tensor *packed) {
  const sure_tensor source = *t; /* `packed` may be `t`. */
  SURE_TRY(sure_stage(ctx, &source, dtype, packed));
  if (packed->data != source.data)
    return sure_copy(ctx, packed, &source);
  /* An empty tensor's data may be NULL, to which C does not let a kernel add even 0. */
  static _Alignas(SURE_CACHE_LINE) char nothing;
  if (!packed->data && source.device.type == SURE_CPU)
    packed->data = &nothing;
  return SURE_OK;
}
