/* Deformable im2col, col2im, and the gradients of the offset and mask, on CUDA.
 *
 * A row is one output position of one image, and a tile is a run of rows. One thread locates each
 * of a tile's samples (a row, a tap and an offset group). Then up to a warp of adjacent threads
 * share its channels. Their loads coalesce, as the input is packed channels last. */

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
  bool includes_minus_one;
  int64_t channels, offset_groups, taps, group_channels;
  int sample_channels;             /* C / Q */
  int log2_threads;                /* Of the threads that share a sample. */
  int64_t corner_offsets[CORNERS]; /* From a sample's origin. */

  int64_t first_row, rows;
  sample<Real> *samples; /* [Q, K, rows] */
  Real *columns;         /* [G, rows, K, C / G]: the samples' values, or their gradient. */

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

template <class Real>
SURE_DEVICE sample<Real> find_sample(const tile<Real> &t, const sure_tensor &offset,
                                     const sure_tensor &mask, int64_t number) {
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

template <class Real>
sure_status locate(sure_context *ctx, const tile<Real> &t, const sure_tensor &offset,
                   const sure_tensor &mask) {
  return for_each(ctx, t.sample_count(), [=] __device__(int64_t number) {
    const sample<Real> found = find_sample(t, offset, mask, number);
    t.samples[number] = found;
  });
}

template <class Real>
sure_status im2col(sure_context *ctx, const tile<Real> &t, const sure_tensor &input) {
  return for_each(ctx, t.thread_count(), [=] __device__(int64_t thread) {
    const sample<Real> s = t.samples[thread >> t.log2_threads];
    const sample_columns columns = t.columns_of(thread >> t.log2_threads);
    for (int c = t.rank_in_sample(thread); c < t.sample_channels; c += t.sample_threads())
      t.columns[columns.of(c)] = s.gather(input, s.origin + c, t.corner_offsets);
  });
}

/* The adjoint of im2col(): adds dCols to `grad`, which is laid out like the packed input. */
template <class Real>
sure_status col2im_atomic(sure_context *ctx, const tile<Real> &t, Real *grad) {
  return for_each(ctx, t.thread_count(), [=] __device__(int64_t thread) {
    const sample<Real> s = t.samples[thread >> t.log2_threads];
    const sample_columns columns = t.columns_of(thread >> t.log2_threads);
    for (int c = t.rank_in_sample(thread); s.corners && c < t.sample_channels;
         c += t.sample_threads())
      s.scatter_add(grad, s.origin + c, t.corner_offsets, t.columns[columns.of(c)]);
  });
}

/* The memory that col2im_sorted() and its sort take for each sample. */
constexpr int64_t SORT_BYTES = 34;

/* Deterministic col2im, by sorting and a segmented sum. Samples are sorted by origin, and the
 * threads of the first with each origin add up all of them. There is one launch for each corner, so
 * that an element has one writer. */
template <class Real>
sure_status col2im_sorted(sure_context *ctx, const tile<Real> &t, Real *grad, int64_t elements) {
  SURE_SCRATCH_SCOPE(ctx);
  const int64_t count = t.sample_count(), margin = t.corner_offsets[CORNERS - 1];
  const uint64_t outside = (uint64_t)((elements + margin) / t.sample_channels);
  uint64_t *keys;
  const int64_t *order;
  SURE_TRY(scratch(ctx, &keys, count));
  SURE_TRY(for_each(ctx, count, [=] __device__(int64_t number) {
    const sample<Real> s = t.samples[number];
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
        const sample<Real> s = t.samples[order[i]];
        if (!(s.weighted_corners() >> corner & 1))
          continue;
        const sample_columns columns = t.columns_of(order[i]);
        for (int c = t.rank_in_sample(thread); c < t.sample_channels; c += t.sample_threads())
          grad[s.origin + step + c] += s.weight(corner) * t.columns[columns.of(c)];
      }
    }));
  }
  return SURE_OK;
}

/* From dCols, writes dOffset and dMask, or whichever has data. A warp reduction sums channels. */
template <class Real>
sure_status write_offset_mask_grads(sure_context *ctx, const tile<Real> &t,
                                    const sure_tensor &input, const sure_tensor &grad_offset,
                                    const sure_tensor &grad_mask) {
  return for_each_warp(ctx, sure_ceil_div(t.thread_count(), WARP), [=] __device__(int64_t warp) {
    const int64_t thread = warp * WARP + lane_id(), number = thread >> t.log2_threads;
    const bool idle = number >= t.sample_count();
    const sample<Real> s = idle ? sample<Real>{} : t.samples[number];
    const sample_columns columns = t.columns_of(number);
    Real dots[CORNERS] = {};
    for (int c = t.rank_in_sample(thread); s.corners && c < t.sample_channels;
         c += t.sample_threads())
      s.dot_corners(input, s.origin + c, t.corner_offsets, t.columns[columns.of(c)], dots);
    Real grads[AXES + 1] = {}; /* The last is the mask's. */
    SURE_UNROLL for (int a = 0; a <= AXES; a++) {
      if (a >= t.first_axis && (a == AXES ? grad_mask.data : grad_offset.data))
        grads[a] = warp_reduce(s.derivative(dots, a), plus(), t.sample_threads());
    }
    if (idle || t.rank_in_sample(thread) != 0)
      return;
    const output_position at = t.position_of(number % t.rows);
    const int64_t mask_channel = number / t.rows;
    SURE_UNROLL for (int a = 0; a < AXES; a++) {
      if (grad_offset.data && a >= t.first_axis)
        store<Real>(grad_offset, at.in(grad_offset, t.offset_channel(mask_channel, a)),
                    grads[a] * s.scale);
    }
    if (grad_mask.data)
      store<Real>(grad_mask, at.in(grad_mask, mask_channel), grads[AXES]);
  });
}

} // namespace sure::deform
