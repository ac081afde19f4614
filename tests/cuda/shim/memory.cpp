/* Device memory, and the check of every access that a kernel makes.
 *
 * Device memory is one range that is mapped only during launches and copies, so host code that
 * touches it crashes. The .cu files are compiled with -fsanitize=thread, but the hooks that this
 * calls are the ones below, not ThreadSanitizer's. Under AddressSanitizer there are no hooks, and
 * the gaps between allocations are poisoned instead. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "simt.h"

/* From the linker. A kernel's __shared__ variables are the only zeroed statics that it can name. */
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

namespace simt {
namespace {

constexpr size_t GAP = 256, PAGE = 1 << 16, PINNED_BYTES = 1 << 20;
constexpr size_t ARENA_BYTES = 2 * DEVICE_BYTES;
enum : char { UNALLOCATED, UNINITIALISED, WRITTEN };

span arena, pinned;
char *states; /* One for each byte of the arena. */
size_t pinned_used;
std::map<size_t, size_t> &allocations = *new std::map<size_t, size_t>; /* Offset to size. */
struct sigaction earlier_handler;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

size_t top() {
  const auto last = allocations.rbegin();
  return allocations.empty() ? GAP : round_up(last->first + last->second, GAP) + GAP;
}

void explain_crash(int, siginfo_t *info, void *) {
  static const char text[] = "SIMT shim: host code touched device memory\n";
  if (arena.holds(info->si_addr) && write(STDERR_FILENO, text, sizeof text - 1) < 0)
    _exit(1);
  sigaction(SIGSEGV, &earlier_handler, nullptr); /* The instruction now faults again. */
}

void create_arena() {
  arena = {reserve(ARENA_BYTES, PROT_NONE), ARENA_BYTES};
  states = reserve(ARENA_BYTES, PROT_READ | PROT_WRITE);
  struct sigaction handler = {};
  handler.sa_sigaction = explain_crash;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

void protect(int protection) {
  if (arena.start && mprotect((void *)arena.start, round_up(top(), PAGE), protection) != 0)
    abort();
}

/* The latest read or write of a place in shared memory. -1 stands for several. */
struct use {
  uint64_t phase;
  uint32_t warp_phase;
  int8_t warp, lane;
  bool atomic;

  bool is_unordered_with(const use &mine) const {
    return phase == mine.phase &&
           (warp != mine.warp || (lane != mine.lane && warp_phase == mine.warp_phase));
  }

  void add(const use &mine) {
    if (!is_unordered_with(mine))
      *this = mine;
    else if (warp == mine.warp)
      lane = -1;
    else
      warp = -1;
  }
};

const char *check_shared(size_t offset, size_t bytes, access_kind how) {
  struct history {
    use read, written;
  };
  static history *places =
      (history *)reserve((size_t)(_end - __bss_start) * sizeof(history), PROT_READ | PROT_WRITE);
  const int warp = now.thread / WARP;
  const use mine = {now.phase, now.warp_phase[warp], (int8_t)warp, (int8_t)(now.thread % WARP),
                    how == ATOMIC};
  if (how != WRITE && places[offset].written.phase < now.first_phase)
    return "a read of uninitialised shared memory";
  for (size_t i = 0; i < bytes; i += how == READ ? 4 : 1) {
    history &at = places[offset + i];
    if ((at.written.is_unordered_with(mine) && !(mine.atomic && at.written.atomic)) ||
        (how != READ && at.read.is_unordered_with(mine)))
      return "a race on shared memory: a barrier is missing";
    (how == READ ? at.read : at.written).add(mine);
  }
  return nullptr;
}

const char *check_elsewhere(const char *address, size_t bytes, access_kind how) {
  if (arena.holds(address))
    return check_device_range(address, bytes, how == WRITE);
  if (address >= __bss_start && address + bytes <= _end)
    return check_shared((size_t)(address - __bss_start), bytes, how);
  const bool constant =
      now.arguments.holds(address) || (address >= __ehdr_start && address < __bss_start);
  if ((constant && how == READ) || pinned.holds(address) || simt_control.unified)
    return nullptr;
  return "a kernel touched host memory, or went far out of bounds";
}

inline __attribute__((always_inline)) void check(const void *address, size_t bytes, access_kind how,
                                                 bool is_volatile = false) {
  const char marker = 0;
  if (now.stacks.holds(address) || !now.stacks.holds(&marker)) /* A local, or host code. */
    return;
  if (const char *why = check_elsewhere((const char *)address, bytes, how))
    abandon_kernel(why, __builtin_return_address(0));
  if (!is_volatile && arena.holds(address))
    check_global((const char *)address, bytes, how, __builtin_return_address(0));
}

} // namespace

char *reserve(size_t bytes, int protection) {
  void *memory =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    abort();
  return (char *)memory;
}

device_access::device_access() { protect(PROT_READ | PROT_WRITE); }
device_access::~device_access() { protect(PROT_NONE); }

void *allocate(size_t bytes) {
  if (!arena.start)
    create_arena();
  const size_t offset = top();
  if (bytes > DEVICE_BYTES || offset + bytes + PAGE > ARENA_BYTES)
    return nullptr;
  allocations[offset] = bytes;
  char *memory = (char *)arena.start + offset;
  if (__asan_poison_memory_region) {
    __asan_poison_memory_region(memory - GAP, top() - offset + GAP);
    __asan_unpoison_memory_region(memory, bytes);
    const device_access access;
    memset(memory, 0x7B, bytes);
  }
  /* Without hooks, writes go unnoticed. */
  memset(states + offset, __asan_poison_memory_region ? WRITTEN : UNINITIALISED, bytes);
  return memory;
}

bool release(void *memory) {
  const auto found = allocations.find((uintptr_t)memory - (uintptr_t)arena.start);
  if (found == allocations.end())
    return false;
  memset(states + found->first, UNALLOCATED, found->second);
  if (__asan_poison_memory_region)
    __asan_poison_memory_region(memory, round_up(found->second, GAP));
  allocations.erase(found);
  return true;
}

void mark_range(char *start, size_t bytes, bool in_use) {
  if (!arena.holds(start))
    return;
  const char fresh = __asan_poison_memory_region ? WRITTEN : UNINITIALISED;
  memset(states + (start - arena.start), in_use ? fresh : (char)UNALLOCATED, bytes);
  if (__asan_poison_memory_region)
    (in_use ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
}

void *allocate_pinned(size_t bytes) {
  if (!pinned.start)
    pinned = {reserve(PINNED_BYTES, PROT_READ | PROT_WRITE), PINNED_BYTES};
  pinned_used += round_up(bytes, GAP);
  return pinned_used <= PINNED_BYTES ? (char *)pinned.start + pinned_used - round_up(bytes, GAP)
                                     : nullptr;
}

const char *check_device_range(const void *start, size_t bytes, bool writes) {
  if (!arena.holds(start))
    return simt_control.unified ? nullptr : "host memory was given as device memory";
  char *state = states + ((const char *)start - arena.start);
  if (state[0] == UNALLOCATED || state[bytes - 1] == UNALLOCATED)
    return writes ? "a write out of bounds" : "a read out of bounds";
  if (writes)
    memset(state, WRITTEN, bytes);
  /* A short read may be of a struct, whose padding is never written. */
  else if (bytes > 64 ? memchr(state, UNINITIALISED, bytes) != nullptr : *state == UNINITIALISED)
    return "a read of uninitialised device memory";
  return nullptr;
}

void note_atomic(void *address, size_t size) {
  if (!__asan_poison_memory_region) /* Otherwise the other accesses have gone unrecorded. */
    check(address, size, ATOMIC);
}

} // namespace simt

#define HOOKS(size)                                                                                \
  void __tsan_read##size(void *at) { simt::check(at, size, simt::READ); }                          \
  void __tsan_write##size(void *at) { simt::check(at, size, simt::WRITE); }                        \
  void __tsan_volatile_read##size(void *at) { simt::check(at, size, simt::READ, true); }           \
  void __tsan_volatile_write##size(void *at) { simt::check(at, size, simt::WRITE, true); }         \
  void __tsan_unaligned_read##size(void *at) { simt::check(at, size, simt::READ); }                \
  void __tsan_unaligned_write##size(void *at) { simt::check(at, size, simt::WRITE); }

extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16);
void __tsan_read_range(void *at, size_t size) { simt::check(at, size, simt::READ); }
void __tsan_write_range(void *at, size_t size) { simt::check(at, size, simt::WRITE); }
void __tsan_atomic_thread_fence(int) { __sync_synchronize(); }
void __tsan_init() {}
}
