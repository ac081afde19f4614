/* Reductions of dense rows by atomics, in three launches: check and clear, accumulate, finish.
 *
 * A team of up to 32 lanes walks a run of rows across one tile of columns. It merges neighbouring
 * rows of one slot in registers, so a sorted index takes few atomics. */
#include "ops/scatter/cuda/dense.cuh"

namespace sure::scatter {
namespace {

constexpr int IN_FLIGHT = 4, LONGEST_RUN = 64;

/* A float32 total takes the first this many rows of its slot. Later ones are added in float64, or
 * a long sum would lose its small terms, and in the end stall. */
constexpr int FLOAT_TERMS = 2048;

template <int N, class T> struct row_walk {
  dense_reduction<T> d;
  index_list index;
  column_tiles tiles;
  int run = IN_FLIGHT;

  /* Runs grow only once there are enough threads to fill the GPU. */
  row_walk(const sure_context *ctx, const slot_view &t)
      : d(t), index(index_of(t)), tiles(d.width / N, column_tiles::bits_for(d.width / N)) {
    while (run < LONGEST_RUN && threads() >= (int64_t)multiprocessors(ctx) * 4096)
      run *= 2;
  }

  int64_t threads() const {
    return sure_ceil_div(d.length, run) * tiles.count.divisor << tiles.lane_bits;
  }

  struct place {
    int first, end, tile, column;
  };

  SURE_DEVICE place place_of(int64_t warp) const {
    const int team = (int)((warp * WARP + lane_id()) >> tiles.lane_bits);
    const int first = tiles.count.quotient(team) * run, tile = tiles.count.remainder(team);
    return {first, minimum()(first + run, d.length), tile, tiles.pack_of(tile) * N};
  }

  /* The slots of the rows from `row` on and of one more, and their values. Beyond the run, and for
   * an index out of range, the slot is -1. */
  SURE_DEVICE void fetch(const place &at, int row, int (&slots)[IN_FLIGHT + 1],
                         pack<float, N> (&values)[IN_FLIGHT]) const {
    SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
      values[k] = row + k < at.end && at.column < d.width
                      ? d.template load_src<N>(row + k, at.column)
                      : pack<float, N>{};
    }
    SURE_UNROLL for (int k = 0; k <= IN_FLIGHT; k++) {
      const int64_t slot = row + k < at.end ? index[row + k] : -1;
      slots[k] = (uint64_t)slot < (uint64_t)d.slots ? (int)slot : -1;
    }
  }
};

/* The float64 sums of long slots: a hash table with linear probing, from a cell, which is one tile
 * of one slot, to its columns. Few slots can be long, so it is small and never full. */
struct overflow_table {
  int *keys; /* The cell + 1, or 0. */
  double *sums;
  int bits, columns;

