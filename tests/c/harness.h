/* A test program is a list of TEST()s. Each runs once per instruction set, with a fresh `ctx` of
 * three threads whose allocator counts, and can fail on demand. */
#ifndef SURE_TESTS_HARNESS_H
#define SURE_TESTS_HARNESS_H

#include "bindings/table.h"

/* Whether operators run on CUDA kernels, real or emulated (docs/cuda.md). The tests then run once.
 */
bool mirrored(void);

/* routes.h turns each call of an operator into this. */
sure_status call_operator(int number, sure_context *ctx, const sure_value *values);
#include "routes.h"

#define TEST(name)                                                                                 \
  static void name(sure_context *ctx);                                                             \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); }             \
  static void name(sure_context *ctx __attribute__((unused)))

/* Failed checks end the program. */
#define CHECK(condition) ((condition) ? (void)0 : fail_test(__FILE__, __LINE__, #condition))

/* The call succeeds. Before that, each of its allocations is made to fail in turn, which must give
 * SURE_NO_MEMORY and leak nothing. Results that it allocates are released when the test ends. */
#define CHECK_OK(call)                                                                             \
  for (int attempt = 0; arm_allocator(attempt), !attempt_succeeded(call, __FILE__, __LINE__);)     \
  attempt++

/* The call fails with `status`, says `words`, and leaks nothing. */
#define CHECK_REFUSED(call, status, words)                                                         \
  (arm_allocator(-1), check_refusal(call, status, words, __FILE__, __LINE__))

/* Every element of `tensor`, in row-major order, is within `tolerance` of the listed value. */
#define CHECK_VALUES(tensor, tolerance, ...)                                                       \
  check_values(tensor, tolerance, (const double[]){__VA_ARGS__},                                   \
               sizeof((const double[]){__VA_ARGS__}) / sizeof(double), __FILE__, __LINE__)

/* The two arguments `ndim, shape`. */
#define SHAPE(...)                                                                                 \
  (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[]) { __VA_ARGS__ }

/* A contiguous tensor of the listed values: TENSOR(SURE_F32, SHAPE(2, 2), 1, 2, 3, 4). */
#define TENSOR(dtype, shape, ...) tensor_of(dtype, shape, (const double[]){__VA_ARGS__})

/* These tensors live until the test ends. */
sure_tensor *tensor_of(sure_dtype dtype, int ndim, const int64_t *shape, const double *values);
sure_tensor *zeros(sure_dtype dtype, int ndim, const int64_t *shape);
/* Uniform in [low, high), from a generator that restarts with each test. */
sure_tensor *uniform(sure_dtype dtype, int ndim, const int64_t *shape, double low, double high);
/* The same values, with reversed axes order in memory and gaps between elements. */
sure_tensor *scrambled(const sure_tensor *t);

/* Elements by their row-major number, whatever the strides. Not for complex tensors. */
int64_t count_of(const sure_tensor *t);
double get(const sure_tensor *t, int64_t element);
void set(const sure_tensor *t, int64_t element, double value);
void add_to(const sure_tensor *t, int64_t element, double value);
/* The sum of the products of two tensors' elements. */
double dot(const sure_tensor *a, const sure_tensor *b);

/* Whether two tensors have one shape and agree within `tolerance`. NaN equals NaN. */
bool all_close(const sure_tensor *a, const sure_tensor *b, double tolerance);

/* For the macros. */
void add_test(const char *name, void (*test)(sure_context *ctx));
_Noreturn void fail_test(const char *file, int line, const char *what);
void arm_allocator(int failing);
bool attempt_succeeded(sure_status status, const char *file, int line);
void check_refusal(sure_status status, sure_status expected, const char *words, const char *file,
                   int line);
void check_values(const sure_tensor *t, double tolerance, const double *values, size_t count,
                  const char *file, int line);

#endif
