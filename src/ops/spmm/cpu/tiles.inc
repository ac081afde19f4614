/* Reduces one segment of entries, a tile of channels at a time, with the tile in registers.
 *
 * A tile's last vector ends at its last channel, and so may overlap the one before; only a head of
 * less than a vector needs masked loads. Products are rounded before they are added, so every
 * instruction set gives the bits of the serial loop. */

/* In vectors. The rarer dtypes get less code. */
enum {
  SUM_TILE = !SURE_IS_FLOAT ? 2
  : sizeof(sure_elem) == 2  ? 4
                            : 8,
  WINNER_TILE = SUM_TILE / 2,
  HEAD_TILE = 4,
};

typedef struct {
  const void *col;
  int64_t index_size, columns;
  bool *saw_bad_column;
  const sure_real *weights; /* Entry e has its heads' from e * weight_step. */
  const sure_elem *mat;
  int64_t entries, weight_step, width, heads, channels, ahead;
  bool straddles; /* Whether a head may start within a cache line. */
  bool picks_winners;
  sure_int flip; /* For a minimum, bits to invert that turn it into a maximum. */
} operands;

typedef struct {
  void *values; /* sure_elem, or sure_real if `is_partial`. */
  void *args;   /* NULL, or int64 if `wide_args` and else int32. */
  int64_t offset;
  bool is_partial, wide_args, divides;
} destination;

/* Channels [column, column + count) of the entries [first, last), all within `head`. */
typedef struct {
  int64_t first, last, head, column, count;
} tile;

SURE_INLINE sure_int order_reversing_bits(void) {
  return (sure_int)(SURE_IS_FLOAT ? (sure_uint)1 << (8 * sizeof(sure_int) - 1) : ~(sure_uint)0);
}

SURE_INLINE int64_t vector_offset(const tile *t, int v, int vectors, int64_t lanes) {
  return v + 1 < vectors ? (int64_t)v * SURE_LANES : t->count - lanes;
}

/* The row of `mat` that entry e names. */
SURE_INLINE const sure_elem *row_at(const operands *in, int64_t e) {
  const int64_t column = in->index_size == 8 ? SURE_READ_ONCE((const int64_t *)in->col + e)
                                             : SURE_READ_ONCE((const int32_t *)in->col + e);
  if (SURE_LIKELY(sure_in_range(column, in->columns)))
    return in->mat + column * in->width;
  __atomic_store_n(in->saw_bad_column, true, __ATOMIC_RELAXED);
  return in->mat;
}

/* Where to prefetch `column` of a later entry's row. A wrong address does no harm, so this reads
 * the index's first four bytes, which on a little-endian machine hold a valid one whole. */
SURE_INLINE uintptr_t address_ahead(const operands *in, int64_t e, int64_t column) {
  const int64_t later = sure_min(e + in->ahead, in->entries - 1);
  uint32_t row;
  memcpy(&row, (const char *)in->col + later * in->index_size, sizeof row);
  return (uintptr_t)(in->mat + column) + row * (uintptr_t)in->width * sizeof(sure_elem);
}

SURE_INLINE void prefetch_element(uintptr_t address, int64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  prefetch_line((const void *)(address + (uintptr_t)offset * sizeof(sure_elem)));
}

SURE_INLINE void prefetch_tile(const operands *in, const tile *t, int64_t e, int vectors) {
  if (!in->ahead)
    return;
  enum { PER_LINE = SURE_CACHE_LINE / sizeof(sure_elem) };
  const uintptr_t next = address_ahead(in, e, t->column);
  SURE_UNROLL for (int at = 0; at <= (vectors - 1) * SURE_LANES; at += PER_LINE)
      prefetch_element(next, at);
  if (in->straddles)
    prefetch_element(next, t->count - 1);
}

SURE_INLINE void put(const destination *to, int64_t column, sure_vec v, int64_t lanes) {
  const int64_t at = to->offset + column;
  if (sizeof(sure_elem) < sizeof(sure_real) && to->is_partial)
    sure_store_real_n((sure_real *)to->values + at, v, lanes);
  else if (lanes == SURE_LANES)
    sure_store((sure_elem *)to->values + at, v);
  else
    sure_store_n((sure_elem *)to->values + at, v, lanes);
}

