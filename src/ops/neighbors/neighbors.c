#include <math.h>
#include <string.h>

#include "algo/kd_tree.h"
#include "check/shapes.h"
#include "check/values.h"
#include "ops/neighbors/kernels.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/neighbors.h"

/* A ball query keeps the points this close to its centre, whatever the radii. */
#define CENTRE_D2 1e-5

/* One side of a search, as the caller gave it. */
typedef struct {
  const sure_tensor *points;
  sure_cloud_source source;
} side;

static side x_side(const sure_tensor *x, const sure_tensor *batch, const sure_host_tensor *ptr,
                   const int64_t *batch_size) {
  return (side){x, {"x", "batch_x", "ptr_x", 0, batch, ptr, batch_size}};
}

static side y_side(const sure_tensor *y, const sure_tensor *batch, const sure_host_tensor *ptr,
                   const int64_t *batch_size) {
  return (side){y, {"y", "batch_y", "ptr_y", 0, batch, ptr, batch_size}};
}

static sure_status check_points(sure_context *ctx, side *given, sure_point_set *set) {
  const sure_tensor *t = given->points;
  set->name = given->source.points_name;
  SURE_TRY(sure_check_input(ctx, set->name, t, SURE_ANY_RANK, SURE_REALS));
  if (t->ndim < 1 || t->ndim > 2 || (t->ndim == 2 && t->shape[1] == 0))
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} is %d-D, with shape %s; expected (points, width) with a width of at "
                     "least 1, or (points,)%s",
                     set->name, (int)t->ndim, sure_shape_text(t).text,
                     t->ndim == 3 ? "; put the clouds of a batch one after another" : "");
  set->rows = t->ndim == 1 ? sure_unsqueeze(t, 1) : *t;
  given->source.rows = t->shape[0];
  return SURE_OK;
}

static sure_status check_values(sure_context *ctx, const side *given, const sure_point_set *set) {
  SURE_TRY(sure_check_cloud_sizes(ctx, set->name, &set->clouds));
  return sure_check_finite(ctx, set->name, given->points);
}

static sure_dtype compute_type(const sure_tensor *a, const sure_tensor *b) {
  return sure_point_dtype(a->dtype) == SURE_F64 ? SURE_F64 : sure_point_dtype(b->dtype);
}

static bool same_clouds(const sure_clouds *a, const sure_clouds *b) {
  const size_t bytes = (size_t)a->count * sizeof(int64_t);
  return a->count == b->count && memcmp(a->start + 1, b->start + 1, bytes) == 0 &&
         memcmp(a->number, b->number, bytes) == 0;
}

static sure_status check_pair(sure_context *ctx, side points, side queries, bool one_dtype,
                              sure_search *search) {
  sure_point_set *p = &search->points, *q = &search->queries;
  SURE_TRY(check_points(ctx, &points, p));
  SURE_TRY(check_points(ctx, &queries, q));
  if (one_dtype)
    SURE_TRY(sure_check_same_dtype(ctx, q->name, &q->rows, p->name, &p->rows));
  if (p->rows.shape[0] > 0 && q->rows.shape[0] > 0 && p->rows.shape[1] != q->rows.shape[1])
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has width %" PRId64 ", but {%s} has width %" PRId64 "; they must match",
                     q->name, q->rows.shape[1], p->name, p->rows.shape[1]);
  SURE_TRY(sure_find_paired_clouds(ctx, &points.source, &queries.source, &p->clouds, &q->clouds));
  search->dtype = compute_type(&p->rows, &q->rows);
  search->on_itself = sure_same_view(&p->rows, &q->rows) && same_clouds(&p->clouds, &q->clouds);
  SURE_TRY(check_values(ctx, &points, p));
  return search->on_itself ? SURE_OK : check_values(ctx, &queries, q);
}

static sure_status check_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                               const sure_host_tensor *ptr, const int64_t *batch_size,
                               sure_flow flow, sure_search *search) {
  side given = {x, {"x", "batch", "ptr", 0, batch, ptr, batch_size}};
  SURE_TRY(sure_check_enum(ctx, "flow", (int)flow, SURE_FLOW_TARGET_TO_SOURCE + 1));
  SURE_TRY(check_points(ctx, &given, &search->points));
  SURE_TRY(sure_find_clouds(ctx, &given.source, &search->points.clouds));
  search->queries = search->points;
  search->dtype = sure_point_dtype(x->dtype);
  search->on_itself = true;
  return check_values(ctx, &given, &search->points);
}

static sure_search nearest_search(int64_t k, bool cosine) {
  return (sure_search){
      .pick = SURE_PICK_NEAREST, .k = k, .cosine = cosine, .ball = {.reach = INFINITY}};
}

/* The greatest d2 that is strictly below `limit`, once that is rounded to the compute type. */
static double just_below(double limit, sure_dtype dtype) {
  if (sure_rounded(limit, dtype) == 0)
    return -1;
  return dtype == SURE_F32 ? (double)nextafterf((float)limit, 0) : nextafter(limit, 0);
}

