/* Views, checks, messages, memory and threads, through their internal headers. */
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/shapes.h"
#include "check/values.h"
#include "harness.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

static sure_status copy(sure_context *ctx, const sure_tensor *from, sure_dtype dtype,
                        sure_tensor *to) {
  SURE_BEGIN(ctx, "copy");
  SURE_TRY(sure_check_input(ctx, "from", from, SURE_ANY_RANK, SURE_REALS));
  SURE_TRY(sure_output(ctx, "to", to, dtype, from->ndim, from->shape));
  sure_tensor packed, staged;
  SURE_TRY(sure_pack(ctx, from, dtype, &packed));
  SURE_TRY(sure_stage(ctx, to, dtype, &staged));
  SURE_TRY(sure_copy(ctx, &staged, &packed));
  return sure_unstage(ctx, to, &staged);
}

TEST(copies_convert_between_all_dtypes_and_layouts) {
  for (sure_dtype from = SURE_U8; from <= SURE_F64; from++) {
    const sure_tensor *values = uniform(SURE_I64, SHAPE(3, 70), 0, 100);
    sure_tensor source = {0};
    CHECK_OK(copy(ctx, values, from, &source));
    for (sure_dtype to = SURE_U8; to <= SURE_F64; to++) {
      sure_tensor *result = scrambled(zeros(to, SHAPE(3, 70)));
      CHECK_OK(copy(ctx, to % 2 ? &source : scrambled(&source), to, result));
      CHECK(all_close(result, values, 0));
    }
  }
}

TEST(floats_saturate_as_integers) {
  sure_tensor whole = {0};
  CHECK_OK(copy(ctx, TENSOR(SURE_F32, SHAPE(4), -2.7, NAN, 1e30, -INFINITY), SURE_I64, &whole));
  CHECK_VALUES(&whole, 0, -2, 0, 0x1p63, -0x1p63);
}

TEST(unsound_views_are_refused) {
  sure_tensor out = {0}, good = *zeros(SURE_F32, SHAPE(2, 3)), bad = good;
  CHECK_REFUSED(copy(ctx, NULL, SURE_F32, &out), SURE_BAD_VALUE, "copy: from is needed");
  CHECK_REFUSED(copy(ctx, &good, SURE_F32, NULL), SURE_BAD_VALUE, "to is needed");
  bad.data = NULL;
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_BAD_LAYOUT, "NULL");
  bad.data = (char *)good.data + 2;
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_BAD_LAYOUT, "multiple of 4");
  bad = good, bad.shape[1] = -3;
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_BAD_SHAPE, "(2, -3)");
  bad = good, bad.stride[0] = INT64_MIN;
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_TOO_LARGE, "2^56");
  bad = good, bad.shape[0] = bad.shape[1] = INT64_C(1) << 40;
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_TOO_LARGE, "2^56");
  bad = sure_view(good.data, SURE_F32, 9, good.shape);
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_BAD_SHAPE, "9 dimensions");
  bad = good, bad.dtype = SURE_DTYPE_COUNT;
  CHECK_REFUSED(copy(ctx, &bad, SURE_F32, &out), SURE_BAD_DTYPE, "no known dtype");
  bad = *zeros(SURE_F32, SHAPE(2, 3)), bad.device = (sure_device){SURE_CUDA, 1};
  CHECK_REFUSED(copy(ctx, &good, SURE_F32, &bad), SURE_BAD_DEVICE,
                "to is on cuda:1, but from is on cpu");
  CHECK_REFUSED(copy(ctx, &good, SURE_F32, &good), SURE_BAD_LAYOUT, "to overlaps from");
  CHECK(copy(NULL, &good, SURE_F32, &out) == SURE_BAD_VALUE && strstr(sure_message(NULL), "NULL"));
}

