/* A hash table in host memory that numbers 64-bit keys, such as the cells of a grid, in the order
 * of their first appearance. Open addressing with linear probing; for one thread.
 *
 * A slot holds a number, and the keys lie in an array by number. Number 0 marks an empty slot, and
 * keys[0] is a sentinel that equals the key being sought. So a probe stops at a hit and at a gap by
 * one test, and telling the two apart needs no branch. */
#ifndef SURE_ALGO_HASH_H
#define SURE_ALGO_HASH_H

#include <string.h>

#include "runtime/bits.h"
#include "runtime/memory.h"

typedef struct {
  uint32_t *slots;
  int64_t *keys; /* [1 + capacity] */
  uint64_t mask;
  uint32_t count, capacity;
} sure_hash_table;

/* An empty table in scratch memory, for up to `capacity` < 2^31 keys. It is under a third full. */
SURE_MUST_CHECK static inline sure_status sure_new_hash_table(sure_context *ctx, int64_t capacity,
                                                              sure_hash_table *table) {
  const int64_t size = INT64_C(1) << sure_bit_width((uint64_t)(3 * capacity + 1));
  *table = (sure_hash_table){.mask = (uint64_t)size - 1, .capacity = (uint32_t)capacity};
  SURE_TRY(SURE_SCRATCH(ctx, table->slots, size));
  memset(table->slots, 0, (size_t)size * sizeof *table->slots);
  return SURE_SCRATCH(ctx, table->keys, 1 + capacity);
}

/* Where the search for `key` starts. One multiplication would leave some lattices in clusters. */
SURE_INLINE uint64_t sure_home_slot(const sure_hash_table *table, int64_t key) {
  const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15), mixed = (uint64_t)key * golden;
  return (mixed ^ mixed >> 32) * golden >> 30 & table->mask;
}

SURE_INLINE void sure_prefetch_key(const sure_hash_table *table, int64_t key) {
  __builtin_prefetch(&table->slots[sure_home_slot(table, key)]);
}

/* The number of `key`, from 1. A new key gets the next number, or 0 if the table is full. */
SURE_INLINE uint32_t sure_number_key(sure_hash_table *table, int64_t key) {
  uint64_t slot = sure_home_slot(table, key);
  table->keys[0] = key;
  while (SURE_UNLIKELY(table->keys[table->slots[slot]] != key))
    slot = (slot + 1) & table->mask;
  const uint32_t found = table->slots[slot];
  const uint32_t is_added = (found == 0) & (table->count < table->capacity);
  table->count += is_added;
  const uint32_t number = found | (table->count & -is_added);
  table->slots[slot] = number;
  table->keys[number] = key;
  return number;
}

#endif
