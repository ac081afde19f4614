/* Parallel top-down construction of k-d trees: breadth first while nodes are large, then a task
 * per subtree. kd_tree_cpu.c splits each node. */
#include "algo/kd_tree.h"

#include <string.h>

#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { SMALLEST_GRAIN = 2048, LARGEST_GRAIN = 1 << 16, SUBTREES_PER_THREAD = 4 };

/* See sure_kd_worth_trying(). */
enum { DIMENSION_SAMPLES = 48, LOW_INTRINSIC_DIMENSION = 8 };
#define SMALL_STAKE 0.04
#define LARGE_STAKE 0.5

/* One task builds a whole subtree of up to `grain` points. Larger nodes are split in rounds, one
 * level at a time. */
typedef struct {
  const sure_kd_tree_kernels *kernels;
  const sure_kd_tree *tree;
  void *spare;
  int64_t grain;
  const sure_kd_node *nodes; /* NULL in the first round, which takes the roots. */
} build_job;

static sure_kd_node node_of(const build_job *job, int64_t i) {
  return job->nodes ? job->nodes[i] : sure_kd_root(job->tree, i);
}

static void split_nodes(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const build_job *job = arg;
  for (int64_t i = begin; i < end; i++) {
    const sure_kd_node node = node_of(job, i);
    if (!job->nodes)
      job->kernels->init_indices(job->tree, node);
    job->kernels->split(job->tree, node, job->spare, node.count <= job->grain);
  }
}

static sure_status split_in_rounds(sure_context *ctx, build_job *job, int64_t rows) {
  const sure_kd_tree *tree = job->tree;
  const int64_t most = 2 * (rows / job->grain);
  sure_kd_node *lists;
  SURE_TRY(SURE_SCRATCH(ctx, lists, 2 * most));
  for (int64_t round = 0, count = tree->clouds->count; count > 0; round++) {
    const double node_ns = 2.0 * (double)(tree->width + 1) * (double)rows / (double)count;
    SURE_TRY(sure_parallel_for(ctx, count, node_ns, split_nodes, job));
    sure_kd_node *children = lists + round % 2 * most;
    int64_t child_count = 0;
    rows = 0;
    for (int64_t i = 0; i < count; i++) {
      const sure_kd_node node = node_of(job, i);
      if (node.count <= job->grain)
        continue;
      children[child_count++] = sure_kd_left(tree, node);
      children[child_count++] = sure_kd_right(tree, node);
      rows += node.count;
    }
    job->nodes = children;
    count = child_count;
  }
  return SURE_OK;
}

sure_status sure_check_cloud_sizes(sure_context *ctx, const char *name, const sure_clouds *clouds) {
  for (int64_t c = 0; c < clouds->count; c++)
    if (sure_cloud_size(clouds, c) > SURE_KD_MAX_POINTS)
      return sure_fail(ctx, SURE_TOO_LARGE,
                       "{%s} has %" PRId64 " points in cloud %" PRId64 ", but the limit is %d",
                       name, sure_cloud_size(clouds, c), clouds->number[c], SURE_KD_MAX_POINTS);
  return SURE_OK;
}

double sure_rough_d2(const sure_tensor *a, int64_t i, const sure_tensor *b, int64_t j) {
  const int64_t width = a->shape[1];
  double d2 = 0;
  for (int64_t p = i * width, q = j * width; p < (i + 1) * width; p++, q++) {
    const double diff = a->dtype == SURE_F32
                            ? (double)(((const float *)a->data)[p] - ((const float *)b->data)[q])
                            : ((const double *)a->data)[p] - ((const double *)b->data)[q];
    d2 += diff * diff;
  }
  return d2;
}

/* Distances concentrate as the dimension grows: between Gaussian points in D dimensions, d2 has
 * variance = 2 mean^2 / D. That estimate misses small clusters, so a cheap tree is always tried. */