TEST(messages_use_the_callers_names) {
  sure_tensor out = {0};
  sure_set_caller(ctx, "clone fro=no from=source to=target");
  CHECK_REFUSED(copy(ctx, NULL, SURE_F32, &out), SURE_BAD_VALUE, "clone: source is needed");
  CHECK_OK(copy(ctx, zeros(SURE_F32, SHAPE(1)), SURE_F32, &out));
  CHECK(!*sure_message(ctx));
  sure_set_caller(ctx, NULL);
  CHECK_REFUSED(sure_set_isa(ctx, "mmx"), SURE_UNSUPPORTED, "'mmx'");
}

TEST(the_memory_limit_holds) {
  sure_tensor out = {0};
  const sure_tensor *values = zeros(SURE_F32, SHAPE(1000));
  sure_set_memory_limit(ctx, 5000);
  CHECK_REFUSED(copy(ctx, values, SURE_F64, &out), SURE_TOO_LARGE,
                "with from of shape (1000,), to needs 8 kB, but the memory limit is 5 kB");
  CHECK_OK(copy(ctx, values, SURE_F32, &out));
}

TEST(the_default_allocator_serves_results) {
  sure_context *plain = sure_context_create();
  sure_tensor out = {0};
  CHECK(copy(plain, TENSOR(SURE_I8, SHAPE(2), -1, 2), SURE_F64, &out) == SURE_OK);
  CHECK_VALUES(&out, 0, -1, 2);
  sure_free(plain, &out);
  CHECK(!out.data && out.dtype == SURE_NO_DTYPE);
  sure_context_destroy(plain);
}

static void mark_bytes(const sure_tensor *t, const char *base, int *marks) {
  const int64_t size = sure_dtype_size(t->dtype);
  for (int64_t i = 0; i < t->shape[0]; i++)
    for (int64_t j = 0; j < t->shape[1] * size; j++)
      marks[(char *)t->data - base + (i * t->stride[0] + j / size * t->stride[1]) * size +
            j % size]++;
}

TEST(overlap_agrees_with_marking_every_byte) {
  enum { TRIALS = 2000, BYTES = 512 };
  static char memory[BYTES];
  const sure_tensor *dice = uniform(SURE_I32, SHAPE(TRIALS, 2, 6), 0, 660);
  const int32_t *die = dice->data;
  for (int trial = 0; trial < TRIALS; trial++) {
    sure_tensor views[2];
    int marks[2][BYTES] = {{0}};
    for (int v = 0; v < 2; v++, die += 6) {
      views[v] = (sure_tensor){.data = memory + 240 + die[0] % 10 * 4,
                               .dtype = die[1] % 2 ? SURE_I16 : SURE_I32,
                               .ndim = 2,
                               .shape = {die[2] % 4, 1 + die[3] % 3},
                               .stride = {die[4] % 22 - 11, die[5] % 11 - 5}};
      mark_bytes(&views[v], memory, marks[v]);
    }
    bool shared = false, repeated = false;
    for (int i = 0; i < BYTES; i++) {
      shared |= marks[0][i] && marks[1][i];
      repeated |= marks[0][i] > 1;
    }
    CHECK(sure_overlap(&views[0], &views[1]) == shared);
    CHECK(!repeated || sure_overlaps_itself(&views[0]));
  }
}

static sure_status check_floats(sure_context *ctx, const sure_tensor *x, bool finite) {
  SURE_BEGIN(ctx, "check");
  SURE_TRY(sure_check_input(ctx, "x", x, 2, SURE_REALS));
  return finite ? sure_check_finite(ctx, "x", x) : sure_check_not_nan(ctx, "x", x);
}

