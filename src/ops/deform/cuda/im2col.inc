/* Deformable im2col, col2im, and the gradients of the offset and mask, on CUDA.
 *
 * A row is one output position of one image, and a tile is a run of rows. A sample is a row, a tap
 * and an offset group. Each lane of a warp locates one sample. Then teams of adjacent lanes take
 * these in turn, and share a sample's channels. Their loads coalesce, as the input is packed
 * channels last. */

namespace sure::deform {

using bilinear::AXES;
using bilinear::CORNERS;
/* Its origin is an element of the packed input: the first channel of its offset group. */
using bilinear::sample;

struct output_position {
  int64_t image, position[AXES];

  /* In a 5-D tensor of the result's size. */
  SURE_DEVICE int64_t in(const sure_tensor &t, int64_t channel) const {
    return image * t.stride[0] + channel * t.stride[1] + position[0] * t.stride[2] +
           position[1] * t.stride[3] + position[2] * t.stride[4];
  }
};

/* Where one sample's channels are in a tile's columns. */
struct sample_columns {
  int64_t start, group_gap;
  unsigned first_channel, group_channels;

  SURE_DEVICE int64_t of(int channel) const {
    const unsigned c = first_channel + (unsigned)channel;
    return start + c + (c < group_channels ? 0 : c / group_channels * group_gap);
  }
};

template <class Real> struct tile {
  sure_deform_axis axis[AXES];
  int first_axis; /* 1 for images, which are volumes of depth 1. */
  bool includes_minus_one, has_packs;
  int64_t channels, offset_groups, taps, group_channels;
  int sample_channels;             /* C / Q */
  int log2_threads;                /* Of the threads that share a sample. */
  int64_t corner_offsets[CORNERS]; /* From a sample's origin. */

  int64_t first_row, rows;
  /* [G, rows, K, C / G]: the samples' values, or their gradient. Samples count as [Q, K, rows]. */
  sure_tensor columns;
  sure_tensor offset, mask; /* 5-D. A mask that is absent has no data. */

  __host__ __device__ int64_t sample_count() const { return offset_groups * taps * rows; }
  __host__ __device__ int sample_threads() const { return 1 << log2_threads; }
  __host__ __device__ int64_t thread_count() const { return sample_count() << log2_threads; }
  SURE_DEVICE int rank_in_sample(int64_t thread) const {
    return (int)(thread & (sample_threads() - 1));
  }

  SURE_DEVICE output_position position_of(int64_t row) const {
    output_position at;
    at.image = first_row + row;
    SURE_UNROLL for (int a = AXES - 1; a >= 0; a--) {
      at.position[a] = at.image % axis[a].out;
      at.image /= axis[a].out;
    }
    return at;
  }

  SURE_DEVICE sample_columns columns_of(int64_t number) const {
    const int64_t row = number % rows, width = taps * group_channels;
    const unsigned mask_channel = (unsigned)(number / rows), tap = mask_channel % (unsigned)taps;
    return {row * width + tap * group_channels, rows * width - group_channels,
            mask_channel / (unsigned)taps * (unsigned)sample_channels, (unsigned)group_channels};
  }

  /* `a` counts all three axes, also for an image. */
  SURE_DEVICE int64_t offset_channel(int64_t mask_channel, int a) const {
    return sure_deform_offset_channel(mask_channel, AXES - first_axis, a - first_axis);
  }
};

template <class Real> SURE_DEVICE sample<Real> find_sample(const tile<Real> &t, int64_t number) {
  const sure_tensor &offset = t.offset, &mask = t.mask;
  const output_position at = t.position_of(number % t.rows);
  const int64_t mask_channel = number / t.rows;
  Real coordinate[AXES];
  int64_t size[AXES], tap = mask_channel % t.taps, cells = 1;
  SURE_UNROLL for (int a = AXES - 1; a >= 0; a--) {
    const sure_deform_axis axis = t.axis[a];
    coordinate[a] =
        (Real)(sure_deform_origin(&axis, at.position[a]) + sure_deform_pop_tap(&axis, &tap));
    if (a >= t.first_axis)
      coordinate[a] += load<Real>(offset, at.in(offset, t.offset_channel(mask_channel, a)));
    size[a] = axis.size;
    cells *= axis.size;
  }
  sample<Real> found = bilinear::locate(coordinate, size, t.includes_minus_one);
  if (!found.corners)
    return found;
  found.origin =
      (at.image * cells + found.origin) * t.channels + mask_channel / t.taps * t.sample_channels;
  if (mask.data)
    found.scale = load<Real>(mask, at.in(mask, mask_channel));
  return found;
}

/* What one visit to the corners does. What has no data is left out. */
template <class Real> struct visit {
  sure_tensor input;                  /* Packed. Only the scatter does without it. */
  bool writes_columns;                /* im2col, in place of dCols if there are any. */
  sure_tensor grad_offset, grad_mask; /* Written from dCols. */
  Real *grad_input;                   /* Laid out like `input`. dCols is added atomically. */

  __host__ __device__ bool wants_slopes() const { return grad_offset.data || grad_mask.data; }
};

/* Handles N channels of a sample, from `index` of the input and `column` of the columns, which hold
 * T and C. With N = 1 the input may have any dtype. Adds dCols times each corner to `dots`. */
template <class T, class C, int N, bool BACKWARD, class Real = real_of<T>>
SURE_DEVICE void visit_channels(const tile<Real> &t, const visit<Real> &v, const sample<Real> &s,
                                int64_t index, C *column, Real *dots) {
  const unsigned weighted = s.weighted_corners();
  const unsigned read = BACKWARD && v.wants_slopes() ? s.corners : v.writes_columns ? weighted : 0;
  pack<T, N> corners[CORNERS] = {};
  SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
    if (!(read >> e & 1))
      continue;
    if constexpr (N == 1) {
      corners[e].of[0] = load<Real>(v.input, index + t.corner_offsets[e]);
    } else {
      const pack<T, N> stored =
          read_only((const pack<T, N> *)((const T *)v.input.data + index + t.corner_offsets[e]));
      corners[e] = stored;
    }
  }
  pack<C, N> grad = {};
  if (BACKWARD && s.corners && (v.wants_slopes() || v.grad_input))
    grad = *(const pack<C, N> *)column;
  pack<Real, N> values = {};
  SURE_UNROLL for (int e = 0; e < CORNERS; e++) {
    if (BACKWARD && (s.corners >> e & 1)) {
      SURE_UNROLL for (int i = 0; i < N; i++) {
        dots[e] = fma(widen(grad.of[i]), widen(corners[e].of[i]), dots[e]);
      }
    }
    if (!(weighted >> e & 1))
      continue;
    const Real weight = s.weight(e);
    pack<Real, N> shares;
    SURE_UNROLL for (int i = 0; i < N; i++) {
      values.of[i] = fma(weight, widen(corners[e].of[i]), values.of[i]);
      shares.of[i] = weight * widen(grad.of[i]);
    }
    if (BACKWARD && v.grad_input)
      atomic_add_pack(v.grad_input + index + t.corner_offsets[e], shares);
  }
  if (v.writes_columns)
    store_pack<N>(column, values);
}

