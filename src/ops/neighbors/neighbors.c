/* k-nearest-neighbour and radius searches. Each operator checks its arguments into a
 * sure_search, and then asks for an edge list (find_edges) or for padded rows (find_rows). See
 * README.md. */
#include "sureops/neighbors.h"
#include "check/shapes.h"
#include "ops/neighbors/check.h"
#include "ops/neighbors/rows.h"
#include "runtime/copy.h"
#include "runtime/memory.h"

static sure_search_input x_input(const sure_tensor *x, const sure_tensor *batch,
                                 const sure_host_tensor *ptr, const int64_t *batch_size) {
  return (sure_search_input){x, {"x", "batch_x", "ptr_x", 0, batch, ptr, batch_size}};
}

static sure_search_input y_input(const sure_tensor *y, const sure_tensor *batch,
                                 const sure_host_tensor *ptr, const int64_t *batch_size) {
  return (sure_search_input){y, {"y", "batch_y", "ptr_y", 0, batch, ptr, batch_size}};
}

static sure_search nearest_search(int64_t k, bool cosine) {
  return (sure_search){.selection = SURE_SELECT_NEAREST, .k = k, .cosine = cosine};
}

/* Counts the edges, allocates `edges` [2, E] and fills it. `limit` is the name of the argument
 * that gave `k`, in braces. */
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

/* Allocates and fills `index` and `distance` [m, k], or with `rank` 1 and k = 1 [m]. */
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
    SURE_TRY(sure_output(ctx, "distance", distance, search->distance_dtype, rank, shape));
  return sure_fill_rows(ctx, search, padding, index, distance);
}

sure_status sure_knn(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                     const sure_tensor *batch_x, const sure_tensor *batch_y,
                     const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                     const int64_t *batch_size, int64_t k, bool cosine, sure_tensor *edges) {
  SURE_BEGIN(ctx, "knn");
  sure_search search = nearest_search(k, cosine);
  SURE_TRY(sure_check_search(ctx, x_input(x, batch_x, ptr_x, batch_size),
                             y_input(y, batch_y, ptr_y, batch_size), true, &search));
  return find_edges(ctx, &search, "{k}", SURE_FLOW_TARGET_TO_SOURCE, edges);
}

sure_status sure_knn_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                           const sure_host_tensor *ptr, const int64_t *batch_size, int64_t k,
                           bool cosine, bool loop, sure_flow flow, sure_tensor *edges) {
  SURE_BEGIN(ctx, "knn_graph");
  sure_search search = nearest_search(k, cosine);
  search.skip_same = !loop;
  SURE_TRY(sure_check_graph_search(ctx, x, batch, ptr, batch_size, flow, &search));
  return find_edges(ctx, &search, "{k}", flow, edges);
}

sure_status sure_radius(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                        const sure_tensor *batch_x, const sure_tensor *batch_y,
                        const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                        const int64_t *batch_size, double r, int64_t max_num_neighbors,
                        bool ignore_same_index, sure_tensor *edges) {
  SURE_BEGIN(ctx, "radius");
  sure_search search = {.k = max_num_neighbors, .skip_same = ignore_same_index};
  SURE_TRY(sure_check_search(ctx, x_input(x, batch_x, ptr_x, batch_size),
                             y_input(y, batch_y, ptr_y, batch_size), true, &search));
  SURE_TRY(sure_check_radius(ctx, r, &search));
  return find_edges(ctx, &search, "{max_num_neighbors}", SURE_FLOW_TARGET_TO_SOURCE, edges);
}

sure_status sure_radius_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                              const sure_host_tensor *ptr, const int64_t *batch_size, double r,
                              int64_t max_num_neighbors, bool loop, sure_flow flow,
                              sure_tensor *edges) {
  SURE_BEGIN(ctx, "radius_graph");
  sure_search search = {.k = max_num_neighbors, .skip_same = !loop};
  SURE_TRY(sure_check_graph_search(ctx, x, batch, ptr, batch_size, flow, &search));
  SURE_TRY(sure_check_radius(ctx, r, &search));
  return find_edges(ctx, &search, "{max_num_neighbors}", flow, edges);
}

sure_status sure_nearest(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                         const sure_tensor *batch_x, const sure_tensor *batch_y,
                         const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                         sure_tensor *index) {
  SURE_BEGIN(ctx, "nearest");
  sure_search search = nearest_search(1, false);
  SURE_TRY(sure_check_search(ctx, y_input(y, batch_y, ptr_y, NULL),
                             x_input(x, batch_x, ptr_x, NULL), false, &search));
  SURE_TRY(
      sure_check_nearest_exists(ctx, &search, ptr_y || (ptr_x && !batch_y) ? "ptr_y" : "batch_y"));
  return find_rows(ctx, &search, 0, false, 1, index, NULL);
}

static sure_status check_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                                sure_search *search) {
  return sure_check_search(ctx, x_input(x, NULL, ptr_x, NULL), y_input(y, NULL, ptr_y, NULL), false,
                           search);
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
  SURE_TRY(sure_check_radius(ctx, r, &search));
  return find_rows(ctx, &search, padding, int32, 2, index, distance);
}

sure_status sure_ball_query(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y, int64_t k,
                            double max_radius, double min_radius, const sure_tensor *order,
                            double padding, bool int32, sure_tensor *index, sure_tensor *distance) {
  SURE_BEGIN(ctx, "ball_query");
  sure_search search = {
      .selection = order ? SURE_SELECT_FIRST : SURE_SELECT_STRIDED, .k = k, .order = order};
  SURE_TRY(check_padded(ctx, x, y, ptr_x, ptr_y, &search));
  SURE_TRY(sure_check_ball_radii(ctx, max_radius, min_radius, &search));
  if (order)
    SURE_TRY(sure_check_search_order(ctx, order, x->shape[0]));
  return find_rows(ctx, &search, padding, int32, 2, index, distance);
}

sure_status sure_search_by_offset(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                  const sure_tensor *offset_x, const sure_tensor *offset_y,
                                  sure_search_kind kind, int64_t k, double r, double max_radius,
                                  double min_radius, bool leading_zero, sure_fill fill,
                                  bool squared, double padding, bool int32, sure_tensor *index,
                                  sure_tensor *distance) {
  SURE_BEGIN(ctx, "search_by_offset");
  SURE_TRY(sure_check_enum(ctx, "kind", (int)kind, SURE_SEARCH_KIND_BALL + 1));
  SURE_TRY(sure_check_enum(ctx, "fill", (int)fill, SURE_FILL_MARK + 1));
  sure_search search = nearest_search(k, kind == SURE_SEARCH_KIND_COSINE);
  sure_cloud_offsets offsets = {.leading_zero = leading_zero};
  search.fill = fill;
  search.squared = squared;
  SURE_TRY(sure_check_offset_search(ctx, x, y, offset_x, offset_y, &offsets, &search));
  if (kind == SURE_SEARCH_KIND_RADIUS)
    SURE_TRY(sure_check_radius(ctx, r, &search));
  if (kind == SURE_SEARCH_KIND_BALL) {
    search.selection = SURE_SELECT_STRIDED;
    SURE_TRY(sure_check_ball_radii(ctx, max_radius, min_radius, &search));
  }
  return find_rows(ctx, &search, padding, int32, 2, index, distance);
}