static sure_status set_radius(sure_context *ctx, double r, sure_search *search) {
  if (isnan(r) || r < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "{r} is %g; it must be at least 0", r);
  search->pick = SURE_PICK_FIRST;
  search->ball.reach = just_below(r * r, search->dtype);
  return SURE_OK;
}

static sure_status set_shell(sure_context *ctx, double max_radius, double min_radius,
                             sure_search *search) {
  const bool valid = 0 <= min_radius && min_radius < max_radius;
  if (!valid)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{min_radius} is %g and {max_radius} is %g; they must satisfy "
                     "0 <= {min_radius} < {max_radius}",
                     min_radius, max_radius);
  const sure_dtype dtype = search->dtype;
  const double outer = sure_rounded(max_radius, dtype), inner = sure_rounded(min_radius, dtype);
  search->ball.centre = sure_rounded(CENTRE_D2, dtype);
  search->ball.inner = sure_rounded(inner * inner, dtype);
  search->ball.reach = fmax(just_below(outer * outer, dtype), search->ball.centre);
  return SURE_OK;
}

static sure_status check_order(sure_context *ctx, const sure_tensor *order, int64_t rows) {
  SURE_TRY(sure_check_input(ctx, "order", order, 1, SURE_INDICES));
  SURE_TRY(sure_check_shape(ctx, "order", order, 1, &rows));
  const sure_index_rule rule = {
      .greatest = rows - 1, .owner = "{x} has", .amount = rows, .unit = " rows"};
  return sure_check_indices(ctx, "order", order, &rule, NULL);
}

/* `limit` is the name of `k`, in braces. */
static sure_status find_edges(sure_context *ctx, const sure_search *search, const char *limit,
                              sure_flow flow, sure_tensor *edges) {
  if (search->k < 0)
    return sure_fail(ctx, SURE_BAD_VALUE, "%s is %" PRId64 "; it must be at least 0", limit,
                     search->k);
  const sure_neighbors_kernels *kernels = SURE_KERNELS(ctx, neighbors, search->dtype);
  void *state = NULL;
  int64_t count = 0;
  if (search->k > 0 && search->points.clouds.count > 0 && search->queries.clouds.count > 0)
    SURE_TRY(kernels->count_edges(ctx, search, &state, &count));
  sure_blame_size(ctx, limit, search->k);
  SURE_TRY(sure_output(ctx, "edges", edges, SURE_I64, 2, (const int64_t[]){2, count}));
  if (count == 0)
    return SURE_OK;
  sure_tensor staged;
  SURE_TRY(sure_stage(ctx, edges, SURE_I64, &staged));
  int64_t *first = staged.data, *second = first + count;
  SURE_TRY(flow == SURE_FLOW_TARGET_TO_SOURCE ? kernels->list_edges(ctx, state, first, second)
                                              : kernels->list_edges(ctx, state, second, first));
  return sure_unstage(ctx, edges, &staged);
}

/* `index` is [m, k], or with `rank` 1 and k = 1 it is [m]. */
static sure_status find_rows(sure_context *ctx, const sure_search *search, double padding,
                             bool int32, int rank, sure_tensor *index, sure_tensor *distance) {
  const int64_t shape[] = {search->queries.rows.shape[0], search->k};
  const int64_t points = search->points.rows.shape[0];
  SURE_TRY(sure_check_at_least(ctx, "k", search->k, 0));
  if (int32 && points > INT32_MAX)
    return sure_fail(ctx, SURE_TOO_LARGE, "{x} has %" PRId64 " points, too many for int32 indices",
                     points);
  if (rank == 2)
    sure_blame_size(ctx, "{k}", search->k);
  SURE_TRY(sure_output(ctx, "index", index, int32 ? SURE_I32 : SURE_I64, rank, shape));
  if (distance)
    SURE_TRY(sure_output(ctx, "distance", distance, search->dtype, rank, shape));
  if (sure_numel(index) == 0)
    return SURE_OK;
  sure_tensor staged_index, staged_distance;
  SURE_TRY(sure_stage(ctx, index, index->dtype, &staged_index));
  if (distance)
    SURE_TRY(sure_stage(ctx, distance, distance->dtype, &staged_distance));
  SURE_TRY(
      SURE_KERNELS(ctx, neighbors, search->dtype)
          ->fill_rows(ctx, search, &staged_index, distance ? &staged_distance : NULL, padding));
  SURE_TRY(sure_unstage(ctx, index, &staged_index));
  return distance ? sure_unstage(ctx, distance, &staged_distance) : SURE_OK;
}

sure_status sure_knn(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                     const sure_tensor *batch_x, const sure_tensor *batch_y,
                     const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                     const int64_t *batch_size, int64_t k, bool cosine, sure_tensor *edges) {
  SURE_BEGIN(ctx, "knn");
  sure_search search = nearest_search(k, cosine);
  SURE_TRY(check_pair(ctx, x_side(x, batch_x, ptr_x, batch_size),
                      y_side(y, batch_y, ptr_y, batch_size), true, &search));
  return find_edges(ctx, &search, "{k}", SURE_FLOW_TARGET_TO_SOURCE, edges);
}

