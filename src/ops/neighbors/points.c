/* The operators on dense and stacked batches. The searches become the same sure_search as those of
 * neighbors.c, in which the padding of a cloud is a cloud without a partner. */
#include "check/shapes.h"
#include "check/values.h"
#include "ops/neighbors/check.h"
#include "ops/neighbors/rows.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/precision.h"
#include "sureops/neighbors.h"

typedef struct {
  sure_batch x, y;
} batch_pair;

static sure_status check_pair(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                              const sure_host_tensor *lengths_x, const sure_host_tensor *lengths_y,
                              bool may_stack, batch_pair *pair) {
  SURE_TRY(sure_check_batch(ctx, "x", x, "lengths_x", lengths_x, may_stack, &pair->x));
  SURE_TRY(sure_check_batch(ctx, "y", y, "lengths_y", lengths_y, may_stack, &pair->y));
  return sure_check_paired_batches(ctx, &pair->x, &pair->y);
}

static sure_status check_fill(sure_context *ctx, sure_fill fill) {
  return sure_check_enum(ctx, "fill", (int)fill, SURE_FILL_MARK + 1);
}

/* A result in the shape of `queries`, with `k` in place of the last axis. */
static sure_status output_rows(sure_context *ctx, const char *name, sure_tensor *out,
                               sure_dtype dtype, const sure_tensor *queries, int64_t k) {
  int64_t shape[] = {queries->shape[0], queries->shape[1], k};
  shape[queries->ndim - 1] = k;
  sure_blame_size(ctx, "{k}", k);
  return sure_output(ctx, name, out, dtype, queries->ndim, shape);
}

static sure_status search_pair(sure_context *ctx, batch_pair *pair, sure_search *search,
                               double padding, bool int32, sure_tensor *index,
                               sure_tensor *distance) {
  SURE_TRY(sure_check_at_least(ctx, "k", search->k, 1));
  SURE_TRY(sure_check_batch_search(ctx, &pair->x, &pair->y, search));
  if (int32 && !search->local)
    SURE_TRY(sure_check_amount(ctx, "x", search->points.rows.shape[0], "points in all", INT32_MAX));
  const sure_tensor *y = &pair->y.points;
  SURE_TRY(output_rows(ctx, "index", index, int32 ? SURE_I32 : SURE_I64, y, search->k));
  if (distance)
    SURE_TRY(output_rows(ctx, "distance", distance, search->distance_dtype, y, search->k));
  return sure_fill_rows(ctx, search, padding, index, distance);
}

sure_status sure_knn_points(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_host_tensor *lengths_x, const sure_host_tensor *lengths_y,
                            int64_t k, int64_t norm, sure_fill fill, double padding,
                            bool batch_wide, bool int32, sure_tensor *distance,
                            sure_tensor *index) {
  SURE_BEGIN(ctx, "knn_points");
  batch_pair pair;
  SURE_TRY(check_pair(ctx, x, y, lengths_x, lengths_y, true, &pair));
  SURE_TRY(sure_check_norm(ctx, norm));
  SURE_TRY(check_fill(ctx, fill));
  if (fill != SURE_FILL_NONE)
    SURE_TRY(sure_check_partners(ctx, &pair.x, &pair.y));
  sure_search search = {.selection = SURE_SELECT_NEAREST,
                        .k = k,
                        .manhattan = norm == 1,
                        .squared = true,
                        .local = !batch_wide,
                        .fill = fill};
  return search_pair(ctx, &pair, &search, padding, int32, index, distance);
}

sure_status sure_radius_points(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                               const sure_host_tensor *lengths_x, const sure_host_tensor *lengths_y,
                               int64_t k, double r, sure_fill fill, bool batch_wide, bool int32,
                               sure_tensor *distance, sure_tensor *index) {
  SURE_BEGIN(ctx, "radius_points");
  batch_pair pair;
  sure_search search = {.k = k, .squared = true, .local = !batch_wide, .fill = fill};
  SURE_TRY(check_pair(ctx, x, y, lengths_x, lengths_y, true, &pair));
  SURE_TRY(sure_check_radius(ctx, r, &search));
  SURE_TRY(check_fill(ctx, fill));
  return search_pair(ctx, &pair, &search, 0, int32, index, distance);
}

sure_status sure_shell_points(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                              int64_t k, double min_radius, double max_radius, sure_fill fill,
                              bool int32, sure_tensor *index) {
  SURE_BEGIN(ctx, "shell_points");
  batch_pair pair;
  sure_search search = {.selection = SURE_SELECT_FIRST, .k = k, .local = true, .fill = fill};
  SURE_TRY(check_pair(ctx, x, y, NULL, NULL, false, &pair));
  SURE_TRY(sure_check_ball_radii(ctx, max_radius, min_radius, &search));
  SURE_TRY(check_fill(ctx, fill));
  search.radii.exact_centre = true;
  return search_pair(ctx, &pair, &search, 0, int32, index, NULL);
}

