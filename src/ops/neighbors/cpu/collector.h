/* What a packet does with the points that a walk offers it. */
#ifndef SURE_OPS_NEIGHBORS_CPU_COLLECTOR_H
#define SURE_OPS_NEIGHBORS_CPU_COLLECTOR_H

#include "ops/neighbors/cpu/network.h"

typedef enum {
  KEEP_NEAREST, /* The k least by (d2, index), in `best`. */
  KEEP_LOWEST,  /* The k least by index, in `best`. */
  COUNT,        /* Up to k, in `count`. */
  RECORD,       /* The same, and `record` lists them. The walk must go by ascending index. */
} goal;

enum { FEW_KEYS = 4 }; /* Up to this k, inserting each key beats sorting a batch. */

/* An entry of a record is an index, above one bit for each lane that takes the point. */
enum { LANE_BITS = 16 };

typedef struct {
  /* A lane wants a point if d2 < certain, or if d2 <= reach and its index is below `limit`. */
  sure_vec certain, reach;
  sure_ivec limit, count;
  sure_real inner, centre;
  goal aim;
  int64_t k;

  /* Points wait until there are `size`, and are then sorted and merged into `best`. */
  int64_t size, waiting;
  bool merged;
  sure_vec *waiting_d2; /* [size + BLOCK] */
  sure_int *waiting_index;
  sure_key *best, *batch; /* [SURE_KEY_PARTS][size] */

  sure_uint *record;
  int64_t recorded;
} collector;

SURE_INLINE void make_no_keys(sure_key *keys, int64_t stride, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i++)
    sure_make_keys(keys + i, stride, sure_splat(SURE_REAL_TOP), sure_splat_int(NO_INDEX));
}

/* k >= 1 is at most the points of the cloud. */
static void start_collecting(collector *c, const packet *p, goal aim, int64_t k, sure_int limit) {
  const sure_ball *ball = &p->plan->search->ball;
  c->aim = aim;
  c->k = k;
  c->reach = sure_splat((sure_real)ball->reach);
  c->certain = sure_splat(0);
  c->inner = (sure_real)ball->inner;
  c->centre = (sure_real)ball->centre;
  c->limit = sure_splat_int(limit);
  c->count = sure_splat_int(0);
  c->waiting = c->recorded = 0;
  c->merged = false;
  c->size = network_size(k);
  if (aim <= KEEP_LOWEST && k <= FEW_KEYS)
    make_no_keys(c->best, c->size, 0, FEW_KEYS);
}

/* The lanes that might want a point with at least this distance and index. */
SURE_INLINE sure_mask might_want(const collector *c, sure_vec d2, int64_t index) {
  return sure_lt(d2, c->certain) |
         (sure_le(d2, c->reach) & sure_lt_int(sure_splat_int((sure_int)index), c->limit));
}

SURE_INLINE sure_mask is_member(const collector *c, const packet *p, sure_vec d2, sure_ivec index) {
  const sure_mask inside = sure_le(d2, c->reach) & sure_not(sure_eq_int(index, p->skip));
  if (SURE_LIKELY(c->inner == 0))
    return inside;
  return inside & (sure_le(sure_splat(c->inner), d2) | sure_le(d2, sure_splat(c->centre)));
}

SURE_INLINE void key_of_waiting(const collector *c, const packet *p, int64_t i, sure_key *to,
                                int64_t stride) {
  const sure_ivec index = sure_splat_int(c->waiting_index[i]);
  const sure_mask member = is_member(c, p, c->waiting_d2[i], index);
  const sure_vec rank = c->aim == KEEP_NEAREST ? c->waiting_d2[i] : sure_splat(0);
  sure_make_keys(to, stride, sure_select(member, rank, sure_splat(SURE_REAL_TOP)),
                 sure_select_int(member, index, sure_splat_int(NO_INDEX)));
}

SURE_INLINE void tighten(collector *c) {
  const sure_key *last = c->best + c->k - 1;
  if (c->aim == KEEP_LOWEST) {
    c->limit = sure_vmin_int(sure_key_index(last, c->size), c->limit);
    return;
  }
  c->limit = sure_key_index(last, c->size);
  c->certain = c->reach = sure_vmin(sure_key_distance(last, c->size), c->reach);
}