sure_status sure_knn_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                           const sure_host_tensor *ptr, const int64_t *batch_size, int64_t k,
                           bool cosine, bool loop, sure_flow flow, sure_tensor *edges) {
  SURE_BEGIN(ctx, "knn_graph");
  sure_search search = nearest_search(k, cosine);
  search.skip_same = !loop;
  SURE_TRY(check_graph(ctx, x, batch, ptr, batch_size, flow, &search));
  return find_edges(ctx, &search, "{k}", flow, edges);
}

sure_status sure_radius(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                        const sure_tensor *batch_x, const sure_tensor *batch_y,
                        const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                        const int64_t *batch_size, double r, int64_t max_num_neighbors,
                        bool ignore_same_index, sure_tensor *edges) {
  SURE_BEGIN(ctx, "radius");
  sure_search search = {.k = max_num_neighbors, .skip_same = ignore_same_index};
  SURE_TRY(check_pair(ctx, x_side(x, batch_x, ptr_x, batch_size),
                      y_side(y, batch_y, ptr_y, batch_size), true, &search));
  SURE_TRY(set_radius(ctx, r, &search));
  return find_edges(ctx, &search, "{max_num_neighbors}", SURE_FLOW_TARGET_TO_SOURCE, edges);
}

sure_status sure_radius_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                              const sure_host_tensor *ptr, const int64_t *batch_size, double r,
                              int64_t max_num_neighbors, bool loop, sure_flow flow,
                              sure_tensor *edges) {
  SURE_BEGIN(ctx, "radius_graph");
  sure_search search = {.k = max_num_neighbors, .skip_same = !loop};
  SURE_TRY(check_graph(ctx, x, batch, ptr, batch_size, flow, &search));
  SURE_TRY(set_radius(ctx, r, &search));
  return find_edges(ctx, &search, "{max_num_neighbors}", flow, edges);
}

static sure_status check_answerable(sure_context *ctx, const sure_search *search,
                                    const char *divider) {
  const sure_clouds *asking = &search->queries.clouds;
  for (int64_t c = 0; c < asking->count; c++)
    if (sure_cloud_numbered(&search->points.clouds, asking->number[c]) < 0)
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "cloud %" PRId64 " has queries in {x} but no points in {y}, according to "
                       "{%s}; each query needs a nearest point",
                       asking->number[c], divider);
  return SURE_OK;
}

sure_status sure_nearest(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                         const sure_tensor *batch_x, const sure_tensor *batch_y,
                         const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                         sure_tensor *index) {
  SURE_BEGIN(ctx, "nearest");
  sure_search search = nearest_search(1, false);
  SURE_TRY(check_pair(ctx, y_side(y, batch_y, ptr_y, NULL), x_side(x, batch_x, ptr_x, NULL), true,
                      &search));
  SURE_TRY(check_answerable(ctx, &search, ptr_y || (ptr_x && !batch_y) ? "ptr_y" : "batch_y"));
  return find_rows(ctx, &search, 0, false, 1, index, NULL);
}

static sure_status check_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                                sure_search *search) {
  return check_pair(ctx, x_side(x, NULL, ptr_x, NULL), y_side(y, NULL, ptr_y, NULL), false, search);
}

sure_status sure_knn_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y, int64_t k,
                            bool cosine, double padding, bool int32, sure_tensor *index,
                            sure_tensor *distance) {
  SURE_BEGIN(ctx, "knn_padded");
  sure_search search = nearest_search(k, cosine);
  SURE_TRY(check_padded(ctx, x, y, ptr_x, ptr_y, &search));
  return find_rows(ctx, &search, padding, int32, 2, index, distance);
}

sure_status sure_radius_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                               const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                               int64_t k, double r, double padding, bool int32, sure_tensor *index,
                               sure_tensor *distance) {
  SURE_BEGIN(ctx, "radius_padded");
  sure_search search = {.k = k};
  SURE_TRY(check_padded(ctx, x, y, ptr_x, ptr_y, &search));
  SURE_TRY(set_radius(ctx, r, &search));
  return find_rows(ctx, &search, padding, int32, 2, index, distance);
}

sure_status sure_ball_query(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y, int64_t k,
                            double max_radius, double min_radius, const sure_tensor *order,
                            double padding, bool int32, sure_tensor *index, sure_tensor *distance) {
  SURE_BEGIN(ctx, "ball_query");
  sure_search search = {.pick = order ? SURE_PICK_FIRST : SURE_PICK_SPREAD, .k = k, .order = order};
  SURE_TRY(check_padded(ctx, x, y, ptr_x, ptr_y, &search));
  SURE_TRY(set_shell(ctx, max_radius, min_radius, &search));
  if (order)
    SURE_TRY(check_order(ctx, order, x->shape[0]));
  return find_rows(ctx, &search, padding, int32, 2, index, distance);
}
