/* The host memory of a call: its state, and a bump allocator for its small scratch blocks. For a
 * call on a few elements, malloc would take a tenth of the time. */
#include "python/extension.h"

#include <stdlib.h>

/* The state of a finished call, for the next one. Threads share it, so each access is atomic. */
static sure_python_call *spare;

static void *allocate_aligned(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, SURE_CACHE_LINE, bytes) == 0 ? memory : NULL;
}

sure_python_call *sure_take_call(void) {
  sure_python_call *call = __atomic_exchange_n(&spare, NULL, __ATOMIC_ACQUIRE);
  call = call ? call : allocate_aligned(sizeof *call);
  if (call)
    call->arena_used = 0;
  return call;
}

void sure_return_call(sure_python_call *call) {
  free(__atomic_exchange_n(&spare, call, __ATOMIC_ACQ_REL));
}

void *sure_allocate_on_host(void *user, sure_device device, size_t bytes) {
  (void)device;
  sure_python_call *call = user;
  if (bytes > sizeof call->arena - call->arena_used)
    return allocate_aligned(bytes);
  char *memory = call->arena + call->arena_used;
  call->arena_used += (size_t)sure_round_up((int64_t)bytes, SURE_CACHE_LINE);
  return memory;
}

void sure_release_on_host(void *user, sure_device device, void *memory) {
  (void)device;
  const sure_python_call *call = user;
  if ((uintptr_t)memory - (uintptr_t)call->arena >= sizeof call->arena)
    free(memory);
}
