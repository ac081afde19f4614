/* RoIAlign by maximum. A maximum of samples is not separable, so each sample is interpolated by
 * itself. The forward pass shares the windows and tasks of roi_forward.inc. Part of roi.c. */

typedef struct {
  sure_roi_sample sample;
  sure_real position;
} candidate;

/* Bin p has the columns [starts[p], starts[p + 1]). */
typedef struct {
  candidate *of;
  int64_t *starts;
} candidate_list;

typedef struct {
  forward_job forward;
  int64_t candidates_at, starts_at;
} max_job;

/* See sure_samples_between(). The rest allows for the rounding of huge coordinates. */
static int64_t most_candidates(const sure_roi_problem *p) {
  return 4 * p->size[SURE_ROI_X] + p->bins[SURE_ROI_X] * (sure_max(p->sampling_ratio, 0) + 16);
}

SURE_INLINE candidate candidate_at(sure_roi_axis a, sure_sample_range range, int32_t number) {
  const sure_real position = sure_candidate_position(a, range, number);
  return (candidate){sure_roi_sample_of(position, a.size, 1), position};
}

static candidate_list list_columns(const max_job *j, int worker, int64_t roi) {
  const roi_job *base = &j->forward.base;
  const candidate_list list = {sure_workspace(&base->spaces, worker, j->candidates_at),
                               sure_workspace(&base->spaces, worker, j->starts_at)};
  const sure_roi_axis a = axis_of(base->problem, roi, SURE_ROI_X);
  const int64_t room = most_candidates(base->problem);
  int64_t count = list.starts[0] = 0;
  for (int32_t bin = 0; bin < base->problem->bins[SURE_ROI_X]; list.starts[++bin] = count) {
    const sure_sample_range range = sure_max_candidates(a, bin);
    for (int32_t i = 0; i < range.count && count < room; i++)
      list.of[count++] = candidate_at(a, range, i);
  }
  return list;
}

/* Bins' maxima, and the y and x of their winners. */
typedef struct {
  block *of[3];
} max_tile;

/* Updates a row of bins from one row of samples, which lies between the two rows of `pixels`. */
SURE_INLINE void max_row(const pixel_row pixels[2], candidate row, candidate_list columns,
                         int64_t bins, max_tile tile, int64_t at) {
  const sure_roi_sample y = row.sample;
  for (int64_t bin = 0, i = 0; bin < bins; bin++) {
    block best = tile.of[0][at + bin], best_y = tile.of[1][at + bin], best_x = tile.of[2][at + bin];
    for (; i < columns.starts[bin + 1]; i++) {
      const sure_roi_sample x = columns.of[i].sample;
      const sure_vec stored_x = sure_splat(sure_stored_x(row.position, columns.of[i].position));
      const int64_t low = x.low - pixels[0].first, high = x.high - pixels[0].first;
      SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
        sure_vec value = sure_splat(0);
        if (y.is_inside && x.is_inside) /* Unfused, so that every back end finds the same winner. */
          value = y.low_weight * x.low_weight * pixels[0].pixels[low].of[v] +
                  y.low_weight * x.high_weight * pixels[0].pixels[high].of[v] +
                  y.high_weight * x.low_weight * pixels[1].pixels[low].of[v] +
                  y.high_weight * x.high_weight * pixels[1].pixels[high].of[v];
        const sure_mask wins = sure_lt(best.of[v], value);
        best.of[v] = sure_vmax(value, best.of[v]);
        best_y.of[v] = sure_select(wins, sure_splat(row.position), best_y.of[v]);
        best_x.of[v] = sure_select(wins, stored_x, best_x.of[v]);
      }
    }
    tile.of[0][at + bin] = best;
    tile.of[1][at + bin] = best_y;
    tile.of[2][at + bin] = best_x;
  }
}

static void start_row(bool has_rows, candidate_list columns, int64_t bins, max_tile tile,
                      int64_t at) {
  for (int64_t bin = 0; bin < bins; bin++) {
    const bool has_samples = has_rows && columns.starts[bin] < columns.starts[bin + 1];
    SURE_UNROLL for (int v = 0; v < VECTORS; v++) {
      tile.of[0][at + bin].of[v] = sure_splat(has_samples ? -SURE_REAL_MAX : 0);
      tile.of[1][at + bin].of[v] = tile.of[2][at + bin].of[v] = sure_splat(-1);
    }
  }
}