TEST(the_first_special_value_is_named) {
  for (sure_dtype dtype = SURE_F16; dtype <= SURE_F64; dtype++) {
    const sure_tensor *x = zeros(dtype, SHAPE(dtype == SURE_F32 ? 70000 : 7000, 3));
    CHECK_OK(check_floats(ctx, x, true));
    set(x, 6001 * 3 + 2, -INFINITY);
    CHECK_OK(check_floats(ctx, x, false));
    set(x, count_of(x) - 1, NAN);
    CHECK_REFUSED(check_floats(ctx, x, true), SURE_BAD_VALUE,
                  "x[6001, 2] is -inf; its values must be finite");
    CHECK_REFUSED(check_floats(ctx, scrambled(x), false), SURE_BAD_VALUE, "999, 2] is nan");
  }
}

typedef struct {
  sure_context *ctx;
  int *visits;
  int workers;
} visit_job;

static void visit(const void *arg, int64_t begin, int64_t end, int worker) {
  const visit_job *job = arg;
  CHECK(worker >= 0 && worker < job->workers);
  for (int64_t i = begin; i < end; i++)
    job->visits[i]++;
}

static sure_status visit_all(sure_context *ctx, int64_t count, double item_ns) {
  SURE_BEGIN(ctx, "visit");
  const visit_job job = {ctx, zeros(SURE_I32, SHAPE(count))->data,
                         sure_workers(ctx, count, item_ns)};
  SURE_TRY(sure_parallel_for(ctx, count, item_ns, visit, &job));
  for (int64_t i = 0; i < count; i++)
    CHECK(job.visits[i] == 1);
  return SURE_OK;
}

static void launch_alone(void *user, int threads, void (*work)(void *), void *arg) {
  *(int *)user = threads;
  work(arg);
}

TEST(each_item_is_visited_once) {
  for (int threads = 1; threads < 9; threads += 3) {
    sure_set_threads(ctx, threads);
    for (int64_t count = 0; count < 100000; count = count * 9 + 1)
      CHECK(visit_all(ctx, count, 0) == SURE_OK && visit_all(ctx, count, 1e5) == SURE_OK);
  }
  int asked = 0;
  sure_set_launcher(ctx, launch_alone, &asked);
  CHECK(visit_all(ctx, 100, 1e5) == SURE_OK && asked == 7);
}

/* Sanitizers and emulators do not follow threads that start after a fork. */
#if defined(__x86_64__) && !defined(SURE_SANITIZED)
TEST(a_forked_child_gets_new_threads) {
  CHECK(visit_all(ctx, 100, 1e5) == SURE_OK);
  const pid_t child = fork();
  if (child == 0)
    _exit(visit_all(ctx, 100, 1e5) != SURE_OK);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}
#endif

static bool stop_on_second_poll(void *user) { return ++*(int *)user == 2; }

/* The calling thread runs out of work at once, and must go on polling for the others. */
static void wait_for_cancellation(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end;
  const visit_job *job = arg;
  if (worker > 0)
    __atomic_store_n(job->visits, 1, __ATOMIC_RELAXED);
  while (!sure_cancelled(job->ctx, worker) &&
         (worker > 0 || !__atomic_load_n(job->visits, __ATOMIC_RELAXED)))
    usleep(100);
}

static sure_status run_forever(sure_context *ctx, sure_tensor *out) {
  SURE_BEGIN(ctx, "forever");
  SURE_TRY(sure_output(ctx, "out", out, SURE_F32, SHAPE(3)));
  int started = 0;
  return sure_parallel_for(ctx, 2, 1e9, wait_for_cancellation, &(visit_job){ctx, &started, 0});
}

TEST(a_poll_cancels_and_the_next_call_works) {
  for (int threads = 1; threads <= 2; threads++) {
    int polls = 0;
    sure_tensor out = {0};
    sure_set_threads(ctx, threads);
    sure_set_poll(ctx, stop_on_second_poll, &polls);
    CHECK_REFUSED(run_forever(ctx, &out), SURE_CANCELLED, "forever: the call was cancelled");
    CHECK(polls == 2 && !out.data);
    CHECK(visit_all(ctx, 100, 1e5) == SURE_OK);
  }
}
