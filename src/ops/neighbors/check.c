/* Argument checks of the searches. See check.h. */
#include "ops/neighbors/check.h"

#include <math.h>
#include <string.h>

#include "algo/kd_tree.h"
#include "check/shapes.h"
#include "check/values.h"
#include "runtime/copy.h"
#include "runtime/device.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/precision.h"

static sure_status check_points(sure_context *ctx, sure_search_input *given, sure_point_set *set) {
  const sure_tensor *t = given->points;
  set->name = given->source.points_name;
  SURE_TRY(sure_check_input(ctx, set->name, t, SURE_ANY_RANK, SURE_REALS));
  if (t->ndim < 1 || t->ndim > 2 || (t->ndim == 2 && t->shape[1] == 0 && t->shape[0] > 0))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} is %d-D, with shape %s; expected (points, width) with a width of at "
                     "least 1, or (points,)%s",
                     set->name, (int)t->ndim, sure_shape_text(t).text,
                     t->ndim == 3 ? "; put the clouds of a batch one after another" : "");
  set->rows = t->ndim == 1 ? sure_unsqueeze(t, 1) : *t;
  given->source.rows = t->shape[0];
  return SURE_OK;
}

static void set_rows(sure_point_set *set, const sure_tensor *packed) {
  set->rows = packed->ndim == 1 ? sure_unsqueeze(packed, 1) : sure_as_rows(packed);
}

/* Checks that the points and queries are finite, and packs them in range. */
static sure_status check_values(sure_context *ctx, const sure_tensor *points,
                                const sure_tensor *queries, sure_search *search) {
  sure_point_set *p = &search->points, *q = &search->queries;
  SURE_TRY(sure_check_cloud_sizes(ctx, p->name, &p->clouds));
  SURE_TRY(sure_check_cloud_sizes(ctx, q->name, &q->clouds));
  sure_scaled_points sets[] = {{.name = p->name, .given = points},
                               {.name = q->name, .given = queries}};
  const int count = search->self_search ? 1 : 2;
  search->distance_dtype = search->dtype;
  search->scale.factor = 1;
  if (search->cosine) { /* Each row is normalised, which brings it into range. */
    for (int i = 0; i < count; i++) {
      SURE_TRY(sure_pack(ctx, sets[i].given, search->dtype, &sets[i].packed));
      SURE_TRY(sure_check_finite(ctx, sets[i].name, sets[i].given));
    }
  } else {
    SURE_TRY(sure_rescale_points(ctx, sets, count, &search->dtype, &search->scale));
  }
  set_rows(p, &sets[0].packed);
  set_rows(q, &sets[count - 1].packed);
  return SURE_OK;
}

static sure_dtype compute_type(const sure_tensor *a, const sure_tensor *b) {
  return sure_point_dtype(a->dtype) == SURE_F64 ? SURE_F64 : sure_point_dtype(b->dtype);
}

static bool same_clouds(const sure_clouds *a, const sure_clouds *b) {
  const size_t bytes = (size_t)a->count * sizeof(int64_t);
  return a->count == b->count && memcmp(a->start + 1, b->start + 1, bytes) == 0 &&
         memcmp(a->number, b->number, bytes) == 0;
}

/* The number of the first cloud that has queries but no points, or -1. */
static int64_t first_without_points(const sure_search *search) {
  const sure_clouds *queries = &search->queries.clouds;
  for (int64_t c = 0; c < queries->count; c++)
    if (sure_cloud_numbered(&search->points.clouds, queries->number[c]) < 0)
      return queries->number[c];
  return -1;
}

/* Checks two sets against each other, and finds their clouds. */
static sure_status pair_sets(sure_context *ctx, sure_search_input points, sure_search_input queries,
                             bool one_dtype, sure_search *search) {
  sure_point_set *p = &search->points, *q = &search->queries;
  const bool both_have_rows = p->rows.shape[0] > 0 && q->rows.shape[0] > 0;
  if (one_dtype && both_have_rows)
    SURE_TRY(sure_check_same_dtype(ctx, q->name, &q->rows, p->name, &p->rows));
  if (both_have_rows && p->rows.shape[1] != q->rows.shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has width %" PRId64 ", but {%s} has width %" PRId64 "; they must match",
                     q->name, q->rows.shape[1], p->name, p->rows.shape[1]);
  SURE_TRY(sure_find_paired_clouds(ctx, &points.source, &queries.source, &p->clouds, &q->clouds));
  search->dtype = compute_type(&p->rows, &q->rows);
  search->self_search = sure_same_view(&p->rows, &q->rows) && same_clouds(&p->clouds, &q->clouds);
  return SURE_OK;
}