  /* Null if the cell has no entry, unless `adds`. */
  SURE_DEVICE double *find(int cell, bool adds) const {
    for (int at = (int)sure_hash_slot(cell, bits);; at = (at + 1) & ((1 << bits) - 1)) {
      int key = read_published(&keys[at]);
      if (key == 0 && !adds)
        return nullptr;
      if (key == 0)
        key = atomicCAS(&keys[at], 0, cell + 1);
      if (key == 0 || key == cell + 1)
        return sums + at * columns;
    }
  }
};

template <int N, class T, class Total> struct atomic_sum {
  row_walk<N, T> walk;
  bool mean;
  Total *totals; /* `out` itself, if that has this type. */
  int *counts;   /* The rows that each cell has taken. Null if nothing needs them. */
  overflow_table overflow;

  SURE_DEVICE void start_total(int i) const {
    pack<Total, N> start;
    SURE_UNROLL for (int c = 0; c < N; c++) start.of[c] = walk.d.initial_at(i * N + c);
    store_aligned((pack<Total, N> *)totals + i, start);
  }

  SURE_DEVICE void flush(const pack<float, N> &sum, int slot, int tile, int column,
                         int earlier_rows) const {
    if (std::is_same<Total, float>::value && earlier_rows >= FLOAT_TERMS) {
      double *sums = overflow.find(slot * walk.tiles.count.divisor + tile, true);
      SURE_UNROLL for (int c = 0; c < N; c++) {
        atomic_add(sums + walk.tiles.lane() * N + c, (double)sum.of[c]);
      }
      return;
    }
    pack<Total, N> term;
    SURE_UNROLL for (int c = 0; c < N; c++) term.of[c] = sum.of[c];
    atomic_add_pack(totals + slot * walk.d.width + column, term);
  }

  /* A team's first lane counts its rows, and all counts are in flight before one is used. */
  SURE_DEVICE void accumulate(int64_t warp) const {
    const auto at = walk.place_of(warp);
    const int lane = walk.tiles.lane();
    pack<float, N> sum = {}, values[IN_FLIGHT];
    int rows = 0, slots[IN_FLIGHT + 1], earlier[IN_FLIGHT];
    for (int row = at.first; row < at.first + walk.run; row += IN_FLIGHT) {
      walk.fetch(at, row, slots, values);
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        const bool ends = slots[k] != slots[k + 1];
        earlier[k] =
            counts && ends && lane == 0 && slots[k] >= 0
                ? atomic_add(&counts[slots[k] * walk.tiles.count.divisor + at.tile], rows + 1)
                : 0;
        rows = ends ? 0 : rows + 1;
      }
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        SURE_UNROLL for (int c = 0; c < N; c++) sum.of[c] += values[k].of[c];
        const int before = counts ? shuffle(earlier[k], lane_id() - lane) : 0;
        if (slots[k] == slots[k + 1])
          continue;
        if (slots[k] >= 0 && at.column < walk.d.width)
          flush(sum, slots[k], at.tile, at.column, before);
        sum = {};
      }
    }
  }

  SURE_DEVICE void finish(int64_t thread) const {
    const dense_reduction<T> &d = walk.d;
    const int cell = (int)(thread >> walk.tiles.lane_bits), count = counts ? counts[cell] : 0;
    const int column = walk.tiles.pack_of(walk.tiles.count.remainder(cell)) * N;
    const double *rest = count > FLOAT_TERMS ? overflow.find(cell, false) : nullptr;
    if (column >= d.width || (std::is_same<T, Total>::value && !mean && !rest))
      return;
    const int offset = walk.tiles.count.quotient(cell) * d.width + column;
    pack<float, N> results;
    SURE_UNROLL for (int c = 0; c < N; c++) {
      const Total total = totals[offset + c];
      const float sum = rest ? (float)(total + rest[walk.tiles.lane() * N + c]) : (float)total;
      results.of[c] = mean ? sure_mean_of<float>(d.form, sum, count) : sum;
    }
    store_pack<N>(d.out + offset, results);
  }
};

template <int N, class T, class Total>
sure_status add_rows(sure_context *ctx, const slot_view &t, bool mean) {
  constexpr bool IN_OUT = std::is_same<T, Total>::value;
  atomic_sum<N, T, Total> job = {{ctx, t}, mean};
  const dense_reduction<T> &d = job.walk.d;
  const column_tiles &tiles = job.walk.tiles;
  const bool may_overflow = std::is_same<Total, float>::value && d.length > FLOAT_TERMS;
  const int64_t elements = t.elements(d.slots), cells = (int64_t)d.slots * tiles.count.divisor;
  const int64_t long_cells = sure_min(d.length / FLOAT_TERMS, d.slots) * tiles.count.divisor;
  job.overflow.bits = may_overflow ? sure_bits_for(2 * long_cells) : 0;
  job.overflow.columns = N << tiles.lane_bits;

  /* The sums, keys and counts lie together, and start at 0. */
  const int64_t keys = may_overflow ? INT64_C(1) << job.overflow.bits : 0;
  const int64_t sum_words = 2 * keys * job.overflow.columns;
  const int64_t words = mean || may_overflow ? sum_words + keys + cells : 0;
  int *zeros = nullptr;
  SURE_TRY(reserve_scratch(ctx, 4 * words + (IN_OUT ? 0 : elements * (int64_t)sizeof(Total))));
  if (words > 0) {
    SURE_TRY(scratch(ctx, &zeros, words));
    job.overflow.sums = (double *)zeros;
    job.overflow.keys = zeros + sum_words;
    job.counts = job.overflow.keys + keys;
  }
  job.totals = (Total *)d.out;
  if (!IN_OUT)
    SURE_TRY(scratch(ctx, &job.totals, elements));

  const int64_t packs = IN_OUT && sure_updates_out(&t.problem) ? 0 : elements / N;
  if (IN_OUT && packs > 0 && !is_new_result(ctx, t.problem.out))
    SURE_TRY(launch_checks(ctx));
  SURE_TRY(for_each_beside_checks(ctx, sure_max(packs, words), [=] __device__(int64_t i) {
    if (i < packs)
      job.start_total((int)i);
    if (i < words)
      zeros[i] = 0;
  }));
  SURE_TRY(for_each_warp(ctx, sure_ceil_div(job.walk.threads(), WARP),
                         [=] __device__(int64_t warp) { job.accumulate(warp); }));
  return for_each(ctx, IN_OUT && words == 0 ? 0 : cells << tiles.lane_bits,
                  [=] __device__(int64_t thread) { job.finish(thread); });
}