sure_status sure_nearest_points(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                const sure_host_tensor *lengths_x,
                                const sure_host_tensor *lengths_y, int64_t norm, bool allow_empty,
                                bool int32, sure_tensor *distance_x, sure_tensor *distance_y,
                                sure_tensor *index_x, sure_tensor *index_y) {
  SURE_BEGIN(ctx, "nearest_points");
  batch_pair pair;
  SURE_TRY(check_pair(ctx, x, y, lengths_x, lengths_y, false, &pair));
  SURE_TRY(sure_check_norm(ctx, norm));
  if (!allow_empty) {
    SURE_TRY(sure_check_partners(ctx, &pair.x, &pair.y));
    SURE_TRY(sure_check_partners(ctx, &pair.y, &pair.x));
  }
  void *trees[2] = {NULL, NULL};
  sure_search from_y = {.points.kept_tree = &trees[0],
                        .queries.kept_tree = &trees[1],
                        .selection = SURE_SELECT_NEAREST,
                        .k = 1,
                        .manhattan = norm == 1,
                        .squared = true,
                        .local = true};
  SURE_TRY(sure_check_batch_search(ctx, &pair.x, &pair.y, &from_y));
  /* The second search may fail after the first has written, so given results are filled last. */
  sure_tensor *const results[] = {distance_x, distance_y, index_x, index_y}, staged[4];
  bool is_new[4];
  for (int i = 0; i < 4; i++)
    is_new[i] = sure_is_new(results[i]);
  const sure_dtype index_dtype = int32 ? SURE_I32 : SURE_I64;
  SURE_TRY(sure_output(ctx, "distance_x", distance_x, from_y.distance_dtype, 2, x->shape));
  SURE_TRY(sure_output(ctx, "distance_y", distance_y, from_y.distance_dtype, 2, y->shape));
  SURE_TRY(sure_output(ctx, "index_x", index_x, index_dtype, 2, x->shape));
  SURE_TRY(sure_output(ctx, "index_y", index_y, index_dtype, 2, y->shape));
  sure_search from_x = from_y;
  from_x.points = from_y.queries;
  from_x.queries = from_y.points;
  for (int i = 0; i < 4; i++) {
    staged[i] = *results[i];
    if (!is_new[i])
      SURE_TRY(sure_scratch_tensor(ctx, results[i]->dtype, 2, results[i]->shape, &staged[i]));
  }
  SURE_TRY(sure_fill_rows(ctx, &from_y, 0, &staged[3], &staged[1]));
  SURE_TRY(sure_fill_rows(ctx, &from_x, 0, &staged[2], &staged[0]));
  for (int i = 0; i < 4; i++)
    SURE_TRY(sure_unstage(ctx, results[i], &staged[i]));
  return SURE_OK;
}

static sure_dtype working_dtype(const sure_tensor *a, const sure_tensor *b, const sure_tensor *c) {
  return a->dtype == SURE_F64 || b->dtype == SURE_F64 ? SURE_F64 : sure_working_dtype(c->dtype);
}

/* `grad` and `index` have one shape, with an entry or a row for each point of `y`. */
static sure_status check_edges(sure_context *ctx, const sure_tensor *grad, const sure_tensor *index,
                               const sure_tensor *y) {
  SURE_TRY(sure_check_input(ctx, "grad", grad, SURE_ANY_RANK, SURE_FLOATS));
  SURE_TRY(sure_check_input(ctx, "index", index, SURE_ANY_RANK, SURE_INDICES));
  const bool rows = index->ndim == 3;
  const int64_t shape[] = {y->shape[0], y->shape[1], rows ? index->shape[2] : 1};
  SURE_TRY(sure_check_shape(ctx, "index", index, rows ? 3 : 2, shape));
  return sure_check_shape(ctx, "grad", grad, index->ndim, shape);
}

