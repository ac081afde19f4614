/* The backward pass, as a gather. A task owns up to TILE_ROWS rows of one gradient, `step` apart,
 * in a block of channels, and visits each row of the other input that they meet. The microkernel's
 * rows are those of G, its columns the channels, and its depth the shifts in x. */

enum { SUM_BYTES = 256 << 10, LEAST_CHANNELS = 48 }; /* For a task's block of channels. */

typedef struct {
  common c; /* `packed` is `other` as [image, y], each as pack_shifted_rows() leaves it. */
  sure_tensor grad_output, grad, other;
  bool mirrored;                      /* `grad` is input2's. */
  sure_terms shifts;                  /* Those in x that meet the image. */
  int64_t residues, bands, band_rows; /* Rows are cut by y % step, and then into bands. */
  int64_t block, blocks;              /* Of channels. */
} backward_job;

SURE_INLINE sure_real *packed_rows(const common *c, int64_t number) {
  return c->packed + number * (SURE_LANES + c->channels * c->pitch);
}

static void pack_other(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const backward_job *job = arg;
  const common *c = &job->c;
  for (int64_t item = begin; item < end; item++)
    pack_shifted_rows(c, packed_rows(c, item), &job->other, c->first_image + item / c->p.y.size,
                      item % c->p.y.size);
}

/* Sets panel[shift, x] to row `y` of G under displacement `v`. Returns false if no window reads
 * that row. */
static bool spread_rows(const backward_job *job, sure_real *panel, int64_t image, int64_t v,
                        int64_t y, sure_real *row, sure_pacer *pace) {
  const common *c = &job->c;
  const sure_correlation_axis *ay = &c->p.y, *ax = &c->p.x;
  const sure_tensor *t = &job->grad_output;
  bool is_read = false;
  for (int64_t tap_y = 0; tap_y < ay->kernel && !sure_must_stop(pace, 1); tap_y++) {
    const int64_t oy = sure_tap_output(ay, y, tap_y);
    if (oy < 0)
      continue;
    if (!is_read)
      clear(panel, (job->shifts.end - job->shifts.begin) * c->pitch);
    for (int64_t u = job->shifts.begin; u < job->shifts.end; u++) {
      sure_real *to = panel + (u - job->shifts.begin) * c->pitch;
      const int64_t offset = sure_offset4(t, image, v, sure_displacement(ax, job->mirrored, u), oy);
      const int64_t shift = job->mirrored ? sure_first_shift(ax, true) + u * ax->step : 0;
      for (int64_t tap = 0; tap < ax->kernel && !sure_must_stop(pace, c->vectors); tap++) {
        const sure_terms o =
            outputs_within(ax, tap, sure_max(0, shift), ax->size + sure_min(0, shift));
        if (o.begin == o.end)
          continue;
        sure_real *first = to + (sure_tap_pixel(ax, o.begin, tap) - shift);
        const bool is_first = !is_read && tap == 0 && ax->stride == 1;
        sure_fetch_row(c->ctx, is_first ? first : row, t, offset + o.begin * t->stride[4],
                       o.end - o.begin);
        if (!is_first)
          add_row(first, ax->stride, row, 1, o.end - o.begin);
      }
    }
    is_read = true;
  }
  return is_read;
}

/* Adds to the tile's sums, [row, channel, x], what one row of the other input gives them. */
static void gather_row(const backward_job *job, const tile_rows *tile, const sure_real *shifted,
                       int64_t channels, sure_pacer *pace) {
  const common *c = &job->c;
  const sure_correlation_axis *ax = &c->p.x;
  for (int64_t x = 0; x < ax->size; x += SURE_LANES) {
    const sure_terms shifts =
        shifts_on_image(ax, job->mirrored, x, sure_min(SURE_LANES, ax->size - x));
    const int64_t first = x + sure_first_shift(ax, job->mirrored) + shifts.begin * ax->step;
    tile_columns columns = {.a_start = (shifts.begin - job->shifts.begin) * c->pitch + x,
                            .depth = shifts.end - shifts.begin};
    for (int64_t start = 0; start < channels; start += TILE_COLUMNS) {
      for (int j = 0; j < TILE_COLUMNS; j++) {
        const int64_t channel = sure_min(start + j, channels - 1);
        columns.b[j] = shifted + (channel * c->pitch + first);
        columns.column[j] = channel * c->pitch + x;
      }
      multiply_tile(tile, &columns);
    }
    if (sure_must_stop(pace, channels * TILE_ROWS * columns.depth))
      return;
  }
}

