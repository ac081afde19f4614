/* Reductions of dense rows in CSR form, in two launches.
 *
 * A group of threads, up to a whole block, owns one tile of columns of one slot. Its teams take the
 * slot's rows in turn, and merge at the end. For load balance the entries are cut into chunks, and
 * the first launch, which also checks, reduces each chunk that lies inside one slot. The order of
 * the operations depends on the shapes and the index alone, so the bits repeat. */
#include "ops/scatter/cuda/dense.cuh"

namespace sure::scatter {
namespace {

constexpr int IN_FLIGHT = 4, CHUNK_ROWS_PER_TEAM = 128;

struct row_sum {
  using state = float; /* It takes at most two chunks' share of terms. */
  using long_state = double;
  static constexpr int WIDEST_PACK = 8;
  bool mean;

  static SURE_DEVICE state start() { return 0; }
  SURE_DEVICE state add(state sum, float value, int) const { return sum + value; }
  template <class S> SURE_DEVICE S merge(S a, S b) const { return a + b; }

  template <class T>
  SURE_DEVICE float finish(const dense_reduction<T> &d, state sum, int offset, int count) const {
    sum += d.initial_at(offset);
    return mean ? sure_mean_of<float>(d.form, sum, count) : sum;
  }
};

struct row_extremum : min_or_max<float> {
  using long_state = state;
  static constexpr int WIDEST_PACK = 4;

  static SURE_DEVICE state start() { return {0, NO_POSITION}; }

  template <class T>
  SURE_DEVICE float finish(const dense_reduction<T> &d, const state &best, int offset,
                           int count) const {
    return d.settle(*this, best, offset, count);
  }
};

template <int N, class T, class Reducer> struct segment_job {
  using state = typename Reducer::state;
  dense_reduction<T> d;
  Reducer reducer;
  index_list offsets;
  const int64_t *order; /* Null for the identity. */
  column_tiles tiles;
  int team_bits, chunk; /* A group has 2^team_bits teams. */
  state *partials;      /* [chunks][width] */

  /* A thread's share of item `row`, which is a chunk or a slot. */
  struct share {
    int row, column, team;
    bool exists;
    state of[N];
  };

  SURE_DEVICE int group_size() const { return 1 << (tiles.lane_bits + team_bits); }

  int64_t blocks_for(int64_t rows) const {
    return sure_ceil_div(rows * tiles.count.divisor, BLOCK >> (tiles.lane_bits + team_bits));
  }

  SURE_DEVICE share share_of(int64_t block, int rows) const {
    const int group = (int)((block * BLOCK + threadIdx.x) >> (tiles.lane_bits + team_bits));
    share own = {tiles.count.quotient(group), tiles.pack_of(tiles.count.remainder(group)) * N,
                 ((int)threadIdx.x & (group_size() - 1)) >> tiles.lane_bits};
    own.exists = own.row < rows && own.column < d.width;
    SURE_UNROLL for (int c = 0; c < N; c++) own.of[c] = Reducer::start();
    return own;
  }

  SURE_DEVICE void add_entries(share *own, int first, int last) const {
    const int step = 1 << team_bits;
    for (int entry = first + own->team; entry < last; entry += IN_FLIGHT * step) {
      int rows[IN_FLIGHT];
      pack<float, N> values[IN_FLIGHT];
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        const int at = entry + k * step < last ? entry + k * step : entry;
        rows[k] = order ? (int)read_only(order + at) : at;
      }
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        values[k] = d.template load_src<N>(rows[k], own->column);
      }
      SURE_UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        SURE_UNROLL for (int c = 0; c < N; c++) {
          if (entry + k * step < last)
            own->of[c] = reducer.add(own->of[c], values[k].of[c], rows[k]);
        }
      }
    }
  }

  SURE_DEVICE void add_chunks(share *own, int first, int last) const {
    using long_state = typename Reducer::long_state;
    long_state totals[N];
    SURE_UNROLL for (int c = 0; c < N; c++) totals[c] = own->of[c];
    for (int i = first + own->team; i < last; i += 1 << team_bits) {
      SURE_UNROLL for (int c = 0; c < N; c++) {
        totals[c] = reducer.merge(totals[c], (long_state)partials[i * d.width + own->column + c]);
      }
    }
    SURE_UNROLL for (int c = 0; c < N; c++) own->of[c] = (state)totals[c];
  }

  /* A tree over the teams, by shuffles within a warp and through shared memory beyond. True in the
   * threads that then hold a result. */
  SURE_DEVICE bool merge_teams(share *own) const {
    __shared__ state of_thread[N][BLOCK];
    for (int step = group_size() / 2; step >= 1 << tiles.lane_bits; step /= 2) {
      const int partner = (int)threadIdx.x ^ step;
      if (step >= WARP) {
        __syncthreads();
        SURE_UNROLL for (int c = 0; c < N; c++) of_thread[c][threadIdx.x] = own->of[c];
        __syncthreads();
      }
      SURE_UNROLL for (int c = 0; c < N; c++) {
        const state other =
            step >= WARP ? of_thread[c][partner] : shuffle(own->of[c], partner % WARP);
        own->of[c] = reducer.merge(own->of[c], other);
      }
    }
    return own->exists && own->team == 0;
  }

  /* This and the next stay in bounds whatever the offsets are. */
  SURE_DEVICE void reduce_chunks(int64_t block) const {
    share own = share_of(block, d.length / chunk);
    if (own.exists) {
      const int first = own.row * chunk;
      const int64_t next =
          partition_point(d.slots + 1, [&](int64_t slot) { return offsets[slot] <= first; });
      own.exists = next > 0 && next <= d.slots && offsets[next] >= first + chunk;
      add_entries(&own, first, own.exists ? first + chunk : first);
    }
    if (!merge_teams(&own))
      return;
    SURE_UNROLL for (int c = 0; c < N; c++) partials[own.row * d.width + own.column + c] =
        own.of[c];
  }

  SURE_DEVICE void reduce_slots(int64_t block) const {
    share own = share_of(block, d.slots);
    const int first = own.exists ? (int)sure_clamp_index(offsets[own.row], d.length + 1) : 0;
    const int last = own.exists ? (int)sure_clamp_index(offsets[own.row + 1], d.length + 1) : 0;
    const int first_chunk = (first + chunk - 1) / chunk, last_chunk = last / chunk;
    const bool is_long = first_chunk < last_chunk;
    add_entries(&own, first, is_long ? first_chunk * chunk : last);
    if (is_long) {
      add_entries(&own, last_chunk * chunk, last);
      add_chunks(&own, first_chunk, last_chunk);
    }
    if (!merge_teams(&own))
      return;
    const int offset = own.row * d.width + own.column;
    pack<float, N> results;
    SURE_UNROLL for (int c = 0; c < N; c++) {
      results.of[c] = reducer.finish(d, own.of[c], offset + c, last - first);
    }
    store_pack<N>(d.out + offset, results);
  }
};

