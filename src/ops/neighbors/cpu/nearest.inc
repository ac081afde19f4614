/* The one nearest point in up to four dimensions, as for the Chamfer distance. The queries and the
 * best so far stay in registers, so neither a collector nor a sort is needed. */

enum { FEW_AXES = SURE_KD_SURFACE_WIDTH };

typedef struct {
  sure_vec of[FEW_AXES];
} query_lanes;

typedef struct {
  sure_vec d2;
  sure_ivec index;
} best_lanes;

typedef struct {
  sure_context *ctx;
  const sure_search_plan *plan;
  const sure_tensor *index;
  sure_real *distance, padding;
} nearest_job;

SURE_INLINE sure_vec to_point(const query_lanes *q, int64_t width, metric kind,
                              const sure_real *point, int64_t axis_stride) {
  sure_vec sum = axis_term(kind, q->of[0] - point[0]);
  SURE_UNROLL for (int a = 1; a < FEW_AXES; a++) {
    if (a < width)
      sum += axis_term(kind, q->of[a] - point[a * axis_stride]);
  }
  return sum;
}

SURE_INLINE sure_vec to_box(const query_lanes *q, int64_t width, metric kind,
                            const sure_real *box) {
  sure_vec sum = axis_term(kind, interval_gap(q->of[0], box[0], box[width]));
  SURE_UNROLL for (int a = 1; a < FEW_AXES; a++) {
    if (a < width)
      sum += axis_term(kind, interval_gap(q->of[a], box[a], box[width + a]));
  }
  return sum;
}

/* For points that come by ascending index. */
SURE_INLINE best_lanes keep_nearer(best_lanes best, sure_vec d2, sure_int index) {
  return (best_lanes){sure_vmin(d2, best.d2),
                      sure_select_int(sure_lt(d2, best.d2), sure_splat_int(index), best.index)};
}

SURE_INLINE sure_mask precedes(sure_vec d2, sure_ivec index, best_lanes best) {
  return sure_lt(d2, best.d2) | (sure_eq(d2, best.d2) & sure_lt_int(index, best.index));
}

SURE_INLINE best_lanes merge_best(best_lanes a, best_lanes b) {
  const sure_mask first = precedes(a.d2, a.index, b);
  return (best_lanes){sure_select(first, a.d2, b.d2), sure_select_int(first, a.index, b.index)};
}

/* The best of `count` points that are numbered by `index`, or else from 0. Even and odd ones go
 * apart, which halves the chain of dependent minima. */
SURE_INLINE best_lanes scan_run(const query_lanes *q, int64_t width, metric kind,
                                sure_coordinates from, const sure_int *index, int64_t count) {
  const sure_real *point = from.data;
  best_lanes even = {sure_splat(SURE_REAL_TOP), sure_splat_int(index ? index[0] : 0)}, odd = even;
  int64_t j = 0;
  for (; j + 1 < count; j += 2, point += 2 * from.row_stride) {
    even = keep_nearer(even, to_point(q, width, kind, point, from.axis_stride),
                       index ? index[j] : (sure_int)j);
    odd = keep_nearer(odd, to_point(q, width, kind, point + from.row_stride, from.axis_stride),
                      index ? index[j + 1] : (sure_int)j + 1);
  }
  if (j < count)
    even = keep_nearer(even, to_point(q, width, kind, point, from.axis_stride),
                       index ? index[j] : (sure_int)j);
  return merge_best(even, odd);
}

/* The same for two packets and rows of three coordinates, so that each point is broadcast once. */
SURE_INLINE void scan_twice(const query_lanes q[2], const sure_real *point, int64_t count,
                            best_lanes best[2]) {
  best_lanes a = {sure_splat(SURE_REAL_TOP), sure_splat_int(0)}, b = a;
  sure_ivec index = {0};
  for (int64_t j = 0; j < count; j++, point += 3, index += 1) {
    const sure_vec to_a = to_point(&q[0], 3, UNFUSED, point, 1);
    const sure_vec to_b = to_point(&q[1], 3, UNFUSED, point, 1);
    a = (best_lanes){sure_vmin(to_a, a.d2), sure_select_int(sure_lt(to_a, a.d2), index, a.index)};
    b = (best_lanes){sure_vmin(to_b, b.d2), sure_select_int(sure_lt(to_b, b.d2), index, b.index)};
  }
  best[0] = a;
  best[1] = b;
}