sure_status sure_point_distances_backward(sure_context *ctx, const sure_tensor *grad,
                                          const sure_tensor *x, const sure_tensor *y,
                                          const sure_tensor *index, int64_t norm,
                                          sure_tensor *grad_x, sure_tensor *grad_y) {
  SURE_BEGIN(ctx, "point_distances_backward");
  batch_pair pair;
  SURE_TRY(check_pair(ctx, x, y, NULL, NULL, false, &pair));
  SURE_TRY(check_edges(ctx, grad, index, y));
  SURE_TRY(sure_check_norm(ctx, norm));
  const int64_t points = x->shape[1];
  SURE_TRY(sure_check_amount(ctx, "x", points, "points in a cloud", INT32_MAX - 1));
  sure_gradient_problem problem = {.k = index->ndim == 3 ? index->shape[2] : 1,
                                   .manhattan = norm == 1};
  const sure_index_rule rule = {.least = -1,
                                .greatest = points - 1,
                                .owner = "a cloud of {x} has",
                                .amount = points,
                                .unit = " points"};
  SURE_TRY(sure_snapshot_indices(ctx, "index", index, &rule, ctx->backend ? index->dtype : SURE_I32,
                                 &problem.index, NULL));
  sure_tensor *const results[] = {grad_x, grad_y}, staged[2];
  if (grad_x)
    SURE_TRY(sure_output(ctx, "grad_x", grad_x, x->dtype, 3, x->shape));
  if (grad_y)
    SURE_TRY(sure_output(ctx, "grad_y", grad_y, y->dtype, 3, y->shape));
  if (points == 0 || sure_numel(index) == 0 || (!grad_x && !grad_y)) {
    for (int i = 0; i < 2; i++)
      SURE_TRY(results[i] ? sure_zero(ctx, results[i]) : SURE_OK);
    return SURE_OK;
  }

  const sure_dtype dtype = working_dtype(x, y, grad);
  SURE_TRY(sure_pack(ctx, grad, dtype, &problem.grad));
  SURE_TRY(sure_pack(ctx, x, dtype, &problem.x));
  SURE_TRY(sure_pack(ctx, y, dtype, &problem.y));
  for (int i = 0; i < 2; i++)
    SURE_TRY(results[i] ? sure_stage(ctx, results[i], dtype, &staged[i]) : SURE_OK);
  problem.grad_x = grad_x ? staged[0].data : NULL;
  problem.grad_y = grad_y ? staged[1].data : NULL;
  SURE_TRY(SURE_KERNELS(ctx, distance_gradients, dtype)->differentiate(ctx, &problem));
  for (int i = 0; i < 2; i++)
    SURE_TRY(results[i] ? sure_unstage(ctx, results[i], &staged[i]) : SURE_OK);
  return SURE_OK;
}

static sure_status check_cylinders(sure_context *ctx, const sure_tensor *y,
                                   const sure_tensor *rotation, double r, double low, double high) {
  SURE_TRY(sure_check_shape(ctx, "y", y, 3, (const int64_t[]){y->shape[0], y->shape[1], 3}));
  SURE_TRY(sure_check_input(ctx, "rotation", rotation, SURE_ANY_RANK, SURE_FLOATS));
  const bool flat = rotation->ndim == 3;
  SURE_TRY(sure_check_shape(ctx, "rotation", rotation, flat ? 3 : 4,
                            (const int64_t[]){y->shape[0], y->shape[1], flat ? 9 : 3, 3}));
  SURE_TRY(sure_check_number(ctx, "low", low));
  SURE_TRY(sure_check_number(ctx, "high", high));
  return sure_check_radius(ctx, r, &(sure_search){0});
}

sure_status sure_cylinder_query(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                const sure_tensor *rotation, int64_t k, double r, double low,
                                double high, sure_fill fill, bool int32, sure_tensor *index) {
  SURE_BEGIN(ctx, "cylinder_query");
  batch_pair pair;
  SURE_TRY(check_pair(ctx, x, y, NULL, NULL, false, &pair));
  SURE_TRY(check_cylinders(ctx, y, rotation, r, low, high));
  SURE_TRY(sure_check_at_least(ctx, "k", k, 1));
  SURE_TRY(check_fill(ctx, fill));
  SURE_TRY(sure_check_amount(ctx, "x", x->shape[1], "points in a cloud", INT32_MAX));
  const sure_dtype dtype = working_dtype(x, y, rotation);
  sure_cylinder_problem problem = {.r2 = r * r, .low = low, .high = high, .fill = fill};
  SURE_TRY(sure_pack(ctx, x, dtype, &problem.x));
  SURE_TRY(sure_pack(ctx, y, dtype, &problem.y));
  SURE_TRY(sure_pack(ctx, rotation, dtype, &problem.rotation));
  SURE_TRY(sure_check_finite(ctx, "x", x));
  SURE_TRY(sure_check_finite(ctx, "y", y));
  SURE_TRY(sure_check_finite(ctx, "rotation", rotation));
  SURE_TRY(output_rows(ctx, "index", index, int32 ? SURE_I32 : SURE_I64, y, k));
  if (sure_numel(index) == 0)
    return SURE_OK;
  SURE_TRY(sure_stage(ctx, index, index->dtype, &problem.index));
  SURE_TRY(SURE_KERNELS(ctx, cylinder, dtype)->query(ctx, &problem));
  return sure_unstage(ctx, index, &problem.index);
}
