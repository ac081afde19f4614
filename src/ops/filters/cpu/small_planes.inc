/* The strategy of upfirdn.c for planes whose rows would fill little of a vector. Each lane has a
 * plane of its own: a task transposes a vector's worth of planes, filters them with the arithmetic
 * of one, and transposes them back. */

enum { SMALL_PLANE = 320 }; /* The most pixels, and outputs: both then stay in the first cache. */

typedef struct {
  const sure_upfirdn_problem *p;
  const sure_elem *input; /* Contiguous. */
  sure_elem *out;
  const sure_real *taps;
  int64_t planes, pixels, outputs;
  sure_fir_taps *along_x; /* For each output of a row. */
  sure_vec *buffers;      /* For each worker, the pixels and then the outputs. */
} small_job;

static bool has_small_planes(const sure_upfirdn_problem *p, int64_t planes) {
  const int64_t pixels = p->y.size * p->x.size;
  return planes >= SURE_LANES && p->x.out <= SURE_LANES * 3 / 4 && pixels > 0 &&
         pixels <= SMALL_PLANE && p->y.out * p->x.out <= SMALL_PLANE;
}

/* Lane i of to[j] = from[i * size + j], for i < planes. It fills whole squares of `to`. */
static void planes_to_lanes(sure_vec *to, const sure_elem *from, int64_t size, int64_t planes) {
  for (int64_t j = 0; j < size; j += SURE_LANES) {
    for (int64_t i = 0; i < SURE_LANES; i++)
      to[j + i] = i < planes
                      ? sure_load_strided(from + i * size + j, 1, sure_min(SURE_LANES, size - j))
                      : sure_splat(0);
    sure_transpose(to + j);
  }
}

static void lanes_to_planes(sure_elem *to, sure_vec *from, int64_t size, int64_t planes) {
  for (int64_t j = 0; j < size; j += SURE_LANES) {
    sure_transpose(from + j);
    for (int64_t i = 0; i < planes; i++)
      sure_store_strided(to + i * size + j, 1, from[j + i], sure_min(SURE_LANES, size - j));
  }
}

static void filter_lanes(const small_job *job, const sure_vec *pixels, sure_vec *out) {
  const sure_fir_axis ay = job->p->y, ax = job->p->x;
  for (int64_t y = 0; y < ay.out; y++, out += ax.out) {
    const sure_fir_taps down = sure_fir_taps_on_image(&ay, y);
    for (int64_t x = 0; x < ax.out; x++) {
      const sure_fir_taps across = job->along_x[x];
      const sure_vec *row = pixels + down.pixel * ax.size + across.pixel;
      const sure_real *taps = job->taps + down.tap * ax.kernel + across.tap;
      sure_vec sum = sure_splat(0);
      for (int64_t r = 0; r < down.count; r++) {
        const sure_real *weights = taps + r * ay.up * ax.kernel;
        const sure_vec *values = row + r * ax.size;
        if (across.count == 4) { /* The usual kernel, away from the edges. */
          sum +=
              sure_fma(sure_splat(weights[0]), values[0], weights[ax.up] * values[1]) +
              sure_fma(sure_splat(weights[2 * ax.up]), values[2], weights[3 * ax.up] * values[3]);
          continue;
        }
        for (int64_t t = 0; t < across.count; t++)
          sum = sure_fma(sure_splat(weights[t * ax.up]), values[t], sum);
      }
      out[x] = sum;
    }
  }
}

SURE_INLINE int64_t small_buffer_size(const small_job *job) {
  return sure_round_up(job->pixels, SURE_LANES) + sure_round_up(job->outputs, SURE_LANES);
}

static void filter_small_planes(const void *arg, int64_t begin, int64_t end, int worker) {
  const small_job *job = arg;
  sure_vec *pixels = job->buffers + worker * small_buffer_size(job);
  sure_vec *out = pixels + sure_round_up(job->pixels, SURE_LANES);
  for (int64_t first = begin * SURE_LANES; first < end * SURE_LANES; first += SURE_LANES) {
    const int64_t planes = sure_min(SURE_LANES, job->planes - first);
    planes_to_lanes(pixels, job->input + first * job->pixels, job->pixels, planes);
    filter_lanes(job, pixels, out);
    lanes_to_planes(job->out + first * job->outputs, out, job->outputs, planes);
  }
}

static sure_status run_on_small_planes(sure_context *ctx, const sure_upfirdn_problem *p,
                                       const sure_real *taps, const sure_tensor *out) {
  sure_tensor input;
  SURE_TRY(sure_pack(ctx, &p->input, p->input.dtype, &input));
  small_job job = {p,
                   input.data,
                   out->data,
                   taps,
                   .planes = out->shape[0] * out->shape[1],
                   .pixels = p->y.size * p->x.size,
                   .outputs = p->y.out * p->x.out};
  SURE_TRY(SURE_SCRATCH(ctx, job.along_x, p->x.out));
  for (int64_t x = 0; x < p->x.out; x++)
    job.along_x[x] = sure_fir_taps_on_image(&p->x, x);
  const int64_t items = sure_ceil_div(job.planes, SURE_LANES);
  const int64_t terms = sure_min(job.pixels, p->y.kernel * p->x.kernel);
  const double item_ns = (double)(2 * small_buffer_size(&job) + job.outputs * terms);
  SURE_TRY(
      SURE_SCRATCH(ctx, job.buffers, sure_workers(ctx, items, item_ns) * small_buffer_size(&job)));
  return sure_parallel_for(ctx, items, item_ns, filter_small_planes, &job);
}
