/* Races on global memory, which compute-sanitizer does not look for.
 *
 * A table holds the latest write to each word. Blocks and threads run in a shuffled order, so a
 * read that races with a write comes after it about half of the time, and reads need no record. The
 * table is a cache: in a launch that writes more words than it holds, some races go unseen.
 *
 * These are not races:
 * - a volatile access, which says that the sharing is meant;
 * - a read beside atomics, as in a test that saves one;
 * - a write of the value that is there already, such as a flag that many threads set;
 * - an access to another block's work after a __threadfence(), as in the last block to finish. */
#include <sys/mman.h>

#include "simt.h"

namespace simt {
namespace {

constexpr size_t WORD = 4, WORDS = 1 << 19;

struct write_record {
  uint64_t phase;
  uint32_t word, warp_phase;
  int16_t thread;
  uint8_t bytes; /* A bit for each byte of the word. */
  bool atomic;
};

/* A hook runs before the access, so what a write stored is seen only later. */
struct {
  const char *address;
  size_t size;
  char before[16];
  const void *code;
} suspect;

uint64_t fenced_block;

bool is_unordered(const write_record &earlier) {
  if (earlier.phase < now.first_phase)
    return earlier.phase >= now.launch_phase && fenced_block != now.first_phase;
  const int warp = now.thread / WARP;
  return earlier.phase == now.phase && earlier.thread != now.thread &&
         (earlier.thread / WARP != warp || earlier.warp_phase == now.warp_phase[warp]);
}

} // namespace

void fence() { fenced_block = now.first_phase; }

void settle_suspect() {
  const auto write = suspect;
  suspect.address = nullptr;
  if (write.address && memcmp(write.address, write.before, write.size) != 0)
    abandon_kernel("a race on global memory: two threads write different values", write.code);
}

void check_global(const char *address, size_t size, access_kind how, const void *code) {
  static write_record *const latest =
      (write_record *)reserve(WORDS * sizeof(write_record), PROT_READ | PROT_WRITE);
  if (suspect.address)
    settle_suspect();
  bool conflicts = false;
  for (uintptr_t at = (uintptr_t)address, end = at + size; at < end;) {
    const size_t first = at % WORD, count = end - at < WORD - first ? end - at : WORD - first;
    const uint8_t bytes = (uint8_t)(((1U << count) - 1) << first);
    write_record &record = latest[at / WORD % WORDS];
    const uint32_t word = (uint32_t)(at / WORD / WORDS);
    conflicts |= record.word == word && (record.bytes & bytes) &&
                 (how == WRITE || !record.atomic) && is_unordered(record);
    if (how != READ)
      record = {now.phase,           word,  now.warp_phase[now.thread / WARP],
                (int16_t)now.thread, bytes, how == ATOMIC};
    at += count;
  }
  if (!conflicts)
    return;
  if (how != WRITE)
    abandon_kernel("a race on global memory: another thread writes this place", code);
  suspect = {address, size < sizeof suspect.before ? size : sizeof suspect.before, {}, code};
  memcpy(suspect.before, address, suspect.size);
}

} // namespace simt
