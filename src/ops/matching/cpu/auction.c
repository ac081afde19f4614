/* Bertsekas' auction on the CPU, in its Jacobi form. All bids of a round, in every cloud, are found
 * in parallel, each by a vector scan. One thread then settles them, which costs far less. */
#include "ops/matching/cpu/distances.inc"

typedef struct {
  int64_t bidder, object; /* Rows of the whole batch. */
  sure_real offer;
} bid;

typedef struct {
  sure_cloud_pairs p;
  columns y;
  int64_t stride;   /* n, in whole vectors. */
  sure_real *price; /* [clouds][stride], infinite for padding. */
  sure_real eps;
  bid *bids;
  int64_t *owner, *highest; /* For each object: a bidder, and a position in `bids`; or -1. */
  int32_t *assignment;
  sure_real *distance;
} auction;

SURE_INLINE probe probe_row(const auction *job, int64_t row) {
  const sure_cloud_pairs *p = &job->p;
  return probe_of(job->y, row / p->n * p->n, (const sure_real *)p->x + row * p->width);
}

static void find_bids(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const auction *job = arg;
  for (bid *mine = job->bids + begin; mine < job->bids + end; mine++) {
    const int64_t b = mine->bidder / job->p.n, n = sure_length_x(&job->p, b);
    const sure_real *price = job->price + b * job->stride;
    const probe from = probe_row(job, mine->bidder);
    sure_vec best = sure_splat(SURE_REAL_TOP), second = best;
    sure_ivec start = {0};
    for (int64_t j = 0; j < n; j += SURE_LANES) {
      const sure_vec cost = sure_sqrt(d2_at(&from, j)) + sure_load_real(price + j);
      start = sure_select_int(sure_lt(cost, best), sure_splat_int((sure_int)j), start);
      second = sure_vmin(sure_vmax(best, cost), second);
      best = sure_vmin(cost, best);
    }
    const sure_vec least = sure_fold_min(best);
    const sure_ivec index = start + sure_iota();
    const sure_ivec choice =
        sure_fold_min_int(sure_select_int(sure_eq(best, least), index, sure_splat_int(INT32_MAX)));
    const sure_vec next = sure_fold_min(sure_select(sure_eq_int(index, choice), second, best));
    mine->object = b * job->p.n + sure_min(choice[0], n - 1);
    mine->offer = (next[0] > least[0] ? next[0] - least[0] : 0) + job->eps;
  }
}

SURE_INLINE bool outbids(const bid *a, const bid *b) {
  return a->offer > b->offer || (a->offer == b->offer && a->bidder < b->bidder);
}

/* Leaves the losers and the evicted as the next round's bidders, and returns their number. */
static int64_t settle(const auction *job, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    int64_t *highest = &job->highest[job->bids[i].object];
    if (*highest < 0 || outbids(&job->bids[i], &job->bids[*highest]))
      *highest = i;
  }
  int64_t left = 0;
  for (int64_t i = 0; i < count; i++) {
    const bid mine = job->bids[i];
    int64_t next = mine.bidder;
    if (job->highest[mine.object] == i) {
      const int64_t b = mine.object / job->p.n, j = mine.object % job->p.n;
      next = job->owner[mine.object];
      job->owner[mine.object] = mine.bidder;
      job->highest[mine.object] = -1;
      job->assignment[mine.bidder] = (int32_t)j;
      job->price[b * job->stride + j] += mine.offer;
    }
    if (next >= 0)
      job->bids[left++].bidder = next;
  }
  return left;
}

static void measure_partners(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const auction *job = arg;
  for (int64_t row = begin; row < end; row++) {
    const probe from = probe_row(job, row);
    job->distance[row] = job->assignment[row] < 0 ? 0 : d2_at(&from, job->assignment[row])[0];
  }
}

/* Returns the number of bidders. */
static int64_t open_auction(const auction *job) {
  int64_t count = 0;
  for (int64_t b = 0; b < job->p.clouds; b++) {
    const int64_t n = sure_length_x(&job->p, b);
    for (int64_t i = 0; i < job->stride; i++)
      job->price[b * job->stride + i] = i < n ? 0 : SURE_REAL_TOP;
    for (int64_t i = 0, row = b * job->p.n; i < job->p.n; i++, row++) {
      job->owner[row] = job->highest[row] = job->assignment[row] = -1;
      if (i < n)
        job->bids[count++].bidder = row;
    }
  }
  return count;
}

static sure_status assign(sure_context *ctx, const sure_cloud_pairs *p, double eps, int64_t rounds,
                          void *distance, int32_t *assignment) {
  const int64_t rows = p->clouds * p->n;
  auction job = {.p = *p,
                 .stride = sure_round_up(p->n, SURE_LANES),
                 .eps = (sure_real)eps,
                 .assignment = assignment,
                 .distance = distance};
  SURE_TRY(to_columns(ctx, p->y, rows, p->width, &job.y));
  SURE_TRY(SURE_SCRATCH(ctx, job.price, p->clouds * job.stride));
  SURE_TRY(SURE_SCRATCH(ctx, job.bids, rows));
  SURE_TRY(SURE_SCRATCH(ctx, job.owner, rows));
  SURE_TRY(SURE_SCRATCH(ctx, job.highest, rows));
  const double bid_ns = 30 + (double)(job.stride * (p->width + 2)) / SURE_LANES;
  for (int64_t count = open_auction(&job); count > 0; count = settle(&job, count)) {
    SURE_TRY(sure_poll(ctx));
    SURE_TRY(sure_parallel_for(ctx, count, bid_ns, find_bids, &job));
    if (--rounds > 0)
      continue;
    for (int64_t i = 0; i < count; i++)
      assignment[job.bids[i].bidder] = (int32_t)(job.bids[i].object % p->n);
    break;
  }
  return sure_parallel_for(ctx, rows, 10 + (double)p->width, measure_partners, &job);
}

const sure_auction_kernels SURE_VARIANT(auction) = {.assign = assign};