/* Depth-first branch and bound. The child that is nearer to most lanes goes first. */
SURE_INLINE best_lanes descend_tree(const query_lanes *q, int64_t width, metric kind,
                                    const sure_kd_tree *tree, int64_t cloud, sure_pacer *pace) {
  const sure_real *boxes = tree->boxes;
  struct {
    sure_vec d2;
    sure_kd_node node;
  } stack[SURE_KD_MAX_DEPTH + 1];
  best_lanes best = {sure_splat(SURE_REAL_TOP), sure_splat_int(0)};
  stack[0].d2 = sure_splat(0);
  stack[0].node = sure_kd_root(tree, cloud);
  for (int depth = 1; depth-- > 0;) {
    sure_vec d2 = stack[depth].d2;
    sure_kd_node node = stack[depth].node;
    for (sure_mask lanes;
         sure_bits(lanes = precedes(d2, sure_splat_int(tree->least[node.id]), best));) {
      if (sure_kd_is_leaf(tree, node)) {
        const sure_coordinates leaf = {(const sure_real *)tree->columns + node.first, 1,
                                       tree->stride};
        const sure_int *index = (const sure_int *)tree->index + node.first;
        best = merge_best(scan_run(q, width, kind, leaf, index, node.count), best);
        if (sure_must_stop(pace, BLOCK * width))
          return best;
        break;
      }
      const sure_kd_node left = sure_kd_left(tree, node), right = sure_kd_right(tree, node);
      const sure_vec to_left = to_box(q, width, kind, boxes + left.id * 2 * width);
      const sure_vec to_right = to_box(q, width, kind, boxes + right.id * 2 * width);
      const bool right_first =
          2 * sure_count_lanes(lanes & sure_lt(to_right, to_left)) > sure_count_lanes(lanes);
      stack[depth].d2 = right_first ? to_left : to_right;
      stack[depth++].node = right_first ? left : right;
      d2 = right_first ? to_right : to_left;
      node = right_first ? right : left;
    }
  }
  return best;
}

/* Writes a packet's results to `rows`, or without them to the rows from `first`. */
SURE_INLINE void store_nearest(const nearest_job *job, best_lanes best, int64_t base,
                               const sure_int *rows, int64_t first, int64_t lanes) {
  if (!rows && lanes == SURE_LANES && job->distance &&
      sure_dtype_size(job->index->dtype) == sizeof(sure_int)) {
    sure_store_int((sure_int *)job->index->data + first, best.index + (sure_int)base);
    sure_store_real(job->distance + first, best.d2);
    return;
  }
  sure_int index[2 * SURE_LANES] = {0};
  sure_store_int(index, best.index);
  if (job->index->dtype == SURE_I32) {
    int32_t *to = (int32_t *)job->index->data + first;
    for (int64_t lane = 0; lane < lanes; lane++)
      to[rows ? rows[lane] : lane] = (int32_t)(base + index[lane]);
  } else if (rows) {
    for (int64_t lane = 0; lane < lanes; lane++)
      ((int64_t *)job->index->data)[first + rows[lane]] = base + index[lane];
  } else {
    store_int64((int64_t *)job->index->data + first, base, index, lanes);
  }
  if (job->distance && !rows)
    sure_store_real_n(job->distance + first, best.d2, lanes);
  for (int64_t lane = 0; job->distance && rows && lane < lanes; lane++)
    job->distance[first + rows[lane]] = best.d2[lane];
}

/* Spare lanes repeat the first query. */
SURE_INLINE query_lanes load_queries(const sure_coordinates *queries, int64_t width, int64_t first,
                                     int64_t lanes) {
  const sure_real *from = (const sure_real *)queries->data + first * queries->row_stride;
  query_lanes q = {{{0}}};
  if (width == 3 && queries->row_stride == 3 && lanes == SURE_LANES) {
    const sure_vec v[] = {sure_load_real(from), sure_load_real(from + SURE_LANES),
                          sure_load_real(from + 2 * (int64_t)SURE_LANES)};
    SURE_UNROLL for (int a = 0; a < 3; a++) {
      const sure_ivec at = sure_iota() * 3 + a, lane = at & (SURE_LANES - 1);
      const sure_vec later = sure_select(sure_lt_int(at, sure_splat_int(2 * SURE_LANES)),
                                         sure_permute(v[1], lane), sure_permute(v[2], lane));
      q.of[a] =
          sure_select(sure_lt_int(at, sure_splat_int(SURE_LANES)), sure_permute(v[0], lane), later);
    }
    return q;
  }
  SURE_UNROLL for (int a = 0; a < FEW_AXES; a++) {
    const sure_real *axis = from + sure_min(a, width - 1) * queries->axis_stride;
    if (a < width)
      q.of[a] = sure_select(sure_first_lanes(lanes),
                            sure_load_strided(axis, queries->row_stride, lanes), sure_splat(*axis));
  }
  return q;
}

