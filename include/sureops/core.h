/* Tensors, contexts and errors.
 *
 * Every operator takes a context and returns a status. It never aborts or prints,
 * and shares no state with other contexts.
 *
 * Inputs (`const sure_tensor *`) may have any strides and are never written.
 *
 * Results (`sure_tensor *`) come in two ways:
 *   - Pass a zeroed struct, and the operator allocates a contiguous result once the
 *     input has passed its checks. Release it with sure_free().
 *   - Pass a view of the right dtype and shape, with any strides, and the operator
 *     fills it. It may overlap neither itself nor another argument.
 * A refused call leaves a view as it was and a zeroed struct zeroed. A cancelled one
 * may leave a view partly written, as may a backward pass that runs out of memory. */
#ifndef SUREOPS_CORE_H
#define SUREOPS_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SURE_API extern "C" __attribute__((visibility("default")))
#else
#define SURE_API __attribute__((visibility("default")))
#endif

#define SURE_VERSION "0.1.0"
#define SURE_MAX_DIMS 8

typedef enum sure_status {
  SURE_OK = 0,
  SURE_BAD_SHAPE,
  SURE_BAD_DTYPE,
  SURE_BAD_DEVICE,
  SURE_BAD_LAYOUT, /**< A null or misaligned pointer, or an overlapping result. */
  SURE_BAD_VALUE,
  SURE_TOO_LARGE, /**< The input asks for more than a stated limit. */
  SURE_NO_MEMORY, /**< The allocator refused. */
  SURE_CANCELLED,
  SURE_UNSUPPORTED,  /**< This build or machine cannot run the call. */
  SURE_DEVICE_ERROR, /**< The GPU or its driver failed. */
} sure_status;

typedef enum sure_dtype {
  SURE_NO_DTYPE = 0, /**< Marks a result that is yet to be allocated. */
  SURE_BOOL,
  SURE_U8,
  SURE_I8,
  SURE_I16,
  SURE_I32,
  SURE_I64,
  SURE_F16,
  SURE_BF16,
  SURE_F32,
  SURE_F64,
  SURE_C64,
  SURE_C128,
  SURE_DTYPE_COUNT,
} sure_dtype;

typedef enum sure_device_type { SURE_CPU = 0, SURE_CUDA } sure_device_type;

typedef struct sure_device {
  sure_device_type type;
  int32_t index;
} sure_device;

/** A borrowed view. Element (i, j, ...) is at `data + i * stride[0] + j * stride[1] + ...`,
 *  counted in elements. Strides may be 0 or negative. */
typedef struct sure_tensor {
  void *data;
  sure_dtype dtype;
  sure_device device;
  int32_t ndim;
  int64_t shape[SURE_MAX_DIMS];
  int64_t stride[SURE_MAX_DIMS];
} sure_tensor;

/** A small input that lives on the CPU, wherever the other tensors of the call are. */
typedef sure_tensor sure_host_tensor;

/** A contiguous view of CPU memory. A bad rank or shape gives a view that operators refuse. */
SURE_API sure_tensor sure_view(const void *data, sure_dtype dtype, int ndim, const int64_t *shape);

/** The dtype as PyTorch spells it, such as "float32". */
SURE_API const char *sure_dtype_name(sure_dtype dtype);

/** Settings and the last error. One thread may use a context at a time. */
typedef struct sure_context sure_context;

/** A context with the default thread count and the best instruction set; NULL without memory. */
SURE_API sure_context *sure_context_create(void);
SURE_API void sure_context_destroy(sure_context *ctx);

/** Why the last call failed, or "" if it did not. Valid until the next call. */
SURE_API const char *sure_message(const sure_context *ctx);

/** Releases a result that an operator allocated, and zeroes the struct. */
SURE_API void sure_free(sure_context *ctx, sure_tensor *result);

/** Uses at most `threads` threads. No result depends on it, since all of them take the calling
 *  thread's rounding and flush-to-zero modes. Below 1 means the default: OMP_NUM_THREADS, else one
 *  for each core that the affinity mask and a container's CPU quota allow. */
SURE_API void sure_set_threads(sure_context *ctx, int threads);

/** Forces an instruction set: "baseline", "avx2", "avx512" or "neon". NULL restores the
 *  default, which is the environment variable SUREOPS_ISA, else the best available. */
SURE_API sure_status sure_set_isa(sure_context *ctx, const char *name);

/** The instruction set in use, or NULL if SUREOPS_ISA names one that cannot run. */
SURE_API const char *sure_isa(const sure_context *ctx);

