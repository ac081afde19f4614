/* Farthest point sampling of a dense or stacked batch, into rows of fixed length. */
#include "algo/batch.h"
#include "algo/rescale.h"
#include "check/shapes.h"
#include "check/values.h"
#include "ops/sampling/check.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/sampling.h"

/* What is asked of every cloud. */
typedef struct {
  const int64_t *count;
  int64_t count_length, row_length;
  bool repeat, drawn, batch_wide;
} request;

static int64_t count_of(const request *asked, int64_t b) {
  const int64_t count = SURE_READ_ONCE(&asked->count[asked->count_length == 1 ? 0 : b]);
  return sure_max(sure_min(count, asked->row_length), 0); /* It may have changed. */
}

static sure_status check_none_empty(sure_context *ctx, const sure_batch *batch,
                                    const request *asked) {
  const bool alike = !batch->lengths && asked->count_length == 1;
  for (int64_t b = 0; b < (alike ? sure_min(batch->count, 1) : batch->count); b++)
    if (sure_batch_length(batch, b) == 0 && count_of(asked, b) > 0)
      return sure_refuse_empty_cloud(ctx, count_of(asked, b), b);
  return SURE_OK;
}

/* Lists the clouds that give samples, and counts those samples. */
static sure_status list_requests(sure_context *ctx, const request *asked, sure_fps_problem *problem,
                                 int64_t *samples) {
  const sure_clouds *clouds = problem->batch;
  sure_fps_cloud *list;
  SURE_TRY(SURE_SCRATCH(ctx, list, clouds->count));
  problem->clouds = list;
  *samples = 0;
  for (int64_t c = 0; c < clouds->count; c++) {
    const int64_t b = clouds->number[c] / SURE_BATCH_STEP, size = sure_cloud_size(clouds, c);
    const int64_t wanted = clouds->number[c] % SURE_BATCH_STEP ? 0 : count_of(asked, b);
    const int64_t count = asked->repeat ? wanted : sure_min(wanted, size);
    SURE_TRY(sure_check_fps_size(ctx, "points", b, size));
    *samples = sure_size_add(*samples, count);
    if (count > 0)
      list[problem->cloud_count++] =
          (sure_fps_cloud){.first_row = clouds->start[c],
                           .size = size,
                           .first_sample = sure_size_mul(b, asked->row_length),
                           .count = count,
                           .start = asked->drawn ? b : 0,
                           .batch_entry = c,
                           .base = asked->batch_wide ? clouds->start[c] : 0};
  }
  return SURE_OK;
}

/* Replaces the batch's points by a copy in which those near the origin are hidden. */
static sure_status hide_origin(sure_context *ctx, sure_batch *batch, sure_fps_problem *problem,
                               int64_t **firsts) {
  const sure_tensor given = batch->points;
  const sure_dtype dtype = sure_working_dtype(given.dtype);
  SURE_TRY(sure_scratch_tensor(ctx, dtype, given.ndim, given.shape, &batch->points));
  SURE_TRY(
      sure_scratch_on(ctx, ctx->device, problem->cloud_count, sizeof **firsts, (void *)firsts));
  SURE_TRY(sure_copy(ctx, &batch->points, &given));
  problem->points = sure_as_rows(&batch->points);
  return SURE_KERNELS(ctx, fps_origin, dtype)->hide(ctx, problem, *firsts);
}

/* `t` is 1-D. */
static sure_status fill_with_padding(sure_context *ctx, const sure_tensor *t) {
  static const int64_t padding = -1;
  const sure_tensor on_host = sure_view(&padding, SURE_I64, 1, (const int64_t[]){1});
  sure_tensor repeated;
  SURE_TRY(sure_scratch_tensor(ctx, SURE_I64, 1, on_host.shape, &repeated));
  SURE_TRY(sure_copy(ctx, &repeated, &on_host));
  repeated.shape[0] = t->shape[0];
  repeated.stride[0] = 0;
  return sure_copy(ctx, t, &repeated);
}

sure_status sure_fps_points(sure_context *ctx, const sure_tensor *points,
                            const sure_host_tensor *lengths, const int64_t count[],
                            int64_t count_count, const sure_tensor *draws, bool repeat,
                            bool skip_origin, bool batch_wide, bool int32, sure_tensor *out) {
  SURE_BEGIN(ctx, "fps_points");
  sure_batch batch;
  request asked = {count, count_count, 0, repeat, draws && !skip_origin, batch_wide};
  SURE_TRY(sure_check_batch(ctx, "points", points, "lengths", lengths, true, &batch));
  if (draws) {
    SURE_TRY(sure_check_input(ctx, "draws", draws, 1, SURE_ONLY(SURE_F64)));
    SURE_TRY(sure_check_shape(ctx, "draws", draws, 1, &batch.count));
  }
  sure_clouds clouds;
  SURE_TRY(sure_batch_clouds(ctx, &batch, 0, &clouds));
  SURE_TRY(sure_check_count_list(ctx, count, count_count, batch.count, &asked.row_length));
  if (repeat)
    SURE_TRY(check_none_empty(ctx, &batch, &asked));
  if (int32 && batch_wide)
    SURE_TRY(sure_check_amount(ctx, "points", clouds.start[clouds.count], "rows", INT32_MAX));
  sure_fps_problem problem = {.batch = &clouds};
  int64_t samples, *firsts = NULL;
  SURE_TRY(list_requests(ctx, &asked, &problem, &samples));

  SURE_TRY(sure_clear_padding(ctx, &batch));
  if (skip_origin && samples > 0)
    SURE_TRY(hide_origin(ctx, &batch, &problem, &firsts));
  sure_scaled_points scaled = {.name = "points", .given = &batch.points};
  sure_dtype dtype = sure_working_dtype(points->dtype);
  sure_scale scale;
  SURE_TRY(sure_rescale_points(ctx, &scaled, 1, &dtype, &scale));
  problem.points = sure_as_rows(&scaled.packed);
  if (asked.drawn) {
    sure_tensor packed;
    SURE_TRY(sure_pack(ctx, draws, SURE_F64, &packed));
    problem.draws = packed.data;
  }

  /* Sampling may fail after the padding is written, so a given result is filled last. */
  const bool is_new = sure_is_new(out);
  SURE_TRY(sure_output(ctx, "out", out, int32 ? SURE_I32 : SURE_I64, 2,
                       (const int64_t[]){batch.count, asked.row_length}));
  sure_tensor staged = *out;
  if (!is_new)
    SURE_TRY(sure_scratch_tensor(ctx, out->dtype, 2, out->shape, &staged));
  problem.out = sure_view(staged.data, staged.dtype, 1, (const int64_t[]){sure_numel(out)});
  problem.out.device = staged.device;
  if (samples < sure_numel(out))
    SURE_TRY(fill_with_padding(ctx, &problem.out));
  if (samples > 0)
    SURE_TRY(SURE_KERNELS(ctx, fps, dtype)->sample(ctx, &problem));
  if (firsts)
    SURE_TRY(SURE_KERNELS(ctx, fps_origin, dtype)->replace_repeats(ctx, &problem, firsts));
  return sure_unstage(ctx, out, &staged);
}
