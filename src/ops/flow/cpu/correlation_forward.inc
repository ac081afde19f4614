/* The forward pass. A task owns a row of input2, and every row of P that it takes part in. The
 * microkernel's rows are those of input1, its columns the shifts in x, and its depth the channels.
 * There is one pass for each row of a window's taps. */

enum { CHANNEL_BLOCK = 32 }; /* A tile's part of input1 then stays in the L1 cache. */

typedef struct {
  common c; /* `packed` is input1 as [image, y, vector, channel, lane]. */
  sure_tensor out;
  sure_terms shifts; /* Those in x that meet the image. */
  int64_t tap;       /* This pass's row of the window. */
} forward_job;

static void pack_input1(const void *arg, int64_t begin, int64_t end, int worker) {
  const common *job = arg;
  const sure_tensor *t = &job->p.input1;
  sure_real *row = job->buffers + worker * job->buffer_size;
  clear(row, job->pitch);
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = job->first_image + item / job->p.y.size, y = item % job->p.y.size;
    sure_real *to = job->packed + item * job->vectors * job->channels * SURE_LANES;
    for (int64_t c = 0; c < job->channels; c++) {
      sure_fetch_row(job->ctx, row, t, sure_offset4(t, image, c, y, 0), job->p.x.size);
      for (int64_t i = 0; i < job->vectors; i++)
        sure_store_real(to + (i * job->channels + c) * SURE_LANES,
                        sure_load_real(row + i * SURE_LANES));
    }
  }
}

/* Writes zeros to the rows of the result that the first pass leaves out. */
static void clear_unpaired_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const forward_job *job = arg;
  const sure_correlation_axis *ay = &job->c.p.y, *ax = &job->c.p.x;
  sure_real *zeros = job->c.buffers + worker * job->c.buffer_size;
  clear(zeros, ax->out);
  for (int64_t item = begin; item < end; item++) {
    const int64_t u = item % ax->patch, v = item / ax->patch % ay->patch;
    const int64_t image = job->c.first_image + item / ax->patch / ay->patch;
    const int64_t shift = sure_first_shift(ay, false) + v * ay->step;
    const sure_terms paired =
        outputs_within(ay, 0, sure_max(0, -shift), ay->size - sure_max(0, shift));
    for (int64_t o = 0; o < ay->out; o++)
      if (o < paired.begin || o >= paired.end)
        sure_put_row(job->c.ctx, &job->out, sure_offset4(&job->out, image, v, u, o), zeros,
                     ax->out);
  }
}

/* Fills the tile's rows of P, [row, shift, x], from the packed row of input2. */
static void correlate_rows(const forward_job *job, const tile_rows *tile, const sure_real *shifted,
                           sure_pacer *pace) {
  const common *c = &job->c;
  const sure_correlation_axis *ax = &c->p.x;
  for (int64_t i = 0; i < c->vectors && !pace->stopped; i++) {
    const int64_t x = i * SURE_LANES, first = x + sure_first_shift(ax, false);
    const sure_terms shifts = shifts_on_image(ax, false, x, sure_min(SURE_LANES, ax->size - x));
    for (int64_t channel = 0; channel < c->channels; channel += CHANNEL_BLOCK) {
      tile_columns columns = {.a_start = (i * c->channels + channel) * SURE_LANES,
                              .depth = sure_min(CHANNEL_BLOCK, c->channels - channel)};
      for (int64_t start = shifts.begin; start < shifts.end; start += TILE_COLUMNS) {
        for (int j = 0; j < TILE_COLUMNS; j++) {
          const int64_t u = sure_min(start + j, shifts.end - 1);
          columns.b[j] = shifted + (channel * c->pitch + first + u * ax->step);
          columns.column[j] = (u - job->shifts.begin) * c->pitch + x;
        }
        multiply_tile(tile, &columns);
      }
      if (sure_must_stop(pace, CHANNEL_BLOCK * TILE_ROWS * (shifts.end - shifts.begin)))
        return;
    }
  }
}

/* Adds each window's taps of one row of P to the row of the result at `offset`. `products` is NULL
 * for zeros. */
static void pool_row(const forward_job *job, int64_t offset, const sure_real *products,
                     sure_real *row) {
  const sure_correlation_axis *ax = &job->c.p.x;
  if (products && job->tap == 0 && ax->kernel == 1 && ax->stride == 1 && ax->padding <= 0 &&
      ax->out - ax->padding <= ax->size) {
    sure_put_row(job->c.ctx, &job->out, offset, products - ax->padding, ax->out);
    return;
  }
  if (job->tap == 0)
    clear(row, ax->out);
  else
    sure_fetch_row(job->c.ctx, row, &job->out, offset, ax->out);
  for (int64_t tap = 0; products && tap < ax->kernel; tap++) {
    const sure_terms o = outputs_within(ax, tap, 0, ax->size);
    if (o.begin < o.end)
      add_row(row + o.begin, 1, products + sure_tap_pixel(ax, o.begin, tap), ax->stride,
              o.end - o.begin);
  }
  sure_put_row(job->c.ctx, &job->out, offset, row, ax->out);
}