/* One atomic max of 64 bits finds both the best value and its first position: the high half orders
 * the values, and the low half is the inverted position. It is exact, so order changes nothing. */
template <class T>
sure_status find_winners(sure_context *ctx, const slot_view &t, const min_or_max<float> rule) {
  const row_walk<1, T> walk(ctx, t);
  const divider width(walk.d.width);
  const int64_t elements = t.elements(walk.d.slots);
  uint64_t *keys;
  SURE_TRY(scratch(ctx, &keys, elements));
  SURE_TRY(for_each_beside_checks(ctx, elements, [=] __device__(int64_t i) { keys[i] = 0; }));
  SURE_TRY(for_each_warp(ctx, sure_ceil_div(walk.threads(), WARP), [=] __device__(int64_t warp) {
    const auto at = walk.place_of(warp);
    uint64_t best = 0;
    for (int row = at.first; row < at.end && at.column < walk.d.width; row += IN_FLIGHT) {
      int slots[IN_FLIGHT + 1];
      pack<float, 1> values[IN_FLIGHT];
      walk.fetch(at, row, slots, values);
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        const float value = values[k].of[0];
        const uint32_t rank = rule.is_min ? ~ordered_key(value) : ordered_key(value);
        if (value == value)
          best = maximum()(best, (uint64_t)rank << 32 | ~(uint32_t)(row + k));
        if (slots[k] != slots[k + 1] && slots[k] >= 0)
          atomic_max(&keys[slots[k] * walk.d.width + at.column], best);
        best = slots[k] == slots[k + 1] ? best : 0;
      }
    }
  }));
  return for_each(ctx, elements, [=] __device__(int64_t i) {
    min_or_max<float>::state best = {0, NO_POSITION};
    if (const uint64_t key = keys[i]) {
      const int row = (int)~(uint32_t)key;
      best = {walk.d.template load_src<1>(row, width.remainder((int)i)).of[0], row};
    }
    walk.d.out[i] = narrow<T>(walk.d.settle(rule, best, (int)i, 0));
  });
}

template <class T> sure_status reduce_as(sure_context *ctx, const slot_view &t, sure_reduce op) {
  if (sure_is_min_or_max(op))
    return find_winners<T>(ctx, t, min_or_max_for<float>(op, t.problem.src.dtype));
  const dense_reduction<T> d(t);
  const bool mean = op == SURE_REDUCE_MEAN;
  /* Counting a narrow row costs as much as adding it, so float64 totals are cheaper. */
  if (d.width < COALESCED_CHANNELS && !mean && d.length > sure_max(FLOAT_TERMS, d.slots))
    return add_rows<1, T, double>(ctx, t, mean);
  /* Without vector atomics, neighbouring lanes should add to neighbouring floats. */
  return d.template splits<4>() && has_vector_atomics(ctx) ? add_rows<4, T, float>(ctx, t, mean)
                                                           : add_rows<1, T, float>(ctx, t, mean);
}

} // namespace

sure_status reduce_dense_atomically(sure_context *ctx, const slot_view &t, sure_reduce op) {
  skip_repeated_checks(ctx);
  return SURE_BY_STORED_SINGLE(t.problem.src.dtype, reduce_as, ctx, t, op);
}

} // namespace sure::scatter
