/* The forward pass of both operators. A task owns one block of channels of a group of RoIs. Part of
 * roi.c. */

/* Entries [first, end) of the sorted RoIs, all of one image. Where they read much of their `shared`
 * window, it is transposed once. Otherwise that is empty, and each row is transposed as needed. */
typedef struct {
  int64_t image, first, end;
  window shared;
} roi_group;

typedef struct forward_job {
  roi_job base;
  const sure_tensor *input, *out, *argmax;
  /* Computes one block of channels of a RoI. Returns false if the call was cancelled. */
  bool (*compute)(const struct forward_job *j, const roi_group *group, int64_t roi,
                  int64_t block_number, sure_pacer *pace);
  int64_t rows_held; /* How many rows of the map that needs at once. */
  const roi_group *groups;
  int64_t group_count, winners_at;
} forward_job;

/* Pixel x of a row is pixels[x - first]. */
typedef struct {
  const block *pixels;
  int64_t first;
} pixel_row;

/* tile[bin] += weight * (the weighted sum of the bin's columns), for a row of bins. */
SURE_INLINE void align_row(pixel_row row, sure_real weight, tap_list columns, int64_t bins,
                           block *tile) {
  for (int64_t bin = 0, i = 0; bin < bins; bin++) {
    block sum = {0};
    for (; i < columns.starts[bin + 1]; i++) {
      const block *pixel = &row.pixels[columns.taps[i].pixel - row.first];
      SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
        sum.of[v] = sure_fma(sure_splat(columns.taps[i].weight), pixel->of[v], sum.of[v]);
      }
    }
    SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
      tile[bin].of[v] = sure_fma(sure_splat(weight), sum.of[v], tile[bin].of[v]);
    }
  }
}

/* Updates the maxima of a row of bins, and their winners. Pixel x of the row is `origin` + x. */
SURE_INLINE void pool_row(pixel_row row, sure_int origin, tap_list columns, int64_t bins,
                          block *tile, block *winners) {
  for (int64_t bin = 0, i = 0; bin < bins; bin++) {
    block best = tile[bin], winner = winners[bin];
    for (; i < columns.starts[bin + 1]; i++) {
      const block *pixel = &row.pixels[columns.taps[i].pixel - row.first];
      const sure_vec number = (sure_vec)sure_splat_int(origin + columns.taps[i].pixel);
      SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
        winner.of[v] = sure_select(sure_lt(best.of[v], pixel->of[v]), number, winner.of[v]);
        best.of[v] = sure_vmax(pixel->of[v], best.of[v]);
      }
    }
    tile[bin] = best;
    winners[bin] = winner;
  }
}

static void start_maxima(bool has_rows, tap_list columns, int64_t bins, block *tile,
                         block *winners) {
  for (int64_t bin = 0; bin < bins; bin++) {
    const bool has_pixels = has_rows && columns.starts[bin] < columns.starts[bin + 1];
    SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
      tile[bin].of[v] = sure_splat(has_pixels ? -SURE_REAL_MAX : 0);
      winners[bin].of[v] = (sure_vec)sure_splat_int(-1);
    }
  }
}

/* Transposes the strips of one row of the map that hold any of `count` columns. */
static void load_strips(planes row, int64_t width, const tap *columns, int64_t count, block *to) {
  /* With channels adjacent in memory, a pixel is one load, and its neighbours are not needed. */
  const int64_t strip = row.stride == 1 ? SURE_LANES : 1;
  for (int64_t i = 0, begin = 0, end = 0; i < count; i++) {
    if (columns[i].pixel >= begin && columns[i].pixel < end)
      continue;
    const int64_t first = columns[i].pixel & -strip;
    begin = first == end ? begin : first;
    end = sure_min(first + strip, width);
    load_blocks(planes_from(row, first * row.stride), end - first, to + first);
  }
}

/* Row y of a window that has been transposed into `pixels`. */
SURE_INLINE pixel_row row_of_window(const block *pixels, const sure_pixel_range ranges[2],
                                    int64_t y) {
  return (pixel_row){pixels + (y - ranges[SURE_ROI_Y].begin) * length_of(ranges[SURE_ROI_X]),
                     ranges[SURE_ROI_X].begin};
}

static bool pool_roi(const forward_job *j, const roi_group *group, int64_t roi,
                     int64_t block_number, sure_pacer *pace) {
  const roi_job *base = &j->base;
  const sure_roi_problem *p = base->problem;
  const tap_list rows = taps_of(base, pace->worker, roi, SURE_ROI_Y);
  const tap_list columns = taps_of(base, pace->worker, roi, SURE_ROI_X);
  const int64_t bins = p->bins[SURE_ROI_X], width = p->size[SURE_ROI_X];
  const planes image = planes_of(j->input, group->image, block_number);
  const planes out = planes_of(j->out, roi, block_number);
  const sure_pixel_range *shared = area_of(group->shared) ? group->shared.of : NULL;
  block *pixels = sure_workspace(&base->spaces, pace->worker, base->pixels_at);
  block *tile = sure_workspace(&base->spaces, pace->worker, base->tile_at);
  block *winners = sure_workspace(&base->spaces, pace->worker, j->winners_at);

  for (int64_t bin = 0, at = 0, loaded = -1; bin < p->bins[SURE_ROI_Y]; bin++) {
    if (p->pools)
      start_maxima(rows.starts[bin] < rows.starts[bin + 1], columns, bins, tile + at, winners + at);
    else
      memset(tile + at, 0, (size_t)bins * sizeof *tile);
    for (int64_t i = rows.starts[bin]; i < rows.starts[bin + 1] && columns.starts[bins]; i++) {
      const int64_t y = rows.taps[i].pixel;
      pixel_row row = {pixels, 0};
      if (shared)
        row = row_of_window(pixels, shared, y);
      else if (y != loaded)
        load_strips(planes_from(image, (loaded = y) * j->input->stride[2]), width, columns.taps,
                    columns.starts[bins], pixels);
      if (p->pools)
        pool_row(row, (sure_int)(y * width), columns, bins, tile + at, winners + at);
      else
        align_row(row, rows.taps[i].weight, columns, bins, tile + at);
      if (sure_must_stop(pace, columns.starts[bins] + bins))
        return false;
    }
    at += bins;
    if (at < base->tile_rows * bins && bin + 1 < p->bins[SURE_ROI_Y])
      continue;
    const planes part = planes_from(out, (bin + 1) * bins - at);
    store_blocks(tile, at, part);
    if (p->pools)
      store_index_blocks(winners, at,
                         (int32_t *)j->argmax->data + (part.data - (sure_elem *)j->out->data),
                         out.channels, out.channel_stride);
    if (sure_must_stop(pace, at))
      return false;
    at = 0;
  }
  return true;
}

