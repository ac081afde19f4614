/* The links of strided and transposed layers. Part of grid.c.
 *
 * Each input voxel lists the output cells that it reaches. Sorting those keys numbers the output
 * voxels, which gives the targets. */

typedef struct {
  sure_context *ctx;
  const sure_voxel_grid *grid;
  const sure_voxel *voxels;
  int64_t rows;
  int32_t *starts;       /* [blocks][taps]; counts at first. */
  int32_t *source;       /* NULL while counting. */
  sure_sort_item *items; /* For each link, its output's key and its own position. */
  int64_t links;
  int32_t *first_outputs; /* For each block of sorted items, how many outputs start before it. */
  const sure_link_results *results;
} strided_job;

/* The taps of one axis that link a coordinate to an output, with the outputs. */
typedef struct {
  int32_t taps[SURE_MAX_AXIS_TAPS], outputs[SURE_MAX_AXIS_TAPS];
  int count;
} axis_links;

SURE_INLINE void link_axes(const sure_voxel_grid *grid, sure_voxel voxel, axis_links *on) {
  SURE_UNROLL for (int a = 0; a < SURE_GRID_AXES; a++) {
    int count = 0;
    for (int32_t tap = 0; tap < grid->axis[a].kernel_size; tap++) {
      const int64_t out = sure_linked_output(&grid->axis[a], grid->transposed, voxel.at[a], tap);
      on[a].taps[count] = tap;
      on[a].outputs[count] = (int32_t)out;
      count += out >= 0;
    }
    on[a].count = count;
  }
}

static void list_outputs(const void *arg, int64_t begin, int64_t end, int worker) {
  const strided_job job = *(const strided_job *)arg;
  sure_pacer pacer = {.ctx = job.ctx, .worker = worker};
  const sure_voxel_grid grid = *job.grid;
  axis_links on[SURE_GRID_AXES];
  for (int64_t row = begin * BLOCK; row < sure_min(end * BLOCK, job.rows); row++) {
    int32_t *next = job.starts + row / BLOCK * grid.taps;
    if (sure_must_stop(&pacer, grid.taps))
      return;
    link_axes(&grid, job.voxels[row], on);
    for (int i = 0; i < on[0].count; i++) {
      for (int j = 0; j < on[1].count; j++) {
        const int64_t line = on[0].taps[i] * grid.axis[1].kernel_size + on[1].taps[j];
        const sure_voxel out = {job.voxels[row].sample, {on[0].outputs[i], on[1].outputs[j], 0}};
        const int64_t key = sure_voxel_key(&grid, out);
        for (int k = 0; k < on[2].count; k++) {
          const int32_t link = next[line * grid.axis[2].kernel_size + on[2].taps[k]]++;
          if (job.source) {
            job.source[link] = (int32_t)row;
            job.items[link] = (sure_sort_item){(uint64_t)(key + on[2].outputs[k]), link};
          }
        }
      }
    }
  }
}

/* Refuses too many links without visiting each. */
static sure_status check_total(sure_context *ctx, const strided_job *job) {
  if (job->rows * job->grid->taps <= INT32_MAX)
    return SURE_OK;
  axis_links on[SURE_GRID_AXES];
  int64_t total = 0;
  for (int64_t row = 0; row < job->rows && total <= INT32_MAX; row++) {
    link_axes(job->grid, job->voxels[row], on);
    total += (int64_t)on[0].count * on[1].count * on[2].count;
    if (row % BLOCK == 0)
      SURE_TRY(sure_poll(ctx));
  }
  return sure_check_link_count(ctx, job->grid, total);
}

SURE_INLINE bool starts_output(const sure_sort_item *items, int64_t i) {
  return i == 0 || items[i].key != items[i - 1].key;
}

static void number_outputs(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const strided_job *job = arg;
  const sure_voxel_grid grid = *job->grid;
  const sure_sort_item *items = job->items;
  int32_t *target = job->results->target;
  int64_t keys[BLOCK];
  for (int64_t block = begin; block < end; block++) {
    const int64_t first = job->first_outputs[block];
    int64_t count = 0;
    for (int64_t i = block * BLOCK; i < sure_min((block + 1) * BLOCK, job->links); i++) {
      keys[count] = (int64_t)items[i].key;
      count += starts_output(items, i);
      target[items[i].index] = (int32_t)(first + count - 1);
    }
    for (int64_t i = 0; i < count; i++)
      sure_write_voxel(&grid, keys[i], job->results->out_indices + (first + i) * (1 + grid.axes));
  }
}

static sure_status strided_links(sure_context *ctx, const sure_voxel_grid *grid,
                                 const sure_tensor *indices, sure_link_results *results) {
  const int64_t rows = indices->shape[0], blocks = sure_ceil_div(rows, BLOCK), taps = grid->taps;
  sure_voxel *voxels;
  SURE_TRY(read_voxels(ctx, grid, indices, &voxels));
  strided_job job = {.ctx = ctx, .grid = grid, .voxels = voxels, .rows = rows, .results = results};
  SURE_TRY(check_total(ctx, &job));
  SURE_TRY(SURE_SCRATCH(ctx, job.starts, blocks * taps));
  memset(job.starts, 0, (size_t)(blocks * taps) * sizeof *job.starts);
  const double block_ns = (double)(sure_min(rows, BLOCK) * (20 + taps));
  SURE_TRY(sure_parallel_for(ctx, blocks, block_ns, list_outputs, &job));
  job.links = place_links(job.starts, blocks, taps);

  int32_t *ptr;
  SURE_TRY(SURE_SCRATCH(ctx, ptr, taps + 1));
  SURE_TRY(SURE_SCRATCH(ctx, job.source, job.links));
  SURE_TRY(SURE_SCRATCH(ctx, job.items, job.links));
  write_ptr(job.starts, taps, job.links, ptr);
  SURE_TRY(sure_parallel_for(ctx, job.links ? blocks : 0, block_ns, list_outputs, &job));
  SURE_TRY(sort_items(ctx, job.items, job.links));

  const int64_t link_blocks = sure_ceil_div(job.links, BLOCK);
  SURE_TRY(SURE_SCRATCH(ctx, job.first_outputs, link_blocks));
  int32_t outputs = 0;
  for (int64_t block = 0; block < link_blocks; block++) {
    job.first_outputs[block] = outputs;
    for (int64_t i = block * BLOCK; i < sure_min((block + 1) * BLOCK, job.links); i++)
      outputs += starts_output(job.items, i);
  }
  SURE_TRY(sure_open_links(ctx, grid, outputs, job.links, results));
  memcpy(results->ptr, ptr, (size_t)(taps + 1) * sizeof *ptr);
  if (job.links)
    memcpy(results->source, job.source, (size_t)job.links * sizeof *job.source);
  return sure_parallel_for(ctx, link_blocks, 6 * BLOCK, number_outputs, &job);
}
