/* The gradients of attention. The walk by target takes each block back through the softmax, and
 * gives the gradients of the query, the edges and `att`; the walk by source gives the key's. Both
 * compute each channel's term again. */

enum { MOST_BLOCKS = 512, PARTIAL_REALS = 1 << 20 };

typedef struct {
  sure_context *ctx;
  const sure_edge_problem *problem;
  const sure_edge_tensors *grads;
  adjacency rows, columns;
  const sure_real *coefficients, *grad_weights;
  sure_real *grad_scores; /* [E, H] */
  sure_int *lane_heads;   /* Each channel's head, counted from the first in its vector. */
  int64_t *first_heads;   /* That first head, for each vector. */
  int64_t stride, block_nodes;
  sure_real *att_partials; /* A row of `stride` for each block of targets. */
} gradient_job;

/* The part of node u's gradient that the edges at positions [first, last) give. */
SURE_INLINE void differentiate_run(const gradient_job *job, int64_t u, int64_t first, int64_t last,
                                   sure_real *att_partial, bool is_target, bool is_dot) {
  const sure_edge_problem *p = job->problem;
  const adjacency a = is_target ? job->rows : job->columns;
  const int64_t heads = p->heads, width = heads * p->channels;
  const sure_real *mine = (is_target ? p->in.query : p->in.key).data;
  const sure_real *theirs = (is_target ? p->in.key : p->in.query).data;
  const sure_real *edges = p->in.edge.data, *grad_scores = job->grad_scores;
  const sure_real slope = (sure_real)p->negative_slope;
  sure_real *grad = (is_target ? job->grads->query : job->grads->key).data;
  sure_real *grad_edges = is_target ? job->grads->edge.data : NULL;
  const bool has_one_head = p->channels % SURE_LANES == 0, is_first = first == a.offsets[u];
  for (int64_t d = 0; d < width; d += SURE_LANES) {
    const int64_t left = width - d, head = job->first_heads[d / SURE_LANES];
    const sure_ivec lane_heads = sure_load_int(job->lane_heads + d);
    const sure_vec own = sure_load_up_to(mine + u * width + d, left);
    const sure_vec coefficient = sure_load_real(job->coefficients + d);
    sure_vec sum = sure_splat(0), att_sum = sum;
    for (int64_t at = first; at < last; at++) {
      const int64_t e = is_target ? at : a.ids[at], later = a_run_later(&a, at);
      __builtin_prefetch(theirs + a.neighbours[later] * width + d);
      if (!is_target)
        __builtin_prefetch(grad_scores + a.ids[later] * heads + head);
      const sure_real *scores = grad_scores + e * heads + head;
      const sure_vec grad_score =
          has_one_head ? sure_splat(*scores)
                       : sure_permute(sure_load_up_to(scores, heads - head), lane_heads);
      sure_vec z = sure_load_up_to(theirs + a.neighbours[at] * width + d, left);
      z = is_dot ? z : own + z;
      if (edges && (is_target || !is_dot))
        z += sure_load_up_to(edges + e * width + d, left);
      const sure_vec grad_term = grad_score * coefficient;
      const sure_vec grad_own = is_dot ? grad_term * z : times_slope(grad_term, z, slope);
      sum += grad_own;
      if (is_target)
        att_sum = sure_fma(grad_score, is_dot ? own * z : times_slope(z, z, slope), att_sum);
      if (grad_edges)
        sure_store_up_to(grad_edges + e * width + d, is_dot ? grad_term * own : grad_own, left);
    }
    if (is_target)
      sure_store_real(att_partial + d, sure_load_real(att_partial + d) + att_sum);
    if (grad) {
      sure_real *to = grad + u * width + d;
      sure_store_up_to(to, is_first ? sum : sure_load_up_to(to, left) + sum, left);
    }
  }
}

/* Returns whether the call was cancelled. A node without edges has one empty run. */
SURE_INLINE bool differentiate_node(const gradient_job *job, int64_t u, sure_real *att_partial,
                                    sure_pacer *pace, bool is_target) {
  const int64_t *offsets = is_target ? job->rows.offsets : job->columns.offsets;
  int64_t first = offsets[u];
  do {
    const int64_t last = sure_min(first + RUN, offsets[u + 1]);
    if (job->problem->score == SURE_EDGE_SCORE_DOT)
      differentiate_run(job, u, first, last, att_partial, is_target, true);
    else
      differentiate_run(job, u, first, last, att_partial, is_target, false);
    first = last;
  } while (!sure_must_stop(pace, RUN * job->stride / SURE_LANES) && first < offsets[u + 1]);
  return pace->stopped;
}

