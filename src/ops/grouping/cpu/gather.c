/* The CPU kernels that write one row or value for each edge (i, s), with n = index[i, s]:
 *
 *     group        out[i, s]    = [points[n] - centers[i], features[n]]
 *     subtract     out[i, s]    = centers[i] - features[n]
 *     idw_weights  weight[i, s] = (distances[i, s] + 1e-8)^-power, normalised over s
 *     dilate       out[i, s]    = index[i, s * step] */
#include "ops/grouping/cpu/edges.h"
#include "ops/grouping/formulas.h"
#include "simd/copy.h"

typedef struct {
  sure_tensor index;
  int64_t edges, dims, row_bytes;
  const char *features, *zeros;
  const sure_real *points, *centers;
  char *out;
  bool prefetches;
} gather_job;

SURE_INLINE void prefetch_neighbor(const gather_job *job, int64_t edge, int64_t dims) {
  if (!job->prefetches || edge >= job->edges)
    return;
  const int64_t row = sure_max(sure_index_at(&job->index, edge), 0);
  if (job->row_bytes)
    prefetch_row(job->features + row * job->row_bytes, job->row_bytes);
  if (dims)
    __builtin_prefetch(job->points + row * dims);
}

SURE_INLINE void group_edges_of(const gather_job job, int64_t begin, int64_t end, int64_t dims) {
  const int64_t k = job.index.shape[1], offset_bytes = dims * (int64_t)sizeof(sure_real);
  char *out = job.out + begin * (offset_bytes + job.row_bytes);
  for (int64_t e = begin, query = begin / k; e < end; query++) {
    for (const int64_t last = sure_min(end, (query + 1) * k); e < last; e++) {
      prefetch_neighbor(&job, e + PREFETCH_DISTANCE, dims);
      const int64_t row = sure_index_at(&job.index, e);
      for (int64_t d = 0; d < dims; d++)
        ((sure_real *)out)[d] =
            row < 0 ? 0 : job.points[row * dims + d] - job.centers[query * dims + d];
      if (job.row_bytes)
        sure_copy_bytes(out + offset_bytes,
                        row < 0 ? job.zeros : job.features + row * job.row_bytes, job.row_bytes);
      out += offset_bytes + job.row_bytes;
    }
  }
}

/* Rows of a single scalar, for which a masked vector would be slower. */
static void group_scalars(const gather_job job, int64_t begin, int64_t end) {
  for (int64_t e = begin; e < end; e++) {
    const int64_t row = sure_index_at(&job.index, e);
    memcpy(job.out + e * sizeof(sure_real),
           row < 0 ? job.zeros : job.features + row * sizeof(sure_real), sizeof(sure_real));
  }
}

static void group_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gather_job *job = arg;
  if (job->dims == 0 && job->row_bytes == sizeof(sure_real))
    group_scalars(*job, begin, end);
  else if (job->dims == 0)
    group_edges_of(*job, begin, end, 0);
  else if (job->dims == 3)
    group_edges_of(*job, begin, end, 3);
  else
    group_edges_of(*job, begin, end, job->dims);
}

static sure_status gather(sure_context *ctx, gather_job *job, const sure_tensor *features,
                          sure_task task) {
  job->edges = sure_numel(&job->index);
  if (features) {
    job->features = features->data;
    job->row_bytes = features->shape[1] * sure_dtype_size(features->dtype);
    job->prefetches |= is_worth_prefetching(features);
    SURE_TRY(zero_row(ctx, job->row_bytes, (const void **)&job->zeros));
  }
  const double edge_ns = 2 + (double)job->dims / 2 + (double)job->row_bytes / 32;
  return sure_parallel_for(ctx, job->edges, edge_ns, task, job);
}

static sure_status group(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                         const sure_tensor *points, const sure_tensor *centers,
                         const sure_tensor *out) {
  gather_job job = {.index = *index, .out = out->data, .prefetches = is_worth_prefetching(points)};
  if (points) {
    job.dims = points->shape[1];
    job.points = points->data;
    job.centers = centers->data;
  }
  return gather(ctx, &job, features, group_edges);
}

static void subtract_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gather_job job = *(const gather_job *)arg;
  const int64_t k = job.index.shape[1], channels = job.row_bytes / (int64_t)sizeof(sure_real);
  for (int64_t e = begin, query = begin / k; e < end; query++) {
    const sure_real *center = job.centers + query * channels;
    for (const int64_t last = sure_min(end, (query + 1) * k); e < last; e++) {
      prefetch_neighbor(&job, e + PREFETCH_DISTANCE, 0);
      const int64_t row = sure_index_at(&job.index, e);
      const sure_real *neighbor =
          (const sure_real *)(row < 0 ? job.zeros : job.features + row * job.row_bytes);
      sure_real *out = (sure_real *)job.out + e * channels;
      for (int64_t j = 0; j < channels; j += SURE_LANES) {
        const int64_t n = sure_min(SURE_LANES, channels - j);
        sure_store_up_to(out + j, sure_load_up_to(center + j, n) - sure_load_up_to(neighbor + j, n),
                         n);
      }
    }
  }
}

static sure_status subtract(sure_context *ctx, const sure_tensor *centers,
                            const sure_tensor *features, const sure_tensor *index,
                            const sure_tensor *out) {
  gather_job job = {.index = *index, .centers = centers->data, .out = out->data};
  return gather(ctx, &job, features, subtract_edges);
}

typedef struct {
  sure_tensor index, distances;
  double power;
  sure_real *weight;
  bool *bad_distance;
} idw_job;