static void backward_bands(const void *arg, int64_t begin, int64_t end, int worker) {
  const backward_job *job = arg;
  const common *c = &job->c;
  const sure_correlation_axis *ay = &c->p.y;
  const int64_t panel = (job->shifts.end - job->shifts.begin) * c->pitch;
  sure_real *sums = c->buffers + worker * c->buffer_size;
  sure_real *panels = sums + TILE_ROWS * job->block * c->pitch, *row = panels + TILE_ROWS * panel;
  sure_pacer pace = {.ctx = c->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t band = item % job->bands, residue = item / job->bands % job->residues;
    const int64_t part = item / job->bands / job->residues, number = part / job->blocks;
    const int64_t channel = part % job->blocks * job->block, image = c->first_image + number;
    const int64_t channels = sure_min(job->block, c->channels - channel);
    const int64_t top = residue + band * job->band_rows * ay->step;
    const int64_t rows = sure_terms_within(top, ay->step, job->band_rows, 0, ay->size).end;
    const int64_t first = top + sure_first_shift(ay, job->mirrored);
    const sure_terms sources =
        sure_terms_within(first, ay->step, ay->patch + rows - 1, 0, ay->size);
    clear(sums, rows * channels * c->pitch);
    for (int64_t s = sources.begin; s < sources.end; s++) {
      const int64_t source = first + s * ay->step;
      tile_rows tile = {.a_step = c->pitch, .b_step = c->p.x.step};
      for (int64_t r = sure_max(0, s - ay->patch + 1); r < sure_min(rows, s + 1); r++) {
        if (!spread_rows(job, panels + r * panel, image,
                         sure_displacement(ay, job->mirrored, s - r),
                         job->mirrored ? source : top + r * ay->step, row, &pace))
          continue;
        tile.a[tile.rows] = panels + r * panel;
        tile.sums[tile.rows++] = sums + r * channels * c->pitch;
      }
      if (pace.stopped)
        return;
      if (tile.rows)
        gather_row(job, &tile,
                   packed_rows(c, number * ay->size + source) + SURE_LANES + channel * c->pitch,
                   channels, &pace);
    }
    for (int64_t j = 0; j < channels; j++)
      for (int64_t r = 0; r < rows; r++)
        sure_put_row(c->ctx, &job->grad,
                     sure_offset4(&job->grad, image, channel + j, top + r * ay->step, 0),
                     sums + (r * channels + j) * c->pitch, c->p.x.size);
  }
}

/* The cuts change no sum's order, so they may follow the thread count. */
static void cut_into_tasks(backward_job *job) {
  const common *c = &job->c;
  const int64_t rows = sure_ceil_div(c->p.y.size, c->p.y.step);
  job->residues = sure_min(c->p.y.step, c->p.y.size);
  job->bands = sure_ceil_div(rows, TILE_ROWS);
  job->band_rows = sure_ceil_div(rows, job->bands);
  const int64_t fitting = SUM_BYTES / (int64_t)sizeof(sure_real) / (job->band_rows * c->pitch);
  const int64_t wanted = sure_ceil_div(2 * c->ctx->threads, c->group * job->residues * job->bands);
  const int64_t most = sure_max(LEAST_CHANNELS, sure_min(fitting, c->channels / wanted));
  const int64_t even = sure_ceil_div(c->channels, sure_ceil_div(c->channels, most));
  job->block = sure_round_up(even, TILE_COLUMNS);
  job->blocks = sure_ceil_div(c->channels, job->block);
}

static sure_status backward(sure_context *ctx, const sure_correlation_problem *problem,
                            const sure_tensor *grad_output, const sure_tensor *grad_input1,
                            const sure_tensor *grad_input2) {
  backward_job job = {.c = plan(ctx, problem)};
  common *c = &job.c;
  const sure_correlation_axis *ay = &c->p.y, *ax = &c->p.x;
  job.grad_output = oriented(c, grad_output);
  cut_into_tasks(&job);
  const int64_t shifts = sure_min(ax->patch, 2 * (ax->size / ax->step) + 1);
  const int64_t bands = job.blocks * job.residues * job.bands, images = grad_output->shape[0];
  const double copy_ns = (double)c->channels * (double)(4 + 2 * c->vectors);
  const double band_ns = (double)(job.band_rows * sure_min(ay->patch, ay->size)) * (double)shifts *
                         (double)c->vectors * (10 + 0.4 * (double)job.block);
  c->buffer_size = sure_size_mul(TILE_ROWS * (job.block + shifts) + 1, c->pitch);
  const int64_t workers = sure_workers(ctx, c->group * bands, band_ns);
  const int64_t row_size = sure_size_add(SURE_LANES, sure_size_mul(c->channels, c->pitch));
  SURE_TRY(SURE_SCRATCH(ctx, c->packed, sure_size_mul(c->group * ay->size, row_size)));
  SURE_TRY(SURE_SCRATCH(ctx, c->buffers, sure_size_mul(workers, c->buffer_size)));
  const sure_tensor *grads[2] = {grad_input1, grad_input2};
  for (; c->first_image < images; c->first_image += c->group) {
    const int64_t group = sure_min(c->group, images - c->first_image);
    for (int side = 0; side < 2; side++) {
      if (!grads[side])
        continue;
      job.mirrored = side;
      job.grad = oriented(c, grads[side]);
      job.other = side ? c->p.input1 : c->p.input2;
      job.shifts = shifts_on_image(ax, job.mirrored, 0, ax->size);
      SURE_TRY(sure_parallel_for(ctx, group * ay->size, copy_ns, pack_other, &job));
      SURE_TRY(sure_parallel_for(ctx, group * bands, band_ns, backward_bands, &job));
    }
  }
  return SURE_OK;
}
