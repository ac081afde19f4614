/* The state of one call, each worker's buffers, and the packing of images to channels last.
 *
 * The batch is packed a chunk of images at a time. No result depends on the size of a chunk, so
 * that may follow the thread count. */

enum { CHUNK_BYTES = 2 << 20 };

/* Packed weights, or their gradient: a GEMM operand for each k-block. */
typedef struct {
  sure_real *data;
  int64_t *starts; /* Where each k-block starts, then the total size. */
  bool transposed; /* [columns, filters], as the forward GEMM needs; else [filters, columns]. */
} weight_blocks;

typedef struct {
  sure_context *ctx;
  const sure_deform_problem *problem;
  const sure_gemm_kernels *gemm;
  const sure_bilinear_kernels *bilinear;
  sure_deform_plan plan;
  feature_map input, offset, mask;
  feature_map result; /* Or its gradient. */
  weight_blocks weights;
  int64_t first_image, images; /* The current chunk. */
  sure_real *packed_input;
  /* Every deform_worker with its buffers, and their sizes in elements. */
  sure_real *workers;
  int64_t cols_stride, result_stride, result_size, offset_mask_size, worker_size;
} deform_job;

/* Too large for a small thread stack, so it lies in scratch memory, ahead of its buffers. */
typedef struct {
  sure_bilinear_samples samples;           /* Of the current tap. */
  sure_int origin[SURE_DEFORM_AXES][TILE]; /* sure_deform_origin() of each position. */
  position_range at;                       /* The current tile. */
  sure_real *cols;                         /* One k-block of cols, or of dCols. */
  sure_real *result;                       /* The tile of Y, or of dY. */
  sure_real *offset_mask_grads; /* The tile of dOffset and dMask, for one offset group. */
} deform_worker;

enum { WORKER_REALS = sizeof(deform_worker) / sizeof(sure_real) };

/* An odd number of cache lines keeps the rows of a matrix from sharing a cache set. */
SURE_INLINE int64_t padded_stride(int64_t length) {
  return (sure_ceil_div(length, REALS_PER_LINE) | 1) * REALS_PER_LINE;
}

SURE_INLINE int64_t columns_of(const sure_deform_k_block *k_block) {
  return k_block->taps * k_block->slice->pitch;
}

static sure_status start_job(sure_context *ctx, const sure_deform_problem *problem,
                             const sure_tensor *result, int64_t max_slice, deform_job *job) {
  *job = (deform_job){.ctx = ctx,
                      .problem = problem,
                      .gemm = SURE_KERNELS(ctx, gemm, SURE_REAL_DTYPE),
                      .bilinear = SURE_KERNELS(ctx, bilinear, SURE_REAL_DTYPE),
                      .input = feature_map_of(ctx, problem->given.input),
                      .offset = feature_map_of(ctx, problem->given.offset),
                      .mask = feature_map_of(ctx, problem->given.mask),
                      .result = feature_map_of(ctx, result)};
  const sure_deform_plan *plan = &job->plan;
  SURE_TRY(sure_plan_deform(ctx, problem, SURE_LANES, max_slice, &job->plan));
  job->cols_stride = padded_stride(plan->max_columns + SURE_LANES);
  job->result_stride = plan->depthwise ? sure_round_up(plan->max_pitch, SURE_LANES)
                                       : padded_stride(plan->group_filters);
  job->result_size = plan->tile * job->result_stride * (plan->depthwise ? plan->group_filters : 1);
  return SURE_OK;
}

/* The rough time of one tile, for all slices. */
static double tile_ns(const deform_job *job) {
  const sure_deform_plan *plan = &job->plan;
  const sure_deform_problem *problem = job->problem;
  const double vectors = (double)problem->channels / SURE_LANES + (double)plan->slice_count;
  return (double)(sure_min(plan->tile, problem->positions) * problem->taps) * vectors *
         (0.3 * (1 << problem->axes) + 0.15 * (double)plan->group_filters);
}

