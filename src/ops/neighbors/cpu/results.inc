/* Writes results: transposes a collector's lanes into one list per query, and stores it as
 * indices, distances and padding. */
#include "simd/compress.h"
#include "simd/transpose.h"

/* One query's neighbours. Both arrays can be read a vector past their end. */
typedef struct {
  sure_int *index;
  sure_real *distance; /* NULL if it must be recomputed, or is not wanted. */
  int64_t count;
} neighbor_list;

static void store_transposed(sure_ivec *slots, void *to, int64_t row_stride) {
  sure_vec v[SURE_LANES];
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++) v[i] = (sure_vec)slots[i];
  sure_transpose(v);
  SURE_UNROLL for (int i = 0; i < SURE_LANES; i++)
      sure_store_int((sure_int *)to + i * row_stride, (sure_ivec)v[i]);
}

/* Writes `best` as rows [SURE_LANES][size], and sets `count`. `distance` may be NULL. */
static void unpack_best(collector *c, const packet *p, sure_int *index, sure_real *distance) {
  const bool rooted = !p->plan->search->cosine && !p->plan->search->squared;
  sure_ivec count = {0}, slots[SURE_LANES] = {{0}};
  for (int64_t first = 0; c->merged && first < c->k; first += SURE_LANES) {
    const sure_key *keys = c->best + first;
    const int64_t n = sure_min(SURE_LANES, c->k - first);
    if (!sure_bits(sure_lt_int(sure_key_index(keys, c->size), sure_splat_int(NO_INDEX))))
      break;
    for (int64_t s = 0; s < n; s++) {
      slots[s] = sure_key_index(keys + s, c->size);
      count = sure_select_int(sure_lt_int(slots[s], sure_splat_int(NO_INDEX)), count + 1, count);
    }
    store_transposed(slots, index + first, c->size);
    if (!distance)
      continue;
    for (int64_t s = 0; s < n; s++) {
      const sure_vec value = sure_key_distance(keys + s, c->size);
      slots[s] = (sure_ivec)(rooted ? sure_sqrt(value) : value);
    }
    store_transposed(slots, distance + first, c->size);
  }
  c->count = count;
}

/* Extracts one lane's indices from a hit list, which is followed by a vector of zeros. */
SURE_INLINE void hits_of_lane(const sure_uint *hit_list, int64_t length, int lane,
                              sure_int *index) {
  const sure_ivec bit = sure_splat_int((sure_int)1 << lane);
  for (int64_t i = 0; i < length; i += SURE_LANES) {
    const sure_ivec entries = sure_load_int((const sure_int *)hit_list + i);
    index += sure_store_kept(index, (sure_ivec)((sure_uvec)entries >> LANE_BITS),
                             sure_eq_int(entries & bit, bit));
  }
}

/* Slot s takes rank s * count / k, which is at least s, so this works in place. */
static void subsample_ranks(neighbor_list *found, int64_t k) {
  const int64_t step = found->count / k, excess = found->count % k;
  for (int64_t s = 0, rank = 0, carry = 0; s < k; s++) {
    found->index[s] = found->index[rank];
    if (found->distance)
      found->distance[s] = found->distance[rank];
    carry += excess;
    rank += step + (carry >= k);
    carry -= carry >= k ? k : 0;
  }
  found->count = k;
}

/* A search by index keeps no distances, so they are computed again for the selected points. */
static void recompute_distances(const packet *p, int lane, const neighbor_list *found,
                                sure_real *to) {
  if (found->count == 0) /* Without points, `data` may be NULL. */
    return;
  const sure_coordinates *points = &p->plan->points;
  const sure_real *base = (const sure_real *)points->data + p->first_point * points->row_stride;
  for (int64_t first = 0; first < found->count; first += SURE_LANES) {
    const int64_t n = sure_min(SURE_LANES, found->count - first);
    int64_t offset[SURE_LANES];
    for (int j = 0; j < SURE_LANES; j++)
      offset[j] = found->index[first + sure_min(j, n - 1)] * points->row_stride;
    sure_vec sum = {0};
    for (int64_t a = 0; a < p->width; a++) {
      sure_vec diff = {0};
      SURE_UNROLL for (int j = 0; j < SURE_LANES; j++) diff[j] =
          base[offset[j] + a * points->axis_stride];
      diff -= p->query[a][lane];
      sum = metric_of(p->plan) == FUSED ? sure_fma(diff, diff, sum) : sum + diff * diff;
    }
    sure_store_real_n(to + first, p->plan->search->squared ? sum : sure_sqrt(sum), n);
  }
}

