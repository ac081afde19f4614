/* The cost of a transport plan, its gradients, and the mean of each cloud's distances. */

enum { SUM_BLOCK = 1 << 12 }; /* A row is summed in blocks of this many, which merge in float64. */

typedef struct {
  row_plan plan;
  const sure_real *match, *grad;
  double *costs;   /* [clouds][parts] */
  sure_real *sums; /* [clouds][parts][width][stride]: of match * (x - y) over the part's rows. */
  sure_real *grad_x, *grad_y;
} cost_job;

SURE_INLINE sure_vec masses_at(const sure_real *row, int64_t i, int64_t n) {
  return sure_load_strided(row + i, 1, sure_min(SURE_LANES, n - i));
}

static void cost_of_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  const cost_job *job = arg;
  const row_plan *plan = &job->plan;
  sure_pacer pace = {.ctx = plan->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const row_part part = part_at(plan, item);
    double cost = 0;
    for (int64_t j = part.begin; j < part.end && !sure_must_stop(&pace, part.n * plan->p.width);
         j++) {
      const probe from = probe_row(plan, part.cloud, j);
      const sure_real *row = job->match + (part.cloud * plan->p.m + j) * plan->p.n;
      for (int64_t first = 0; first < part.n; first += SUM_BLOCK) {
        sure_vec sum = {0};
        /* Lanes past the cloud's end have no mass, but their d2 may have overflowed. */
        for (int64_t i = first; i < sure_min(first + SUM_BLOCK, part.n); i += SURE_LANES)
          sum = sure_fma(masses_at(row, i, part.n),
                         sure_vmin(d2_at(&from, i), sure_splat(SURE_REAL_MAX)), sum);
        cost += sum_lanes(sum);
      }
    }
    job->costs[item] = cost;
  }
}

static sure_status add_costs(sure_context *ctx, const sure_cloud_pairs *p, const void *match,
                             void *cost) {
  cost_job job = {.match = match};
  SURE_TRY(plan_rows(ctx, p, &job.plan));
  const int64_t parts = job.plan.parts;
  SURE_TRY(SURE_SCRATCH(ctx, job.costs, p->clouds * parts));
  SURE_TRY(sure_parallel_for(ctx, p->clouds * parts, job.plan.part_ns, cost_of_parts, &job));
  for (int64_t b = 0; b < p->clouds; b++) {
    for (int64_t part = 1; part < parts; part++)
      job.costs[b * parts] += job.costs[b * parts + part];
    ((sure_real *)cost)[b] = (sure_real)job.costs[b * parts];
  }
  return SURE_OK;
}

/* Adds match * (x - y) along one axis to `sums`, and returns its total. */
SURE_INLINE double add_pulls(const sure_real *row, const sure_real *x, sure_real y, int64_t n,
                             sure_real *sums) {
  double total = 0;
  for (int64_t first = 0; first < n; first += SUM_BLOCK) {
    sure_vec sum = {0};
    for (int64_t i = first; i < sure_min(first + SUM_BLOCK, n); i += SURE_LANES) {
      const sure_vec pull = masses_at(row, i, n) * (sure_load_real(x + i) - y);
      sure_store_real(sums + i, sure_load_real(sums + i) + pull);
      sum += pull;
    }
    total += sum_lanes(sum);
  }
  return total;
}

static void differentiate_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  const cost_job *job = arg;
  const row_plan *plan = &job->plan;
  const int64_t width = plan->p.width, stride = plan->stride;
  sure_pacer pace = {.ctx = plan->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const row_part part = part_at(plan, item);
    const double factor = -2 * (double)job->grad[part.cloud];
    sure_real *sums = job->sums + item * width * stride;
    memset(sums, 0, (size_t)(width * stride) * sizeof *sums);
    for (int64_t j = part.begin; j < part.last && !sure_must_stop(&pace, part.n * width); j++) {
      const int64_t row = part.cloud * plan->p.m + j;
      const probe from = probe_row(plan, part.cloud, j);
      for (int64_t a = 0; a < width; a++)
        job->grad_y[row * width + a] =
            j >= part.end
                ? 0
                : (sure_real)(factor * add_pulls(job->match + row * plan->p.n,
                                                 from.cloud.data + a * from.cloud.stride,
                                                 from.point[a], part.n, sums + a * stride));
    }
  }
}

/* An item is a point of x. */
static void merge_pulls(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const cost_job *job = arg;
  const sure_cloud_pairs *p = &job->plan.p;
  const int64_t parts = job->plan.parts, stride = job->plan.stride;
  for (int64_t row = begin; row < end; row++) {
    const int64_t b = row / p->n, i = row % p->n;
    for (int64_t a = 0; a < p->width; a++) {
      double sum = 0;
      for (int64_t part = 0; part < parts; part++)
        sum += job->sums[((b * parts + part) * p->width + a) * stride + i];
      job->grad_x[row * p->width + a] =
          i < sure_length_x(p, b) ? (sure_real)(2 * (double)job->grad[b] * sum) : 0;
    }
  }
}

static sure_status differentiate(sure_context *ctx, const sure_cloud_pairs *p, const void *match,
                                 const void *grad, void *grad_x, void *grad_y) {
  cost_job job = {.match = match, .grad = grad, .grad_x = grad_x, .grad_y = grad_y};
  SURE_TRY(plan_rows(ctx, p, &job.plan));
  const int64_t items = p->clouds * job.plan.parts;
  SURE_TRY(SURE_SCRATCH(ctx, job.sums, sure_size_mul(items, p->width * job.plan.stride)));
  SURE_TRY(sure_parallel_for(ctx, items, job.plan.part_ns, differentiate_parts, &job));
  return sure_parallel_for(ctx, p->clouds * p->n, 5 + (double)(p->width * job.plan.parts),
                           merge_pulls, &job);
}

typedef struct {
  const sure_tensor *distance;
  const int64_t *lengths;
  sure_real *mean;
} mean_job;

static void mean_of_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const mean_job *job = arg;
  const int64_t n = job->distance->shape[1];
  for (int64_t b = begin; b < end; b++) {
    const sure_real *row = (const sure_real *)job->distance->data + b * n;
    double total = 0;
    for (int64_t first = 0; first < n; first += SUM_BLOCK / 16) {
      sure_vec sum = {0};
      for (int64_t i = first; i < sure_min(first + SUM_BLOCK / 16, n); i += SURE_LANES)
        sum += masses_at(row, i, n);
      total += sum_lanes(sum);
    }
    job->mean[b] = (sure_real)(total / (double)sure_max(job->lengths ? job->lengths[b] : n, 1));
  }
}

static sure_status find_means(sure_context *ctx, const sure_tensor *distance,
                              const int64_t *lengths, void *mean) {
  const mean_job job = {distance, lengths, mean};
  return sure_parallel_for(ctx, distance->shape[0], 5 + 0.2 * (double)distance->shape[1],
                           mean_of_clouds, &job);
}
