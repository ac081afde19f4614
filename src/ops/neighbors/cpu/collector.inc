/* The result collector of a packet (nanoflann's "result set"): top-k selection, or counting the
 * hits of a radius search. It also holds the bounds that traversals prune with.
 *
 * Top-k buffers the candidates that pass the bounds, sorts a full buffer, and merges it into the
 * k best so far. For small k it inserts each candidate instead. */

typedef enum {
  TOP_K_BY_DISTANCE, /* The k least by (d2, index), in `best`. */
  TOP_K_BY_INDEX,    /* The k least by index, in `best`. */
  COUNT_HITS,        /* Up to k, in `count`. */
  LIST_HITS, /* The same, and lists them in `hit_list`. Points must come by ascending index. */
} collector_mode;

enum { INSERTION_MAX_K = 4 }; /* Up to this k, inserting each key beats sorting a batch. */

/* An entry of a hit list is `index << LANE_BITS | mask`, with a mask bit for each lane that hit. */
enum { LANE_BITS = 16 };

typedef struct {
  /* A lane accepts a point if d2 < kth_d2 || (d2 <= max_d2 && index < index_limit). */
  sure_vec kth_d2, max_d2;
  sure_ivec index_limit, count;
  sure_real min_d2, centre_d2;
  collector_mode mode;
  int64_t k;

  /* Candidates are buffered until there are `size`, then sorted and merged into `best`. */
  int64_t size, pending;
  bool merged;
  sure_vec *pending_d2; /* [size + BLOCK] */
  sure_int *pending_index;
  sure_key *best, *batch; /* [SURE_KEY_PARTS][size] */

  sure_uint *hit_list;
  int64_t hit_list_length;
} collector;

/* A sentinel is (infinity, NO_INDEX), which sorts after every point. */
SURE_INLINE void fill_sentinels(sure_key *keys, int64_t stride, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i++)
    sure_make_keys(keys + i, stride, sure_splat(SURE_REAL_TOP), sure_splat_int(NO_INDEX));
}

/* Needs 1 <= k <= the size of the cloud. */
static void reset_collector(collector *c, const packet *p, collector_mode mode, int64_t k,
                            sure_int index_limit) {
  const sure_ball *ball = &p->plan->ball;
  c->mode = mode;
  c->k = k;
  c->max_d2 = sure_splat((sure_real)ball->max_d2);
  c->kth_d2 = sure_splat(0);
  c->min_d2 = (sure_real)ball->min_d2;
  c->centre_d2 = (sure_real)ball->centre_d2;
  c->index_limit = sure_splat_int(index_limit);
  c->count = sure_splat_int(0);
  c->pending = c->hit_list_length = 0;
  c->merged = false;
  c->size = network_size(k);
  if (mode <= TOP_K_BY_INDEX && k <= INSERTION_MAX_K)
    fill_sentinels(c->best, c->size, 0, INSERTION_MAX_K);
}

/* The lanes that may accept a point, given lower bounds on its distance and index. */
SURE_INLINE sure_mask may_accept(const collector *c, sure_vec d2, int64_t index) {
  return sure_lt(d2, c->kth_d2) |
         (sure_le(d2, c->max_d2) & sure_lt_int(sure_splat_int((sure_int)index), c->index_limit));
}

SURE_INLINE sure_mask is_hit(const collector *c, const packet *p, sure_vec d2, sure_ivec index) {
  const sure_mask inside = sure_le(d2, c->max_d2) & sure_not(sure_eq_int(index, p->skip));
  if (SURE_LIKELY(c->min_d2 == 0))
    return inside;
  return inside & (sure_le(sure_splat(c->min_d2), d2) | sure_le(d2, sure_splat(c->centre_d2)));
}

/* The sort key of pending candidate i: a sentinel in the lanes where it is no hit. */
SURE_INLINE void pending_key(const collector *c, const packet *p, int64_t i, sure_key *to,
                             int64_t stride) {
  const sure_ivec index = sure_splat_int(c->pending_index[i]);
  const sure_mask hit = is_hit(c, p, c->pending_d2[i], index);
  const sure_vec rank = c->mode == TOP_K_BY_DISTANCE ? c->pending_d2[i] : sure_splat(0);
  sure_make_keys(to, stride, sure_select(hit, rank, sure_splat(SURE_REAL_TOP)),
                 sure_select_int(hit, index, sure_splat_int(NO_INDEX)));
}

/* Shrinks each lane's bounds to its k-th best key. */
SURE_INLINE void update_bounds(collector *c) {
  const sure_key *last = c->best + c->k - 1;
  if (c->mode == TOP_K_BY_INDEX) {
    c->index_limit = sure_vmin_int(sure_key_index(last, c->size), c->index_limit);
    return;
  }
  c->index_limit = sure_key_index(last, c->size);
  c->kth_d2 = c->max_d2 = sure_vmin(sure_key_distance(last, c->size), c->max_d2);
}

