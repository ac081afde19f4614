/* Farthest point sampling on CUDA. Each step computes
 *
 *   distance[j] = min(distance[j], |x[j] - sample|^2)
 *   sample      = x[argmax_j distance[j]], the lowest j on a tie
 *
 * Steps are sequential, so the strategies differ in how threads synchronise between them:
 *
 *   sample_in_registers     a block holds a small cloud, and needs one barrier a sample
 *   sample_block_per_cloud  a block owns a cloud in global memory
 *   sample_with_buckets     the same, but it skips the BVH leaves that cannot change
 *   sample_launch_per_step  many blocks share a cloud, with a launch per sample
 */
#include "cuda/box_tree.cuh"
#include "cuda/packs.cuh"
extern "C" {
#include "ops/sampling/kernels.h"
}

namespace sure {
namespace {

constexpr int SMALL_BLOCK = 128, LARGE_BLOCK = 512;
constexpr int64_t SMALL_CLOUD = 1024, PRUNED_POINTS = 1 << 14, PRUNED_SAMPLES = 32;
constexpr int64_t MULTI_BLOCK_ELEMENTS = 1 << 17, MAX_PARTS = 1024, MIN_PARTS = 4;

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
  const double *draws;
  sure_tensor out;

  SURE_DEVICE const Real *point(const sure_fps_cloud &cloud, int64_t row) const {
    return rows + (cloud.first_row + row) * width;
  }

  SURE_DEVICE void store_sample(const sure_fps_cloud &cloud, int64_t i, int64_t row) const {
    store<int64_t>(out, (cloud.first_sample + i) * out.stride[0], cloud.base + row);
  }

  SURE_DEVICE Real update_distance(int64_t at, Real d2) const {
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

/* The clouds of a dense batch follow from the first two, which saves uploading them. */
struct regular_clouds {
  static constexpr int LISTED_STARTS = 64;
  sure_fps_cloud first, step;
  int starts[LISTED_STARTS]; /* Added to the starts of the first clouds. */

  __host__ __device__ sure_fps_cloud at(int64_t c) const {
    sure_fps_cloud cloud = first;
    cloud.first_row += c * step.first_row;
    cloud.first_sample += c * step.first_sample;
    cloud.base += c * step.base;
    cloud.start += c * step.start;
    /* A variable index would move the array from the kernel's arguments to local memory. */
    SURE_UNROLL for (int i = 0; i < LISTED_STARTS; i++) cloud.start += i == c ? starts[i] : 0;
    return cloud;
  }

  bool describe(const sure_fps_cloud *clouds, int64_t count) {
    const sure_fps_cloud second = clouds[count > 1];
    first = clouds[0];
    step.first_row = second.first_row - first.first_row;
    step.first_sample = second.first_sample - first.first_sample;
    step.base = second.base - first.base;
    step.start = count > LISTED_STARTS ? second.start - first.start : 0;
    for (int64_t c = 0; c < count; c++) {
      const sure_fps_cloud &given = clouds[c];
      if (count <= LISTED_STARTS)
        starts[c] = (int)(given.start - first.start);
      const sure_fps_cloud cloud = at(c);
      if (cloud.first_row != given.first_row || cloud.size != given.size ||
          cloud.first_sample != given.first_sample || cloud.count != given.count ||
          cloud.start != given.start || cloud.base != given.base)
        return false;
    }
    return true;
  }
};

/* Each thread holds POINTS points of up to three axes, and their distances. The warps' candidates
 * go to alternate halves of shared memory, so that a step needs only one barrier. */
template <class Real, int THREADS, int POINTS>
sure_status sample_in_registers(sure_context *ctx, const fps_job<Real> job,
                                const regular_clouds regular) {
  return for_each_block<THREADS>(ctx, job.cloud_count, [=] __device__(int64_t c) {
    constexpr int WARPS = THREADS / WARP;
    __shared__ candidate<Real> of_warp[2][WARPS];
    const sure_fps_cloud cloud = job.clouds ? job.clouds[c] : regular.at(c);
    const Real *points = job.point(cloud, 0);
    const int width = (int)job.width, steps = (int)steps_of(cloud);
    Real mine[POINTS][3], distance[POINTS];
    SURE_UNROLL for (int p = 0; p < POINTS; p++) {
      const int row = p * THREADS + (int)threadIdx.x;
      distance[p] = row < cloud.size ? (Real)INFINITY : -1;
      SURE_UNROLL for (int a = 0; a < 3; a++) mine[p][a] =
          row < cloud.size && a < width ? read_only(points + row * width + a) : 0;
    }
    for (int i = 0, row = (int)sure_fps_start(job.draws, &cloud);;) {
      if (threadIdx.x == 0)
        job.store_sample(cloud, i, row);
      if (++i == steps)
        break;
      Real sample[3];
      SURE_UNROLL for (int a = 0; a < 3; a++) sample[a] =
          a < width ? read_only(points + row * width + a) : 0;
      candidate<Real> best = candidate<Real>::none();
      SURE_UNROLL for (int p = 0; p < POINTS; p++) {
        const Real x = sample[0] - mine[p][0], y = sample[1] - mine[p][1],
                   z = sample[2] - mine[p][2];
        distance[p] = minimum()(distance[p], x * x + y * y + z * z);
        if (distance[p] > best.distance)
          best = {distance[p], p * THREADS + (int)threadIdx.x};
      }
      best = warp_reduce(best, farther());
      if (lane_id() == 0)
        of_warp[i % 2][warp_id()] = best;
      __syncthreads();
      row = warp_reduce(of_warp[i % 2][lane_id() % WARPS], farther(), WARPS).row;
    }
    for (int64_t i = steps + threadIdx.x; i < cloud.count; i += THREADS)
      job.store_sample(cloud, i, 0);
  });
}

/* Updates the distances of one of `parts` shares of a cloud, and returns its farthest point. */
template <class Real>
SURE_DEVICE candidate<Real> scan_points(const fps_job<Real> &job, const sure_fps_cloud &cloud,
                                        int64_t sampled, int64_t part, int64_t parts) {
  const Real *sample = job.point(cloud, sampled);
  candidate<Real> best = candidate<Real>::none();
  for (int64_t row = part * blockDim.x + threadIdx.x; row < cloud.size; row += parts * blockDim.x) {
    const int64_t at = cloud.first_row + row;
    Real sum = 0;
    for (int64_t a = 0; a < job.width; a++) {
      const Real diff = sample[a] - job.columns[a * job.points + at];
      sum += diff * diff;
    }
    best = farther()(best, {job.update_distance(at, sum), (int)row});
  }
  return block_reduce(best, farther());
}

template <class Real, int THREADS>
sure_status sample_block_per_cloud(sure_context *ctx, const fps_job<Real> job) {
  return for_each_block<THREADS>(ctx, job.cloud_count, [=] __device__(int64_t c) {
    const sure_fps_cloud cloud = job.clouds[c];
    for (int64_t i = 0, row = sure_fps_start(job.draws, &cloud); i < steps_of(cloud); i++) {
      if (i > 0)
        row = scan_points(job, cloud, row, 0, 1).row;
      if (threadIdx.x == 0)
        job.store_sample(cloud, i, row);
    }
  });
}

/* Launch i finds sample i among the parts' candidates, and leaves the next candidates. */
template <class Real>
sure_status sample_launch_per_step(sure_context *ctx, const fps_job<Real> job, int64_t parts,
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
      const int64_t row =
          i > 0 ? block_reduce(best, farther()).row : sure_fps_start(job.draws, &cloud);
      best = scan_points(job, cloud, row, part, parts);
      if (threadIdx.x == 0) {
        next[block] = best;
        if (part == 0)
          job.store_sample(cloud, i, row);
      }
    }));
  }
  return SURE_OK;
}

