#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/device.h"
#include "runtime/rows.h"

enum { MAX_TESTS = 256, MAX_BLOCKS = 1 << 16 };

static struct {
  const char *name;
  void (*run)(sure_context *ctx);
} tests[MAX_TESTS];
static int test_count, current;
static sure_context *context;
static uint64_t random_state;

static void *blocks[MAX_BLOCKS];
static int live, live_before_call, allocations, failing_allocation = -1;

void add_test(const char *name, void (*test)(sure_context *ctx)) {
  CHECK(test_count < MAX_TESTS);
  tests[test_count].name = name;
  tests[test_count++].run = test;
}

_Noreturn void fail_test(const char *file, int line, const char *what) {
  printf("%s:%d: %s failed on %s: %s\nlast message: %s\n", file, line, tests[current].name,
         sure_isa(context), what, sure_message(context));
  exit(1);
}

bool mirrored(void) { return sure_find_mirror(); }

sure_status call_operator(int number, sure_context *ctx, const sure_value *values) {
  const sure_binding *binding = &sure_bindings[number];
  return mirrored() ? sure_find_mirror()(binding, ctx, values) : binding->call(ctx, values);
}

/* Fills with a pattern, so that a kernel cannot count on zeros. */
static void *tracked(size_t bytes) {
  CHECK(live < MAX_BLOCKS && posix_memalign(&blocks[live], 64, bytes ? bytes : 1) == 0);
  return memset(blocks[live++], 0x7B, bytes);
}

static void *allocate(void *user, sure_device device, size_t bytes) {
  (void)user, (void)device;
  return allocations++ == failing_allocation ? NULL : tracked(bytes);
}

static void release(void *user, sure_device device, void *memory) {
  (void)user, (void)device;
  int at = live - 1;
  while (at >= 0 && blocks[at] != memory)
    at--;
  CHECK(at >= 0);
  blocks[at] = blocks[--live];
  free(memory);
}

void arm_allocator(int failing) {
  /* Emulation is slow, so it tries only some. */
  failing_allocation = mirrored() && failing > 0 ? failing * failing * failing : failing;
  allocations = 0;
  live_before_call = live;
}

/* A tensor made within a checked call's argument list is no leak of that call. */
static void *test_memory(size_t bytes) {
  live_before_call++;
  return tracked(bytes);
}

bool attempt_succeeded(sure_status status, const char *file, int line) {
  const bool starved = allocations > failing_allocation;
  failing_allocation = -1;
  if (status != (starved ? SURE_NO_MEMORY : SURE_OK))
    fail_test(file, line, starved ? "a failed allocation went unreported" : "the call failed");
  if (starved ? live != live_before_call : context->scratch != NULL)
    fail_test(file, line, "the call leaked memory");
  return !starved;
}

void check_refusal(sure_status status, sure_status expected, const char *words, const char *file,
                   int line) {
  if (status != expected)
    fail_test(file, line, "the call gave another status");
  if (!strstr(sure_message(context), words))
    fail_test(file, line, words);
  if (live != live_before_call)
    fail_test(file, line, "the refused call leaked memory");
}

int64_t count_of(const sure_tensor *t) { return sure_numel(t); }

static void *address_of(const sure_tensor *t, int64_t element) {
  int64_t offset = 0;
  for (int d = t->ndim - 1; d >= 0; element /= t->shape[d--])
    offset += element % t->shape[d] * t->stride[d];
  return (char *)t->data + offset * sure_dtype_size(t->dtype);
}

static const sure_rows_kernels *rows_of(const sure_tensor *t) {
  return SURE_KERNELS(context, rows, t->dtype == SURE_BOOL ? SURE_U8 : t->dtype);
}

double get(const sure_tensor *t, int64_t element) {
  double value;
  rows_of(t)->read(address_of(t, element), 1, 1, SURE_F64, &value);
  return value;
}

void set(const sure_tensor *t, int64_t element, double value) {
  rows_of(t)->write(address_of(t, element), 1, 1, SURE_F64, &value);
}