sure_status sure_check_search(sure_context *ctx, sure_search_input points,
                              sure_search_input queries, bool one_dtype, sure_search *search) {
  SURE_TRY(check_points(ctx, &points, &search->points));
  SURE_TRY(check_points(ctx, &queries, &search->queries));
  SURE_TRY(pair_sets(ctx, points, queries, one_dtype, search));
  return check_values(ctx, points.points, queries.points, search);
}

static sure_status check_offset(sure_context *ctx, bool of_queries, const sure_tensor *given,
                                int64_t rows, bool wait, sure_tensor *copy) {
  const sure_index_rule rule = {.greatest = rows,
                                .owner = of_queries ? "{y} has" : "{x} has",
                                .amount = rows,
                                .unit = " points",
                                .sorted = true,
                                .advice = "it holds the cumulative end of each cloud"};
  sure_index_summary unused;
  return sure_snapshot_indices(ctx, of_queries ? "offset_y" : "offset_x", given, &rule,
                               SURE_NO_DTYPE, copy, wait ? &unused : NULL);
}

/* Turns a checked offset into B + 1 boundaries on the host. */
static sure_status fetch_boundaries(sure_context *ctx, const sure_cloud_offsets *offsets,
                                    bool of_queries, int64_t rows, sure_host_tensor *ptr) {
  const int64_t count = sure_offset_clouds(offsets) + 1;
  sure_tensor offset;
  int64_t *starts;
  SURE_TRY(sure_on_host(ctx, of_queries ? &offsets->of_queries : &offsets->of_points, &offset));
  SURE_TRY(SURE_SCRATCH(ctx, starts, count));
  for (int64_t c = 0; c < count; c++) {
    if (c % (1 << 20) == (1 << 20) - 1)
      SURE_TRY(sure_poll(ctx));
    starts[c] = sure_offset_start(&offset, offsets->leading_zero, c);
  }
  *ptr = sure_view(starts, SURE_I64, 1, &count);
  if (starts[0] != 0 || starts[count - 1] != rows)
    return sure_refuse_offset_ends(ctx, of_queries, starts[0], starts[count - 1], rows);
  return SURE_OK;
}