/** The i-th instruction set that this build and machine can run, slowest first, then NULL. */
SURE_API const char *sure_available_isa(int i);

/** Refuses any single allocation above `bytes`. 0 means the memory of the machine or GPU, or a
 *  container's quota if that is less. */
SURE_API void sure_set_memory_limit(sure_context *ctx, int64_t bytes);

/** Whether to ask Linux for huge pages for allocations of 4 MiB or more. The default is true,
 *  unless the environment variable SUREOPS_HUGE_PAGES is 0. */
SURE_API void sure_set_huge_pages(sure_context *ctx, bool wanted);

/** Words messages for a wrapper. "knn_graph y=x batch_x=batch" names the operator, then
 *  renames arguments. The string is borrowed; NULL restores this API's own names. */
SURE_API void sure_set_caller(sure_context *ctx, const char *names);

/** Where scratch memory and results come from. All calls are on the calling thread. */
typedef struct sure_allocator {
  /** Memory aligned to 64 bytes, or NULL. */
  void *(*allocate)(void *user, sure_device device, size_t bytes);
  void (*release)(void *user, sure_device device, void *memory);
  /** Optional. Sets `data` of a contiguous result whose other fields are filled in, or returns
   *  false. The host owns such results; sure_free() then only zeroes the struct. */
  bool (*new_result)(void *user, sure_tensor *result);
  void *user;
} sure_allocator;

/** Copies `allocator`. NULL, or a NULL `allocate` or `release`, means malloc and free, or
 *  cudaMallocAsync and cudaFreeAsync. GPU memory is released while work that uses it is still
 *  queued, so it may be reused only by later work on the context's stream. */
SURE_API void sure_set_allocator(sure_context *ctx, const sure_allocator *allocator);

/** Runs `work(arg)` once on the calling thread and on up to `threads - 1` others, and returns
 *  when all have returned. */
typedef void (*sure_launcher)(void *user, int threads, void (*work)(void *), void *arg);

/** Lends the host's workers. NULL restores the context's own pool of pthreads. */
SURE_API void sure_set_launcher(sure_context *ctx, sure_launcher launch, void *user);

/** During a long call, `stop(user)` runs on the calling thread about every 50 ms. If it returns
 *  true, the call ends with SURE_CANCELLED. */
SURE_API void sure_set_poll(sure_context *ctx, bool (*stop)(void *user), void *user);

/* The rest concerns tensors on a GPU. A call makes their device current, queues its work on the
 * context's stream, and restores the device. It need not wait for that work. */

/** Why operators cannot run on `device`, or NULL if they can. The text lives for ever. */
SURE_API const char *sure_why_unusable(sure_device device);

/** A cudaStream_t of the tensors' device, or NULL for the default stream. */
SURE_API void sure_set_stream(sure_context *ctx, void *stream);

/** When a bad element, such as an index out of range, is reported. */
typedef enum sure_faults {
  /** By the call itself, which queues its work and then waits for its checks alone. The default. */
  SURE_FAULTS_SYNC,
  /** By a later call on that device, or by sure_check_faults(). The faulty call leaves views as
   *  they were, and fills the results that it allocates with 0. Calls that are being captured
   *  into a CUDA graph always defer. */
  SURE_FAULTS_DEFERRED,
  /** For values that an earlier call has checked, as in a backward pass. It defers, and skips the
   *  checks that its kernels do not need to stay in bounds, so a bad value may go unreported. */
  SURE_FAULTS_CHECKED,
} sure_faults;

SURE_API void sure_set_faults(sure_context *ctx, sure_faults faults);

/** Waits for the context's stream, and reports a deferred fault of `device` if there is one. */
SURE_API sure_status sure_check_faults(sure_context *ctx, sure_device device);

/** Forbids atomic sums of floats, so that every run gives the same bits, as on the CPU. */
SURE_API void sure_set_deterministic(sure_context *ctx, bool deterministic);

/** Queues out = a b, or with `accumulate` out += a b, on the context's stream, or returns false.
 *  The shapes are [B, M, N], [B, M, K] and [B, K, N], of one floating dtype. None is empty, and no
 *  stride is negative. */
typedef bool (*sure_multiplier)(void *user, const sure_tensor *out, const sure_tensor *a,
                                const sure_tensor *b, bool accumulate);

/** Lends the host's matrix product, such as cuBLAS. NULL restores a plain tiled kernel. */
SURE_API void sure_set_multiplier(sure_context *ctx, sure_multiplier multiply, void *user);

#endif
