/* Local numbers for the nodes of a subgraph, in the order in which they are first met.
 *
 * This is the table of algo/hash.h, made to grow. Where there are no more possible keys than it
 * would have slots, a key is its own slot, and nothing is hashed or compared. */
#ifndef SURE_OPS_GRAPH_SAMPLING_NODE_MAP_H
#define SURE_OPS_GRAPH_SAMPLING_NODE_MAP_H

#include "algo/hash.h"

/* Zeroed but for `key_limit`, it is empty. */
typedef struct {
  int64_t key_limit; /* Keys lie in [0, key_limit), or are any from 0 up if that is INT64_MAX. */
  sure_hash_table table;
  bool direct;
} sure_node_map;

SURE_INLINE int64_t sure_node_count(const sure_node_map *map) { return map->table.count; }

/* The keys by local number. They move when the map grows. */
SURE_INLINE int64_t *sure_node_keys(const sure_node_map *map) { return map->table.keys + 1; }

/* Gives each key a new number, even one that has a number already. That one stays the key's. */
SURE_MUST_CHECK sure_status sure_append_nodes(sure_context *ctx, sure_node_map *map,
                                              const int64_t *keys, int64_t count);

/* Replaces each key by its number, which is the next one if the key is new. */
SURE_MUST_CHECK sure_status sure_number_nodes(sure_context *ctx, sure_node_map *map, int64_t *keys,
                                              int64_t count);

/* Where the search for `key` starts. */
SURE_INLINE uint64_t sure_first_slot(const sure_node_map *map, int64_t key) {
  return map->direct ? (uint64_t)key : sure_home_slot(&map->table, key);
}

/* The slot that holds the number of `key`, or the empty one that would. It only reads the map. */
SURE_INLINE uint32_t *sure_find_slot(const sure_node_map *map, int64_t key, uint64_t slot) {
  const sure_hash_table *table = &map->table;
  while (!map->direct && table->slots[slot] && table->keys[table->slots[slot]] != key)
    slot = (slot + 1) & table->mask;
  return &table->slots[slot];
}

/* The number of `key`, or -1. */
SURE_INLINE int64_t sure_find_node(const sure_node_map *map, int64_t key) {
  return (int64_t)*sure_find_slot(map, key, sure_first_slot(map, key)) - 1;
}

#endif
