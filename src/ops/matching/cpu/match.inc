/* The approximate matching. Only u and v are kept of each level, and a last pass adds up the plan.
 *
 * Once a row of K is known, so are its v and its new R. So one pass over the rows ends a level and
 * starts the next: it takes one exp for the next level's K, whose fourth power is this level's. */

/* K counts as 0 below exp(-CUTOFF), and u, v and R below TINY. Even divided by 1e-9 that is lost in
 * rounding, and it keeps products from becoming subnormal, which is slow. */
#define CUTOFF (sizeof(sure_real) == 4 ? (sure_real)48 : (sure_real)100)
#define TINY (sizeof(sure_real) == 4 ? 1e-16 : 1e-120)

/* Slot 0 of u and v is for a level before the first, in which u is 0 and nothing moves. */
enum { SLOTS = SURE_MATCH_LEVELS + 1 };

typedef struct {
  row_plan plan;
  int slot;
  sure_real *left, *right; /* L [clouds][stride] and R [clouds][m] */
  sure_real *u, *v;        /* [clouds][SLOTS][stride] and [clouds][SLOTS][m] */
  sure_real *sums;         /* [clouds][parts][2][stride]: K'v, and K'R of the next level. */
  sure_vec *row;           /* [workers][stride / SURE_LANES]: the vectors of K that are not 0, */
  int32_t *where;          /* and their first columns. */
  sure_real *match;
} match_job;

SURE_INLINE sure_real flushed(double value) { return value < TINY ? 0 : (sure_real)value; }

SURE_INLINE sure_vec kernel_of(sure_vec exponent) {
  const sure_vec limit = sure_splat(CUTOFF);
  return sure_select(sure_lt(exponent, limit), sure_exp(-sure_vmin(exponent, limit)),
                     sure_splat(0));
}

SURE_INLINE sure_vec fourth_power(sure_vec kernel) {
  const sure_vec least = sure_splat(SURE_LIBM(exp)(-CUTOFF / 4));
  const sure_vec kept = sure_select(sure_lt(kernel, least), sure_splat(0), kernel);
  return (kept * kept) * (kept * kept);
}

static void start_clouds(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const match_job *job = arg;
  const sure_cloud_pairs *p = &job->plan.p;
  const int64_t stride = job->plan.stride;
  for (int64_t b = begin; b < end; b++) {
    const int64_t n = sure_length_x(p, b), m = sure_length_y(p, b);
    const sure_real left = (sure_real)sure_first_mass(n, m),
                    right = (sure_real)sure_first_mass(m, n);
    for (int64_t i = 0; i < stride; i++)
      job->left[b * stride + i] = i < n ? left : 0;
    for (int64_t j = 0; j < p->m; j++)
      job->right[b * p->m + j] = j < m ? right : 0;
    memset(job->u + b * SLOTS * stride, 0, (size_t)stride * sizeof *job->u);
    memset(job->v + b * SLOTS * p->m, 0, (size_t)(SLOTS * p->m) * sizeof *job->v);
  }
}

/* Lists t d2 for the vectors in which some K is not 0, and returns how many. */
SURE_INLINE int64_t list_near(const probe *from, int64_t n, sure_real t, sure_vec *row,
                              int32_t *where) {
  int64_t count = 0;
  for (int64_t i = 0; i < n; i += SURE_LANES) {
    const sure_vec exponent = d2_at(from, i) * t;
    row[count] = exponent;
    where[count] = (int32_t)i;
    count += sure_bits(sure_lt(exponent, sure_splat(CUTOFF))) != 0;
  }
  return count;
}

static void pass_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const match_job *job = arg;
  const row_plan *plan = &job->plan;
  const int64_t stride = plan->stride, m = plan->p.m;
  /* The level before the last has no successor that needs a pass, so it takes its own exp. */
  const bool own = job->slot == SURE_MATCH_LEVELS - 1;
  const sure_real t = (sure_real)sure_sharpness(job->slot - own);
  sure_vec *row = job->row + worker * (stride / SURE_LANES);
  int32_t *where = job->where + worker * stride;
  sure_pacer pace = {.ctx = plan->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const row_part part = part_at(plan, item);
    const sure_real *u = job->u + (part.cloud * SLOTS + job->slot) * stride;
    sure_real *taken = job->sums + item * 2 * stride, *reach = taken + stride;
    memset(taken, 0, 2 * (size_t)stride * sizeof *taken);
    for (int64_t j = part.begin; j < part.end; j++) {
      sure_real *mass = &job->right[part.cloud * m + j];
      if (*mass == 0)
        continue;
      if (sure_must_stop(&pace, part.n * plan->p.width))
        return;
      const probe from = probe_row(plan, part.cloud, j);
      const int64_t count = list_near(&from, part.n, t, row, where);
      sure_vec dot = {0};
      for (int64_t at = 0; at < count; at++) {
        row[at] = kernel_of(row[at]);
        dot = sure_fma(own ? row[at] : fourth_power(row[at]), sure_load_real(u + where[at]), dot);
      }
      const double offered = *mass * sum_lanes(dot);
      const sure_real v = flushed(sure_demand_scale(*mass, offered));
      job->v[(part.cloud * SLOTS + job->slot) * m + j] = v;
      *mass = flushed(sure_mass_left(*mass, offered));
      const sure_vec rest = sure_splat(*mass);
      for (int64_t at = 0; at < count; at++) {
        const int64_t i = where[at];
        const sure_vec now = own ? row[at] : fourth_power(row[at]);
        sure_store_real(taken + i, sure_fma(now, sure_splat(v), sure_load_real(taken + i)));
        sure_store_real(reach + i, sure_fma(row[at], rest, sure_load_real(reach + i)));
      }
    }
  }
}

