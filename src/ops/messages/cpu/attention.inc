/* Attention weights. A batch of edges leaves each head's terms in a buffer as a piece of at most
 * one vector; the pieces are summed SURE_LANES at a time, by transposing; and each target whose
 * scores are complete gets its softmax while they are in the cache. */

enum { BATCH_REALS = 2048 };

typedef struct {
  sure_context *ctx;
  const sure_edge_problem *problem;
  adjacency rows;
  const sure_real *coefficients;
  int64_t piece, batch_edges;
  sure_workspaces spaces;
} attention_job;

/* scale * att for each of the heads' channels, and then a vector of zeros. */
static sure_status find_coefficients(sure_context *ctx, const sure_edge_problem *p,
                                     const sure_real **coefficients) {
  const int64_t width = p->heads * p->channels;
  const sure_real *att = p->in.att.data;
  sure_real *found;
  SURE_TRY(SURE_SCRATCH(ctx, found, width + SURE_LANES));
  for (int64_t d = 0; d < width; d++)
    found[d] = (sure_real)p->scale * (att ? att[d] : 1);
  sure_store_real(found + width, sure_splat(0));
  *coefficients = found;
  return SURE_OK;
}

SURE_INLINE sure_vec times_slope(sure_vec v, sure_vec z, sure_real slope) {
  return sure_select(sure_lt(sure_splat(0), z), v, v * slope);
}

/* Writes the pieces of edges [first, last), whose target is `i`. */
SURE_INLINE void score_edges(const attention_job *job, int64_t i, int64_t first, int64_t last,
                             sure_real *pieces, bool is_dot) {
  const sure_edge_problem *p = job->problem;
  const int64_t channels = p->channels, width = p->heads * channels, *col = p->graph.col;
  const sure_real *query = (const sure_real *)p->in.query.data + i * width, *keys = p->in.key.data;
  const sure_real *edges = p->in.edge.data, *coefficients = job->coefficients;
  const sure_real slope = (sure_real)p->negative_slope;
  /* Heads that are pieces already lie side by side in a vector, and need no sum here. */
  const bool is_flat = job->piece == channels;
  const int64_t span = is_flat ? SURE_LANES : channels, per_edge = p->heads * job->piece;
  for (int64_t e = first; e < last; e++, pieces += per_edge) {
    const sure_real *key = keys + col[e] * width;
    const sure_real *later = keys + col[a_run_later(&job->rows, e)] * width;
    sure_real *to = pieces;
    for (int64_t start = 0; start < width; start += span, to += SURE_LANES) {
      const int64_t stop = sure_min(start + span, width);
      sure_vec sum = sure_splat(0);
      for (int64_t d = start; d < stop; d += SURE_LANES) {
        __builtin_prefetch(later + d);
        const sure_vec q = sure_load_up_to(query + d, stop - d);
        sure_vec z = sure_load_up_to(key + d, stop - d);
        z = is_dot ? z : q + z;
        if (edges)
          z += sure_load_up_to(edges + e * width + d, stop - d);
        const sure_vec term = is_dot ? q * z : times_slope(z, z, slope);
        sum = sure_fma(term, sure_load_up_to(coefficients + d, stop - d), sum);
      }
      sure_store_real(to, sum);
    }
  }
}

SURE_INLINE void sum_pieces(sure_real *scores, const sure_real *pieces, int64_t count,
                            int64_t piece) {
  for (int64_t at = 0; at < count; at += SURE_LANES)
    sure_store_up_to(scores + at, sure_sum_pieces(pieces + at * piece, piece), count - at);
}

static void attend_targets(const void *arg, int64_t begin, int64_t end, int worker) {
  const attention_job *job = arg;
  const sure_edge_problem *p = job->problem;
  const int64_t *rowptr = p->graph.rowptr, heads = p->heads, period = head_period(heads);
  sure_real *pieces = sure_workspace(&job->spaces, worker, 0), *weights = p->weights.data;
  sure_pacer pace = {.ctx = job->ctx, .worker = worker};
  memset(pieces, 0, (size_t)job->spaces.bytes); /* The last sum of a batch reads past its end. */
  int64_t unfinished = begin;
  for (int64_t first = rowptr[begin]; first < rowptr[end]; first += job->batch_edges) {
    const int64_t last = sure_min(first + job->batch_edges, rowptr[end]);
    for (int64_t i = unfinished, e = first; e < last; e = rowptr[++i]) {
      sure_real *to = pieces + (e - first) * heads * job->piece;
      if (p->score == SURE_EDGE_SCORE_DOT)
        score_edges(job, i, e, sure_min(rowptr[i + 1], last), to, true);
      else
        score_edges(job, i, e, sure_min(rowptr[i + 1], last), to, false);
    }
    SURE_WITH_WIDTH(job->piece, sum_pieces, weights + first * heads, pieces,
                    (last - first) * heads);
    for (; unfinished < end && rowptr[unfinished + 1] <= last; unfinished++)
      softmax_block(weights + rowptr[unfinished] * heads,
                    (rowptr[unfinished + 1] - rowptr[unfinished]) * heads, heads, period);
    if (sure_must_stop(&pace, (last - first) * (1 + heads * p->channels / SURE_LANES)))
      return;
  }
}

static sure_status attention(sure_context *ctx, const sure_edge_problem *p) {
  attention_job job = {.ctx = ctx, .problem = p, .rows = by_target(&p->graph)};
  SURE_TRY(find_coefficients(ctx, p, &job.coefficients));
  job.piece = SURE_LANES % p->channels == 0 ? p->channels : SURE_LANES;
  job.batch_edges = sure_max(BATCH_REALS / (p->heads * job.piece), 1);
  sure_reserve(&job.spaces, (job.batch_edges * p->heads + SURE_LANES) * job.piece,
               sizeof(sure_real));
  return sure_parallel_for_within(ctx, &job.spaces, INT64_MAX, p->graph.targets,
                                  node_ns(&job.rows, p->heads * (p->channels + 2)), attend_targets,
                                  &job);
}
