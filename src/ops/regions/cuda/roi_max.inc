/* RoIAlign by maximum. Threads own what they own in RoIAlign and RoIPool. Part of roi.cu. */

template <class Real>
sure_status align_max(sure_context *ctx, const sure_roi_problem p, const sure_tensor input,
                      const sure_tensor out, const sure_tensor *winners) {
  const Real lowest = std::numeric_limits<Real>::lowest();
  Real *argmax_y = (Real *)winners[0].data, *argmax_x = (Real *)winners[1].data;
  return for_each(ctx, owners(p, p.rois.shape[0], p.bins), [=] __device__(int64_t item) {
    using f = formulas<Real>;
    const owner bin(p, p.bins, item);
    const int64_t first = image_of(p, bin.entry) * input.stride[0] + bin.channel * input.stride[1];
    const auto down = axis_of<Real>(p, bin.entry, SURE_ROI_Y);
    const auto across = axis_of<Real>(p, bin.entry, SURE_ROI_X);
    const auto rows = f::sure_max_candidates(down, bin.place[SURE_ROI_Y]);
    const auto columns = f::sure_max_candidates(across, bin.place[SURE_ROI_X]);
    Real best[GROUP], best_y[GROUP], best_x[GROUP];
    SURE_UNROLL for (int c = 0; c < GROUP; c++) {
      best[c] = rows.count > 0 && columns.count > 0 ? lowest : 0;
      best_y[c] = best_x[c] = -1;
    }
    for (int i = 0; i < rows.count; i++) {
      const Real at_y = f::sure_candidate_position(down, rows, i);
      const auto y = f::sure_roi_sample_of(at_y, down.size, 1);
      for (int j = 0; j < columns.count; j++) {
        const Real at_x = f::sure_candidate_position(across, columns, j);
        const auto x = f::sure_roi_sample_of(at_x, across.size, 1);
        const int64_t upper = first + y.low * input.stride[2],
                      lower = first + y.high * input.stride[2];
        SURE_UNROLL for (int c = 0; c < GROUP; c++) {
          const Real *left =
              (const Real *)input.data + c * input.stride[1] + x.low * input.stride[3];
          const Real *right = left + (x.high - x.low) * input.stride[3];
          Real value = 0;
          if (c < bin.channels && y.is_inside && x.is_inside)
            value = y.low_weight * x.low_weight * left[upper] +
                    y.low_weight * x.high_weight * right[upper] +
                    y.high_weight * x.low_weight * left[lower] +
                    y.high_weight * x.high_weight * right[lower];
          if (value > best[c])
            best[c] = value, best_y[c] = at_y, best_x[c] = f::sure_stored_x(at_y, at_x);
        }
      }
    }
    SURE_UNROLL for (int c = 0; c < GROUP; c++) {
      if (c >= bin.channels)
        continue;
      const int64_t offset = bin.offset(p, p.bins, c);
      ((Real *)out.data)[offset] = best[c];
      argmax_y[offset] = best_y[c];
      argmax_x[offset] = best_x[c];
    }
  });
}

/* Calls add(pixel, share) for the four pixels round a winner, if there is one. */
template <class Real, class Add>
SURE_DEVICE void spread_winner(const sure_roi_problem &p, Real at_y, Real at_x, Real grad,
                               Add add) {
  const int width = (int)p.size[SURE_ROI_X];
  const auto y = formulas<Real>::sure_roi_sample_of(at_y, (int)p.size[SURE_ROI_Y], grad);
  const auto x = formulas<Real>::sure_roi_sample_of(at_x, width, 1);
  if (!y.is_inside || !x.is_inside || (at_y == -1 && at_x == -1))
    return;
  add(y.low * width + x.low, y.low_weight * x.low_weight);
  add(y.low * width + x.high, y.low_weight * x.high_weight);
  add(y.high * width + x.low, y.high_weight * x.low_weight);
  add(y.high * width + x.high, y.high_weight * x.high_weight);
}

template <class Real>
sure_status spread_winners(sure_context *ctx, const sure_roi_problem p,
                           const sure_tensor &grad_output, const sure_tensor *winners,
                           const sure_tensor &grad_input) {
  const int64_t pixels = p.size[0] * p.size[1], bins = p.bins[0] * p.bins[1];
  const Real *grad = (const Real *)grad_output.data;
  const Real *at_y = (const Real *)winners[0].data, *at_x = (const Real *)winners[1].data;
  Real *sums = (Real *)grad_input.data;
  SURE_TRY(sure_zero(ctx, &grad_input));
  if (!ctx->deterministic)
    return for_each(ctx, sure_numel(&grad_output), [=] __device__(int64_t i) {
      const int64_t plane = image_of(p, i / bins / p.channels) * p.channels + i / bins % p.channels;
      spread_winner(p, at_y[i], at_x[i], grad[i], [&](int pixel, Real share) {
        atomic_add(sums + plane * pixels + pixel, share);
      });
    });
  return for_each(ctx, p.images * p.channels * WARP, [=] __device__(int64_t thread) {
    const int64_t plane = thread / WARP, image = plane / p.channels, channel = plane % p.channels;
    for (int64_t k = 0; k < p.rois.shape[0]; k++) {
      const int64_t first = (k * p.channels + channel) * bins;
      for (int64_t i = first; i < first + (image_of(p, k) == image ? bins : 0); i++)
        spread_winner(p, at_y[i], at_x[i], grad[i], [&](int pixel, Real share) {
          if (pixel % WARP == thread % WARP)
            sums[plane * pixels + pixel] += share;
        });
    }
  });
}

sure_status forward_max(sure_context *ctx, const sure_roi_problem *p, const sure_tensor *input,
                        const sure_tensor *out, const sure_tensor *winners) {
  return SURE_BY_FLOAT(input->dtype, align_max, ctx, *p, *input, *out, winners);
}

sure_status backward_max(sure_context *ctx, const sure_roi_problem *p,
                         const sure_tensor *grad_output, const sure_tensor *winners,
                         const sure_tensor *grad_input) {
  return SURE_BY_FLOAT(grad_output->dtype, spread_winners, ctx, *p, *grad_output, winners,
                       *grad_input);
}
