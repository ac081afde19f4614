/* The backward passes. A task owns a part of grad_input, and adds the RoIs to it in their order.
 * Part of roi.c. */

enum { BAND_PIXELS = 1 << 14 }; /* A megabyte, which stays in the cache. */

typedef struct {
  roi_job base;
  const sure_tensor *grad_output, *argmax, *grad_input;
  int64_t band_rows, bands;
} backward_job;

/* The adjoint of align_row(). */
SURE_INLINE void spread_row(const block *tile, sure_real weight, tap_list columns, int64_t bins,
                            block *row) {
  for (int64_t bin = 0, i = 0; bin < bins; bin++) {
    block grad;
    SURE_UNROLL for (int v = 0; v < VECTORS; v++) grad.of[v] = tile[bin].of[v] * weight;
    for (const int64_t end = columns.starts[bin + 1]; i < end; i++) {
      block *pixel = &row[columns.taps[i].pixel];
      const sure_vec share = sure_splat(columns.taps[i].weight);
      SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
        pixel->of[v] = sure_fma(share, grad.of[v], pixel->of[v]);
      }
    }
  }
}

/* Adds one RoI to the rows `band`, which `pixels` holds. Returns false if the call was cancelled.
 */
static bool spread_roi(const backward_job *j, int64_t roi, int64_t block_number,
                       sure_pixel_range band, block *pixels, sure_pacer *pace) {
  const roi_job *base = &j->base;
  const sure_roi_problem *p = base->problem;
  const tap_list rows = taps_of(base, pace->worker, roi, SURE_ROI_Y);
  const tap_list columns = taps_of(base, pace->worker, roi, SURE_ROI_X);
  const int64_t bins = p->bins[SURE_ROI_X];
  const planes grad = planes_of(j->grad_output, roi, block_number);
  block *tile = sure_workspace(&base->spaces, pace->worker, base->tile_at);
  for (int64_t bin = 0, loaded = -base->tile_rows; bin < p->bins[SURE_ROI_Y]; bin++) {
    for (int64_t i = rows.starts[bin]; i < rows.starts[bin + 1]; i++) {
      const int64_t y = rows.taps[i].pixel;
      if (y < band.begin || y >= band.end)
        continue;
      if (bin >= loaded + base->tile_rows) {
        loaded = bin;
        load_blocks(planes_from(grad, bin * bins),
                    sure_min(base->tile_rows, p->bins[SURE_ROI_Y] - bin) * bins, tile);
      }
      spread_row(tile + (bin - loaded) * bins, rows.taps[i].weight, columns, bins,
                 pixels + (y - band.begin) * p->size[SURE_ROI_X]);
      if (sure_must_stop(pace, columns.starts[bins] + bins))
        return false;
    }
  }
  return !sure_must_stop(pace, rows.starts[p->bins[SURE_ROI_Y]] + columns.starts[bins] + bins);
}

/* An item is a band of rows of one block of channels of one image. */
static void spread_bands(const void *arg, int64_t begin, int64_t end, int worker) {
  const backward_job *j = arg;
  const sure_roi_problem *p = j->base.problem;
  const rois_by_image *sorted = &j->base.sorted;
  sure_pacer pace = {.ctx = j->base.ctx, .worker = worker};
  block *pixels = sure_workspace(&j->base.spaces, worker, j->base.pixels_at);
  for (int64_t item = begin; item < end; item++) {
    const int64_t top = item % j->bands * j->band_rows, image = item / j->bands / j->base.blocks;
    const int64_t block_number = item / j->bands % j->base.blocks;
    const sure_pixel_range band = {(int32_t)top,
                                   (int32_t)sure_min(top + j->band_rows, p->size[SURE_ROI_Y])};
    const int64_t count = length_of(band) * p->size[SURE_ROI_X];
    bool is_touched = false;
    for (int64_t k = sorted->starts[image]; k < sorted->starts[image + 1]; k++) {
      const sure_pixel_range reach = sorted->rois[k].reach.of[SURE_ROI_Y];
      if (reach.end <= band.begin || reach.begin >= band.end)
        continue;
      if (!is_touched)
        memset(pixels, 0, (size_t)count * sizeof *pixels);
      is_touched = true;
      if (!spread_roi(j, sorted->rois[k].number, block_number, band, pixels, &pace))
        return;
    }
    const planes out =
        planes_from(planes_of(j->grad_input, image, block_number), top * p->size[SURE_ROI_X]);
    if (is_touched)
      store_blocks(pixels, count, out);
    for (int64_t c = 0; c < out.channels && !is_touched; c++)
      memset(out.data + c * out.channel_stride, 0, (size_t)count * sizeof *out.data);
  }
}