SURE_INLINE void insert_waiting(collector *c, const packet *p, int slots) {
  const collector fixed = *c;
  sure_key best[SURE_KEY_PARTS][FEW_KEYS], key[SURE_KEY_PARTS];
  SURE_UNROLL for (int part = 0; part < SURE_KEY_PARTS; part++) {
    SURE_UNROLL for (int s = 0; s < slots; s++) best[part][s] = fixed.best[part * RUN + s];
  }
  for (int64_t i = 0; i < fixed.waiting; i++) {
    key_of_waiting(&fixed, p, i, key, 1);
    SURE_UNROLL for (int part = 0; part < SURE_KEY_PARTS; part++) {
      SURE_UNROLL for (int s = 0; s < slots; s++) sure_order_keys(&best[part][s], &key[part]);
    }
  }
  SURE_UNROLL for (int part = 0; part < SURE_KEY_PARTS; part++) {
    SURE_UNROLL for (int s = 0; s < slots; s++) fixed.best[part * RUN + s] = best[part][s];
  }
  c->waiting = 0;
}

/* Merges the last `size` waiting points, or all if there are fewer. */
static void merge_waiting(collector *c, packet *p) {
  if (c->k <= FEW_KEYS) {
    c->k == 1 ? insert_waiting(c, p, 1) : insert_waiting(c, p, FEW_KEYS);
  } else {
    const int64_t size = c->size, count = sure_min(c->waiting, size), n = network_size(count);
    sure_key *keys = c->merged ? c->batch : c->best;
    c->waiting -= count;
    const collector fixed = *c;
    for (int64_t i = 0; i < count; i++)
      key_of_waiting(&fixed, p, fixed.waiting + i, keys + i, size);
    make_no_keys(keys, size, count, c->merged ? n : size);
    for (int part = 0; part < SURE_KEY_PARTS; part++) {
      sort_keys(&p->pace, keys + part * size, n, count);
      if (c->merged)
        keep_least(&p->pace, c->best + part * size, size, keys + part * size, count);
    }
  }
  c->merged = true;
  tighten(c);
}

SURE_INLINE void merge_all(collector *c, packet *p) {
  while (c->waiting > 0)
    merge_waiting(c, p);
}

/* Where a walk puts the distances of the next block. */
SURE_INLINE sure_vec *next_block(const collector *c) { return c->waiting_d2 + c->waiting; }

SURE_INLINE void keep_block(collector *c, packet *p, const sure_int *index, int64_t count,
                            bool by_index) {
  const sure_vec *d2 = next_block(c), reach = c->reach;
  const sure_ivec limit = c->limit;
  sure_vec *waiting_d2 = c->waiting_d2;
  sure_int *waiting_index = c->waiting_index;
  int64_t waiting = c->waiting;
  for (int64_t j = 0; j < count; j++) {
    const sure_vec here = d2[j];
    sure_mask wanted = sure_le(here, reach);
    if (by_index)
      wanted &= sure_lt_int(sure_splat_int(index[j]), limit);
    waiting_d2[waiting] = here;
    waiting_index[waiting] = index[j];
    waiting += sure_bits(wanted) != 0;
  }
  c->waiting = waiting;
  if (waiting >= (c->k <= FEW_KEYS ? 1 : c->size))
    merge_waiting(c, p);
}

SURE_INLINE void count_block(collector *c, const packet *p, const sure_int *index, int64_t count,
                             bool record) {
  const collector fixed = *c;
  const sure_vec *d2 = next_block(c);
  sure_ivec found = c->count;
  int64_t recorded = c->recorded;
  for (int64_t j = 0; j < count; j++) {
    const sure_mask member = is_member(&fixed, p, d2[j], sure_splat_int(index[j]));
    found = sure_select_int(member, found + 1, found);
    if (record) {
      fixed.record[recorded] = (sure_uint)index[j] << LANE_BITS | sure_bits(member);
      recorded += sure_bits(member) != 0;
    }
  }
  const sure_ivec cap = sure_splat_int((sure_int)c->k);
  const sure_mask open = sure_lt_int(found, cap);
  c->recorded = recorded;
  c->count = sure_vmin_int(found, cap);
  c->limit = sure_select_int(open, c->limit, sure_splat_int(0));
  c->reach = sure_select(open, c->reach, sure_splat(-1));
}

/* Takes `count` <= BLOCK points, whose distances are at next_block(). */
SURE_INLINE void collect(collector *c, packet *p, const sure_int *index, int64_t count) {
  if (c->aim == KEEP_NEAREST)
    keep_block(c, p, index, count, false);
  else if (c->aim == KEEP_LOWEST)
    keep_block(c, p, index, count, true);
  else if (c->aim == COUNT)
    count_block(c, p, index, count, false);
  else
    count_block(c, p, index, count, true);
}

#endif