SURE_INLINE sure_vec as_returned(const sure_search *search, sure_vec d2) {
  if (SURE_LIKELY(search->squared && search->scale.factor == 1))
    return d2;
  sure_real distance[SURE_LANES];
  sure_store_real(distance, search->squared ? d2 : sure_sqrt(d2));
  unscale(search, distance, SURE_LANES);
  return sure_load_real(distance);
}

SURE_INLINE void nearest_packets_as(const nearest_job *job, int64_t begin, int64_t end, int worker,
                                    int64_t width, metric kind) {
  const sure_search_plan *plan = job->plan;
  const sure_search *search = plan->search;
  const sure_clouds *clouds = &search->queries.clouds;
  const sure_int *order = plan->query_index;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  int64_t c = sure_last_at_most(plan->first_packet, clouds->count, begin);
  for (int64_t number = begin; number < end && !pace.stopped; number++) {
    c += plan->first_packet[c + 1] <= number;
    const int64_t first = clouds->start[c] + (number - plan->first_packet[c]) * SURE_LANES;
    const int64_t lanes = sure_min(SURE_LANES, clouds->start[c + 1] - first);
    const int64_t points = sure_visible_points(plan, c);
    best_lanes best = {sure_splat(job->padding), sure_splat_int(0)};
    int64_t base = sure_filler(search->fill, 0, 0, -1);
    if (points > 0) {
      const int64_t first_point = search->points.clouds.start[plan->point_cloud[c]];
      const sure_coordinates rows = {(const sure_real *)plan->points.data + first_point * width,
                                     width, 1};
      const query_lanes q = load_queries(&plan->queries, width, first, lanes);
      base = search->local ? 0 : first_point;
      if (width == 3 && kind == UNFUSED && !order && number + 1 < end &&
          first + 2 * (int64_t)SURE_LANES <= clouds->start[c + 1]) {
        const query_lanes both[] = {q, load_queries(&plan->queries, 3, first + lanes, SURE_LANES)};
        best_lanes found[2];
        scan_twice(both, rows.data, points, found);
        SURE_UNROLL for (int i = 0; i < 2; i++) {
          found[i].d2 = as_returned(search, found[i].d2);
          store_nearest(job, found[i], base, NULL, first + i * lanes, SURE_LANES);
        }
        (void)sure_must_stop(&pace, 6 * points);
        number++;
        continue;
      }
      if (plan->strategy == SURE_KD_SEARCH) {
        best = descend_tree(&q, width, kind, &plan->tree, plan->point_cloud[c], &pace);
      } else {
        best = scan_run(&q, width, kind, rows, NULL, points);
        (void)sure_must_stop(&pace, points * width);
      }
      best.d2 = as_returned(search, best.d2);
    }
    store_nearest(job, best, base, order ? order + first : NULL, order ? clouds->start[c] : first,
                  lanes);
  }
}

static void nearest_packets(const void *arg, int64_t begin, int64_t end, int worker) {
  const nearest_job *job = arg;
  if (job->plan->search->manhattan)
    nearest_packets_as(job, begin, end, worker, job->plan->width, MANHATTAN);
  else if (job->plan->width == 3)
    nearest_packets_as(job, begin, end, worker, 3, UNFUSED);
  else
    nearest_packets_as(job, begin, end, worker, job->plan->width, UNFUSED);
}

static sure_status find_nearest(sure_context *ctx, const sure_search_plan *plan,
                                const sure_tensor *index, const sure_tensor *distance,
                                double padding) {
  const nearest_job job = {ctx, plan, index, distance ? distance->data : NULL, (sure_real)padding};
  return sure_parallel_for(ctx, plan->packets, plan->packet_ns, nearest_packets, &job);
}