sure_tensor *zeros(sure_dtype dtype, int ndim, const int64_t *shape) {
  sure_tensor *t = test_memory(sizeof *t);
  *t = sure_view(NULL, dtype, ndim, shape);
  const size_t bytes = (size_t)(count_of(t) * sure_dtype_size(dtype));
  t->data = memset(test_memory(bytes), 0, bytes);
  return t;
}

sure_tensor *tensor_of(sure_dtype dtype, int ndim, const int64_t *shape, const double *values) {
  sure_tensor *t = zeros(dtype, ndim, shape);
  for (int64_t i = 0; i < count_of(t); i++)
    set(t, i, values[i]);
  return t;
}

sure_tensor *uniform(sure_dtype dtype, int ndim, const int64_t *shape, double low, double high) {
  sure_tensor *t = zeros(dtype, ndim, shape);
  for (int64_t i = 0, count = count_of(t); i < count; i++) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    const double value = low + (high - low) * (double)(random_state >> 11) * 0x1p-53;
    set(t, i, sure_dtype_in(dtype, SURE_FLOATS) ? value : floor(value));
  }
  return t;
}

sure_tensor *scrambled(const sure_tensor *t) {
  sure_tensor *copy = test_memory(sizeof *copy);
  *copy = *t;
  int64_t stride = 2;
  for (int d = 0; d < t->ndim; stride *= sure_max(t->shape[d++], 1))
    copy->stride[d] = stride;
  copy->data = test_memory((size_t)(stride * sure_dtype_size(t->dtype)));
  for (int64_t i = 0, count = count_of(t); i < count; i++)
    memcpy(address_of(copy, i), address_of(t, i), (size_t)sure_dtype_size(t->dtype));
  return copy;
}

static bool is_close(double a, double b, double tolerance) {
  return a == b || fabs(a - b) <= tolerance || (isnan(a) && isnan(b));
}

void add_to(const sure_tensor *t, int64_t element, double value) {
  set(t, element, get(t, element) + value);
}

double dot(const sure_tensor *a, const sure_tensor *b) {
  double sum = 0;
  for (int64_t i = 0; i < count_of(a); i++)
    sum += get(a, i) * get(b, i);
  return sum;
}

bool all_close(const sure_tensor *a, const sure_tensor *b, double tolerance) {
  bool same = sure_has_shape(a, b->ndim, b->shape);
  for (int64_t i = 0, count = count_of(a); same && i < count; i++)
    same = is_close(get(a, i), get(b, i), tolerance);
  return same;
}

void check_values(const sure_tensor *t, double tolerance, const double *values, size_t count,
                  const char *file, int line) {
  if (count_of(t) != (int64_t)count)
    fail_test(file, line, "the tensor has another number of elements");
  for (int64_t i = 0; i < count_of(t); i++) {
    if (!is_close(get(t, i), values[i], tolerance)) {
      printf("element %d is %.17g, not %.17g\n", (int)i, get(t, i), values[i]);
      fail_test(file, line, "the tensor has other values");
    }
  }
}

int main(void) {
  int passed = 0;
  if (getenv("SUREOPS_CUDA_LIBRARY") && !mirrored()) {
    printf("SUREOPS_CUDA_LIBRARY names no library with a mirror\n");
    return 1;
  }
  for (int isa = 0; sure_available_isa(isa) && !(isa > 0 && mirrored()); isa++) {
    for (current = 0; current < test_count; current++, passed++) {
      context = sure_context_create();
      CHECK(context && sure_set_isa(context, sure_available_isa(isa)) == SURE_OK);
      sure_set_threads(context, 3);
      sure_set_allocator(context, &(sure_allocator){.allocate = allocate, .release = release});
      random_state = 1;
      tests[current].run(context);
      sure_context_destroy(context);
      while (live > 0)
        free(blocks[--live]);
    }
  }
  printf("%d passed, 0 failed\n", passed);
  return passed == 0;
}