static sure_status check_offset_views(sure_context *ctx, const sure_tensor *offset_x,
                                      const sure_tensor *offset_y, bool leading_zero) {
  SURE_TRY(sure_check_input(ctx, "offset_x", offset_x, 1, SURE_INDICES));
  SURE_TRY(sure_check_input(ctx, "offset_y", offset_y, 1, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "offset_y", offset_y, 1, offset_x->shape));
  if (leading_zero && offset_x->shape[0] == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{offset_x} is empty; B clouds need B + 1 boundaries");
  return sure_check_amount(ctx, "offset_x", offset_x->shape[0], "entries", INT32_MAX);
}

sure_status sure_check_offset_search(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                     const sure_tensor *offset_x, const sure_tensor *offset_y,
                                     sure_cloud_offsets *offsets, sure_search *search) {
  sure_search_input points = {x, {.points_name = "x", .ptr_name = "offset_x"}},
                    queries = {y, {.points_name = "y", .ptr_name = "offset_y"}};
  SURE_TRY(check_points(ctx, &points, &search->points));
  SURE_TRY(check_points(ctx, &queries, &search->queries));
  SURE_TRY(check_offset_views(ctx, offset_x, offset_y, offsets->leading_zero));
  const int64_t n = points.source.rows, m = queries.source.rows;
  /* The kernels of an empty search never run, and one cloud of all rows must fit the limit. */
  const bool on_device = ctx->backend && offset_x->shape[0] > offsets->leading_zero &&
                         search->k > 0 && sure_min(n, m) > 0 &&
                         sure_max(n, m) <= SURE_KD_MAX_POINTS;
  SURE_TRY(check_offset(ctx, false, offset_x, n, !on_device, &offsets->of_points));
  SURE_TRY(check_offset(ctx, true, offset_y, m, !on_device, &offsets->of_queries));
  if (on_device) {
    SURE_TRY(pair_sets(ctx, points, queries, false, search));
    search->self_search &= sure_same_view(offset_x, offset_y);
    search->offsets = offsets;
    return check_values(ctx, x, y, search);
  }
  sure_host_tensor *ptr;
  SURE_TRY(SURE_SCRATCH(ctx, ptr, 2));
  SURE_TRY(fetch_boundaries(ctx, offsets, false, n, &ptr[0]));
  SURE_TRY(fetch_boundaries(ctx, offsets, true, m, &ptr[1]));
  points.source.ptr = &ptr[0];
  queries.source.ptr = &ptr[1];
  SURE_TRY(pair_sets(ctx, points, queries, false, search));
  const int64_t lonely = search->fill == SURE_FILL_NONE ? -1 : first_without_points(search);
  return lonely < 0 ? check_values(ctx, x, y, search) : sure_refuse_unpartnered(ctx, lonely);
}

sure_status sure_check_graph_search(sure_context *ctx, const sure_tensor *x,
                                    const sure_tensor *batch, const sure_host_tensor *ptr,
                                    const int64_t *batch_size, sure_flow flow,
                                    sure_search *search) {
  sure_search_input given = {x, {"x", "batch", "ptr", 0, batch, ptr, batch_size}};
  SURE_TRY(sure_check_enum(ctx, "flow", (int)flow, SURE_FLOW_TARGET_TO_SOURCE + 1));
  SURE_TRY(check_points(ctx, &given, &search->points));
  SURE_TRY(sure_find_clouds(ctx, &given.source, &search->points.clouds));
  search->queries = search->points;
  search->dtype = sure_point_dtype(x->dtype);
  search->self_search = true;
  return check_values(ctx, x, x, search);
}

sure_status sure_check_batch_search(sure_context *ctx, sure_batch *points, sure_batch *queries,
                                    sure_search *search) {
  sure_point_set *p = &search->points, *q = &search->queries;
  p->name = points->name;
  q->name = queries->name;
  SURE_TRY(sure_batch_clouds(ctx, points, 0, &p->clouds));
  SURE_TRY(sure_batch_clouds(ctx, queries, 1, &q->clouds));
  search->dtype = compute_type(&points->points, &queries->points);
  search->self_search =
      sure_same_view(&points->points, &queries->points) && same_clouds(&p->clouds, &q->clouds);
  SURE_TRY(sure_clear_padding(ctx, points));
  SURE_TRY(sure_clear_padding(ctx, queries));
  return check_values(ctx, &points->points, &queries->points, search);
}

sure_status sure_check_norm(sure_context *ctx, int64_t norm) {
  if (norm == 1 || norm == 2)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE, "{norm} is %" PRId64 "; it must be 1 or 2", norm);
}

sure_status sure_check_radius(sure_context *ctx, double r, sure_search *search) {
  if (isnan(r) || r < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "{r} is %g; it must be at least 0", r);
  search->selection = SURE_SELECT_FIRST;
  search->radii = (sure_radii){.kind = SURE_OPEN_BALL, .outer = r};
  return SURE_OK;
}

sure_status sure_check_ball_radii(sure_context *ctx, double max_radius, double min_radius,
                                  sure_search *search) {
  const bool valid = 0 <= min_radius && min_radius < max_radius;
  if (!valid)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{min_radius} is %g and {max_radius} is %g; they must satisfy "
                     "0 <= {min_radius} < {max_radius}",
                     min_radius, max_radius);
  search->radii = (sure_radii){.kind = SURE_SHELL, .inner = min_radius, .outer = max_radius};
  return SURE_OK;
}

sure_status sure_check_search_order(sure_context *ctx, const sure_tensor *order, int64_t rows) {
  SURE_TRY(sure_check_input(ctx, "order", order, 1, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "order", order, 1, &rows));
  const sure_index_rule rule = {
      .greatest = rows - 1, .owner = "{x} has", .amount = rows, .unit = " rows"};
  return sure_check_indices(ctx, "order", order, &rule, NULL);
}

sure_status sure_check_nearest_exists(sure_context *ctx, const sure_search *search,
                                      const char *clouds_name) {
  const int64_t lonely = first_without_points(search);
  if (lonely >= 0)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "cloud %" PRId64 " has queries in {x} but no points in {y}, according to "
                     "{%s}; each query needs a nearest point",
                     lonely, clouds_name);
  return SURE_OK;
}
