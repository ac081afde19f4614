/* What the shim's own files share. They are compiled without instrumentation. */
#ifndef SURE_SHIM_SIMT_H
#define SURE_SHIM_SIMT_H

#include <cuda_runtime.h>

/* Present under AddressSanitizer. */
extern "C" {
#define SIMT_WEAK __attribute__((weak, visibility("default")))
SIMT_WEAK void __asan_poison_memory_region(const volatile void *start, size_t size);
SIMT_WEAK void __asan_unpoison_memory_region(const volatile void *start, size_t size);
SIMT_WEAK void __sanitizer_start_switch_fiber(void **saved, const void *stack, size_t size);
SIMT_WEAK void __sanitizer_finish_switch_fiber(void *saved, const void **stack, size_t *size);
}

namespace simt {

constexpr size_t DEVICE_BYTES = size_t{4} << 30, STACK_BYTES = 65 * 1024 + 192;
constexpr int WARP = 32, MAX_THREADS = 1024;

struct span {
  const char *start;
  size_t size;
  bool holds(const void *address) const { return (uintptr_t)address - (uintptr_t)start < size; }
};

enum access_kind { READ, WRITE, ATOMIC };

/* The kernel that is running. */
struct running {
  span stacks, arguments;
  int thread;
  uint64_t phase, first_phase; /* Counts barriers and blocks; and its value as this block began. */
  uint64_t launch_phase;       /* Its value as the first block began. */
  uint32_t warp_phase[MAX_THREADS / WARP];
};
extern running now;

/* api.cpp: records what the shim has caught, for cudaGetLastError(). */
__attribute__((format(printf, 1, 2))) cudaError_t fail(const char *format, ...);

/* fibers.cpp */
void run_grid(void (*thread)(const void *), unsigned blocks, int threads);
[[noreturn]] void abandon_kernel(const char *why, const void *code);

/* memory.cpp */
char *reserve(size_t bytes, int protection);
void *allocate(size_t bytes);
bool release(void *memory);
void mark_range(char *start, size_t bytes, bool in_use);
void *allocate_pinned(size_t bytes);
/* What is wrong with this use of device memory, or null. A write marks it as initialised. */
const char *check_device_range(const void *start, size_t bytes, bool writes);

/* races.cpp. Both abandon the kernel on a race. A thread calls the second as it ends. */
void check_global(const char *address, size_t size, access_kind how, const void *code);
void settle_suspect();

/* Only within its scope can device memory be touched. */
struct device_access {
  device_access();
  ~device_access();
};

} // namespace simt

#endif
