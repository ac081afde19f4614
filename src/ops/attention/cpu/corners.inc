/* The inner loops over the corners of located samples, with channels in the vector lanes. Part of
 * attention.c. */
#include "algo/bilinear.h"
#include "simd/pieces.h"

enum {
  CORNERS = 4,
  MAX_VECTORS = 4, /* Of channels, held in registers at once. */
  /* A corner's dot product is left as this many terms, so that those of a sample fill a vector. */
  DOT_TERMS = SURE_LANES > CORNERS ? SURE_LANES / CORNERS : 1,
};

/* One head of one image, or its gradient. Cell c >= 1 is at `rows` + (c - 1) * `pitch` bytes. Cell
 * 0, beyond the edge, is `padding`: zeros to read, or a place for garbage. A weight of 0 would not
 * do instead, as it turns an infinite pixel into NaN. */
typedef struct {
  char *rows;
  int64_t pitch;
  sure_real *padding;
} head_map;

/* Located samples: `samples` in a row for each of `queries`, which have a row of channels each. */
typedef struct {
  const sure_bilinear_samples *located;
  int64_t queries, samples;
  sure_real *rows;
  int64_t channels; /* Whole vectors. */
} tile;

/* A head_map from one channel on. */
typedef struct {
  uintptr_t origin, pitch, padding;
} channel_block;

SURE_INLINE channel_block block_at(head_map map, int64_t channel) {
  return (channel_block){(uintptr_t)map.rows + channel * sizeof(sure_real) - map.pitch, map.pitch,
                         (uintptr_t)(map.padding + channel)};
}

/* Samples cross an edge too irregularly for a branch. */
SURE_INLINE sure_real *row_of(channel_block block, sure_int cell) {
  uintptr_t row = block.origin + (sure_uint)cell * block.pitch;
  __asm__("" : "+r"(row)); /* These two fences leave the compiler only a conditional move. */
  row = cell ? row : block.padding;
  __asm__("" : "+r"(row));
  return (sure_real *)row; /* NOLINT(performance-no-int-to-ptr) */
}

/* Runs function(arguments..., channel, vectors) over all channels, with a constant `vectors`. */
#define FOR_EACH_BLOCK(channels, function, ...)                                                    \
  for (int64_t channel = 0; channel < (channels);) {                                               \
    const int64_t left = ((channels) - channel) / SURE_LANES;                                      \
    const int vectors = left >= MAX_VECTORS ? MAX_VECTORS : left >= 2 ? 2 : 1;                     \
    if (vectors == MAX_VECTORS)                                                                    \
      function(__VA_ARGS__, channel, MAX_VECTORS);                                                 \
    else if (vectors == 2)                                                                         \
      function(__VA_ARGS__, channel, 2);                                                           \
    else                                                                                           \
      function(__VA_ARGS__, channel, 1);                                                           \
    channel += vectors * SURE_LANES;                                                               \
  }

SURE_INLINE void gather_block(tile t, head_map map, bool adds, int64_t channel, int vectors) {
  const channel_block block = block_at(map, channel);
  const int chains = vectors > 2 ? 2 : CORNERS; /* Independent sums hide the latency of FMA. */
  for (int64_t q = 0, i = 0; q < t.queries; q++) {
    sure_vec sum[CORNERS][MAX_VECTORS] = {{{0}}};
    for (const int64_t end = i + t.samples; i < end; i++) {
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        const sure_real *row = row_of(block, t.located->cell[e][i]);
        const sure_vec weight = sure_splat(t.located->weight[e][i]);
        SURE_UNROLL for (int v = 0; v < vectors; v++) {
          sum[e % chains][v] =
              sure_fma(weight, sure_load_real(row + v * SURE_LANES), sum[e % chains][v]);
        }
      }
    }
    SURE_UNROLL for (int v = 0; v < vectors; v++) {
      sure_real *out = t.rows + q * t.channels + channel + v * SURE_LANES;
      sure_vec total = sum[0][v] + sum[1][v];
      if (chains == CORNERS)
        total += sum[2][v] + sum[3][v];
      sure_store_real(out, adds ? sure_load_real(out) + total : total);
    }
  }
}