/* Sums `dots` over each team into its sample's slopes, which go to the lane that located it. The
 * teams' samples are those of the lanes from `first` on. */
template <class Real>
SURE_DEVICE void return_slopes(const tile<Real> &t, const visit<Real> &v, const sample<Real> &s,
                               const Real *dots, int first, pack<Real, AXES + 1> *slopes) {
  const int teams = WARP >> t.log2_threads, lane = lane_id();
  SURE_UNROLL for (int a = 0; a <= AXES; a++) {
    if (a < t.first_axis || !(a == AXES ? v.grad_mask.data : v.grad_offset.data))
      continue;
    const Real sum = warp_reduce(s.derivative(dots, a), plus(), t.sample_threads());
    const Real returned = shuffle(sum, (lane & (teams - 1)) << t.log2_threads);
    if (lane >= first && lane < first + teams)
      slopes->of[a] = returned;
  }
}

/* `slopes` has one for each axis, and then the mask's. */
template <class Real>
SURE_DEVICE void write_slopes(const tile<Real> &t, const visit<Real> &v, int64_t number, Real scale,
                              const pack<Real, AXES + 1> &slopes) {
  const output_position at = t.position_of(number % t.rows);
  const int64_t mask_channel = number / t.rows;
  SURE_UNROLL for (int a = 0; a < AXES; a++) {
    if (v.grad_offset.data && a >= t.first_axis)
      store<Real>(v.grad_offset, at.in(v.grad_offset, t.offset_channel(mask_channel, a)),
                  slopes.of[a] * scale);
  }
  if (v.grad_mask.data)
    store<Real>(v.grad_mask, at.in(v.grad_mask, mask_channel), slopes.of[AXES]);
}

template <class Real> struct located {
  sample<Real> at;
  sample_columns columns;
};