/* A cloud's leaves of the tree. Distances are indexed by position in the tree. */
template <class Real> struct leaf_list {
  int64_t first;
  int count;
  candidate<Real> *farthest;
  int *affected; /* Those that the current sample may change, in any order. */
};

/* A warp updates one leaf, a point per lane. The leaf may also hold points of other clouds. */
template <class Real>
SURE_DEVICE candidate<Real> update_leaf(const fps_job<Real> &job, const box_tree<Real> &tree,
                                        const sure_fps_cloud &cloud,
                                        const small_point<Real> &sample, int64_t leaf) {
  const int64_t at = leaf * WARP + lane_id();
  candidate<Real> mine = candidate<Real>::none();
  if (at >= cloud.first_row && at < cloud.first_row + cloud.size)
    mine = {job.update_distance(at, tree.to_point(sample, at)), tree.index[at]};
  return warp_reduce(mine, farther());
}

/* One step, by a block. Each thread tests leaves' boxes against the sample, and then each warp
 * updates affected leaves. Returns the next sample's row. */
template <class Real>
SURE_DEVICE int next_by_buckets(const fps_job<Real> &job, const box_tree<Real> &tree,
                                const sure_fps_cloud &cloud, const leaf_list<Real> &leaves,
                                int64_t sampled, bool is_first) {
  __shared__ int affected;
  const small_point<Real> sample = load_point(job.point(cloud, sampled), tree.width);
  candidate<Real> best = candidate<Real>::none();
  if (threadIdx.x == 0)
    affected = 0;
  __syncthreads();
  for (int i = (int)threadIdx.x; i < leaves.count; i += (int)blockDim.x) {
    if (is_first || tree.to_box(sample, leaves.first + i) < leaves.farthest[i].distance)
      leaves.affected[atomic_add(&affected, 1)] = i;
    else
      best = farther()(best, leaves.farthest[i]);
  }
  __syncthreads();
  for (int turn = warp_id(); turn < affected; turn += (int)blockDim.x / WARP) {
    const int i = leaves.affected[turn];
    const candidate<Real> found = update_leaf(job, tree, cloud, sample, leaves.first + i);
    if (lane_id() == 0)
      leaves.farthest[i] = found;
    best = farther()(best, found);
  }
  return block_reduce(best, farther()).row;
}