/* Insertion sort into `slots` keys that stay in registers. */
SURE_INLINE void insert_pending(collector *c, const packet *p, int slots) {
  const collector local = *c;
  sure_key best[SURE_KEY_PARTS][INSERTION_MAX_K], key[SURE_KEY_PARTS];
  SURE_UNROLL for (int part = 0; part < SURE_KEY_PARTS; part++) {
    SURE_UNROLL for (int s = 0; s < slots; s++) best[part][s] =
        local.best[part * REGISTER_KEYS + s];
  }
  for (int64_t i = 0; i < local.pending; i++) {
    pending_key(&local, p, i, key, 1);
    SURE_UNROLL for (int part = 0; part < SURE_KEY_PARTS; part++) {
      SURE_UNROLL for (int s = 0; s < slots; s++) sure_order_keys(&best[part][s], &key[part]);
    }
  }
  SURE_UNROLL for (int part = 0; part < SURE_KEY_PARTS; part++) {
    SURE_UNROLL for (int s = 0; s < slots; s++) local.best[part * REGISTER_KEYS + s] =
        best[part][s];
  }
  c->pending = 0;
}

/* Merges the last `size` pending candidates, or all if there are fewer. */
static void merge_pending(collector *c, packet *p) {
  if (c->k <= INSERTION_MAX_K) {
    c->k == 1 ? insert_pending(c, p, 1) : insert_pending(c, p, INSERTION_MAX_K);
  } else {
    const int64_t size = c->size, count = sure_min(c->pending, size), n = network_size(count);
    sure_key *keys = c->merged ? c->batch : c->best;
    c->pending -= count;
    const collector local = *c;
    for (int64_t i = 0; i < count; i++)
      pending_key(&local, p, local.pending + i, keys + i, size);
    fill_sentinels(keys, size, count, c->merged ? n : size);
    for (int part = 0; part < SURE_KEY_PARTS; part++) {
      bitonic_sort(&p->pace, keys + part * size, n, count);
      if (c->merged)
        merge_top_k(&p->pace, c->best + part * size, size, keys + part * size, count);
    }
  }
  c->merged = true;
  update_bounds(c);
}

SURE_INLINE void flush_pending(collector *c, packet *p) {
  while (c->pending > 0)
    merge_pending(c, p);
}

/* Where a traversal writes the distances of the next block. */
SURE_INLINE sure_vec *next_block(const collector *c) { return c->pending_d2 + c->pending; }

/* Keeps, without branching, the points of a block that any lane may accept. */
SURE_INLINE void buffer_candidates(collector *c, packet *p, const sure_int *index, int64_t count,
                                   bool by_index) {
  const sure_vec *d2 = next_block(c), max_d2 = c->max_d2;
  const sure_ivec index_limit = c->index_limit;
  sure_vec *pending_d2 = c->pending_d2;
  sure_int *pending_index = c->pending_index;
  int64_t pending = c->pending;
  for (int64_t j = 0; j < count; j++) {
    const sure_vec here = d2[j];
    sure_mask wanted = sure_le(here, max_d2);
    if (by_index)
      wanted &= sure_lt_int(sure_splat_int(index[j]), index_limit);
    pending_d2[pending] = here;
    pending_index[pending] = index[j];
    pending += sure_bits(wanted) != 0;
  }
  c->pending = pending;
  if (pending >= (c->k <= INSERTION_MAX_K ? 1 : c->size))
    merge_pending(c, p);
}

/* Counts the hits of a block. A lane that has k gets bounds that accept nothing. */
SURE_INLINE void count_block(collector *c, const packet *p, const sure_int *index, int64_t count,
                             bool hit_list) {
  const collector local = *c;
  const sure_vec *d2 = next_block(c);
  sure_ivec found = c->count;
  int64_t hit_list_length = c->hit_list_length;
  for (int64_t j = 0; j < count; j++) {
    const sure_mask hit = is_hit(&local, p, d2[j], sure_splat_int(index[j]));
    found = sure_select_int(hit, found + 1, found);
    if (hit_list) {
      local.hit_list[hit_list_length] = (sure_uint)index[j] << LANE_BITS | sure_bits(hit);
      hit_list_length += sure_bits(hit) != 0;
    }
  }
  const sure_ivec cap = sure_splat_int((sure_int)c->k);
  const sure_mask open = sure_lt_int(found, cap);
  c->hit_list_length = hit_list_length;
  c->count = sure_vmin_int(found, cap);
  c->index_limit = sure_select_int(open, c->index_limit, sure_splat_int(0));
  c->max_d2 = sure_select(open, c->max_d2, sure_splat(-1));
}

/* Takes `count` <= BLOCK points, whose distances are at next_block(). */
SURE_INLINE void collect(collector *c, packet *p, const sure_int *index, int64_t count) {
  if (c->mode == TOP_K_BY_DISTANCE)
    buffer_candidates(c, p, index, count, false);
  else if (c->mode == TOP_K_BY_INDEX)
    buffer_candidates(c, p, index, count, true);
  else if (c->mode == COUNT_HITS)
    count_block(c, p, index, count, false);
  else
    count_block(c, p, index, count, true);
}