static void differentiate_targets(const void *arg, int64_t begin, int64_t end, int worker) {
  const gradient_job *job = arg;
  const sure_edge_problem *p = job->problem;
  const int64_t *rowptr = p->graph.rowptr, heads = p->heads, period = head_period(heads);
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t block = begin; block < end; block++) {
    sure_real *att_partial = job->att_partials + block * job->stride;
    memset(att_partial, 0, (size_t)job->stride * sizeof *att_partial);
    const int64_t last = sure_min((block + 1) * job->block_nodes, p->graph.targets);
    for (int64_t i = block * job->block_nodes; i < last; i++) {
      const int64_t at = rowptr[i] * heads, size = rowptr[i + 1] * heads - at;
      if (size > 0)
        softmax_block_backward((const sure_real *)p->weights.data + at, job->grad_weights + at,
                               job->grad_scores + at, size, heads, period);
      if (differentiate_node(job, i, att_partial, &pace, true))
        return;
    }
  }
}

static void differentiate_sources(const void *arg, int64_t begin, int64_t end, int worker) {
  const gradient_job *job = arg;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  for (int64_t j = begin; j < end; j++)
    if (differentiate_node(job, j, NULL, &pace, false))
      return;
}

static sure_status map_lanes_to_heads(sure_context *ctx, gradient_job *job) {
  const int64_t channels = job->problem->channels;
  SURE_TRY(SURE_SCRATCH(ctx, job->lane_heads, job->stride));
  SURE_TRY(SURE_SCRATCH(ctx, job->first_heads, job->stride / SURE_LANES));
  for (int64_t d = 0; d < job->stride; d += SURE_LANES) {
    const int64_t first = job->first_heads[d / SURE_LANES] = d / channels;
    for (int64_t lane = d; lane < d + SURE_LANES; lane++)
      job->lane_heads[lane] = (sure_int)(lane / channels - first);
  }
  return SURE_OK;
}

static sure_status attention_backward(sure_context *ctx, const sure_edge_problem *p,
                                      const sure_tensor *grad_weights,
                                      const sure_edge_tensors *grads) {
  const int64_t width = p->heads * p->channels, targets = p->graph.targets;
  gradient_job job = {.ctx = ctx,
                      .problem = p,
                      .grads = grads,
                      .rows = by_target(&p->graph),
                      .grad_weights = grad_weights->data,
                      .stride = sure_round_up(width, SURE_LANES)};
  const int64_t most_blocks = sure_min(sure_max(PARTIAL_REALS / job.stride, 8), MOST_BLOCKS);
  job.block_nodes = sure_max(sure_ceil_div(targets, most_blocks), 4);
  const int64_t blocks = sure_ceil_div(targets, job.block_nodes);
  SURE_TRY(find_coefficients(ctx, p, &job.coefficients));
  SURE_TRY(map_lanes_to_heads(ctx, &job));
  if (grads->key.dtype)
    SURE_TRY(by_source(ctx, &p->graph, &job.columns));
  SURE_TRY(SURE_SCRATCH(ctx, job.grad_scores, sure_numel(grad_weights)));
  SURE_TRY(SURE_SCRATCH(ctx, job.att_partials, sure_size_mul(blocks, job.stride)));

  SURE_TRY(sure_parallel_for(ctx, blocks, node_ns(&job.rows, width) * (double)job.block_nodes,
                             differentiate_targets, &job));
  for (int64_t d = 0; d < width && grads->att.dtype; d++) {
    double sum = 0;
    for (int64_t block = 0; block < blocks; block++)
      sum += (double)job.att_partials[block * job.stride + d];
    ((sure_real *)grads->att.data)[d] = (sure_real)(sum * p->scale);
  }
  return sure_parallel_for(ctx, job.columns.nodes, node_ns(&job.columns, width),
                           differentiate_sources, &job);
}
