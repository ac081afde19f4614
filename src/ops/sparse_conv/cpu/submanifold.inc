/* Submanifold links by merging sorted keys, as in Minuet. Part of grid.c.
 *
 * A tap adds a constant to every key, so its queries are sorted too. The taps of one line along the
 * last axis ask for consecutive keys, and share one merge. */

/* Sorted keys, with room after them to read whole vectors. */
typedef struct {
  int64_t *keys;
  int32_t *rows;
  int64_t count;
} key_list;

typedef struct {
  const sure_voxel_grid *grid;
  key_list targets; /* Every voxel. */
  key_list sources; /* The lowest row at each place. */
  /* Without repeated voxels, the second half of the taps has the first half's links, reversed. */
  bool is_symmetric;
  int64_t searched_taps, line_length, lines;
  int32_t *starts;                  /* [blocks][taps]; counts at first. */
  const sure_link_results *results; /* NULL while counting. */
} submanifold_job;

/* For each query + offset, the position of the first source key that is not less. */
static void merge_lower_bounds(const key_list *sources, const int64_t *queries, int64_t count,
                               int64_t offset, int64_t *bounds) {
  int64_t at = sure_count_at_most(sources->keys, sources->count, queries[0] + offset - 1);
  for (int64_t i = 0; i < count; i += SURE_LANES) {
    const sure_ivec wanted = sure_load_int(queries + i) + offset;
    const int64_t last = queries[i + SURE_LANES - 1] + offset;
    sure_ivec bound = sure_splat_int(at);
    const int64_t *keys = sources->keys + at;
    do {
      SURE_UNROLL for (int j = 0; j < 2 * SURE_LANES; j++) {
        bound = sure_select_int(sure_lt_int(sure_splat_int(keys[j]), wanted), bound + 1, bound);
      }
      keys += 2 * (int64_t)SURE_LANES;
    } while (keys[-1] < last);
    sure_store_int(bounds + i, bound);
    at = bounds[i + SURE_LANES - 1];
  }
}

/* The queries of a block that may still find a source on the current line. */
typedef struct {
  int64_t bounds[BLOCK];
  int16_t queries[BLOCK];
  int64_t count;
} candidates;

/* Most lines are empty, so the queries with no key in their line's range are dropped first. */
static void find_candidates(const submanifold_job *job, int64_t first, int64_t count,
                            int64_t offset, candidates *found) {
  const int64_t *queries = job->targets.keys + first, *keys = job->sources.keys;
  const int64_t line_end = offset + job->line_length;
  merge_lower_bounds(&job->sources, queries, count, offset, found->bounds);
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t bound = found->bounds[i];
    found->bounds[kept] = bound;
    found->queries[kept] = (int16_t)i;
    kept += keys[bound] < queries[i] + line_end;
  }
  found->count = kept;
}

/* Finds one tap's links, and moves each bound past its hit, ready for the next tap of the line. */
static int32_t match_tap(const submanifold_job *job, int64_t first, int64_t offset,
                         candidates *found, int32_t *source, int32_t *target) {
  const key_list sources = job->sources, targets = job->targets;
  int32_t hits = 0;
  for (int64_t i = 0, count = found->count; i < count; i++) {
    const int64_t bound = found->bounds[i], query = first + found->queries[i];
    const bool is_hit = sources.keys[bound] == targets.keys[query] + offset;
    source[hits] = sources.rows[bound];
    target[hits] = targets.rows[query];
    hits += is_hit;
    found->bounds[i] = bound + is_hit;
  }
  return hits;
}

static void record_links(const submanifold_job *job, int32_t *start, const int32_t *source,
                         const int32_t *target, int32_t count) {
  if (!job->results) {
    *start = count;
    return;
  }
  memcpy(job->results->source + *start, source, (size_t)count * sizeof *source);
  memcpy(job->results->target + *start, target, (size_t)count * sizeof *target);
}

