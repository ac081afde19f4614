/* The gradients of the MultiBox loss. With N positives in the batch:
 *
 *     grad_loc  = grad_loc_loss / N * clamp(loc - encoded box, -1, 1)      for positives
 *     grad_conf = grad_conf_loss / N * (softmax(conf) - one_hot(class))    and hard negatives
 *
 * All other rows are 0. Part of multibox.c. */
#include "ops/detect/cpu/multibox.h"
#include "runtime/copy.h"

enum { SPAN = 1024, MAX_CACHED_CLASSES = 256 };

typedef struct {
  sure_context *ctx;
  const sure_multibox_problem *problem;
  const int32_t *selection;
  const sure_tensor *grad_loc, *grad_conf;
  sure_real loc_scale, conf_scale, *rows;
  int64_t pitch;
  bool zeroes_by_span; /* Zero each span just before writing into it, so that it is still cached. */
} backward_job;

static void write_loc_gradients(const backward_job *job, int64_t image, const int32_t *selection,
                                const int32_t *prior_ids, int64_t n) {
  const sure_matrix out = sure_matrix_of(job->ctx, job->grad_loc, image);
  sure_quads grads = offset_errors(job->ctx, job->problem, image, selection, prior_ids, n);
  for (int c = 0; c < 4; c++)
    grads.of[c] = sure_smooth_l1_derivative(grads.of[c]) * job->loc_scale;
  sure_real elements[4 * SURE_LANES];
  sure_write_quads(elements, 4, &grads, SURE_LANES);
  for (int64_t i = 0; i < n; i++)
    sure_write_matrix_row(&out, prior_ids[i], elements + 4 * i);
}

static void write_conf_gradients(const backward_job *job, int worker, int64_t image,
                                 const int32_t *selection, const int32_t *prior_ids, int64_t n) {
  const sure_matrix conf = sure_matrix_of(job->ctx, &job->problem->conf, image);
  const sure_matrix out = sure_matrix_of(job->ctx, job->grad_conf, image);
  sure_real *row = job->rows + worker * job->pitch, max_logit;
  for (int64_t i = 0; i < n; i++) { /* The rows are far apart, and no longer cached. */
    __builtin_prefetch(sure_element(&conf, prior_ids[i], 0));
    __builtin_prefetch(sure_element(&conf, prior_ids[i], conf.columns - 1));
    __builtin_prefetch(sure_element(&out, prior_ids[i], 0), 1);
    __builtin_prefetch(sure_element(&out, prior_ids[i], conf.columns - 1), 1);
  }
  for (int64_t i = 0; i < n; i++) {
    const int32_t entry = selection[prior_ids[i]];
    const sure_int true_class = entry > 0 ? (sure_int)class_of(job->problem, entry - 1) : 0;
    sure_read_matrix_row(&conf, prior_ids[i], conf.columns, row);
    const sure_real inverse = 1 / softmax_numerators(row, conf.columns, &max_logit);
    for (int64_t c = 0; c < conf.columns; c += SURE_LANES) {
      const sure_vec probability = sure_load_real(row + c) * inverse;
      const sure_mask is_true_class =
          sure_eq_int(sure_iota() + (sure_int)c, sure_splat_int(true_class));
      sure_store_real(row + c,
                      sure_select(is_true_class, probability - 1, probability) * job->conf_scale);
    }
    sure_write_matrix_row(&out, prior_ids[i], row);
  }
}

static void write_nan_gradients(const backward_job *job, int worker, int64_t image, int64_t prior) {
  const sure_matrix loc = sure_matrix_of(job->ctx, job->grad_loc, image);
  const sure_matrix conf = sure_matrix_of(job->ctx, job->grad_conf, image);
  sure_real *row = job->rows + worker * job->pitch;
  for (int64_t c = 0; c < job->pitch; c++)
    row[c] = NAN;
  sure_write_matrix_row(&loc, prior, row);
  sure_write_matrix_row(&conf, prior, row);
}

static void zero_rows(const backward_job *job, const sure_tensor *t, int64_t image, int64_t first,
                      int64_t last) {
  const sure_matrix m = sure_matrix_of(job->ctx, t, image);
  memset(sure_element(&m, first, 0), 0, (size_t)((last - first) * m.columns * m.element_size));
}

/* An item is SPAN priors of one image. */
static void write_gradients(const void *arg, int64_t begin, int64_t end, int worker) {
  const backward_job *job = arg;
  const int64_t priors = job->grad_loc->shape[1], spans = sure_ceil_div(priors, SPAN);
  int32_t prior_ids[SPAN];
  for (int64_t item = begin; item < end; item++) {
    const int64_t image = item / spans, first = item % spans * SPAN;
    const int64_t last = sure_min(first + SPAN, priors);
    const int32_t *selection = job->selection + image * priors;
    if (job->zeroes_by_span) {
      zero_rows(job, job->grad_loc, image, first, last);
      zero_rows(job, job->grad_conf, image, first, last);
    }
    int64_t count = list_selected(selection, first, last, SURE_PRIOR_NEGATIVE, prior_ids);
    write_conf_gradients(job, worker, image, selection, prior_ids, count);
    count = list_selected(selection, first, last, 1, prior_ids);
    for (int64_t i = 0; i < count; i += SURE_LANES)
      write_loc_gradients(job, image, selection, prior_ids + i, sure_lanes_left(i, count));
    if (selection[first] == SURE_PRIOR_DIVERGED)
      for (int64_t prior = first; prior < last; prior++)
        write_nan_gradients(job, worker, image, prior);
  }
}

static sure_status backward(sure_context *ctx, const sure_multibox_problem *problem,
                            const sure_tensor *selection, const sure_tensor grad_losses[2],
                            const sure_tensor *grad_loc, const sure_tensor *grad_conf) {
  const int64_t *shape = problem->conf.shape, spans = shape[0] * sure_ceil_div(shape[1], SPAN);
  backward_job job = {ctx, problem, selection->data, grad_loc, grad_conf, .rows = NULL};
  int64_t positives = 0;
  for (int64_t i = 0; i < shape[0] * shape[1]; i++)
    positives += job.selection[i] > 0;
  const sure_real divisor = (sure_real)sure_max(positives, 1);
  job.loc_scale = *(const sure_real *)grad_losses[0].data / divisor;
  job.conf_scale = *(const sure_real *)grad_losses[1].data / divisor;
  const double span_ns = (double)sure_min(SPAN, shape[1]) * (2 + 0.05 * (double)shape[2]);
  SURE_TRY(
      new_row_buffers(ctx, sure_workers(ctx, spans, span_ns), shape[2], &job.rows, &job.pitch));
  job.zeroes_by_span = shape[2] <= MAX_CACHED_CLASSES && sure_is_contiguous(grad_loc) &&
                       sure_is_contiguous(grad_conf);
  if (!job.zeroes_by_span) {
    SURE_TRY(sure_zero(ctx, grad_loc));
    SURE_TRY(sure_zero(ctx, grad_conf));
  }
  return sure_parallel_for(ctx, spans, span_ns, write_gradients, &job);
}