static sure_status align_backward(sure_context *ctx, backward_job *j) {
  const sure_roi_problem *p = j->base.problem;
  const int64_t height = p->size[SURE_ROI_Y], width = p->size[SURE_ROI_X];
  const int64_t planes_count = p->images * j->base.blocks;
  const int64_t bands = sure_max(sure_ceil_div(height * width, BAND_PIXELS),
                                 sure_ceil_div(ctx->threads, planes_count));
  j->band_rows = sure_ceil_div(height, bands);
  j->bands = sure_ceil_div(height, j->band_rows);
  j->base.pixels_at =
      sure_reserve(&j->base.spaces, j->band_rows * width + SURE_LANES, sizeof(block));
  const double band_ns =
      roi_ns(&j->base) * (double)p->rois.shape[0] / (double)(p->images * j->bands) +
      5 * (double)(j->band_rows * width);
  return sure_parallel_for_within(ctx, &j->base.spaces, memory_budget(j->grad_input),
                                  planes_count * j->bands, band_ns, spread_bands, j);
}

/* An item is one channel of one image. 16-bit sums are kept in a workspace. */
static void add_at_winners(const void *arg, int64_t begin, int64_t end, int worker) {
  enum { AHEAD = 4 };
  const backward_job *j = arg;
  const sure_roi_problem *p = j->base.problem;
  const rois_by_image *sorted = &j->base.sorted;
  const sure_tensor argmax = *j->argmax;
  const sure_elem *grad = j->grad_output->data;
  const int64_t pixels = p->size[0] * p->size[1], bins = p->bins[0] * p->bins[1];
  const bool is_narrow = sizeof(sure_elem) < sizeof(sure_real);
  sure_pacer pace = {.ctx = j->base.ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / p->channels, channel = item % p->channels;
    sure_elem *out = (sure_elem *)j->grad_input->data + item * pixels;
    sure_real *sums =
        is_narrow ? sure_workspace(&j->base.spaces, worker, j->base.pixels_at) : (void *)out;
    memset(sums, 0, (size_t)pixels * sizeof *sums);
    for (int64_t k = sorted->starts[image], last = sorted->starts[image + 1]; k < last; k++) {
      const int64_t first = (sorted->rois[k].number * p->channels + channel) * bins;
      const int64_t later =
          (sorted->rois[sure_min(k + AHEAD, last - 1)].number * p->channels + channel) * bins;
      sure_prefetch(grad + later, sure_min(bins, 64) * (int64_t)sizeof *grad);
      sure_prefetch_index_at(&argmax, later, sure_min(bins, 64) * 4);
      for (int64_t i = first; i < first + bins; i++) {
        const int64_t winner = sure_read_index(&argmax, i);
        if (sure_in_range(winner, pixels))
          sums[winner] += sure_get(grad + i);
      }
      if (sure_must_stop(&pace, bins))
        return;
    }
    if (is_narrow)
      sure_write_row(out, 1, sums, pixels);
  }
}

static sure_status pool_backward(sure_context *ctx, backward_job *j) {
  const sure_roi_problem *p = j->base.problem;
  const int64_t pixels = p->size[0] * p->size[1], items = p->images * p->channels;
  if (sizeof(sure_elem) < sizeof(sure_real))
    j->base.pixels_at = sure_reserve(&j->base.spaces, pixels, sizeof(sure_real));
  const double item_ns = (double)sure_numel(j->grad_output) / (double)items + 0.3 * (double)pixels;
  return sure_parallel_for_within(ctx, &j->base.spaces, memory_budget(j->grad_input), items,
                                  item_ns + 20, add_at_winners, j);
}

static sure_status backward(sure_context *ctx, const sure_roi_problem *p,
                            const sure_tensor *grad_output, const sure_tensor *argmax,
                            const sure_tensor *grad_input) {
  backward_job j = {.grad_output = grad_output, .argmax = argmax, .grad_input = grad_input};
  SURE_TRY(begin_job(ctx, p, &j.base));
  return p->pools ? pool_backward(ctx, &j) : align_backward(ctx, &j);
}
