/* match_priors: matches one image's boxes to the priors, and encodes them as offsets. Threads
 * split the blocks of priors, and their best priors for each box are then merged. */
#include "ops/detect/cpu/matching.h"
#include "ops/detect/cpu/multibox.h"

typedef struct {
  const sure_multibox_problem *problem;
  sure_matcher matcher;
  sure_best_prior *best_priors; /* One set for each worker. */
  int32_t *matches;
  sure_real *offsets;
  int64_t *classes;
} match_job;

static void match_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  const match_job *job = arg;
  const int64_t count = job->problem->targets.starts[1];
  for (int64_t block = begin; block < end; block++)
    if (!sure_match_block(&job->matcher, worker, block, target_row(job->problem, 0), count,
                          job->best_priors + worker * count, job->matches))
      return;
}

static void encode_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const match_job *job = arg;
  const sure_matrix *priors = &job->matcher.priors;
  for (int64_t first = begin * SURE_LANES; first < end * SURE_LANES; first += SURE_LANES) {
    const int64_t n = sure_lanes_left(first, priors->rows);
    int32_t rows[SURE_LANES];
    for (int64_t i = 0; i < n; i++) {
      const int32_t match = job->matches[first + i];
      rows[i] = match < 0 ? ~match : match;
      job->classes[first + i] = match < 0 ? 0 : class_of(job->problem, match);
    }
    const sure_quads offsets = sure_encode(gather_targets(job->problem, rows, n),
                                           sure_read_quads(priors, first), job->problem->variances);
    sure_write_quads(job->offsets + 4 * first, 4, &offsets, n);
  }
}

static sure_status match(sure_context *ctx, const sure_multibox_problem *problem,
                         const sure_tensor *offsets, const sure_tensor *classes) {
  match_job job = {.problem = problem, .offsets = offsets->data, .classes = classes->data};
  SURE_TRY(sure_start_matcher(ctx, &problem->priors, problem->overlap_threshold, &job.matcher));
  const int64_t count = problem->targets.starts[1], priors = problem->priors.shape[0];
  const double block_ns = 50 + 20 * (double)count;
  const int workers = sure_workers(ctx, job.matcher.block_count, block_ns);
  SURE_TRY(SURE_SCRATCH(ctx, job.matches, priors));
  SURE_TRY(SURE_SCRATCH(ctx, job.best_priors, workers * count));
  memset(job.best_priors, 0, (size_t)(workers * count) * sizeof *job.best_priors);
  SURE_TRY(sure_parallel_for(ctx, job.matcher.block_count, block_ns, match_blocks, &job));
  for (int64_t i = count; i < workers * count; i++) {
    sure_best_prior *best = &job.best_priors[i % count];
    const sure_best_prior other = job.best_priors[i];
    if (other.iou > best->iou || (other.iou == best->iou && other.prior < best->prior))
      *best = other;
  }
  sure_force_matches(job.best_priors, count, job.matches);
  return sure_parallel_for(ctx, sure_ceil_div(priors, SURE_LANES), 5 * SURE_LANES, encode_tiles,
                           &job);
}

const sure_match_kernels SURE_VARIANT(match) = {.match = match};
