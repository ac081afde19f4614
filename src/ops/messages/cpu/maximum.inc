/* The maximum over each target's neighbours, which counts its ties as it goes; and its gradient,
 * in which each source compares itself with the maximum of each of its targets. */

typedef struct {
  sure_context *ctx;
  const sure_max_problem *problem;
  adjacency a;
  const sure_real *grad_out;
  sure_real *shares, *grad_input;
} maximum_job;

SURE_INLINE void maximize_run(const maximum_job *job, int64_t i, int64_t first, int64_t last) {
  const sure_max_problem *p = job->problem;
  const adjacency a = job->a;
  const int64_t channels = p->channels;
  const sure_real *input = p->input.data;
  sure_real *out = (sure_real *)p->out.data + i * channels;
  sure_real *counts = (sure_real *)p->counts.data + i * channels;
  const sure_vec zero = sure_splat(0), start = sure_splat(first < last ? SURE_REAL_BOTTOM : 0);
  const bool is_first = first == a.offsets[i], adds_tie = p->zero_ties && last == a.offsets[i + 1];
  for (int64_t c = 0; c < channels; c += SURE_LANES) {
    const int64_t left = channels - c;
    const sure_vec before = is_first ? start : sure_load_up_to(out + c, left);
    sure_vec top = before, values[RUN];
    for (int64_t e = first; e < last; e++) {
      __builtin_prefetch(input + a.neighbours[a_run_later(&a, e)] * channels + c);
      const sure_vec value = sure_load_up_to(input + a.neighbours[e] * channels + c, left);
      top = sure_select(sure_eq(value, value), sure_vmax(value, top), value); /* NaN stays. */
      values[e - first] = value;
    }
    sure_vec count =
        is_first ? zero
                 : sure_select(sure_eq(top, before), sure_load_up_to(counts + c, left), zero);
    for (int64_t n = 0; n < last - first; n++)
      count = sure_select(sure_eq(values[n], top), count + 1, count);
    if (adds_tie)
      count = sure_select(sure_eq(top, zero), count + 1, count);
    sure_store_up_to(out + c, top, left);
    sure_store_up_to(counts + c, count, left);
  }
}

SURE_INLINE void collect_run(const maximum_job *job, int64_t j, int64_t first, int64_t last) {
  const adjacency a = job->a;
  const int64_t channels = job->problem->channels;
  const sure_real *input = (const sure_real *)job->problem->input.data + j * channels;
  const sure_real *out = job->problem->out.data, *shares = job->shares;
  sure_real *grad = job->grad_input + j * channels;
  for (int64_t c = 0; c < channels; c += SURE_LANES) {
    const int64_t left = channels - c;
    const sure_vec own = sure_load_up_to(input + c, left);
    sure_vec sum = sure_splat(0);
    for (int64_t p = first; p < last; p++) {
      const int64_t at = a.neighbours[p] * channels + c;
      const int64_t later = a.neighbours[a_run_later(&a, p)] * channels + c;
      __builtin_prefetch(out + later);
      __builtin_prefetch(shares + later);
      const sure_mask wins = sure_eq(own, sure_load_up_to(out + at, left));
      sum = sure_fma(sure_select(wins, sure_splat(1), sure_splat(0)),
                     sure_load_up_to(shares + at, left), sum);
    }
    if (first > a.offsets[j])
      sum += sure_load_up_to(grad + c, left);
    sure_store_up_to(grad + c, sum, left);
  }
}

/* A node without edges has one empty run. */
static void walk_nodes(const void *arg, int64_t begin, int64_t end, int worker) {
  const maximum_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t u = begin; u < end; u++) {
    int64_t first = job->a.offsets[u];
    do {
      const int64_t last = sure_min(first + RUN, job->a.offsets[u + 1]);
      if (job->grad_input)
        collect_run(job, u, first, last);
      else
        maximize_run(job, u, first, last);
      if (sure_must_stop(&pace, RUN * (1 + job->problem->channels / SURE_LANES)))
        return;
      first = last;
    } while (first < job->a.offsets[u + 1]);
  }
}

static sure_status maximum(sure_context *ctx, const sure_max_problem *p) {
  const maximum_job job = {.ctx = ctx, .problem = p, .a = by_target(&p->graph)};
  return sure_parallel_for(ctx, job.a.nodes, node_ns(&job.a, p->channels), walk_nodes, &job);
}

static void divide_by_counts(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const maximum_job *job = arg;
  const sure_real *counts = job->problem->counts.data;
  for (int64_t at = begin; at < end; at += SURE_LANES) {
    const sure_vec grad = sure_load_up_to(job->grad_out + at, end - at);
    sure_store_up_to(job->shares + at, grad / sure_load_up_to(counts + at, end - at), end - at);
  }
}

static sure_status maximum_backward(sure_context *ctx, const sure_max_problem *p,
                                    const sure_tensor *grad_out, const sure_tensor *grad_input) {
  maximum_job job = {
      .ctx = ctx, .problem = p, .grad_out = grad_out->data, .grad_input = grad_input->data};
  SURE_TRY(by_source(ctx, &p->graph, &job.a));
  SURE_TRY(SURE_SCRATCH(ctx, job.shares, sure_numel(grad_out)));
  SURE_TRY(sure_parallel_for(ctx, sure_numel(grad_out), 0.5, divide_by_counts, &job));
  return sure_parallel_for(ctx, job.a.nodes, node_ns(&job.a, 2 * p->channels), walk_nodes, &job);
}