/* The rows of one block of channels of the map. Without a shared window, the last even and the last
 * odd row that were asked for are held, as far as `columns` reads them. */
typedef struct {
  const forward_job *job;
  const roi_group *group;
  planes image;
  tap_list columns;
  block *pixels;
  int64_t held[2];
} row_cache;

SURE_INLINE pixel_row fetch_row(row_cache *cache, int64_t y) {
  const sure_roi_problem *p = cache->job->base.problem;
  if (area_of(cache->group->shared))
    return row_of_window(cache->pixels, cache->group->shared.of, y);
  block *row = cache->pixels + y % 2 * (p->size[SURE_ROI_X] + SURE_LANES);
  if (cache->held[y % 2] != y)
    load_strips(planes_from(cache->image, y * cache->job->input->stride[2]), p->size[SURE_ROI_X],
                cache->columns.taps, cache->columns.starts[p->bins[SURE_ROI_X]], row);
  cache->held[y % 2] = y;
  return (pixel_row){row, 0};
}

static bool max_roi(const forward_job *j, const roi_group *group, int64_t roi, int64_t block_number,
                    sure_pacer *pace) {
  const roi_job *base = &j->base;
  const sure_roi_problem *p = base->problem;
  const int64_t bins = p->bins[SURE_ROI_X];
  const sure_roi_axis down = axis_of(p, roi, SURE_ROI_Y);
  const candidate_list columns = list_columns((const max_job *)j, pace->worker, roi);
  row_cache cache = {j,
                     group,
                     planes_of(j->input, group->image, block_number),
                     .pixels = sure_workspace(&base->spaces, pace->worker, base->pixels_at),
                     {-1, -1}};
  if (!area_of(group->shared))
    cache.columns = taps_of(base, pace->worker, roi, SURE_ROI_X);
  block *winners = sure_workspace(&base->spaces, pace->worker, j->winners_at);
  const max_tile tile = {{sure_workspace(&base->spaces, pace->worker, base->tile_at), winners,
                          winners + tile_blocks(base)}};

  for (int64_t bin = 0, at = 0; bin < p->bins[SURE_ROI_Y]; bin++) {
    const sure_sample_range range = sure_max_candidates(down, (int32_t)bin);
    start_row(range.count > 0, columns, bins, tile, at);
    for (int32_t i = 0; i < range.count; i++) {
      const candidate row = candidate_at(down, range, i);
      pixel_row pixels[2] = {{cache.pixels, 0}, {cache.pixels, 0}};
      if (row.sample.is_inside) {
        pixels[0] = fetch_row(&cache, row.sample.low);
        pixels[1] = fetch_row(&cache, row.sample.high);
      }
      max_row(pixels, row, columns, bins, tile, at);
      if (sure_must_stop(pace, 8 * columns.starts[bins] + bins))
        return false;
    }
    at += bins;
    if (at < base->tile_rows * bins && bin + 1 < p->bins[SURE_ROI_Y])
      continue;
    for (int r = 0; r < 3; r++) {
      const planes out = planes_of(r ? &j->argmax[r - 1] : j->out, roi, block_number);
      store_blocks(tile.of[r], at, planes_from(out, (bin + 1) * bins - at));
    }
    if (sure_must_stop(pace, at))
      return false;
    at = 0;
  }
  return true;
}

static sure_status forward_max(sure_context *ctx, const sure_roi_problem *p,
                               const sure_tensor *input, const sure_tensor *out,
                               const sure_tensor *winners) {
  max_job j = {
      .forward = {
          .input = input, .out = out, .argmax = winners, .compute = max_roi, .rows_held = 2}};
  roi_job *base = &j.forward.base;
  SURE_TRY(begin_job(ctx, p, base));
  j.forward.winners_at = sure_reserve(&base->spaces, 2 * tile_blocks(base), sizeof(block));
  j.candidates_at = sure_reserve(&base->spaces, most_candidates(p), sizeof(candidate));
  j.starts_at = sure_reserve(&base->spaces, p->bins[SURE_ROI_X] + 1, sizeof(int64_t));
  return run_forward(&j.forward);
}

/* sure_roi_sample_of() for a vector of positions. */
typedef struct {
  sure_ivec low, step;
  sure_vec fraction;
  sure_mask is_inside;
} sample_lanes;

