/* Deformable im2col, and its adjoint col2im, for one tile:
 *
 *     cols[p, tap, c] = mask * bilinear(input[c], origin[p] + tap * dilation + offset) */

_Static_assert((int)TILE <= (int)SURE_BILINEAR_BATCH, "a tile is one batch of samples");

static void start_tile(const sure_deform_problem *problem, position_range at,
                       deform_worker *worker) {
  worker->at = at;
  int64_t position[SURE_DEFORM_AXES], rest = at.first;
  for (int a = problem->axes - 1; a >= 0; a--) {
    position[a] = rest % problem->axis[a].out;
    rest /= problem->axis[a].out;
  }
  for (int64_t p = 0; p < sure_round_up(at.count, SURE_LANES); p++) {
    for (int a = 0; a < problem->axes; a++)
      worker->origin[a][p] = (sure_int)sure_deform_origin(&problem->axis[a], position[a]);
    for (int a = problem->axes - 1; a >= 0 && ++position[a] == problem->axis[a].out; a--)
      position[a] = 0;
  }
}

/* Finds the bilinear corners and weights of one tap, from a row of offsets for each axis. */
SURE_INLINE void locate_samples(const sure_deform_problem *problem, deform_worker *worker,
                                int64_t tap, const sure_real *const *offsets, const sure_real *mask,
                                int axes) {
  const int64_t count = worker->at.count;
  sure_bilinear_grid grid = {.axes = axes, .includes_minus_one = problem->rim == SURE_RIM_INSIDE};
  sure_int in_window[SURE_DEFORM_AXES];
  SURE_UNROLL for (int a = axes - 1; a >= 0; a--) {
    in_window[a] = (sure_int)sure_deform_pop_tap(&problem->axis[a], &tap);
    grid.size[a] = (sure_int)problem->axis[a].size;
  }
  sure_bilinear_begin(&worker->samples, grid, count);
  for (int64_t p = 0; p < count; p += SURE_LANES) {
    sure_vec coordinate[SURE_DEFORM_AXES];
    SURE_UNROLL for (int a = 0; a < axes; a++) {
      coordinate[a] = sure_to_real(sure_load_int(worker->origin[a] + p) + in_window[a]) +
                      load_up_to(offsets[a], p, count);
    }
    sure_bilinear_locate(&worker->samples, grid, p, coordinate,
                         mask ? load_up_to(mask, p, count) : sure_splat(1));
  }
}

SURE_INLINE void read_and_locate(const deform_job *job, deform_worker *worker, int64_t offset_group,
                                 int64_t tap, int axes) {
  const int64_t channel = offset_group * job->problem->taps + tap;
  _Alignas(SURE_CACHE_LINE) sure_real buffer[SURE_DEFORM_AXES + 1][TILE];
  const sure_real *offsets[SURE_DEFORM_AXES];
  SURE_UNROLL for (int a = 0; a < axes; a++) {
    offsets[a] = read_channel(&job->offset, worker->at,
                              sure_deform_offset_channel(channel, axes, a), buffer[a]);
  }
  const sure_real *mask =
      job->mask.tensor ? read_channel(&job->mask, worker->at, channel, buffer[axes]) : NULL;
  locate_samples(job->problem, worker, tap, offsets, mask, axes);
}

/* Locates the samples of one tap of a k-block. */
static void locate_tap(const deform_job *job, deform_worker *worker,
                       const sure_deform_k_block *k_block, int64_t tap) {
  if (job->problem->axes == 2)
    read_and_locate(job, worker, k_block->slice->offset_group, k_block->first_tap + tap, 2);
  else
    read_and_locate(job, worker, k_block->slice->offset_group, k_block->first_tap + tap, 3);
}

/* The k-block's slice of `packed`, and one tap's columns. */
SURE_INLINE sure_bilinear_buffers tap_buffers(const deform_job *job, const deform_worker *worker,
                                              sure_real *packed, const sure_deform_k_block *k_block,
                                              int64_t tap) {
  const sure_deform_slice *slice = k_block->slice;
  return (sure_bilinear_buffers){packed_slice(job, packed, worker->at.image, slice),
                                 worker->cols + tap * slice->pitch, slice->pitch, job->cols_stride};
}

/* The GEMM reads whole vectors. It drops the extra lanes, but stale subnormals would be slow. */
static void pad_cols(const deform_job *job, const deform_worker *worker,
                     const sure_deform_k_block *k_block) {
  for (int64_t p = 0; k_block->slice->pitch < SURE_LANES && p < worker->at.count; p++)
    sure_store_real(worker->cols + p * job->cols_stride + columns_of(k_block), sure_splat(0));
}

static void im2col(const deform_job *job, deform_worker *worker,
                   const sure_deform_k_block *k_block) {
  for (int64_t tap = 0; tap < k_block->taps; tap++) {
    locate_tap(job, worker, k_block, tap);
    job->bilinear->gather(&worker->samples,
                          tap_buffers(job, worker, job->packed_input, k_block, tap));
  }
  pad_cols(job, worker, k_block);
}

/* Adds the located tap of dCols to the packed dX. */
SURE_INLINE void col2im_add(const deform_job *job, const deform_worker *worker,
                            sure_real *packed_grad_input, const sure_deform_k_block *k_block,
                            int64_t tap) {
  job->bilinear->scatter_add(&worker->samples,
                             tap_buffers(job, worker, packed_grad_input, k_block, tap));
}