/* Sets each query's row to the weighted sum of its corners, or adds that to it. */
static void gather(tile t, head_map map,
                   bool adds){FOR_EACH_BLOCK(t.channels, gather_block, t, map, adds)}

SURE_INLINE void load_query(tile t, int64_t q, int64_t channel, int vectors, sure_vec *grad) {
  SURE_UNROLL for (int v = 0; v < vectors; v++) {
    grad[v] = sure_load_real(t.rows + q * t.channels + channel + v * SURE_LANES);
  }
}

SURE_INLINE void scatter_block(tile t, head_map map, int64_t channel, int vectors) {
  const channel_block block = block_at(map, channel);
  for (int64_t q = 0, i = 0; q < t.queries; q++) {
    sure_vec grad[MAX_VECTORS];
    load_query(t, q, channel, vectors, grad);
    for (const int64_t end = i + t.samples; i < end; i++) {
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        sure_real *row = row_of(block, t.located->cell[e][i]);
        const sure_vec weight = sure_splat(t.located->weight[e][i]);
        SURE_UNROLL for (int v = 0; v < vectors; v++) {
          sure_store_real(row + v * SURE_LANES,
                          sure_fma(weight, grad[v], sure_load_real(row + v * SURE_LANES)));
        }
      }
    }
  }
}

/* The adjoint of gather(): adds each query's row, weighted, to its corners. */
static void scatter_add(tile t, head_map map){FOR_EACH_BLOCK(t.channels, scatter_block, t, map)}

/* The sums of adjacent lanes: those of `a`, then those of `b`. */
SURE_INLINE sure_vec add_pairs(sure_vec a, sure_vec b) {
  return sure_alternate_lanes(a, b, 0) + sure_alternate_lanes(a, b, 1);
}

SURE_INLINE void add_terms(sure_real *to, sure_vec terms, bool adds) {
  sure_store_real(to, adds ? sure_load_real(to) + terms : terms);
}

SURE_INLINE void dot_block(tile t, head_map map, sure_real *terms, int64_t channel, int vectors) {
  const channel_block block = block_at(map, channel);
  for (int64_t q = 0, i = 0; q < t.queries; q++) {
    sure_vec grad[MAX_VECTORS];
    load_query(t, q, channel, vectors, grad);
    for (const int64_t end = i + t.samples; i < end; i++) {
      sure_vec dot[CORNERS];
      SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
        const sure_real *row = row_of(block, t.located->cell[e][i]);
        dot[e] = grad[0] * sure_load_real(row);
        SURE_UNROLL for (int v = 1; v < vectors; v++) {
          dot[e] = sure_fma(grad[v], sure_load_real(row + v * SURE_LANES), dot[e]);
        }
      }
      const sure_vec upper = add_pairs(dot[0], dot[1]), lower = add_pairs(dot[2], dot[3]);
      sure_real *to = terms + i * CORNERS * DOT_TERMS;
      add_terms(to, SURE_LANES >= CORNERS ? add_pairs(upper, lower) : upper, channel > 0);
      if (SURE_LANES < CORNERS)
        add_terms(to + SURE_LANES, lower, channel > 0);
    }
  }
}

/* Fills `terms`, as [sample][corner][DOT_TERMS], with the dot product of each query's row and each
 * of its corners. */
static void dot_corners(tile t, head_map map,
                        sure_real *terms){FOR_EACH_BLOCK(t.channels, dot_block, t, map, terms)}

/* Finishes those products for a vector of samples: dots[e] has corner e of each. */
SURE_INLINE void finish_dots(const sure_real *terms, sure_vec dots[CORNERS]) {
  sure_vec sums[CORNERS];
  SURE_UNROLL for (int j = 0; j < CORNERS; j++) {
    sums[j] = sure_sum_pieces(terms + j * SURE_LANES * DOT_TERMS, DOT_TERMS);
  }
  SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
    dots[e] = sure_alternate_lanes(sure_alternate_lanes(sums[0], sums[1], e % 2),
                                   sure_alternate_lanes(sums[2], sums[3], e % 2), e / 2);
  }
}