SURE_INLINE sample_lanes samples_of(sure_vec position, int64_t size) {
  const sure_vec last = sure_splat((sure_real)(size - 1));
  const sure_vec clamped = sure_vmin(sure_vmax(position, sure_splat(0)), last);
  const sure_ivec low = sure_to_int(clamped);
  return (sample_lanes){
      low, sure_select_int(sure_lt(clamped, last), sure_splat_int(1), sure_splat_int(0)),
      clamped - sure_to_real(low), sure_le(sure_splat(-1), position) & sure_le(position, last + 1)};
}

/* Adds the gradients of `n` bins, from element `first` on, to the four pixels round each winner. */
SURE_INLINE void spread_bins(const backward_job *j, int64_t first, int64_t n, sure_real *sums) {
  const int64_t *size = j->base.problem->size;
  const sure_vec grad = sure_load_real_n((const sure_real *)j->grad_output->data + first, n);
  const sure_vec at_y = sure_load_real_n((const sure_real *)j->argmax[0].data + first, n);
  const sure_vec at_x = sure_load_real_n((const sure_real *)j->argmax[1].data + first, n);
  const sample_lanes y = samples_of(at_y, size[SURE_ROI_Y]), x = samples_of(at_x, size[SURE_ROI_X]);
  const sure_mask is_none = sure_eq(at_y, sure_splat(-1)) & sure_eq(at_x, sure_splat(-1));
  const sure_ivec corner = y.low * (sure_int)size[SURE_ROI_X] + x.low;
  const sure_ivec below = corner + y.step * (sure_int)size[SURE_ROI_X];
  const sure_ivec pixels[] = {corner, corner + x.step, below, below + x.step};
  const sure_vec upper = grad * (1 - y.fraction), lower = grad * y.fraction;
  const sure_vec shares[] = {upper * (1 - x.fraction), upper * x.fraction, lower * (1 - x.fraction),
                             lower * x.fraction};
  unsigned lanes = sure_bits(y.is_inside & x.is_inside & sure_not(is_none) & sure_first_lanes(n));
  for (; lanes; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    SURE_UNROLL for (int c = 0; c < 4; c++) sums[pixels[c][lane]] += shares[c][lane];
  }
}

/* An item is one channel of one image. */
static void spread_winners(const void *arg, int64_t begin, int64_t end, int worker) {
  enum { AHEAD = 2 };
  const backward_job *j = arg;
  const sure_roi_problem *p = j->base.problem;
  const rois_by_image *sorted = &j->base.sorted;
  const int64_t pixels = p->size[0] * p->size[1], bins = p->bins[0] * p->bins[1];
  const sure_real *const streams[] = {j->grad_output->data, j->argmax[0].data, j->argmax[1].data};
  sure_pacer pace = {.ctx = j->base.ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / p->channels, channel = item % p->channels;
    sure_real *sums = (sure_real *)j->grad_input->data + item * pixels;
    memset(sums, 0, (size_t)pixels * sizeof *sums);
    for (int64_t k = sorted->starts[image], last = sorted->starts[image + 1]; k < last; k++) {
      const int64_t first = (sorted->rois[k].number * p->channels + channel) * bins;
      const int64_t later =
          (sorted->rois[sure_min(k + AHEAD, last - 1)].number * p->channels + channel) * bins;
      for (int s = 0; s < 3; s++)
        sure_prefetch(streams[s] + later, sure_min(bins, 64) * (int64_t)sizeof *sums);
      for (int64_t i = 0; i < bins; i += SURE_LANES) {
        spread_bins(j, first + i, sure_min(SURE_LANES, bins - i), sums);
        if (sure_must_stop(&pace, 4 * SURE_LANES))
          return;
      }
    }
  }
}

static sure_status backward_max(sure_context *ctx, const sure_roi_problem *p,
                                const sure_tensor *grad_output, const sure_tensor *winners,
                                const sure_tensor *grad_input) {
  backward_job j = {.grad_output = grad_output, .argmax = winners, .grad_input = grad_input};
  SURE_TRY(begin_job(ctx, p, &j.base));
  const int64_t items = p->images * p->channels;
  const double item_ns =
      4 * (double)sure_numel(grad_output) / (double)items + 0.3 * (double)(p->size[0] * p->size[1]);
  return sure_parallel_for(ctx, items, item_ns + 20, spread_winners, &j);
}
