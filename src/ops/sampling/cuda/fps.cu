/* Each sample depends on the last, so a block takes a whole cloud and needs only barriers. In a
 * large cloud it skips the boxes that a sample cannot reach. Where boxes do not help, many blocks
 * share the cloud, with a launch for each sample. */
#include "cuda/box_tree.cuh"
#include "cuda/elements.cuh"
extern "C" {
#include "ops/sampling/kernels.h"
}

namespace sure {
namespace {

constexpr int SMALL_BLOCK = 128, LARGE_BLOCK = 512;
constexpr int64_t SMALL_CLOUD = 1024, PRUNED_POINTS = 1 << 14, PRUNED_SAMPLES = 32;
constexpr int64_t SHARED_ELEMENTS = 1 << 17, MOST_PARTS = 1024, LEAST_PARTS = 4;

/* A point, counted from its cloud's first row, and its least d2 to the samples so far. */
template <class Real> struct candidate {
  Real distance;
  int row;

  static SURE_DEVICE candidate none() { return {-1, 0}; }
};

struct farther {
  template <class T> SURE_DEVICE T operator()(T a, T b) const {
    return b.distance > a.distance || (b.distance == a.distance && b.row < a.row) ? b : a;
  }
};

template <class Real> struct fps_job {
  const Real *rows, *columns;
  Real *distance;
  int64_t points, width, cloud_count;
  const sure_fps_cloud *clouds;
  sure_tensor out;

  SURE_DEVICE const Real *point(const sure_fps_cloud &cloud, int64_t row) const {
    return rows + (cloud.first_row + row) * width;
  }

  SURE_DEVICE void put(const sure_fps_cloud &cloud, int64_t i, int64_t row) const {
    store<int64_t>(out, (cloud.first_sample + i) * out.stride[0], cloud.first_row + row);
  }

  SURE_DEVICE Real lower(int64_t at, Real d2) const {
    const Real old = distance[at];
    if (d2 < old)
      distance[at] = d2;
    return minimum()(old, d2);
  }
};

/* After this many samples every distance is 0. */
SURE_INLINE int64_t steps_of(const sure_fps_cloud &cloud) {
  return sure_min(cloud.count, cloud.size);
}

/* Lowers the distances of one of `parts` shares of a cloud, and returns its farthest point. */
template <class Real>
SURE_DEVICE candidate<Real> sweep(const fps_job<Real> &job, const sure_fps_cloud &cloud,
                                  int64_t sampled, int64_t part, int64_t parts) {
  const Real *sample = job.point(cloud, sampled);
  candidate<Real> best = candidate<Real>::none();
  for (int64_t row = part * blockDim.x + threadIdx.x; row < cloud.size; row += parts * blockDim.x) {
    const int64_t at = cloud.first_row + row;
    Real sum = 0;
    for (int64_t a = 0; a < job.width; a++) {
      const Real gap = sample[a] - job.columns[a * job.points + at];
      sum += gap * gap;
    }
    best = farther()(best, {job.lower(at, sum), (int)row});
  }
  return block_reduce(best, farther());
}

template <class Real, int THREADS>
sure_status sweep_by_block(sure_context *ctx, const fps_job<Real> job) {
  return for_each_block<THREADS>(ctx, job.cloud_count, [=] __device__(int64_t c) {
    const sure_fps_cloud cloud = job.clouds[c];
    for (int64_t i = 0, row = cloud.start; i < steps_of(cloud); i++) {
      if (i > 0)
        row = sweep(job, cloud, row, 0, 1).row;
      if (threadIdx.x == 0)
        job.put(cloud, i, row);
    }
  });
}

/* Launch i finds sample i among the parts' candidates, and leaves the next candidates. */
template <class Real>
sure_status sweep_by_launch(sure_context *ctx, const fps_job<Real> job, int64_t parts,
                            int64_t steps) {
  const int64_t blocks = job.cloud_count * parts;
  candidate<Real> *lists;
  SURE_TRY(scratch(ctx, &lists, 2 * blocks));
  for (int64_t i = 0; i < steps; i++) {
    candidate<Real> *last = lists + i % 2 * blocks, *next = lists + (1 - i % 2) * blocks;
    SURE_TRY(for_each_block(ctx, blocks, [=] __device__(int64_t block) {
      const int64_t c = block / parts, part = block % parts;
      const sure_fps_cloud cloud = job.clouds[c];
      if (i >= steps_of(cloud))
        return;
      candidate<Real> best = candidate<Real>::none();
      for (int64_t other = threadIdx.x; i > 0 && other < parts; other += BLOCK)
        best = farther()(best, last[c * parts + other]);
      const int64_t row = i > 0 ? block_reduce(best, farther()).row : cloud.start;
      best = sweep(job, cloud, row, part, parts);
      if (threadIdx.x == 0) {
        next[block] = best;
        if (part == 0)
          job.put(cloud, i, row);
      }
    }));
  }
  return SURE_OK;
}

/* A cloud's leaves of the tree. Distances go by position in the tree. */
template <class Real> struct leaf_list {
  int64_t first;
  int count;
  candidate<Real> *farthest;
  int *reached; /* Those that the current sample may change, in any order. */
};

/* All of a warp lowers one leaf, which may also hold points of other clouds. */
template <class Real>
SURE_DEVICE candidate<Real> lower_leaf(const fps_job<Real> &job, const box_tree<Real> &tree,
                                       const sure_fps_cloud &cloud, const small_point<Real> &sample,
                                       int64_t leaf) {
  const int64_t at = leaf * WARP + lane_id();
  candidate<Real> mine = candidate<Real>::none();
  if (at >= cloud.first_row && at < cloud.first_row + cloud.size)
    mine = {job.lower(at, tree.to_point(sample, at)), tree.index[at]};
  return warp_reduce(mine, farther());
}

template <class Real>
SURE_DEVICE int next_in_tree(const fps_job<Real> &job, const box_tree<Real> &tree,
                             const sure_fps_cloud &cloud, const leaf_list<Real> &leaves,
                             int64_t sampled, bool is_first) {
  __shared__ int reached;
  const small_point<Real> sample = load_point(job.point(cloud, sampled), tree.width);
  candidate<Real> best = candidate<Real>::none();
  if (threadIdx.x == 0)
    reached = 0;
  __syncthreads();
  for (int i = (int)threadIdx.x; i < leaves.count; i += (int)blockDim.x) {
    if (is_first || tree.to_box(sample, leaves.first + i) < leaves.farthest[i].distance)
      leaves.reached[atomic_add(&reached, 1)] = i;
    else
      best = farther()(best, leaves.farthest[i]);
  }
  __syncthreads();
  for (int turn = warp_id(); turn < reached; turn += (int)blockDim.x / WARP) {
    const int i = leaves.reached[turn];
    const candidate<Real> found = lower_leaf(job, tree, cloud, sample, leaves.first + i);
    if (lane_id() == 0)
      leaves.farthest[i] = found;
    best = farther()(best, found);
  }
  return block_reduce(best, farther()).row;
}

template <class Real>
sure_status sample_in_trees(sure_context *ctx, const fps_job<Real> job, const sure_clouds &batch) {
  box_tree<Real> tree;
  candidate<Real> *farthest;
  int *reached;
  SURE_TRY(build_tree(ctx, job.rows, job.width, batch, 1, &tree));
  /* Clouds that share a leaf each need an entry for it. */
  SURE_TRY(scratch(ctx, &farthest, tree.nodes + job.cloud_count));
  SURE_TRY(scratch(ctx, &reached, tree.nodes + job.cloud_count));
  return for_each_block<LARGE_BLOCK>(ctx, job.cloud_count, [=] __device__(int64_t c) {
    const sure_fps_cloud cloud = job.clouds[c];
    const int64_t first = cloud.first_row / WARP;
    const int count = (int)(sure_ceil_div(cloud.first_row + cloud.size, WARP) - first);
    const leaf_list<Real> leaves = {first, count, farthest + first + c, reached + first + c};
    for (int64_t i = 0, row = cloud.start; i < steps_of(cloud); i++) {
      if (i > 0)
        row = next_in_tree(job, tree, cloud, leaves, row, i == 1);
      if (threadIdx.x == 0)
        job.put(cloud, i, row);
    }
  });
}

/* A cloud that has run out of points repeats its first row. */
template <class Real> sure_status repeat_first_rows(sure_context *ctx, const fps_job<Real> job) {
  return for_each(ctx, job.out.shape[0], [=] __device__(int64_t at) {
    const sure_fps_cloud *later = job.clouds + 1;
    const sure_fps_cloud cloud = job.clouds[partition_point(
        job.cloud_count - 1, [&](int64_t c) { return later[c].first_sample <= at; })];
    if (at - cloud.first_sample >= cloud.size)
      job.put(cloud, at - cloud.first_sample, 0);
  });
}

template <class Real> sure_status sample_as(sure_context *ctx, const sure_fps_problem *problem) {
  int64_t largest = 0, steps = 0;
  bool runs_out = false;
  for (int64_t c = 0; c < problem->cloud_count; c++) {
    const sure_fps_cloud &cloud = problem->clouds[c];
    largest = sure_max(largest, cloud.size);
    steps = sure_max(steps, steps_of(cloud));
    runs_out |= cloud.count > cloud.size;
  }
  fps_job<Real> job = {};
  job.rows = (const Real *)problem->points.data;
  job.points = problem->points.shape[0];
  job.width = problem->points.shape[1];
  job.cloud_count = problem->cloud_count;
  job.out = problem->out;
  SURE_TRY(upload(ctx, &job.clouds, problem->clouds, job.cloud_count));
  SURE_TRY(scratch(ctx, &job.distance, job.points));
  SURE_TRY(fill(ctx, job.distance, job.points, (Real)INFINITY));
  if (runs_out)
    SURE_TRY(repeat_first_rows(ctx, job));
  if (job.width <= TREE_WIDTH && largest >= PRUNED_POINTS && steps >= PRUNED_SAMPLES)
    return sample_in_trees(ctx, job, *problem->batch);

  SURE_TRY(to_columns(ctx, job.rows, job.points, job.width, nullptr, &job.columns));
  const int64_t parts = sure_min(sure_ceil_div(largest, BLOCK), MOST_PARTS / job.cloud_count);
  if (largest * job.width >= SHARED_ELEMENTS && parts >= LEAST_PARTS)
    return sweep_by_launch(ctx, job, parts, steps);
  return largest <= SMALL_CLOUD ? sweep_by_block<Real, SMALL_BLOCK>(ctx, job)
                                : sweep_by_block<Real, LARGE_BLOCK>(ctx, job);
}

sure_status sample(sure_context *ctx, const sure_fps_problem *problem) {
  return SURE_BY_FLOAT(problem->points.dtype, sample_as, ctx, problem);
}

const sure_fps_kernels kernels = {sample};
SURE_CUDA_KERNELS(fps, kernels, "fps fps_by_count");

} // namespace
} // namespace sure
