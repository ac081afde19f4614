/* Runs a grid on one host thread: block after block, with a fiber for each thread of the block. A
 * fiber runs until it must wait, and the order is shuffled, so a missing barrier shows. */
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "simt.h"

/* Saves the callee's registers on this stack, stores its top in `*from`, and resumes `to`. */
extern "C" void simt_switch(void **from, void *to);

#if defined(__x86_64__)
constexpr int FRAME_WORDS = 8, RETURN_WORD = 6;
asm(R"(.pushsection .text
simt_switch:
  .irp r, rbp, rbx, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbx, rbp
  pop %\r
  .endr
  ret
.popsection)");
#elif defined(__aarch64__)
constexpr int FRAME_WORDS = 20, RETURN_WORD = 11;
asm(R"(.pushsection .text
.macro simt_registers op
  \op x19, x20, [sp, 0]; \op x21, x22, [sp, 16]; \op x23, x24, [sp, 32]; \op x25, x26, [sp, 48]
  \op x27, x28, [sp, 64]; \op x29, x30, [sp, 80]; \op d8, d9, [sp, 96]; \op d10, d11, [sp, 112]
  \op d12, d13, [sp, 128]; \op d14, d15, [sp, 144]
.endm
.balign 4
simt_switch:
  sub sp, sp, 160
  simt_registers stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  simt_registers ldp
  add sp, sp, 160
  ret
.popsection)");
#else
#error "the shim runs on x86-64 and AArch64"
#endif