static void forward_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const forward_job *job = arg;
  const common *c = &job->c;
  const sure_correlation_axis *ay = &c->p.y, *ax = &c->p.x;
  const int64_t panel = (job->shifts.end - job->shifts.begin) * c->pitch;
  sure_real *shifted = c->buffers + worker * c->buffer_size;
  sure_real *products = shifted + SURE_LANES + c->channels * c->pitch;
  sure_real *row = products + TILE_ROWS * panel;
  sure_pacer pace = {.ctx = c->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = c->first_image + item / ay->size, y2 = item % ay->size;
    const sure_terms partners = shifts_on_image(ay, true, y2, 1);
    const int64_t count = partners.end - partners.begin;
    const int64_t most = sure_ceil_div(count, sure_ceil_div(count, TILE_ROWS));
    bool is_packed = false;
    for (int64_t v = partners.begin; v < partners.end;) {
      tile_rows tile = {.a_step = SURE_LANES, .b_step = c->pitch};
      int64_t offsets[TILE_ROWS];
      for (; v < partners.end && tile.rows < most; v++) {
        const int64_t y = y2 + sure_first_shift(ay, true) + v * ay->step;
        const int64_t o = sure_tap_output(ay, y, job->tap);
        if (o < 0)
          continue;
        offsets[tile.rows] = sure_offset4(&job->out, image, sure_displacement(ay, true, v), 0, o);
        tile.a[tile.rows] = c->packed + (item - y2 + y) * c->vectors * c->channels * SURE_LANES;
        tile.sums[tile.rows] = products + tile.rows * panel;
        tile.rows++;
      }
      if (tile.rows == 0)
        break;
      if (!is_packed)
        pack_shifted_rows(c, shifted, &c->p.input2, image, y2);
      is_packed = true;
      clear(products, tile.rows * panel);
      correlate_rows(job, &tile, shifted + SURE_LANES, &pace);
      for (int64_t r = 0; r < tile.rows; r++)
        for (int64_t u = 0; u < ax->patch; u++) {
          const bool meets = u >= job->shifts.begin && u < job->shifts.end;
          if (sure_must_stop(&pace, ax->kernel * (1 + ax->out / SURE_LANES)))
            return;
          pool_row(job, offsets[r] + u * job->out.stride[2],
                   meets ? tile.sums[r] + (u - job->shifts.begin) * c->pitch : NULL, row);
        }
    }
  }
}

static sure_status forward(sure_context *ctx, const sure_correlation_problem *problem,
                           const sure_tensor *out) {
  forward_job job = {.c = plan(ctx, problem)};
  common *c = &job.c;
  const sure_correlation_axis *ay = &c->p.y, *ax = &c->p.x;
  sure_tensor staged = *out;
  if (ay->kernel > 1 && out->dtype != SURE_REAL_DTYPE) /* Later passes add to it. */
    SURE_TRY(sure_stage(ctx, out, SURE_REAL_DTYPE, &staged));
  job.out = oriented(c, &staged);
  job.shifts = shifts_on_image(ax, false, 0, ax->size);
  const int64_t shifts = job.shifts.end - job.shifts.begin, images = out->shape[0];
  const int64_t rows = sure_size_mul(c->channels + TILE_ROWS * shifts, c->pitch);
  c->buffer_size = sure_size_add(rows, sure_round_up(ax->out, SURE_LANES) + SURE_LANES);
  const double copy_ns = (double)c->channels * (double)(4 + 2 * c->vectors);
  const double clear_ns = (double)ay->out * (2 + 0.05 * (double)ax->out);
  const double row_ns = copy_ns + (double)sure_min(ay->patch, ay->size) * (double)ax->patch *
                                      (double)c->vectors * (10 + 0.4 * (double)c->channels);
  const int64_t workers = sure_max(sure_workers(ctx, c->group * ay->size, row_ns),
                                   sure_workers(ctx, c->group * ay->patch * ax->patch, clear_ns));
  SURE_TRY(SURE_SCRATCH(ctx, c->packed,
                        sure_size_mul(c->group * ay->size * c->channels, c->vectors * SURE_LANES)));
  SURE_TRY(SURE_SCRATCH(ctx, c->buffers, sure_size_mul(workers, c->buffer_size)));
  for (; c->first_image < images; c->first_image += c->group) {
    const int64_t group = sure_min(c->group, images - c->first_image);
    SURE_TRY(sure_parallel_for(ctx, group * ay->size, copy_ns, pack_input1, c));
    SURE_TRY(
        sure_parallel_for(ctx, group * ay->patch * ax->patch, clear_ns, clear_unpaired_rows, &job));
    for (job.tap = 0; job.tap < ay->kernel; job.tap++) {
      SURE_TRY(sure_parallel_for(ctx, group * ay->size, row_ns, forward_rows, &job));
      SURE_TRY(sure_poll(ctx));
    }
  }
  return sure_unstage(ctx, out, &staged);
}