static void pool_groups(const void *arg, int64_t begin, int64_t end, int worker) {
  const forward_job *j = arg;
  sure_pacer pace = {.ctx = j->base.ctx, .worker = worker};
  block *pixels = sure_workspace(&j->base.spaces, worker, j->base.pixels_at);
  for (int64_t item = begin; item < end; item++) {
    const roi_group *group = &j->groups[item % j->group_count];
    const int64_t block_number = item / j->group_count;
    const sure_pixel_range rows = group->shared.of[SURE_ROI_Y];
    const sure_pixel_range columns = group->shared.of[SURE_ROI_X];
    const planes image = planes_of(j->input, group->image, block_number);
    for (int64_t y = rows.begin; y < rows.end; y++) {
      load_blocks(planes_from(image, y * j->input->stride[2] + columns.begin * image.stride),
                  length_of(columns), pixels + (y - rows.begin) * length_of(columns));
      if (sure_must_stop(&pace, length_of(columns)))
        return;
    }
    for (int64_t k = group->first; k < group->end; k++)
      if (!j->compute(j, group, j->base.sorted.rois[k].number, block_number, &pace))
        return;
  }
}

/* About how many pixels a RoI transposes if it shares no window. */
static int64_t pixels_alone(const sure_roi_problem *p, window reach, int64_t strip) {
  int64_t taps[2];
  for (int a = 0; a < 2; a++) {
    taps[a] = length_of(reach.of[a]) + 2 * p->bins[a];
    if (p->sampling_ratio > 0)
      taps[a] = sure_min(taps[a], 2 * p->sampling_ratio * p->bins[a]);
  }
  return taps[SURE_ROI_Y] *
         sure_min(taps[SURE_ROI_X] * strip, length_of(reach.of[SURE_ROI_X]) + strip);
}

/* Fills `groups`, and returns the size of the largest shared window. */
static int64_t plan_groups(forward_job *j, int64_t most_pixels, roi_group *groups) {
  const sure_roi_problem *p = j->base.problem;
  const rois_by_image *sorted = &j->base.sorted;
  const int64_t parts =
      sure_ceil_div(j->base.ctx->threads, sure_size_mul(p->images, j->base.blocks));
  int64_t largest = 0;
  for (int64_t n = 0; n < p->images; n++) {
    const int64_t first = sorted->starts[n], end = sorted->starts[n + 1];
    window shared = {0};
    int64_t alone = 0;
    for (int64_t k = first; k < end; k++) {
      const window reach = sorted->rois[k].reach;
      shared = joined(shared, reach);
      alone =
          sure_size_add(alone, pixels_alone(p, reach, j->input->stride[3] == 1 ? SURE_LANES : 1));
    }
    const bool shares = area_of(shared) * parts < alone && area_of(shared) <= most_pixels;
    const window none = {0};
    shared = shares && area_of(shared) ? shared : none;
    const int64_t step = shares ? sure_ceil_div(end - first, parts) : 1;
    for (int64_t k = first; k < end; k += step)
      groups[j->group_count++] = (roi_group){n, k, sure_min(k + step, end), shared};
    largest = sure_max(largest, area_of(shared));
  }
  return largest;
}

static sure_status run_forward(forward_job *j) {
  const sure_roi_problem *p = j->base.problem;
  roi_group *groups;
  SURE_TRY(SURE_SCRATCH(j->base.ctx, groups, p->rois.shape[0]));
  j->groups = groups;
  const int64_t budget = memory_budget(j->input);
  const int64_t largest = plan_groups(j, budget / 2 / (int64_t)sizeof(block), groups);
  const int64_t held = j->rows_held * (p->size[SURE_ROI_X] + SURE_LANES);
  j->base.pixels_at =
      sure_reserve(&j->base.spaces, sure_max(largest + SURE_LANES, held), sizeof(block));
  const double group_ns = roi_ns(&j->base) * (double)p->rois.shape[0] / (double)j->group_count;
  return sure_parallel_for_within(j->base.ctx, &j->base.spaces, budget,
                                  j->group_count * j->base.blocks, group_ns + (double)largest,
                                  pool_groups, j);
}

static sure_status forward(sure_context *ctx, const sure_roi_problem *p, const sure_tensor *input,
                           const sure_tensor *out, const sure_tensor *argmax) {
  forward_job j = {
      .input = input, .out = out, .argmax = argmax, .compute = pool_roi, .rows_held = 1};
  SURE_TRY(begin_job(ctx, p, &j.base));
  j.winners_at = sure_reserve(&j.base.spaces, tile_blocks(&j.base), sizeof(block));
  return run_forward(&j);
}