SURE_INLINE void put_sum(const destination *to, int64_t column, sure_vec sum, int64_t terms,
                         int64_t lanes) {
  put(to, column, to->divides && terms > 1 ? sum / (sure_real)terms : sum, lanes);
}

SURE_INLINE void sum_tile(const operands *in, const tile *t, const destination *to, int vectors,
                          int64_t lanes) {
  sure_vec sums[SUM_TILE];
  SURE_UNROLL for (int v = 0; v < vectors; v++) sums[v] = sure_splat(0);
  for (int64_t e = t->first; e < t->last; e++) {
    prefetch_tile(in, t, e, vectors);
    const sure_elem *row = row_at(in, e) + t->column;
    const sure_vec weight = sure_splat(in->weights[e * in->weight_step + t->head]);
    SURE_UNROLL for (int v = 0; v < vectors; v++) {
      const sure_vec x = sure_load_strided(row + vector_offset(t, v, vectors, lanes), 1, lanes);
      sums[v] = sure_add(sums[v], sure_mul(weight, x));
    }
  }
  SURE_UNROLL for (int v = 0; v < vectors; v++) {
    put_sum(to, t->column + vector_offset(t, v, vectors, lanes), sums[v], t->last - t->first,
            lanes);
  }
}

/* For a matrix times a vector, where a masked load would mostly reach into a second cache line. */
SURE_INLINE void sum_one_channel(const operands *in, int64_t first, int64_t last,
                                 const destination *to) {
  sure_real sum = 0;
  for (int64_t e = first; e < last; e++) {
    if (in->ahead)
      prefetch_element(address_ahead(in, e, 0), 0);
    sum += in->weights[e * in->weight_step] * sure_get(row_at(in, e));
  }
  put_sum(to, 0, sure_splat(sum), last - first, 1);
}

/* For heads of less than a tile: one vector of each of HEAD_TILE heads from t->head. Past the last
 * head it repeats that one. Here t->column counts from the start of a head. */
SURE_INLINE void sum_heads(const operands *in, const tile *t, const destination *to,
                           int64_t lanes) {
  sure_vec sums[HEAD_TILE];
  int64_t heads[HEAD_TILE], columns[HEAD_TILE];
  SURE_UNROLL for (int v = 0; v < HEAD_TILE; v++) {
    sums[v] = sure_splat(0);
    heads[v] = sure_min(t->head + v, in->heads - 1);
    columns[v] = heads[v] * in->channels + t->column;
  }
  for (int64_t e = t->first; e < t->last; e++) {
    if (in->ahead) {
      const uintptr_t next = address_ahead(in, e, 0);
      SURE_UNROLL for (int v = 0; v < HEAD_TILE; v++) prefetch_element(next, columns[v]);
      if (in->straddles)
        prefetch_element(next, columns[HEAD_TILE - 1] + lanes - 1);
    }
    const sure_elem *row = row_at(in, e);
    const sure_real *weights = in->weights + e * in->weight_step;
    SURE_UNROLL for (int v = 0; v < HEAD_TILE; v++) {
      const sure_vec x = sure_load_strided(row + columns[v], 1, lanes);
      sums[v] = sure_add(sums[v], sure_mul(sure_splat(weights[heads[v]]), x));
    }
  }
  SURE_UNROLL for (int v = 0; v < HEAD_TILE; v++)
      put_sum(to, columns[v], sums[v], t->last - t->first, lanes);
}

/* `winners` counts from the tile's first entry, and is -1 where there is none. */
static __attribute__((noinline)) void put_args(void *args, bool wide, int64_t at,
                                               const sure_int *restrict winners, int64_t count,
                                               int64_t first, int64_t none) {
  if (wide)
    for (int64_t c = 0; c < count; c++)
      ((int64_t *)args)[at + c] = winners[c] < 0 ? none : first + winners[c];
  else
    for (int64_t c = 0; c < count; c++)
      ((int32_t *)args)[at + c] =
          winners[c] < 0 ? (int32_t)none : (int32_t)first + (int32_t)winners[c];
}

SURE_INLINE sure_vec flipped(const operands *in, sure_vec v) {
  return (sure_vec)((sure_ivec)v ^ in->flip);
}