static void idw_queries(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const idw_job job = *(const idw_job *)arg;
  const int64_t k = job.index.shape[1];
  bool valid = true;
  for (int64_t first = begin * k; first < end * k; first += k) {
    sure_real *weight = job.weight + first;
    double nearest = INFINITY, total = 0;
    for (int64_t s = 0; s < k; s++) {
      const double distance = sure_distance_at(&job.index, &job.distances, first + s);
      valid &= distance >= 0;
      nearest = distance < nearest ? distance : nearest;
    }
    for (int64_t s = 0; s < k; s++) {
      const double distance = sure_distance_at(&job.index, &job.distances, first + s);
      weight[s] =
          distance < INFINITY ? (sure_real)sure_relative_weight(distance, nearest, job.power) : 0;
      total += weight[s];
    }
    const sure_real scale = total > 0 ? (sure_real)(1 / total) : 0;
    for (int64_t s = 0; s < k; s++)
      weight[s] *= scale;
  }
  if (!valid)
    __atomic_store_n(job.bad_distance, true, __ATOMIC_RELAXED);
}

/* The usual weights, of three neighbours to the power 1 or 2, in two loops that the compiler
 * vectorises. The first leaves each distance plus 1e-8, or infinity for padding. */
SURE_INLINE void idw_triples_of(const idw_job job, int64_t begin, int64_t end, sure_dtype indices) {
  const sure_real *restrict distances = job.distances.data;
  sure_real *restrict weight = job.weight;
  sure_int is_bad = 0;
  for (int64_t e = 3 * begin; e < 3 * end; e++) {
    const bool is_padding = indices == SURE_I64 ? ((const int64_t *)job.index.data)[e] < 0
                                                : ((const int32_t *)job.index.data)[e] < 0;
    const sure_real given = distances[e], distance = is_padding ? SURE_REAL_TOP : given;
    is_bad |= !(distance >= 0);
    weight[e] = distance + (sure_real)1e-8;
  }
  const bool squares = job.power == 2;
  for (sure_real *w = weight + 3 * begin; w < weight + 3 * end; w += 3) {
    sure_real nearest = SURE_REAL_MAX, ratios[3];
    SURE_UNROLL for (int s = 0; s < 3; s++) nearest = w[s] < nearest ? w[s] : nearest;
    SURE_UNROLL for (int s = 0; s < 3; s++) {
      ratios[s] = nearest / w[s];
      ratios[s] *= squares ? ratios[s] : 1;
    }
    /* It is at least 1, unless all three are padding. */
    const sure_real total = ratios[0] + ratios[1] + ratios[2], scale = 1 / (total > 1 ? total : 1);
    SURE_UNROLL for (int s = 0; s < 3; s++) w[s] = ratios[s] * scale;
  }
  if (is_bad)
    __atomic_store_n(job.bad_distance, true, __ATOMIC_RELAXED);
}

static void idw_triples(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { PIECE = 512 }; /* Queries that stay in the cache between the two loops. */
  const idw_job *job = arg;
  for (; begin < end; begin += PIECE) {
    if (job->index.dtype == SURE_I64)
      idw_triples_of(*job, begin, sure_min(begin + PIECE, end), SURE_I64);
    else
      idw_triples_of(*job, begin, sure_min(begin + PIECE, end), SURE_I32);
  }
}

static sure_status idw_weights(sure_context *ctx, const sure_tensor *index,
                               const sure_tensor *distances, double power,
                               const sure_tensor *weight) {
  bool bad_distance = false;
  const idw_job job = {*index, *distances, power, weight->data, &bad_distance};
  if (index->shape[1] == 3 && (power == 1 || power == 2) && distances->dtype == SURE_REAL_DTYPE)
    SURE_TRY(sure_parallel_for(ctx, index->shape[0], 2, idw_triples, &job));
  else
    SURE_TRY(
        sure_parallel_for(ctx, index->shape[0], 3 * (double)index->shape[1], idw_queries, &job));
  for (int64_t e = 0; bad_distance && e < sure_numel(index); e++)
    if (!(sure_distance_at(index, distances, e) >= 0))
      return sure_report_bad_distance(ctx, index, e, sure_distance_at(index, distances, e));
  return SURE_OK;
}

typedef struct {
  const sure_tensor *index, *out;
  int64_t dilation;
} dilate_job;

static void dilate_edges(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const dilate_job *job = arg;
  const int64_t row_length = job->index->shape[1], k = job->out->shape[1];
  for (int64_t e = begin, query = begin / k; e < end; query++) {
    int64_t count = row_length;
    while (count > 0 && sure_index_at(job->index, query * row_length + count - 1) < 0)
      count--;
    for (const int64_t last = sure_min(end, (query + 1) * k); e < last; e++) {
      int64_t row = -1;
      if (count > 0)
        row =
            sure_index_at(job->index, query * row_length + sure_dilated_rank(e - query * k, k,
                                                                             job->dilation, count));
      if (job->out->dtype == SURE_I64)
        ((int64_t *)job->out->data)[e] = row;
      else
        ((int32_t *)job->out->data)[e] = (int32_t)row;
    }
  }
}

static sure_status dilate(sure_context *ctx, const sure_tensor *index, int64_t dilation,
                          const sure_tensor *out) {
  const dilate_job job = {index, out, dilation};
  return sure_parallel_for(ctx, sure_numel(out), 2, dilate_edges, &job);
}

const sure_edge_gather_kernels SURE_VARIANT(edge_gather) = {
    .group = group, .subtract = subtract, .idw_weights = idw_weights, .dilate = dilate};