/* Memory for the workers of a loop of up to `count` items. */
static sure_status allocate_workers(deform_job *job, int64_t count, double item_ns) {
  job->worker_size =
      WORKER_REALS + job->plan.tile * job->cols_stride + job->result_size + job->offset_mask_size;
  return SURE_SCRATCH(job->ctx, job->workers,
                      job->worker_size * sure_workers(job->ctx, count, item_ns));
}

/* A parallel loop whose workers have buffers. */
static sure_status run_workers(deform_job *job, int64_t count, double item_ns, sure_task task,
                               const void *arg) {
  SURE_SCRATCH_SCOPE(job->ctx);
  SURE_TRY(allocate_workers(job, count, item_ns));
  return sure_parallel_for(job->ctx, count, item_ns, task, arg);
}

static deform_worker *start_worker(const deform_job *job, int worker_id) {
  sure_real *memory = job->workers + worker_id * job->worker_size;
  deform_worker *worker = (deform_worker *)memory;
  worker->cols = memory + WORKER_REALS;
  worker->result = worker->cols + job->plan.tile * job->cols_stride;
  worker->offset_mask_grads = worker->result + job->result_size;
  return worker;
}

static position_range tile_range(const deform_job *job, int64_t image, int64_t tile) {
  const int64_t first = tile * job->plan.tile;
  return (position_range){image, first, sure_min(job->plan.tile, job->problem->positions - first)};
}

/* Images in a chunk: a multiple of `multiple`, and more while they are small. */
static int64_t chunk_size(const deform_job *job, int64_t multiple) {
  const int64_t fitting = CHUNK_BYTES / (int64_t)sizeof(sure_real) / job->plan.image_size;
  return sure_min(job->problem->images, sure_max(1, fitting / multiple) * multiple);
}

static sure_real *packed_slice(const deform_job *job, sure_real *packed, int64_t image,
                               const sure_deform_slice *slice) {
  return packed + (image - job->first_image) * job->plan.image_size + slice->packed_offset;
}

typedef struct {
  const deform_job *job;
  const feature_map *map;
  sure_real *packed;
  bool unpack;
} image_copy;

static void copy_cells(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const image_copy *copy = arg;
  const deform_job *job = copy->job;
  const int64_t cells = job->problem->cells, pieces = sure_ceil_div(cells, TILE);
  for (int64_t item = begin; item < end; item++) {
    const int64_t first = item % pieces * TILE, slice_number = item / pieces;
    const sure_deform_slice *slice = &job->plan.slices[slice_number % job->plan.slice_count];
    const position_range at = {job->first_image + slice_number / job->plan.slice_count, first,
                               sure_min(TILE, cells - first)};
    sure_real *packed = packed_slice(job, copy->packed, at.image, slice);
    const channel_tile block = {slice->first_channel, 1, slice->channels,
                                packed + (1 + first) * slice->pitch, slice->pitch};
    if (copy->unpack) {
      write_channels_last(copy->map, at, block);
      continue;
    }
    if (first == 0)
      memset(packed, 0, (size_t)slice->pitch * sizeof *packed);
    read_channels_last(copy->map, at, block);
  }
}

/* Packs the current chunk of `map` channels last, or unpacks it. */
static sure_status copy_images(image_copy copy) {
  const deform_job *job = copy.job;
  const int64_t cells = job->problem->cells;
  return sure_parallel_for(
      job->ctx, job->images * job->plan.slice_count * sure_ceil_div(cells, TILE),
      0.3 * (double)(sure_min(cells, TILE) * job->plan.max_pitch), copy_cells, &copy);
}

static sure_status pack_input(const deform_job *job) {
  return copy_images((image_copy){job, &job->input, job->packed_input, false});
}

/* For a depthwise layer: filter number `filter` of each channel in the slice. */
static channel_tile depthwise_tile(const deform_job *job, const deform_worker *worker,
                                   const sure_deform_slice *slice, int64_t filter) {
  return (channel_tile){slice->first_filter + filter, job->plan.group_filters, slice->channels,
                        worker->result + filter * job->plan.tile * job->result_stride,
                        sure_round_up(slice->pitch, SURE_LANES)};
}