template <class T, class C, int N, bool BACKWARD>
sure_status visit_as(sure_context *ctx, const tile<real_of<T>> &t, const visit<real_of<T>> &v) {
  using Real = real_of<T>;
  /* A small tile gives each warp fewer samples, so that it still fills the GPU. */
  const int teams = WARP >> t.log2_threads;
  const int64_t spread = t.sample_count() / (multiprocessors(ctx) * 32 * teams);
  const int rounds = (int)sure_min(sure_max(spread, 1), t.sample_threads()), each = rounds * teams;
  return for_each_warp(ctx, sure_ceil_div(t.sample_count(), each), [=] __device__(int64_t warp) {
    const int count = (int)sure_min(each, t.sample_count() - warp * each), lane = lane_id();
    const int64_t number = warp * each + lane;
    located<Real> own = {};
    if (lane < count)
      own = {find_sample(t, number), t.columns_of(number)};
    pack<Real, AXES + 1> own_slopes = {};
    for (int first = 0; first < count; first += teams) {
      const int owner = first + (lane >> t.log2_threads);
      const located<Real> s = teams == WARP ? own : shuffle(own, owner);
      Real dots[CORNERS] = {};
      for (int c = t.rank_in_sample(lane) * N; owner < count && c < t.sample_channels;
           c += t.sample_threads() * N)
        visit_channels<T, C, N, BACKWARD>(t, v, s.at, s.at.origin + c,
                                          (C *)t.columns.data + s.columns.of(c), dots);
      if (BACKWARD && v.wants_slopes())
        return_slopes(t, v, s.at, dots, first, &own_slopes);
    }
    if (BACKWARD && v.wants_slopes() && lane < count)
      write_slopes(t, v, number, own.at.scale, own_slopes);
  });
}

/* The channels that one access moves: 16 bytes of the columns, unless that would cross a group. */
inline int pack_size(const sure_deform_problem &p, sure_dtype columns) {
  const int64_t size = 16 / sure_dtype_size(columns);
  return p.channels / p.groups % size || p.channels / p.offset_groups % size ? 1 : (int)size;
}

template <bool BACKWARD, class Real>
sure_status visit_corners(sure_context *ctx, const tile<Real> &t, const visit<Real> &v) {
  if (!t.has_packs)
    return visit_as<Real, Real, 1, BACKWARD>(ctx, t, v);
  if constexpr (std::is_same<Real, float>::value) {
    if (t.columns.dtype == SURE_F16)
      return visit_as<float16, float16, PACK<float16>, BACKWARD>(ctx, t, v);
    if (t.columns.dtype == SURE_BF16)
      return visit_as<bfloat16, bfloat16, PACK<bfloat16>, BACKWARD>(ctx, t, v);
    if (v.input.dtype == SURE_F16)
      return visit_as<float16, float, PACK<float>, BACKWARD>(ctx, t, v);
    if (v.input.dtype == SURE_BF16)
      return visit_as<bfloat16, float, PACK<float>, BACKWARD>(ctx, t, v);
  }
  return visit_as<Real, Real, PACK<Real>, BACKWARD>(ctx, t, v);
}

/* The memory that col2im_sorted() and its sort take for each sample, beside the sample itself. */
constexpr int64_t SORT_BYTES = 34;

/* Deterministic col2im, by sorting and a segmented sum. Samples are sorted by origin, and the
 * threads of the first with each origin add up all of them. There is one launch for each corner, so
 * that an element has one writer. */
template <class Real>
sure_status col2im_sorted(sure_context *ctx, const tile<Real> &t, Real *grad, int64_t elements) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t count = t.sample_count(), margin = t.corner_offsets[CORNERS - 1];
  const uint64_t outside = (uint64_t)((elements + margin) / t.sample_channels);
  sample<Real> *samples;
  uint64_t *keys;
  const int64_t *order;
  SURE_TRY(scratch(ctx, &samples, count));
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t number) {
    const sample<Real> s = find_sample(t, number);
    samples[number] = s;
    keys[number] = s.corners ? (uint64_t)((s.origin + margin) / t.sample_channels) : outside;
  }));
  SURE_TRY(sort_keys(ctx, keys, count, outside, &order));
  for (int corner = 0; corner < CORNERS >> t.first_axis; corner++) {
    const int64_t step = t.corner_offsets[corner];
    SURE_TRY(for_each(ctx, t.thread_count(), [=] __device__(int64_t thread) {
      const int64_t first = thread >> t.log2_threads;
      const uint64_t key = keys[first];
      if (key == outside || (first > 0 && keys[first - 1] == key))
        return;
      for (int64_t i = first; i < count && keys[i] == key; i++) {
        const sample<Real> s = samples[order[i]];
        if (!(s.weighted_corners() >> corner & 1))
          continue;
        const sample_columns columns = t.columns_of(order[i]);
        for (int c = t.rank_in_sample(thread); c < t.sample_channels; c += t.sample_threads())
          grad[s.origin + step + c] += s.weight(corner) * load<Real>(t.columns, columns.of(c));
      }
    }));
  }
  return SURE_OK;
}

} // namespace sure::deform