enum { INT64_LANES = SURE_VECTOR_BYTES / sizeof(int64_t) };
typedef int64_t int64_vec __attribute__((vector_size(SURE_VECTOR_BYTES)));

SURE_INLINE int64_vec load_as_int64(const sure_int *from) {
  int64_vec wide = {0};
  SURE_UNROLL for (int i = 0; i < INT64_LANES; i++) wide[i] = from[i];
  return wide;
}

/* to[s] = base + index[s], or just `base` if `index` is NULL. */
SURE_INLINE void store_int64(int64_t *to, int64_t base, const sure_int *index, int64_t count) {
  const int64_vec bases = base - (int64_vec){0};
  if (count < INT64_LANES) {
    sure_store_bytes(to, (sure_ivec)(index ? bases + load_as_int64(index) : bases),
                     count * (int64_t)sizeof *to);
    return;
  }
  for (int64_t s = 0; s < count; s += INT64_LANES) {
    const int64_t at = sure_min(s, count - INT64_LANES);
    const int64_vec wide = index ? bases + load_as_int64(index + at) : bases;
    memcpy(to + at, &wide, sizeof wide);
  }
}

/* Fills `slots` elements of an int32 or int64 result, from element `at`. */
SURE_INLINE void store_indices(const packet *p, const neighbor_list *found, void *result,
                               bool int32, int64_t at, int64_t slots) {
  const sure_fill fill = p->plan->search->fill;
  const int64_t *row_of = p->plan->row_of, count = found->count;
  const int64_t base = p->plan->search->local ? 0 : p->first_point;
  const int64_t filler = sure_filler(fill, 1, base, count > 0 ? base + found->index[0] : -1);
  const bool marked = SURE_UNLIKELY(fill == SURE_FILL_MARK) && count == 0;
  if (int32) {
    int32_t *to = (int32_t *)result + at;
    if (row_of)
      for (int64_t s = 0; s < count; s++)
        to[s] = (int32_t)row_of[base + found->index[s]];
    else
      for (int64_t s = 0; s < count; s++)
        to[s] = (int32_t)base + (int32_t)found->index[s];
    for (int64_t s = count; s < slots; s++)
      to[s] = (int32_t)filler;
    if (marked)
      to[0] = -1;
    return;
  }
  int64_t *to = (int64_t *)result + at;
  if (row_of)
    for (int64_t s = 0; s < count; s++)
      to[s] = row_of[base + found->index[s]];
  else
    store_int64(to, base, found->index, count);
  if (count < slots)
    store_int64(to + count, filler, NULL, slots - count);
  if (marked)
    to[0] = -1;
}

/* Undoes the scaling of the points. The square of the factor may itself be out of range. */
SURE_INLINE void unscale(const sure_search *search, sure_real *distance, int64_t count) {
  const sure_real factor = (sure_real)search->scale.factor;
  const sure_real again = search->squared && !search->manhattan ? factor : 1;
  for (int64_t s = 0; SURE_UNLIKELY(factor != 1) && s < count; s++)
    distance[s] = distance[s] / factor / again;
}

SURE_INLINE void store_distances(const packet *p, int lane, const neighbor_list *found,
                                 sure_real *to, int64_t slots, sure_real padding) {
  if (found->distance)
    sure_copy_row(to, 1, found->distance, 1, found->count);
  else
    recompute_distances(p, lane, found, to);
  unscale(p->plan->search, to, found->count);
  for (int64_t s = found->count; s < slots; s++)
    to[s] = padding;
}
