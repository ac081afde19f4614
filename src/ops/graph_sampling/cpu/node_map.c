/* Numbering is serial, since a number depends on every key before it. It is bound by cache misses,
 * so slots are prefetched, and after them the keys that they point to. */
#include "ops/graph_sampling/cpu/node_map.h"

#include "check/shapes.h"
#include "runtime/bits.h"
#include "runtime/copy.h"
#include "runtime/parallel.h"

enum { MOST_NODES = INT32_MAX - 1, SLOTS_PER_KEY = 3, AHEAD = 16, POLL_EVERY = 1 << 16 };

/* Enters the keys from local number `first` on. */
static sure_status enter_keys(sure_context *ctx, const sure_node_map *map, int64_t first) {
  const int64_t *keys = sure_node_keys(map), count = sure_node_count(map);
  for (int64_t i = first; i < count; i++) {
    if (i % POLL_EVERY == POLL_EVERY - 1)
      SURE_TRY(sure_poll(ctx));
    __builtin_prefetch(
        &map->table.slots[sure_first_slot(map, keys[sure_min(i + AHEAD, count - 1)])]);
    uint32_t *slot = sure_find_slot(map, keys[i], sure_first_slot(map, keys[i]));
    *slot = *slot ? *slot : (uint32_t)i + 1;
  }
  return SURE_OK;
}

static sure_status reserve(sure_context *ctx, sure_node_map *map, int64_t more) {
  sure_hash_table *table = &map->table;
  const int64_t count = table->count, needed = sure_size_add(count, more);
  if (table->keys && needed <= table->capacity)
    return SURE_OK;
  SURE_TRY(sure_check_amount(ctx, "the sample", needed, "possible nodes", MOST_NODES));
  const int64_t capacity = sure_min(sure_max(needed, 2 * (int64_t)table->capacity), MOST_NODES);
  int64_t *keys;
  SURE_TRY(SURE_SCRATCH(ctx, keys, 1 + capacity + 1)); /* number_directly() writes one past. */
  if (table->keys)
    memcpy(keys + 1, sure_node_keys(map), (size_t)count * sizeof *keys);
  table->keys = keys;
  table->capacity = (uint32_t)capacity;
  if (map->direct)
    return SURE_OK;

  int64_t slots = INT64_C(1) << sure_bit_width((uint64_t)(SLOTS_PER_KEY * capacity + 1));
  table->mask = (uint64_t)slots - 1;
  map->direct = map->key_limit <= slots;
  slots = sure_min(slots, map->key_limit);
  SURE_TRY(SURE_SCRATCH(ctx, table->slots, slots));
  const sure_tensor all = sure_view(table->slots, SURE_I32, 1, &slots);
  SURE_TRY(sure_zero(ctx, &all));
  return enter_keys(ctx, map, 0);
}

sure_status sure_append_nodes(sure_context *ctx, sure_node_map *map, const int64_t *keys,
                              int64_t count) {
  const int64_t first = sure_node_count(map);
  SURE_TRY(reserve(ctx, map, count));
  if (count)
    memcpy(sure_node_keys(map) + first, keys, (size_t)count * sizeof *keys);
  map->table.count += (uint32_t)count;
  return enter_keys(ctx, map, first);
}

/* Without a branch, since whether a key is new cannot be predicted. */
static void number_directly(sure_hash_table *table, int64_t *restrict keys, int64_t count) {
  uint32_t *restrict slots = table->slots;
  int64_t *restrict known = table->keys;
  uint32_t last = table->count;
  for (int64_t i = 0; i < count; i++) {
    __builtin_prefetch(&slots[keys[sure_min(i + 2 * AHEAD, count - 1)]]);
    const int64_t key = keys[i];
    const uint32_t found = slots[key], is_new = found == 0;
    known[last + 1] = key;
    last += is_new;
    slots[key] = found | (last & -is_new);
    keys[i] = (int64_t)slots[key] - 1;
  }
  table->count = last;
}

static void number_by_hashing(sure_hash_table *shared, int64_t *restrict keys, int64_t count) {
  sure_hash_table table = *shared;
  uint64_t homes[AHEAD] = {0};
  for (int64_t i = 0; i < count; i++) {
    __builtin_prefetch(&table.keys[table.slots[homes[i % AHEAD]]]);
    homes[i % AHEAD] = sure_home_slot(&table, keys[sure_min(i + 2 * AHEAD, count - 1)]);
    __builtin_prefetch(&table.slots[homes[i % AHEAD]]);
    keys[i] = (int64_t)sure_number_key(&table, keys[i]) - 1;
  }
  *shared = table;
}

sure_status sure_number_nodes(sure_context *ctx, sure_node_map *map, int64_t *keys, int64_t count) {
  SURE_TRY(reserve(ctx, map, sure_min(count, map->key_limit)));
  for (int64_t begin = 0; begin < count; begin += POLL_EVERY) {
    SURE_TRY(sure_poll(ctx));
    (map->direct ? number_directly : number_by_hashing)(&map->table, keys + begin,
                                                        sure_min(POLL_EVERY, count - begin));
  }
  return SURE_OK;
}