template <int N, class T, class Reducer>
sure_status run(sure_context *ctx, const slot_view &t, Reducer reducer, int lane_bits,
                int team_bits) {
  const dense_reduction<T> d(t);
  const index_list offsets =
      t.layout.offsets ? index_list{t.layout.offsets, 1, SURE_I64} : index_of(t);
  segment_job<N, T, Reducer> job = {d,
                                    reducer,
                                    offsets,
                                    t.layout.order,
                                    {d.width / N, lane_bits},
                                    team_bits,
                                    CHUNK_ROWS_PER_TEAM << team_bits};
  const int64_t chunks = d.length / job.chunk;
  if (chunks > 0)
    SURE_TRY(scratch(ctx, &job.partials, chunks * d.width));
  SURE_TRY(for_each_block_beside_checks(
      ctx, job.blocks_for(chunks), [=] __device__(int64_t block) { job.reduce_chunks(block); }));
  return for_each_block(ctx, job.blocks_for(d.slots),
                        [=] __device__(int64_t block) { job.reduce_slots(block); });
}

/* The teams do not depend on the alignment, which may differ from run to run. */
template <class T, class Reducer>
sure_status plan_and_run(sure_context *ctx, const slot_view &t, Reducer reducer) {
  constexpr int N = PACK<T> < Reducer::WIDEST_PACK ? PACK<T> : Reducer::WIDEST_PACK;
  const dense_reduction<T> d(t);
  const bool in_packs = d.width % N == 0;
  const int average = d.length / d.slots;
  /* Long slots are few, so they get narrower tiles, and thus more blocks. */
  const int lane_bits =
      column_tiles::bits_for(in_packs ? d.width / N : d.width, in_packs && average >= 256 ? 3 : 5);
  /* Narrow rows need neighbouring teams to fill a memory sector. */
  const int rows_per_team = d.width < COALESCED_CHANNELS ? 2 : 8;
  int team_bits = 0;
  while (1 << (lane_bits + team_bits) < BLOCK && 2 * rows_per_team << team_bits <= average)
    team_bits++;
  return d.template splits<N>() ? run<N, T>(ctx, t, reducer, lane_bits, team_bits)
                                : run<1, T>(ctx, t, reducer, lane_bits, team_bits);
}

template <class T> sure_status reduce_as(sure_context *ctx, const slot_view &t, sure_reduce op) {
  return sure_is_min_or_max(op)
             ? plan_and_run<T>(ctx, t, row_extremum{min_or_max_for<float>(op, t.problem.src.dtype)})
             : plan_and_run<T>(ctx, t, row_sum{op == SURE_REDUCE_MEAN});
}

} // namespace

sure_status reduce_dense_segments(sure_context *ctx, slot_view t, sure_reduce op) {
  if (t.problem.form == SURE_SLOTS_CSR)
    skip_repeated_checks(ctx);
  else
    SURE_TRY(build_slot_csr(ctx, &t));
  return SURE_BY_STORED_SINGLE(t.problem.src.dtype, reduce_as, ctx, t, op);
}

} // namespace sure::scatter