bool sure_kd_worth_trying(const sure_tensor *points, const sure_clouds *clouds, double stake) {
  if (stake < SMALL_STAKE || !(stake < LARGE_STAKE))
    return stake < SMALL_STAKE;
  double d2[DIMENSION_SAMPLES], mean = 0, relative_variance = 0;
  for (uint32_t i = 0; i < DIMENSION_SAMPLES; i++) {
    const int64_t row = sure_spread_sample(i, 0, points->shape[0]);
    const int64_t c = sure_last_at_most(clouds->start, clouds->count, row);
    d2[i] = sure_rough_d2(points, row, points,
                          clouds->start[c] + sure_spread_sample(i, 1, sure_cloud_size(clouds, c)));
    mean += d2[i] / DIMENSION_SAMPLES;
  }
  for (int i = 0; i < DIMENSION_SAMPLES && mean > 0; i++)
    relative_variance += (d2[i] / mean - 1) * (d2[i] / mean - 1) / DIMENSION_SAMPLES;
  return mean == 0 || relative_variance * LOW_INTRINSIC_DIMENSION > 2;
}

static sure_status new_columns(sure_context *ctx, const sure_kd_tree *tree, int64_t rows,
                               int64_t count, int64_t size, void **columns) {
  SURE_TRY(
      sure_scratch_on(ctx, SURE_HOST, sure_size_mul(count, tree->stride), size, (void *)columns));
  for (int64_t a = 0; a < count; a++)
    memset((char *)*columns + (a * tree->stride + rows) * size, 0,
           (size_t)(SURE_KD_PADDING * size));
  return SURE_OK;
}

sure_status sure_kd_columns(sure_context *ctx, const sure_tensor *points, sure_dtype dtype,
                            sure_kd_tree *tree) {
  const int64_t rows = points->shape[0];
  tree->width = points->shape[1];
  /* An odd multiple of the padding, so that the columns fall in different cache sets. */
  tree->stride = ((sure_ceil_div(rows, SURE_KD_PADDING) + 1) | 1) * SURE_KD_PADDING;
  SURE_TRY(new_columns(ctx, tree, rows, tree->width, sure_dtype_size(dtype), &tree->columns));
  sure_tensor transposed = sure_view(tree->columns, dtype, 2, points->shape);
  transposed.stride[0] = 1;
  transposed.stride[1] = tree->stride;
  return sure_copy(ctx, &transposed, points);
}

sure_status sure_kd_build(sure_context *ctx, const char *name, const sure_tensor *points,
                          const sure_clouds *clouds, sure_dtype dtype, int64_t leaf_size,
                          sure_kd_tree *tree) {
  const int64_t rows = points->shape[0], size = sure_dtype_size(dtype);
  SURE_TRY(sure_check_cloud_sizes(ctx, name, clouds));
  *tree = (sure_kd_tree){.clouds = clouds, .leaf_bits = __builtin_ctzll((uint64_t)leaf_size)};
  SURE_TRY(sure_kd_columns(ctx, points, dtype, tree));
  SURE_TRY(new_columns(ctx, tree, rows, 1, size, &tree->index));
  SURE_TRY(SURE_SCRATCH(ctx, tree->root, clouds->count + 1));
  tree->root[0] = 0;
  for (int64_t c = 0; c < clouds->count; c++)
    tree->root[c + 1] = tree->root[c] + 2 * sure_kd_leaves(tree, sure_cloud_size(clouds, c)) - 1;
  const int64_t nodes = tree->root[clouds->count];
  SURE_TRY(sure_scratch_on(ctx, SURE_HOST, sure_size_mul(nodes, 2 * tree->width), size,
                           (void *)&tree->boxes));
  SURE_TRY(SURE_SCRATCH(ctx, tree->least, nodes));

  SURE_SCRATCH_SCOPE(ctx);
  const int64_t share =
      sure_min(rows / SUBTREES_PER_THREAD / ctx->threads + 2 * leaf_size, LARGEST_GRAIN);
  build_job job = {.kernels = SURE_KERNELS(ctx, kd_tree, dtype),
                   .tree = tree,
                   .grain = sure_max(sure_max(share, SMALLEST_GRAIN), leaf_size)};
  SURE_TRY(sure_scratch_on(ctx, SURE_HOST, rows, size, (void *)&job.spare));
  return split_in_rounds(ctx, &job, rows);
}
