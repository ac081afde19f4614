/* Under the shim: the shared device code against plain loops, and planted faults that the shim
 * must catch. */
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "cuda/backend.cuh"
#include "cuda/packs.cuh"
#include "simt.h"

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0                                                                           \
               : (printf("line %d: %s\n%s\n", __LINE__, #condition, context.message), exit(1)))
#define OK(call) CHECK((call) == SURE_OK)

using namespace sure;

namespace {

sure_context context, *const ctx = &context;
std::mt19937_64 draw;

template <class T> T *sent(const std::vector<T> &values) {
  const T *array;
  OK(upload(ctx, &array, values.data(), (int64_t)values.size()));
  return const_cast<T *>(array);
}

template <class T> std::vector<T> fetched(const T *array, size_t count) {
  std::vector<T> values(count);
  OK(download(ctx, values.data(), array, (int64_t)count));
  return values;
}

void test_sums_and_sorts(size_t count, int bits) {
  std::vector<uint64_t> keys(count);
  std::generate(keys.begin(), keys.end(), [=] { return draw() >> (64 - bits); });
  std::vector<int64_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  std::stable_sort(expected.begin(), expected.end(),
                   [&](auto a, auto b) { return keys[a] < keys[b]; });
  const int64_t *order;
  uint64_t *sorted = sent(keys);
  OK(sort_keys(ctx, sorted, (int64_t)count, UINT64_MAX >> (64 - bits), &order));
  std::sort(keys.begin(), keys.end());
  CHECK(fetched(order, count) == expected && fetched(sorted, count) == keys);
  OK(sort_keys(ctx, sorted, (int64_t)count, UINT64_MAX >> (64 - bits), &order));
  std::sort(expected.begin(), expected.end());
  CHECK(fetched(order, count) == expected && fetched(sorted, count) == keys);

  expected.push_back(0);
  int64_t *sums = sent(expected);
  OK(exclusive_sum(ctx, sums, (int64_t)count));
  std::exclusive_scan(expected.begin(), expected.end(), expected.begin(), INT64_C(0));
  CHECK(fetched(sums, count + 1) == expected);
}

void test_groups_and_searches() {
  const int64_t *offsets, *order;
  uint64_t *keys = sent<uint64_t>({2, 3, 0, 2});
  OK(group_by_key(ctx, keys, 4, 3, &offsets, &order));
  CHECK((fetched(offsets, 4) == std::vector<int64_t>{0, 1, 1, 3}));
  CHECK((fetched(order, 3) == std::vector<int64_t>{2, 0, 3}));
  int64_t first;
  OK(find_first(ctx, 4, &first, [=](int64_t i) { return keys[i] == 2; }));
  CHECK(first == 1);
}

/* Small integers, which every dtype holds exactly. The last two axes may be swapped in memory. */
sure_tensor matrices(int64_t rows, int64_t columns, sure_dtype dtype, bool swapped,
                     std::vector<double> *values) {
  const int64_t shape[] = {2, rows, columns};
  values->resize((size_t)(2 * rows * columns));
  std::generate(values->begin(), values->end(), [] { return (double)(draw() % 3) - 1; });
  const sure_tensor host = sure_view(values->data(), SURE_F64, 3, shape);
  sure_tensor t;
  OK(sure_scratch_tensor(ctx, dtype, 3, shape, &t));
  t.stride[1] = swapped ? 1 : columns;
  t.stride[2] = swapped ? rows : 1;
  OK(sure_copy(ctx, &t, &host));
  return t;
}

bool holds(const sure_tensor &t, sure_dtype via, const std::vector<double> &expected) {
  std::vector<double> values(expected.size());
  const sure_tensor host = sure_view(values.data(), SURE_F64, 3, t.shape);
  sure_tensor packed;
  OK(sure_pack(ctx, &t, via, &packed));
  OK(sure_copy(ctx, &host, &packed));
  return values == expected;
}

void test_products_and_copies(sure_dtype dtype, bool accumulate) {
  constexpr size_t M = 67, K = 19, N = 35;
  std::vector<double> a, b, c;
  const sure_tensor left = matrices(M, K, dtype, accumulate, &a);
  const sure_tensor right = matrices(K, N, dtype, !accumulate, &b);
  const sure_tensor out = matrices(M, N, dtype, true, &c);
  OK(multiply(ctx, out, left, right, accumulate));
  for (size_t i = 0; i < c.size(); i++) {
    c[i] *= accumulate;
    for (size_t k = 0; k < K; k++)
      c[i] += a[i / N * K + k] * b[(i / N / M * K + k) * N + i % N];
  }
  CHECK(holds(out, SURE_F32, c) && holds(out, SURE_I8, c));
  OK(sure_zero(ctx, &out));
  CHECK(holds(out, dtype, std::vector<double>(c.size())));
}

/* These tests are all one call, which must go on after a fault. */
void reopen_gate() { ctx->gpu->first_launch = ctx->gpu->next_launch; }

void test_float_checks() {
  const int64_t shape[] = {2, 2};
  sure_tensor t = sure_view(sent<float>({1, -INFINITY, NAN, 4}), SURE_F32, 2, shape);
  t.device = ctx->device;
  OK(sure_check_finite(ctx, "x", &t));
  CHECK(sure_await_checks(ctx) && strstr(ctx->message, "x[0, 1] is -inf"));
  reopen_gate();
  OK(sure_check_not_nan(ctx, "x", &t));
  CHECK(sure_await_checks(ctx) && strstr(ctx->message, "x[1, 0] is nan"));
  reopen_gate();
}

sure_status refuse_odd(sure_context *context_of_call, const fault_details &found) {
  return sure_fail(context_of_call, SURE_BAD_VALUE, "odd at %" PRId64, found.integers[0]);
}

void test_own_and_fused_checks() {
  constexpr int64_t COUNT = 5000;
  std::vector<int64_t> values(COUNT, 2);
  values[4000] = values[3000] = 3;
  const int64_t *array = sent(values);
  int *written = sent<int>({0});
  OK(check_each(
      ctx, COUNT, refuse_odd, [=](int64_t i) { return array[i] % 2 != 0; },
      [](int64_t i) { return fault_details{{i}, {}}; }));
  OK(fill(ctx, written, 1, 1));
  CHECK(sure_await_checks(ctx) && strstr(ctx->message, "odd at 3000"));
  reopen_gate();

  sure_tensor t = sure_view(array, SURE_I64, 1, &COUNT);
  t.device = ctx->device;
  for (const int64_t greatest : {2, 3}) {
    const sure_index_rule rule = {0, greatest};
    const int64_t launches = simt_control.launches;
    OK(sure_check_indices(ctx, "x", &t, &rule, nullptr));
    OK(for_each_block_checking(ctx, 1, [=](int64_t, const fault_recorder &) {
      if (threadIdx.x == 0)
        *written = 1;
    }));
    CHECK((sure_await_checks(ctx) == SURE_OK) == (greatest == 3));
    CHECK(simt_control.launches == launches + 1);
    CHECK(greatest == 3 || strstr(ctx->message, "x[3000] is 3"));
    reopen_gate();
    CHECK(fetched(written, 1)[0] == (greatest == 3));
  }
}

template <class T> sure_status test_packs(int64_t count) {
  constexpr int N = PACK<T>;
  std::vector<real_of<T>> values((size_t)count);
  std::iota(values.begin(), values.end(), (real_of<T>)-9);
  real_of<T> *sums = sent(values);
  T *stored, *copy;
  OK(scratch(ctx, &stored, count));
  OK(scratch(ctx, &copy, count));
  CHECK(splits_into_packs<N>(stored, count) && !splits_into_packs<N>(stored + 1, count));
  OK(for_each(ctx, count, [=](int64_t i) { stored[i] = narrow<T>(sums[i]); }));
  OK(for_each(ctx, count / N,
              [=](int64_t i) { store_pack<N>(copy + i * N, load_pack<N>(stored + i * N)); }));
  OK(for_each(ctx, count / N,
              [=](int64_t i) { atomic_add_pack(sums + i * N, load_pack<N>(copy + i * N)); }));
  for (auto &value : values)
    value *= 2;
  CHECK(fetched(sums, (size_t)count) == values);
  return SURE_OK;
}

/* A block too large for the arena, with the default allocator. */
void test_freeing_does_not_wait() {
  const int64_t waits = simt_control.waits, allocations = simt_control.allocations;
  {
    SURE_SCRATCH_SCOPE(ctx);
    char *block;
    OK(scratch(ctx, &block, 1 << 25));
  }
  CHECK(simt_control.waits == waits && simt_control.allocations == allocations + 1);
}

void test_dividers() {
  for (const int by : {1, 2, 3, 7, 64, 1000, 65537, (1 << 30) + 1, INT32_MAX})
    for (const int n : {0, 1, by - 1, by, (int)(draw() >> 33), INT32_MAX})
      CHECK(divider(by).quotient(n) == n / by && divider(by).remainder(n) == n % by);
}

/* A child runs the kernel, since some faults end the process. */
template <class Body> void expect_caught(const char *words, Body body, bool on_host = false) {
  int ends[2], status;
  CHECK(pipe(ends) == 0);
  if (fork() == 0) {
    dup2(ends[1], STDERR_FILENO);
    if (on_host)
      body(0);
    _exit(for_each_block(ctx, 2, body) != SURE_OK);
  }
  close(ends[1]);
  std::string said;
  for (char letter; read(ends[0], &letter, 1) == 1;)
    said += letter;
  if (wait(&status) < 0 || status == 0 || said.find(words) == said.npos) {
    printf("the shim should have said '%s', but said '%s'\n", words, said.c_str());
    exit(1);
  }
}

void test_planted_faults() {
  const bool has_hooks = !__asan_poison_memory_region;
  int *array, on_host = 0, *host = &on_host;
  OK(scratch(ctx, &array, BLOCK));
  expect_caught(has_hooks ? "a write out of bounds" : "AddressSanitizer",
                [=](int64_t) { array[threadIdx.x + 1] = 1; });
  expect_caught("host code touched device memory", [=](int64_t) { *array = 1; }, true);
  expect_caught("never reach", [](int64_t) {
    if (threadIdx.x > 0)
      __syncthreads();
  });
  expect_caught("never reach", [](int64_t) {
    if (lane_id() < 16)
      ballot(true);
  });
  if (!has_hooks)
    return;
  expect_caught("a barrier is missing", [=](int64_t) {
    __shared__ int values[BLOCK];
    values[threadIdx.x] = 0;
    __syncthreads();
    values[threadIdx.x] = (int)threadIdx.x;
    array[threadIdx.x] = values[threadIdx.x ^ 1];
  });
  expect_caught("uninitialised shared", [=](int64_t block) {
    __shared__ int values[2];
    if (threadIdx.x == 0)
      values[block] = 1;
    __syncthreads();
    array[threadIdx.x] = values[1 - block];
  });
  expect_caught("uninitialised device", [=](int64_t) { array[threadIdx.x]++; });
  OK(for_each(ctx, BLOCK, [=](int64_t i) { array[i] = 0; }));
  expect_caught("a race on global memory", [=](int64_t) { array[threadIdx.x]++; });
  expect_caught("two threads write different values", [=](int64_t block) {
    if (block == 0)
      array[threadIdx.x / 2] = (int)threadIdx.x;
  });
  expect_caught("a race on global memory", [=](int64_t block) {
    if (block == 0 && threadIdx.x == 0)
      *array = 0;
    atomicAdd(array, 1);
  });
  OK(for_each(ctx, BLOCK, [=](int64_t) { *array = 7; })); /* A flag is no race. */
  expect_caught("touched host memory", [=](int64_t) { *array = *host; });
}

} // namespace

int main() {
  sure_context_init(ctx);
  SURE_BEGIN(ctx, "test");
  ctx->backend = &sure_cuda_backend;
  ctx->device = {SURE_CUDA, 1};
  CHECK(!ctx->backend->why_unusable(1));
  OK(ctx->backend->enter(ctx));
  for (const size_t count : {0, 1, 300, 2048, 2049, 20000})
    for (const int bits : {1, 11, count < 10000 ? 64 : 17})
      test_sums_and_sorts(count, bits);
  test_groups_and_searches();
  for (const sure_dtype dtype : {SURE_F16, SURE_BF16, SURE_F32, SURE_F64})
    test_products_and_copies(dtype, dtype == SURE_F16 || dtype == SURE_F64);
  test_float_checks();
  test_own_and_fused_checks();
  for (const sure_dtype dtype : {SURE_F16, SURE_BF16, SURE_F32, SURE_F64})
    OK(SURE_BY_STORED_FLOAT(dtype, test_packs, 64));
  test_dividers();
  test_freeing_does_not_wait();
  test_planted_faults();
  printf("the device code passed, and the planted faults were caught\n");
}