SURE_INLINE void winner_tile(const operands *in, const tile *t, const destination *to, int vectors,
                             int64_t lanes) {
  const sure_real lowest = SURE_IS_FLOAT ? -SURE_ELEM_MAX : SURE_REAL_BOTTOM;
  const sure_vec start = t->first < t->last ? sure_splat(lowest) : flipped(in, sure_splat(0));
  sure_vec best[WINNER_TILE];
  sure_ivec winners[WINNER_TILE], position = sure_splat_int(0);
  SURE_UNROLL for (int v = 0; v < vectors; v++) best[v] = start, winners[v] = sure_splat_int(-1);
  for (int64_t e = t->first; e < t->last; e++, position += 1) {
    prefetch_tile(in, t, e, vectors);
    const sure_elem *row = row_at(in, e) + t->column;
    const sure_vec weight = sure_splat(in->weights[e * in->weight_step + t->head]);
    SURE_UNROLL for (int v = 0; v < vectors; v++) {
      sure_vec x =
          sure_mul(weight, sure_load_strided(row + vector_offset(t, v, vectors, lanes), 1, lanes));
      if (sizeof(sure_elem) < sizeof(sure_real) && in->weight_step)
        x = sure_widen(sure_narrow_lanes(x)); /* Terms tie if their stored values do. */
      x = flipped(in, x);
      winners[v] = sure_select_int(sure_lt(best[v], x), position, winners[v]);
      best[v] = sure_vmax(x, best[v]);
    }
  }
  sure_int found[WINNER_TILE * SURE_LANES];
  SURE_UNROLL for (int v = 0; v < vectors; v++) {
    const int64_t offset = vector_offset(t, v, vectors, lanes);
    put(to, t->column + offset, flipped(in, best[v]), lanes);
    sure_store_int(found + offset, winners[v]);
  }
  if (to->args)
    put_args(to->args, to->wide_args, to->offset + t->column, found, t->count, t->first,
             in->entries);
}

/* Makes the number of vectors a constant. */
SURE_INLINE void reduce_tile(const operands *in, const tile *t, const destination *to) {
  const int64_t vectors = (t->count + SURE_LANES - 1) / SURE_LANES;
  if (t->count < SURE_LANES && in->picks_winners) {
    winner_tile(in, t, to, 1, t->count);
  } else if (t->count < SURE_LANES) {
    sum_tile(in, t, to, 1, t->count);
  } else if (in->picks_winners) {
    SURE_UNROLL for (int v = 1; v <= WINNER_TILE; v++) if (vectors == v)
        winner_tile(in, t, to, v, SURE_LANES);
  } else {
    SURE_UNROLL for (int v = 1; v <= SUM_TILE; v++) if (vectors == v)
        sum_tile(in, t, to, v, SURE_LANES);
  }
}

SURE_INLINE void reduce_segment(const operands *in, int64_t first, int64_t last,
                                const destination *to, sure_pacer *pace) {
  const int64_t channels = in->channels, work = 8 * (last - first + 1);
  if (SURE_IS_FLOAT && in->width == 1 && !in->picks_winners) {
    sum_one_channel(in, first, last, to);
    sure_must_stop(pace, work);
    return;
  }
  const bool across_heads = in->heads > 2 && channels <= 2 * SURE_LANES && !in->picks_winners;
  const int64_t vectors = across_heads ? 1 : in->picks_winners ? WINNER_TILE : SUM_TILE;
  for (int64_t head = 0; head < in->heads; head += across_heads ? HEAD_TILE : 1) {
    for (int64_t done = 0; done < channels; done += vectors * SURE_LANES) {
      const int64_t end = sure_min(done + vectors * SURE_LANES, channels);
      const int64_t begin = sure_max(sure_min(done, end - SURE_LANES), 0);
      const tile t = {first, last, head, begin + (across_heads ? 0 : head * channels), end - begin};
      if (!across_heads)
        reduce_tile(in, &t, to);
      else if (t.count == SURE_LANES)
        sum_heads(in, &t, to, SURE_LANES);
      else
        sum_heads(in, &t, to, t.count);
      if (sure_must_stop(pace, work))
        return;
    }
  }
}