namespace simt {

running now;

namespace {

/* Threads that wait for each other. Values alternate between two buffers, since one lane may reach
 * the next operation before another has read this one's. */
struct meeting {
  int arrived, line, turn;
  uint64_t values[2][WARP];
};

struct {
  void (*body)(const void *);
  unsigned block, blocks;
  int threads, finished, ready_count, votes[2];
  bool abandoned;
  void *scheduler, *fibers[MAX_THREADS];
  const void *host_stack;
  size_t host_stack_size;
  int ready[MAX_THREADS];
  meeting whole_block, warps[MAX_THREADS / WARP];
  std::minstd_rand random;
} grid;

char *stack_of(int thread) { return (char *)now.stacks.start + thread * STACK_BYTES; }

void yield(bool for_good) {
  void *saved = nullptr;
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(for_good ? nullptr : &saved, grid.host_stack,
                                   grid.host_stack_size);
  simt_switch(&grid.fibers[now.thread], grid.scheduler);
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

void resume(int thread) {
  void *saved = nullptr;
  now.thread = thread;
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(&saved, stack_of(thread), STACK_BYTES);
  simt_switch(&grid.scheduler, grid.fibers[thread]);
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

void fiber_main() {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(nullptr, &grid.host_stack, &grid.host_stack_size);
  grid.body(now.arguments.start);
  settle_suspect();
  grid.finished++;
  yield(true);
}

/* The newest ready thread runs first, so one warp gets as far ahead of the others as it can. */
void make_ready(int first, int count) {
  int *added = grid.ready + grid.ready_count;
  for (int i = 0; i < count; i++) {
    const int other = (int)((uint64_t)grid.random() * (uint64_t)(i + 1) >> 31);
    added[i] = added[other];
    added[other] = first + i;
  }
  grid.ready_count += count;
}

/* Returns whether this thread is the last to arrive. */
bool arrive(meeting &at, int count, int line) {
  if (at.arrived > 0 && at.line != line)
    abandon_kernel("threads wait at different barriers or warp operations", nullptr);
  at.line = line;
  if (++at.arrived < count)
    return false;
  at.arrived = 0;
  at.turn ^= 1;
  return true;
}

const uint64_t *exchange(unsigned mask, uint64_t value, int line, bool orders_memory) {
  if (mask != ~0U)
    abandon_kernel("a warp operation must name all 32 lanes", nullptr);
  const int warp = now.thread / WARP;
  meeting &at = grid.warps[warp];
  uint64_t *values = at.values[at.turn];
  values[now.thread % WARP] = value;
  if (arrive(at, WARP, line)) {
    now.warp_phase[warp] += orders_memory;
    make_ready(warp * WARP, WARP);
  }
  yield(false);
  return values;
}

void run_block() {
  now.first_phase = ++now.phase;
  grid.finished = grid.ready_count = grid.whole_block.arrived = 0;
  for (meeting &warp : grid.warps)
    warp.arrived = 0;
  for (int thread = 0; thread < grid.threads; thread++) {
    void **frame = (void **)(stack_of(thread) + STACK_BYTES) - FRAME_WORDS;
    std::fill_n(frame, FRAME_WORDS, nullptr);
    frame[RETURN_WORD] = (void *)fiber_main;
    grid.fibers[thread] = frame;
  }
  make_ready(0, grid.threads);
  while (grid.ready_count > 0 && !grid.abandoned)
    resume(grid.ready[--grid.ready_count]);
  if (grid.abandoned || grid.finished == grid.threads)
    return;
  grid.abandoned = true;
  Dl_info library;
  dladdr((void *)grid.body, &library);
  fail("in block %u, %d threads wait at a barrier or warp operation that the others never reach; "
       "see addr2line -Cfe %s %#zx",
       grid.block, grid.threads - grid.finished, library.dli_fname,
       (size_t)((char *)grid.body - (char *)library.dli_fbase));
}

} // namespace

void run_grid(void (*thread)(const void *), unsigned blocks, int threads) {
  constexpr size_t ALL_STACKS = MAX_THREADS * STACK_BYTES;
  if (!now.stacks.start)
    now.stacks = {reserve(ALL_STACKS, PROT_READ | PROT_WRITE), ALL_STACKS};
  grid.body = thread;
  grid.blocks = blocks;
  grid.threads = threads;
  grid.abandoned = false;
  now.launch_phase = now.phase + 1;
  grid.random.seed((unsigned)simt_control.seed * 7919 + blocks);
  std::vector<unsigned> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), grid.random);
  for (size_t i = 0; i < blocks && !grid.abandoned; i++) {
    grid.block = order[i];
    run_block();
  }
  if (grid.abandoned && __asan_unpoison_memory_region)
    __asan_unpoison_memory_region(now.stacks.start, ALL_STACKS);
}

void abandon_kernel(const char *why, const void *code) {
  Dl_info library;
  const char *at = code ? (const char *)code - 1 : (const char *)grid.body;
  dladdr(at, &library);
  fail("%s, in thread %d of block %u; see addr2line -Cipe %s %#zx", why, now.thread, grid.block,
       library.dli_fname, (size_t)(at - (char *)library.dli_fbase));
  grid.abandoned = true;
  yield(true);
  __builtin_unreachable();
}

coordinate place(int which) {
  const unsigned all[] = {(unsigned)now.thread, grid.block, (unsigned)grid.threads, grid.blocks};
  return {all[which]};
}

int barrier(int vote, int line) {
  meeting &at = grid.whole_block;
  int &votes = grid.votes[at.turn];
  votes = (at.arrived > 0 ? votes : 0) + (vote != 0);
  if (arrive(at, grid.threads, line)) {
    now.phase++;
    make_ready(0, grid.threads);
  }
  yield(false);
  return votes;
}

void sync_warp(unsigned mask, int line) { exchange(mask, 0, line, true); }

uint64_t shuffle(unsigned mask, uint64_t value, int source, int line) {
  return exchange(mask, value, line, false)[source];
}

unsigned ballot(unsigned mask, bool vote, int line) {
  const uint64_t *votes = exchange(mask, vote, line, false);
  unsigned bits = 0;
  for (int lane = 0; lane < WARP; lane++)
    bits |= (unsigned)votes[lane] << lane;
  return bits;
}

} // namespace simt