static void search_lines(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const submanifold_job *job = arg;
  const int64_t taps = job->grid->taps;
  candidates found;
  int32_t inputs[BLOCK], outputs[BLOCK];
  for (int64_t item = begin; item < end; item++) {
    const int64_t block = item / job->lines, first_tap = item % job->lines * job->line_length;
    const int64_t first = block * BLOCK, count = sure_min(BLOCK, job->targets.count - first);
    const int64_t offset = sure_tap_offset(job->grid, first_tap);
    const int64_t end_tap = sure_min(first_tap + job->line_length, job->searched_taps);
    int32_t *starts = job->starts + block * taps;
    find_candidates(job, first, count, offset, &found);
    for (int64_t tap = first_tap; tap < end_tap; tap++) {
      const int32_t hits = match_tap(job, first, offset + tap - first_tap, &found, inputs, outputs);
      if (tap == taps / 2) { /* Every row reads itself, even if it is repeated. */
        for (int64_t i = 0; i < count; i++)
          inputs[i] = outputs[i] = (int32_t)(first + i);
      }
      record_links(job, &starts[tap], inputs, outputs, hits);
      if (job->is_symmetric && tap != taps / 2)
        record_links(job, &starts[taps - 1 - tap], outputs, inputs, hits);
    }
  }
}

static sure_status list_keys(sure_context *ctx, const sure_sort_item *sorted, int64_t count,
                             bool distinct, key_list *list) {
  const int64_t room = count + 2 * (int64_t)SURE_LANES;
  SURE_TRY(SURE_SCRATCH(ctx, list->keys, room));
  SURE_TRY(SURE_SCRATCH(ctx, list->rows, room));
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    list->keys[kept] = (int64_t)sorted[i].key;
    list->rows[kept] = (int32_t)sorted[i].index;
    kept += !distinct || i == 0 || sorted[i].key != sorted[i - 1].key;
  }
  list->count = kept;
  /* No query passes the sources' padding, and the targets' keeps the queries sorted. */
  for (int64_t i = kept; i < room; i++) {
    list->keys[i] = distinct || !kept ? INT64_MAX : list->keys[kept - 1];
    list->rows[i] = 0;
  }
  return SURE_OK;
}

static sure_status submanifold_links(sure_context *ctx, const sure_voxel_grid *grid,
                                     const sure_tensor *indices, sure_link_results *results) {
  const int64_t rows = indices->shape[0], blocks = sure_ceil_div(rows, BLOCK);
  const sure_grid_axis *last_axis = &grid->axis[SURE_GRID_AXES - 1];
  submanifold_job job = {.grid = grid};
  sure_voxel *voxels;
  sure_sort_item *sorted;
  SURE_TRY(read_voxels(ctx, grid, indices, &voxels));
  SURE_TRY(sort_voxels(ctx, grid, voxels, rows, &sorted));
  SURE_TRY(list_keys(ctx, sorted, rows, false, &job.targets));
  SURE_TRY(list_keys(ctx, sorted, rows, true, &job.sources));
  SURE_TRY(SURE_SCRATCH(ctx, job.starts, blocks * grid->taps));
  job.is_symmetric = job.sources.count == rows;
  job.searched_taps = job.is_symmetric ? grid->taps / 2 + 1 : grid->taps;
  job.line_length = last_axis->dilation == 1 ? last_axis->kernel_size : 1;
  job.lines = sure_ceil_div(job.searched_taps, job.line_length);

  const double item_ns = (double)(sure_min(rows, BLOCK) * (2 + job.line_length));
  SURE_TRY(sure_parallel_for(ctx, blocks * job.lines, item_ns, search_lines, &job));
  const int64_t links = place_links(job.starts, blocks, grid->taps);
  SURE_TRY(sure_open_links(ctx, grid, rows, links, results));
  write_ptr(job.starts, grid->taps, links, results->ptr);
  job.results = results;
  return sure_parallel_for(ctx, blocks * job.lines, item_ns, search_lines, &job);
}
