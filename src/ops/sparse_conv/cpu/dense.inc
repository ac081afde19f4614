/* Copies between rows of features and a dense grid. Part of grid.c.
 *
 * Voxels are taken in sorted order, which finds the repeats and walks the grid forwards. */

enum { DENSE_BLOCK = 32 };

typedef struct {
  const sure_voxel *voxels;
  const sure_sort_item *sorted;
  const sure_tensor *rows, *dense;
  bool to_dense;
} dense_job;

/* A tensor, and where the first channels of some voxels are in it. */
typedef struct {
  char *data;
  int64_t channel_stride, offsets[DENSE_BLOCK];
} voxel_places;

/* A channel at a time, so that a grid with the channels first is visited one plane after another.
 * `bytes` is a constant. */
SURE_INLINE void copy_by_channel(const voxel_places *to, const voxel_places *from, int64_t count,
                                 int64_t channels, int64_t bytes) {
  for (int64_t c = 0; c < channels; c++) {
    char *to_plane = to->data + c * to->channel_stride * bytes;
    const char *from_plane = from->data + c * from->channel_stride * bytes;
    for (int64_t i = 0; i < count; i++)
      memcpy(to_plane + to->offsets[i] * bytes, from_plane + from->offsets[i] * bytes,
             (size_t)bytes);
  }
}

static void copy_places(const voxel_places *to, const voxel_places *from, int64_t count,
                        int64_t channels, int64_t bytes) {
  if (to->channel_stride == 1 && from->channel_stride == 1) {
    for (int64_t i = 0; i < count; i++)
      memcpy(to->data + to->offsets[i] * bytes, from->data + from->offsets[i] * bytes,
             (size_t)(channels * bytes));
  } else if (bytes == 2) {
    copy_by_channel(to, from, count, channels, 2);
  } else if (bytes == 4) {
    copy_by_channel(to, from, count, channels, 4);
  } else {
    copy_by_channel(to, from, count, channels, 8);
  }
}

static void copy_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const dense_job *job = arg;
  const int64_t total = job->rows->shape[0];
  voxel_places rows = {.data = job->rows->data, .channel_stride = job->rows->stride[1]};
  voxel_places dense = {.data = job->dense->data, .channel_stride = job->dense->stride[1]};
  for (int64_t block = begin; block < end; block++) {
    int64_t count = 0;
    for (int64_t i = block * DENSE_BLOCK; i < sure_min((block + 1) * DENSE_BLOCK, total); i++) {
      const int64_t row = job->sorted[i].index;
      rows.offsets[count] = row * job->rows->stride[0];
      dense.offsets[count] = sure_dense_offset(job->dense, job->voxels[row]);
      count += i + 1 == total || job->sorted[i].key != job->sorted[i + 1].key;
    }
    copy_places(job->to_dense ? &dense : &rows, job->to_dense ? &rows : &dense, count,
                job->rows->shape[1], sure_dtype_size(job->rows->dtype));
  }
}

static sure_status copy_voxels(sure_context *ctx, const sure_voxel_grid *grid,
                               const sure_tensor *indices, const sure_tensor *rows,
                               const sure_tensor *dense, bool to_dense) {
  const int64_t count = rows->shape[0], channels = rows->shape[1];
  sure_voxel *voxels;
  sure_sort_item *sorted;
  SURE_TRY(read_voxels(ctx, grid, indices, &voxels));
  SURE_TRY(sort_voxels(ctx, grid, voxels, count, &sorted));
  SURE_TRY(sure_zero(ctx, to_dense ? dense : rows));
  const dense_job job = {voxels, sorted, rows, dense, to_dense};
  return sure_parallel_for(ctx, channels ? sure_ceil_div(count, DENSE_BLOCK) : 0,
                           (double)(DENSE_BLOCK * (4 + channels)), copy_blocks, &job);
}
