/* The focal loss on the CPU. Tensors are walked flat, a tile at a time, and classes are expanded to
 * one-hot targets within the tile. So any number of classes fills the vectors. */
#include "check/values.h"
#include "ops/regions/focal_formulas.h"
#include "ops/regions/kernels.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/rows.h"

enum { TILE = 256, BLOCK = 16 * TILE }; /* A sum is merged from blocks, in order. */

typedef struct {
  const sure_context *ctx;
  const sure_focal_problem *problem;
  const sure_focal_gradients *grads; /* NULL in the forward pass. */
  const sure_tensor *out;
  int64_t count;
  double *sums; /* Of each block, if the loss is reduced. */
} job;

/* The results replace `x` and `t`. */
typedef struct {
  _Alignas(SURE_CACHE_LINE) sure_real x[TILE];
  sure_real t[TILE], weight[TILE + SURE_LANES], grad[TILE];
} tile;

static void read_tile(const job *j, const sure_tensor *t, int64_t first, int64_t count,
                      sure_real *to) {
  const int64_t stride = t->ndim > 0;
  SURE_KERNELS(j->ctx, rows, t->dtype)
      ->read((const char *)t->data + first * stride * sure_dtype_size(t->dtype), stride, count,
             SURE_REAL_DTYPE, to);
}

static void write_tile(const job *j, const sure_tensor *t, int64_t first, int64_t count,
                       const sure_real *from) {
  if (t->dtype)
    SURE_KERNELS(j->ctx, rows, t->dtype)
        ->write((char *)t->data + first * sure_dtype_size(t->dtype), 1, count, SURE_REAL_DTYPE,
                from);
}

static void expand_classes(const sure_focal_problem *p, int64_t first, int64_t count, tile *b) {
  const int64_t classes = p->inputs.shape[1], *targets = p->targets.data;
  memset(b->t, 0, sizeof b->t);
  int64_t row = first / classes;
  for (int64_t start = row * classes - first; start < count; start += classes, row++) {
    const int64_t column = sure_max(targets[row], -1) - p->first_class;
    const bool has_class = sure_in_range(column, classes);
    const sure_real weight =
        p->weight.dtype ? ((const sure_real *)p->weight.data)[column] : (sure_real)(column >= -1);
    if (has_class && sure_in_range(start + column, count))
      b->t[start + column] = 1;
    for (int64_t i = sure_max(start, 0); i < sure_min(start + classes, count); i += SURE_LANES)
      sure_store_real(b->weight + i, sure_splat(weight));
  }
}

/* Returns the sum of the losses, by lane. */
SURE_INLINE sure_vec compute_tile(const sure_focal_problem *p, tile *b, int64_t count,
                                  bool is_backward, sure_real gamma) {
  const sure_real positive = (sure_real)p->positive_factor, scale = (sure_real)p->scale;
  const sure_real negative = (sure_real)p->negative_factor;
  sure_vec sum = sure_splat(0);
  for (int64_t i = 0; i < count; i += SURE_LANES) {
    sure_vec grads[2];
    const sure_vec weight = sure_load_real(b->weight + i);
    const sure_vec loss = sure_focal_loss_of(sure_load_real(b->x + i), sure_load_real(b->t + i),
                                             positive, negative, gamma, is_backward ? grads : NULL);
    if (is_backward) {
      const sure_vec grad = sure_load_real(b->grad + i) * scale;
      sure_store_real(b->x + i, sure_times_unless_zero(weight, grads[0] * grad));
      sure_store_real(b->t + i, grads[1] * grad);
    } else {
      const sure_vec weighted = sure_times_unless_zero(weight, loss);
      sure_store_real(b->x + i, weighted);
      sum += weighted;
    }
  }
  return sum;
}

static sure_vec run_tile(const job *j, int64_t first, int64_t count, tile *b) {
  const sure_focal_problem *p = j->problem;
  const sure_real gamma = (sure_real)p->gamma;
  read_tile(j, &p->inputs, first, count, b->x);
  if (p->has_classes)
    expand_classes(p, first, count, b);
  else
    read_tile(j, &p->targets, first, count, b->t);
  for (int64_t i = count; i % SURE_LANES; i++) /* Only in the last tile of all. */
    b->weight[i] = 0;
  if (!j->grads) {
    const sure_vec sum =
        gamma == 2 ? compute_tile(p, b, count, false, 2) : compute_tile(p, b, count, false, gamma);
    if (!p->reduces)
      write_tile(j, j->out, first, count, b->x);
    return sum;
  }
  read_tile(j, &j->grads->grad_output, first, count, b->grad);
  const sure_vec nothing =
      gamma == 2 ? compute_tile(p, b, count, true, 2) : compute_tile(p, b, count, true, gamma);
  write_tile(j, &j->grads->inputs, first, count, b->x);
  write_tile(j, &j->grads->targets, first, count, b->t);
  return nothing;
}

static void run_blocks(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job *j = arg;
  tile b = {0};
  for (int i = 0; i < TILE; i++)
    b.weight[i] = 1;
  for (int64_t block = begin; block < end; block++) {
    const int64_t last = sure_min((block + 1) * BLOCK, j->count);
    sure_vec sum = sure_splat(0);
    for (int64_t first = block * BLOCK; first < last; first += TILE)
      sum += run_tile(j, first, sure_min(TILE, last - first), &b);
    if (j->sums)
      j->sums[block] = (double)sure_fold_sum(sum)[0];
  }
}

static sure_status run(sure_context *ctx, const job *j) {
  return sure_parallel_for(ctx, sure_ceil_div(j->count, BLOCK), 12.0 * BLOCK / SURE_LANES,
                           run_blocks, j);
}

static sure_status forward(sure_context *ctx, const sure_focal_problem *p, const sure_tensor *out) {
  job j = {ctx, p, .out = out, .count = sure_numel(&p->inputs)};
  if (!p->reduces)
    return run(ctx, &j);
  const int64_t blocks = sure_ceil_div(j.count, BLOCK);
  SURE_TRY(SURE_SCRATCH(ctx, j.sums, blocks));
  SURE_TRY(run(ctx, &j));
  double total = 0;
  for (int64_t block = 0; block < blocks; block++)
    total += j.sums[block];
  write_tile(&j, out, 0, 1, &(sure_real){(sure_real)(total * p->scale)});
  return SURE_OK;
}

static sure_status backward(sure_context *ctx, const sure_focal_problem *p,
                            const sure_focal_gradients *grads) {
  return run(ctx, &(job){ctx, p, grads, .count = sure_numel(&p->inputs)});
}

const sure_focal_loss_kernels SURE_VARIANT(focal_loss) = {forward, backward};