static double sum_of(const sure_real *values, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += values[i];
  return sum;
}

/* Updates L, and finds the next level's u. K is 1 at the last level, so that needs only totals. */
static void merge_parts(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const match_job *job = arg;
  const int64_t stride = job->plan.stride, parts = job->plan.parts, m = job->plan.p.m;
  const bool to_last = job->slot == SURE_MATCH_LEVELS - 1;
  for (int64_t b = begin; b < end; b++) {
    sure_real *restrict sums = job->sums + b * parts * 2 * stride;
    sure_real *restrict left = job->left + b * stride;
    sure_real *restrict u = job->u + (b * SLOTS + job->slot) * stride;
    const sure_real *right = job->right + b * m;
    for (int64_t part = 1; part < parts; part++)
      for (int64_t i = 0; i < 2 * stride; i++)
        sums[i] += sums[part * 2 * stride + i];
    const double total = to_last ? sum_of(right, m) : 0;
    for (int64_t i = 0; i < stride; i++) {
      left[i] = (sure_real)sure_mass_left(left[i], (double)u[i] * sums[i]);
      u[stride + i] = flushed(sure_supply_scale(left[i], to_last ? total : sums[stride + i]));
    }
    if (!to_last)
      continue;
    const double supply = sum_of(u + stride, stride);
    for (int64_t j = 0; j < m; j++)
      job->v[(b * SLOTS + SLOTS - 1) * m + j] =
          flushed(sure_demand_scale(right[j], right[j] * supply));
  }
}

/* Levels go from the widest to the sharpest, two for each exp, for as long as any K is not 0. */
SURE_INLINE sure_vec add_levels(sure_vec d2, const sure_real *u, int64_t stride, const sure_real *v,
                                int top) {
  sure_vec sum = sure_load_real(u + (SLOTS - 1) * stride) * v[SLOTS - 1];
  for (int slot = top; slot > 0; slot -= 2) {
    const sure_vec exponent = d2 * (sure_real)sure_sharpness(slot - 1);
    if (!sure_bits(sure_lt(exponent, sure_splat(CUTOFF))))
      break;
    const sure_vec kernel = kernel_of(exponent);
    sum = sure_fma(kernel * v[slot], sure_load_real(u + slot * stride), sum);
    sum =
        sure_fma(fourth_power(kernel) * v[slot - 1], sure_load_real(u + (slot - 1) * stride), sum);
  }
  return sum;
}

static void write_rows(const void *arg, int64_t begin, int64_t end, int worker) {
  const match_job *job = arg;
  const row_plan *plan = &job->plan;
  const int64_t n = plan->p.n, m = plan->p.m;
  sure_pacer pace = {.ctx = plan->ctx, .worker = worker};
  for (int64_t item = begin; item < end; item++) {
    const row_part part = part_at(plan, item);
    const sure_real *u = job->u + part.cloud * SLOTS * plan->stride;
    for (int64_t j = part.begin; j < part.last && !sure_must_stop(&pace, n * plan->p.width); j++) {
      const probe from = probe_row(plan, part.cloud, j);
      sure_real v[SLOTS], *to = job->match + (part.cloud * m + j) * n;
      int top = -1;
      for (int slot = 0; slot < SLOTS; slot++) {
        v[slot] = job->v[(part.cloud * SLOTS + slot) * m + j];
        top = v[slot] > 0 && slot < SLOTS - 1 ? slot | 1 : top;
      }
      for (int64_t i = 0; i < n; i += SURE_LANES)
        sure_store_strided(to + i, 1, add_levels(d2_at(&from, i), u + i, plan->stride, v, top),
                           sure_min(SURE_LANES, n - i));
    }
  }
}

static sure_status find_match(sure_context *ctx, const sure_cloud_pairs *p, void *match) {
  match_job job = {.match = match};
  SURE_TRY(plan_rows(ctx, p, &job.plan));
  const int64_t stride = job.plan.stride, items = p->clouds * job.plan.parts;
  const int64_t columns_of_all = p->clouds * stride, rows_of_all = p->clouds * p->m;
  const double part_ns = 3 * job.plan.part_ns, cloud_ns = (double)(stride * (3 + job.plan.parts));
  const int workers = sure_workers(ctx, items, part_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.left, columns_of_all));
  SURE_TRY(SURE_SCRATCH(ctx, job.right, rows_of_all));
  SURE_TRY(SURE_SCRATCH(ctx, job.u, SLOTS * columns_of_all));
  SURE_TRY(SURE_SCRATCH(ctx, job.v, SLOTS * rows_of_all));
  SURE_TRY(SURE_SCRATCH(ctx, job.sums, 2 * items * stride));
  SURE_TRY(SURE_SCRATCH(ctx, job.row, workers * (stride / SURE_LANES)));
  SURE_TRY(SURE_SCRATCH(ctx, job.where, workers * stride));
  SURE_TRY(sure_parallel_for(ctx, p->clouds, (double)(stride + 3 * p->m), start_clouds, &job));
  for (job.slot = 0; job.slot < SLOTS - 1; job.slot++) {
    SURE_TRY(sure_parallel_for(ctx, items, part_ns, pass_rows, &job));
    SURE_TRY(sure_parallel_for(ctx, p->clouds, cloud_ns, merge_parts, &job));
  }
  return sure_parallel_for(ctx, items, 2 * part_ns, write_rows, &job);
}