template <class Real>
sure_status sample_with_buckets(sure_context *ctx, const fps_job<Real> job,
                                const sure_clouds &batch) {
  box_tree<Real> tree;
  candidate<Real> *farthest;
  int *affected;
  SURE_TRY(build_tree(ctx, job.rows, job.width, starts_of(batch), 1, &tree));
  /* Clouds that share a leaf each need an entry for it. */
  SURE_TRY(scratch(ctx, &farthest, tree.nodes + job.cloud_count));
  SURE_TRY(scratch(ctx, &affected, tree.nodes + job.cloud_count));
  return for_each_block<LARGE_BLOCK>(ctx, job.cloud_count, [=] __device__(int64_t c) {
    const sure_fps_cloud cloud = job.clouds[c];
    const int64_t first = cloud.first_row / WARP;
    const int count = (int)(sure_ceil_div(cloud.first_row + cloud.size, WARP) - first);
    const leaf_list<Real> leaves = {first, count, farthest + first + c, affected + first + c};
    for (int64_t i = 0, row = sure_fps_start(job.draws, &cloud); i < steps_of(cloud); i++) {
      if (i > 0)
        row = next_by_buckets(job, tree, cloud, leaves, row, i == 1);
      if (threadIdx.x == 0)
        job.store_sample(cloud, i, row);
    }
  });
}

/* A cloud that has run out of points repeats its first row. */
template <class Real> sure_status repeat_first_rows(sure_context *ctx, const fps_job<Real> job) {
  return for_each(ctx, job.out.shape[0], [=] __device__(int64_t at) {
    const sure_fps_cloud *later = job.clouds + 1;
    const sure_fps_cloud cloud = job.clouds[partition_point(
        job.cloud_count - 1, [&](int64_t c) { return later[c].first_sample <= at; })];
    const int64_t i = at - cloud.first_sample;
    if (i >= cloud.size && i < cloud.count)
      job.store_sample(cloud, i, 0);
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
  job.draws = problem->draws;
  /* More would not fit a thread's registers. */
  constexpr int MOST_POINTS = sizeof(Real) == 4 ? 16 : 4;
  constexpr int SOME_POINTS = MOST_POINTS < 8 ? MOST_POINTS : 8;
  const bool fits = job.width <= 3 && largest <= LARGE_BLOCK * MOST_POINTS;
  regular_clouds regular = {};
  if (!fits || !regular.describe(problem->clouds, job.cloud_count))
    SURE_TRY(upload(ctx, &job.clouds, problem->clouds, job.cloud_count));
  if (fits && largest <= SMALL_CLOUD)
    return sample_in_registers<Real, SMALL_BLOCK, SMALL_CLOUD / SMALL_BLOCK>(ctx, job, regular);
  if (fits)
    return largest <= LARGE_BLOCK * SOME_POINTS
               ? sample_in_registers<Real, LARGE_BLOCK, SOME_POINTS>(ctx, job, regular)
               : sample_in_registers<Real, LARGE_BLOCK, MOST_POINTS>(ctx, job, regular);

  SURE_TRY(scratch(ctx, &job.distance, job.points));
  SURE_TRY(fill(ctx, job.distance, job.points, (Real)INFINITY));
  if (runs_out)
    SURE_TRY(repeat_first_rows(ctx, job));
  if (job.width <= TREE_WIDTH && largest >= PRUNED_POINTS && steps >= PRUNED_SAMPLES)
    return sample_with_buckets(ctx, job, *problem->batch);

  SURE_TRY(to_columns(ctx, job.rows, job.points, job.width, &job.columns));
  const int64_t parts = sure_min(sure_ceil_div(largest, BLOCK), MAX_PARTS / job.cloud_count);
  if (largest * job.width >= MULTI_BLOCK_ELEMENTS && parts >= MIN_PARTS)
    return sample_launch_per_step(ctx, job, parts, steps);
  return largest <= SMALL_CLOUD ? sample_block_per_cloud<Real, SMALL_BLOCK>(ctx, job)
                                : sample_block_per_cloud<Real, LARGE_BLOCK>(ctx, job);
}

sure_status sample(sure_context *ctx, const sure_fps_problem *problem) {
  return SURE_BY_FLOAT(problem->points.dtype, sample_as, ctx, problem);
}

const sure_fps_kernels kernels = {sample};
SURE_CUDA_KERNELS(fps, kernels);

} // namespace
} // namespace sure
