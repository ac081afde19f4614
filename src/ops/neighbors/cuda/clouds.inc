/* Prepares the clouds of a CUDA search: pairs each cloud of queries with its cloud of points, and
 * checks `order` and groups it by cloud. search.cu includes this after `search_job`. */

sure_status pair_clouds(sure_context *ctx, const sure_search *search, search_job *job,
                        int64_t *largest) {
  const sure_clouds *points = &search->points.clouds, *queries = &search->queries.clouds;
  const bool without_itself = search->skip_same && search->selection == SURE_SELECT_NEAREST;
  cloud_pair *pairs;
  SURE_TRY(SURE_SCRATCH(ctx, pairs, queries->count));
  *largest = 0;
  for (int64_t c = 0; c < queries->count; c++) {
    const int64_t partner = sure_cloud_numbered(points, queries->number[c]);
    cloud_pair &pair = pairs[c];
    pair.first_query = queries->start[c];
    pair.queries = sure_cloud_size(queries, c);
    pair.first_point = partner < 0 ? 0 : points->start[partner];
    pair.points = partner < 0 ? 0 : sure_cloud_size(points, partner);
    pair.max_hits = sure_min(search->k, pair.points - without_itself);
    pair.first_group = job->groups;
    pair.first_edge = job->max_edges;
    job->groups += sure_ceil_div(pair.queries, GROUP);
    job->max_edges = sure_size_add(job->max_edges, pair.queries * pair.max_hits);
    *largest = sure_max(*largest, pair.points);
  }
  job->clouds = queries->count;
  job->unit = pairs[0];
  job->unit.first_query = pairs[0].queries;
  job->unit.first_point = pairs[0].points;
  job->unit.first_group = sure_ceil_div(pairs[0].queries, GROUP);
  job->unit.first_edge = pairs[0].queries * pairs[0].max_hits;
  for (int64_t c = 0; c < job->clouds; c++) {
    const cloud_pair regular = nth_pair(job->unit, c);
    if (job->max_edges == INT64_MAX || memcmp(&regular, &pairs[c], sizeof regular) != 0)
      return upload<cloud_pair>(ctx, &job->pairs, pairs, job->clouds);
  }
  return SURE_OK;
}

sure_status refuse_offsets(sure_context *ctx, const fault_details &details) {
  const int64_t *found = details.integers;
  return found[0] < 2 ? sure_refuse_offset_ends(ctx, found[0] == 1, found[1], found[2], found[3])
                      : sure_refuse_unpartnered(ctx, found[0] - 2);
}

/* Rules 0 and 1 are the ends of each side, and rule 2 + c is that cloud c has points if needed. */
struct offset_rules {
  sure_cloud_offsets offsets;
  int64_t points, queries;

  SURE_DEVICE int64_t start(bool of_queries, int64_t c) const {
    return of_queries ? sure_offset_start(&offsets.of_queries, offsets.leading_zero, c)
                      : sure_offset_start(&offsets.of_points, offsets.leading_zero, c);
  }

  SURE_DEVICE fault_details describe(int64_t i) const {
    return {{i, start(i == 1, 0), start(i == 1, sure_offset_clouds(&offsets)),
             i == 1 ? queries : points}};
  }

  SURE_DEVICE bool is_bad(int64_t i) const {
    if (i >= 2)
      return start(false, i - 1) == start(false, i - 2) && start(true, i - 1) > start(true, i - 2);
    return start(i == 1, 0) != 0 ||
           start(i == 1, sure_offset_clouds(&offsets)) != (i == 1 ? queries : points);
  }
};

/* pair_clouds() for boundaries that the host does not see. Each cloud gets room for a group more
 * than its share, which saves a prefix sum. */
sure_status pair_offsets(sure_context *ctx, const sure_search *search, search_job *job,
                         cloud_starts *starts) {
  const offset_rules rules = {*search->offsets, job->points, job->queries};
  const int64_t clouds = sure_offset_clouds(search->offsets), k = search->k;
  SURE_TRY(check_each(
      ctx, 2 + (search->fill == SURE_FILL_NONE ? 0 : clouds), refuse_offsets,
      [=] __device__(int64_t i) { return rules.is_bad(i); },
      [=] __device__(int64_t i) { return rules.describe(i); }));
  cloud_pair *pairs;
  int64_t *first_points;
  SURE_TRY(scratch(ctx, &pairs, clouds));
  SURE_TRY(scratch(ctx, &first_points, clouds));
  job->pairs = pairs;
  job->clouds = clouds;
  job->groups = job->queries / GROUP + clouds;
  *starts = {clouds, job->points, nullptr, first_points};
  return for_each(ctx, clouds, [=] __device__(int64_t c) {
    cloud_pair pair = {};
    pair.first_query = rules.start(true, c);
    pair.queries = rules.start(true, c + 1) - pair.first_query;
    pair.first_point = first_points[c] = rules.start(false, c);
    pair.points = rules.start(false, c + 1) - pair.first_point;
    pair.first_group = pair.first_query / GROUP + c;
    pair.max_hits = sure_min(k, pair.points);
    pairs[c] = pair;
  });
}

sure_status check_no_repeat(sure_context *ctx, const sure_tensor order) {
  const int64_t rows = order.shape[0];
  SURE_SCRATCH_SCOPE(ctx);
  int64_t *first, repeat;
  SURE_TRY(scratch(ctx, &first, rows));
  SURE_TRY(fill(ctx, first, rows, rows));
  SURE_TRY(for_each(ctx, rows,
                    [=] __device__(int64_t i) { atomic_min(first + sure_index(&order, i), i); }));
  SURE_TRY(find_first(ctx, rows, &repeat,
                      [=] __device__(int64_t i) { return first[sure_index(&order, i)] != i; }));
  if (repeat == rows)
    return SURE_OK;
  sure_tensor offender = sure_narrow(&order, 0, repeat, 1);
  SURE_TRY(sure_on_host(ctx, &offender, &offender));
  return sure_refuse_order(ctx, repeat, sure_index(&offender, 0));
}

/* Sorts `order` stably by cloud. */
sure_status group_order(sure_context *ctx, const sure_tensor order, const sure_clouds &clouds,
                        const int64_t **row_of) {
  const int64_t rows = order.shape[0], count = clouds.count, *start, *place;
  SURE_TRY(check_no_repeat(ctx, order));
  int64_t *grouped;
  SURE_TRY(scratch(ctx, &grouped, rows));
  *row_of = grouped;
  SURE_SCRATCH_SCOPE(ctx);
  uint64_t *keys;
  SURE_TRY(upload(ctx, &start, clouds.start, count));
  SURE_TRY(scratch(ctx, &keys, rows));
  SURE_TRY(for_each(ctx, rows, [=] __device__(int64_t i) {
    keys[i] = (uint64_t)sure_last_at_most(start, count, sure_index(&order, i));
  }));
  SURE_TRY(sort_keys(ctx, keys, rows, (uint64_t)count, &place));
  return for_each(ctx, rows,
                  [=] __device__(int64_t i) { grouped[i] = sure_index(&order, place[i]); });
}
