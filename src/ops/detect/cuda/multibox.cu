/* Matching, and the MultiBox loss with its gradients. Each kernel serves the whole batch, and every
 * sum has a fixed order. A cell is one prior of one image. */
#include "ops/detect/cuda/geometry.cuh"
#include "ops/detect/cuda/greatest.cuh"

namespace sure::detection {
namespace {

constexpr int MANY_CLASSES = 128;

/* A box's best prior so far. Zeroed, it claims prior 0. */
template <class Real> struct claim {
  Real iou;
  int prior;
};

struct better_claim {
  template <class Claim> SURE_DEVICE Claim operator()(Claim a, Claim b) const {
    return b.iou > a.iou || (b.iou == a.iou && b.prior < a.prior) ? b : a;
  }
};

/* A cell whose box is row g of the table gets g in `matches` if it is positive, else ~g. */
template <class Real>
sure_status match_cells(sure_context *ctx, const sure_multibox_problem &problem, int64_t images,
                        int *matches) {
  using F = formulas<Real>;
  const int64_t count = problem.priors.shape[0], cells = images * count;
  const Real threshold = (Real)problem.overlap_threshold;
  const quad<Real> *priors, *boxes;
  const int64_t *starts;
  SURE_TRY(pack_quads<Real>(ctx, problem.priors, &priors));
  SURE_TRY(pack_quads<Real>(ctx, problem.targets.table, &boxes));
  SURE_TRY(upload(ctx, &starts, problem.targets.starts, images + 1));
  SURE_TRY(fill(ctx, matches, cells, -1));
  SURE_TRY(for_each_block(ctx, problem.targets.starts[images], [=] __device__(int64_t g) {
    const box<Real> target = F::sure_boxes_from(boxes[g]);
    claim<Real> best = {};
    for (int p = (int)threadIdx.x; p < count; p += BLOCK) {
      const box<Real> prior = F::sure_prior_boxes(priors[p]);
      const Real iou = F::sure_iou(&target, &prior);
      if (iou > best.iou)
        best = {iou, p};
    }
    best = block_reduce(best, better_claim());
    if (threadIdx.x == 0) {
      const int64_t image = partition_point(images, [&](int64_t i) { return starts[i + 1] <= g; });
      atomicMax(&matches[image * count + best.prior], (int)g); /* The later box gets it. */
    }
  }));
  return for_each(ctx, cells, [=] __device__(int64_t cell) {
    const int64_t image = cell / count, first = starts[image], last = starts[image + 1];
    if (matches[cell] >= 0 || first == last)
      return;
    const box<Real> prior = F::sure_prior_boxes(priors[cell - image * count]);
    Real best = 0;
    int chosen = (int)first;
    for (int g = (int)first; g < last; g++) {
      const box<Real> target = F::sure_boxes_from(boxes[g]);
      const Real iou = F::sure_iou(&target, &prior);
      if (iou > best) {
        best = iou;
        chosen = g;
      }
    }
    matches[cell] = threshold <= best ? chosen : ~chosen;
  });
}

SURE_DEVICE int64_t class_of(const sure_multibox_problem &p, int64_t row) {
  return (int64_t)((const double *)p.targets.table.data)[5 * row + 4] + 1;
}

template <class Real>
SURE_DEVICE quad<Real> encoded(const sure_multibox_problem &p, int64_t row, int64_t prior) {
  return formulas<Real>::sure_encode(quad_at<Real>(p.targets.table, row),
                                     quad_at<Real>(p.priors, prior), p.variances);
}

template <class Real>
sure_status match_as(sure_context *ctx, const sure_multibox_problem p, void *offsets,
                     int64_t *classes) {
  int *matches;
  SURE_TRY(scratch(ctx, &matches, p.priors.shape[0]));
  SURE_TRY(match_cells<Real>(ctx, p, 1, matches));
  return for_each(ctx, p.priors.shape[0], [=] __device__(int64_t prior) {
    const int match = matches[prior];
    classes[prior] = match < 0 ? 0 : class_of(p, match);
    ((quad<Real> *)offsets)[prior] = encoded<Real>(p, match < 0 ? ~match : match, prior);
  });
}

sure_status match(sure_context *ctx, const sure_multibox_problem *problem,
                  const sure_tensor *offsets, const sure_tensor *classes) {
  return SURE_BY_FLOAT(offsets->dtype, match_as, ctx, *problem, offsets->data,
                       (int64_t *)classes->data);
}

/* One cell's row of `conf`, as a team sees it. */
template <class Real> struct softmax {
  const sure_tensor &conf;
  int64_t offset;
  Real peak, total;
  bool finite; /* For this thread's share of the classes. */

  SURE_DEVICE softmax(const sure_tensor &logits, int64_t cell, team crew)
      : conf(logits), offset(offset_of_row(logits, cell)), peak(logit(0)), total(0), finite(true) {
    for (int64_t c = crew.lane; c < conf.shape[2]; c += crew.size) {
      const Real value = logit(c);
      finite &= value * 0 == 0;
      peak = value > peak ? value : peak;
    }
    peak = warp_reduce(peak, maximum(), crew.size);
    for (int64_t c = crew.lane; c < conf.shape[2]; c += crew.size)
      total += exp(logit(c) - peak);
    total = warp_reduce(total, plus(), crew.size);
  }

  SURE_DEVICE Real logit(int64_t c) const {
    return load_as<Real>(conf, offset + c * conf.stride[2]);
  }
  SURE_DEVICE Real entropy(int64_t right) const { return log(total) + (peak - logit(right)); }
  SURE_DEVICE Real chance(int64_t c) const { return exp(logit(c) - peak) * (1 / total); }
};

template <class Body>
sure_status for_each_cell(sure_context *ctx, const sure_tensor &conf, Body body) {
  const bool by_warps = conf.shape[2] >= MANY_CLASSES &&
                        sure_magnitude(conf.stride[2]) <= sure_magnitude(conf.stride[1]);
  return for_each_row(ctx, conf.shape[0] * conf.shape[1], by_warps, body);
}

template <class Real>
sure_status rate_background_as(sure_context *ctx, const sure_multibox_problem p, void *background,
                               bool *finite) {
  int *on_device, diverged;
  SURE_TRY(zeroed_scratch(ctx, &on_device, 1));
  SURE_TRY(for_each_cell(ctx, p.conf, [=] __device__(int64_t cell, team crew) {
    const softmax<Real> row(p.conf, cell, crew);
    bool good = row.finite;
    for (int c = crew.lane; c < 4; c += crew.size)
      good &= load<Real>(p.loc, 4 * cell + c) * 0 == 0;
    if (!good)
      *on_device = 1;
    if (crew.lane == 0)
      ((Real *)background)[cell] = row.entropy(0);
  }));
  SURE_TRY(download(ctx, &diverged, on_device));
  *finite = !diverged;
  return SURE_OK;
}

sure_status rate_background(sure_context *ctx, const sure_multibox_problem *problem,
                            const sure_tensor *background, bool *finite) {
  return SURE_BY_FLOAT(background->dtype, rate_background_as, ctx, *problem, background->data,
                       finite);
}

/* loc minus the encoded box in `row` of the table. */
template <class Real>
SURE_DEVICE quad<Real> offset_errors(const sure_multibox_problem &p, int64_t cell, int64_t row) {
  const quad<Real> wanted = encoded<Real>(p, row, cell % p.priors.shape[0]);
  quad<Real> errors = quad_at<Real>(p.loc, cell);
  SURE_UNROLL for (int c = 0; c < 4; c++) errors.of[c] -= wanted.of[c];
  return errors;
}

/* Turns matches into entries of `selection`, and gives each positive cell its two terms. */
template <class Real>
sure_status rate_positives(sure_context *ctx, const sure_multibox_problem p, int *selection,
                           Real *entropies, Real *distances) {
  const int64_t cells = p.conf.shape[0] * p.conf.shape[1];
  SURE_TRY(for_each(ctx, cells, [=] __device__(int64_t cell) {
    const int match = selection[cell];
    selection[cell] = match < 0 ? (int)SURE_PRIOR_UNUSED : match + 1;
    if (match < 0)
      return;
    const quad<Real> errors = offset_errors<Real>(p, cell, match);
    Real distance = 0;
    SURE_UNROLL for (int c = 0; c < 4; c++) distance +=
        formulas<Real>::sure_smooth_l1(errors.of[c]);
    distances[cell] = distance;
  }));
  return for_each_cell(ctx, p.conf, [=] __device__(int64_t cell, team crew) {
    if (selection[cell] <= 0)
      return;
    const softmax<Real> row(p.conf, cell, crew);
    if (crew.lane == 0)
      entropies[cell] = row.entropy(class_of(p, selection[cell] - 1));
  });
}

struct sums {
  double loc, conf;
  int64_t positives;

  SURE_DEVICE sums operator+(const sums &other) const {
    return {loc + other.loc, conf + other.conf, positives + other.positives};
  }
};

/* A block picks one image's negatives, and adds up its terms. */
template <class Real>
sure_status sum_images(sure_context *ctx, int64_t images, int priors, double ratio, int *selection,
                       const Real *entropies, const Real *distances, sums *of_image) {
  return for_each_block(ctx, images, [=] __device__(int64_t image) {
    int *entries = selection + image * priors;
    const Real *entropy = entropies + image * priors;
    sums total = {};
    for (int p = (int)threadIdx.x; p < priors; p += BLOCK)
      if (entries[p] > 0)
        total = total + sums{distances[image * priors + p], entropy[p], 1};
    total = block_reduce(total, plus());
    double negatives = 0;
    take_greatest(
        priors, (int)formulas<Real>::sure_negatives_wanted(ratio, total.positives, priors),
        [&](int p) { return entries[p] > 0 ? 0 : ordered_key(entropy[p]); },
        [&](int p, int) {
          entries[p] = SURE_PRIOR_NEGATIVE;
          negatives += entropy[p];
        });
    total.conf += block_reduce(negatives, plus());
    if (threadIdx.x == 0)
      of_image[image] = total;
  });
}

template <class Real>
sure_status loss_as(sure_context *ctx, const sure_multibox_problem &p, void *background,
                    bool finite, void *loc_loss, void *conf_loss, int *selection) {
  const int64_t images = p.conf.shape[0], priors = p.conf.shape[1];
  if (!finite) {
    SURE_TRY(fill(ctx, selection, images * priors, (int)SURE_PRIOR_DIVERGED));
    SURE_TRY(fill(ctx, (Real *)loc_loss, 1, (Real)NAN));
    return fill(ctx, (Real *)conf_loss, 1, (Real)NAN);
  }
  Real *entropies = (Real *)background, *distances;
  sums *of_image;
  SURE_TRY(scratch(ctx, &distances, images * priors));
  SURE_TRY(scratch(ctx, &of_image, images));
  SURE_TRY(match_cells<Real>(ctx, p, images, selection));
  SURE_TRY(rate_positives(ctx, p, selection, entropies, distances));
  SURE_TRY(sum_images(ctx, images, (int)priors, p.neg_pos_ratio, selection, entropies, distances,
                      of_image));
  return for_each_warp(ctx, 1, [=] __device__(int64_t) {
    sums total = {};
    for (int64_t image = lane_id(); image < images; image += WARP)
      total = total + of_image[image];
    total = warp_reduce(total, plus());
    const double divisor = (double)sure_max(total.positives, 1);
    if (lane_id() == 0) {
      *(Real *)loc_loss = (Real)(total.loc / divisor);
      *(Real *)conf_loss = (Real)(total.conf / divisor);
    }
  });
}

sure_status loss(sure_context *ctx, const sure_multibox_problem *problem,
                 const sure_tensor *background, bool finite, const sure_tensor *loc_loss,
                 const sure_tensor *conf_loss, const sure_tensor *selection) {
  return SURE_BY_FLOAT(background->dtype, loss_as, ctx, *problem, background->data, finite,
                       loc_loss->data, conf_loss->data, (int *)selection->data);
}

/* `t` may have any float dtype, since `conf` need not have that of `loc`. */
template <class Real>
SURE_DEVICE void store_column(const sure_tensor &t, int64_t offset, int64_t column, Real value) {
  if (t.dtype == SURE_F64)
    store<double>(t, offset + column * t.stride[2], value);
  else
    store<float>(t, offset + column * t.stride[2], (float)value);
}

template <class Real>
sure_status backward_as(sure_context *ctx, const sure_multibox_problem p, const int *selection,
                        const sure_tensor seeds[2], const sure_tensor grad_loc,
                        const sure_tensor grad_conf) {
  const int64_t cells = p.conf.shape[0] * p.conf.shape[1];
  const Real *loc_seed = (const Real *)seeds[0].data, *conf_seed = (const Real *)seeds[1].data;
  int64_t *positives;
  SURE_TRY(zeroed_scratch(ctx, &positives, 1));
  SURE_TRY(for_each(ctx, cells, [=] __device__(int64_t cell) {
    if (selection[cell] > 0)
      atomic_add(positives, INT64_C(1));
  }));
  SURE_TRY(for_each(ctx, cells, [=] __device__(int64_t cell) {
    const int entry = selection[cell];
    if (entry <= 0 && entry != SURE_PRIOR_DIVERGED)
      return;
    const Real scale = entry > 0 ? *loc_seed / (Real)*positives : (Real)NAN;
    const quad<Real> errors = entry > 0 ? offset_errors<Real>(p, cell, entry - 1) : quad<Real>{};
    const int64_t offset = offset_of_row(grad_loc, cell);
    SURE_UNROLL for (int c = 0; c < 4; c++) {
      store_column(grad_loc, offset, c, formulas<Real>::sure_smooth_l1_slope(errors.of[c]) * scale);
    }
  }));
  return for_each_cell(ctx, p.conf, [=] __device__(int64_t cell, team crew) {
    const int entry = selection[cell];
    if (entry == SURE_PRIOR_UNUSED)
      return;
    const Real scale = entry >= 0 ? *conf_seed / (Real)sure_max(*positives, 1) : (Real)NAN;
    const softmax<Real> row(p.conf, cell, crew);
    const int64_t right = entry > 0 ? class_of(p, entry - 1) : 0;
    const int64_t offset = offset_of_row(grad_conf, cell);
    for (int64_t c = crew.lane; c < p.conf.shape[2]; c += crew.size)
      store_column(grad_conf, offset, c, (row.chance(c) - (Real)(c == right)) * scale);
  });
}

sure_status backward(sure_context *ctx, const sure_multibox_problem *problem,
                     const sure_tensor *selection, const sure_tensor seeds[2],
                     const sure_tensor *grad_loc, const sure_tensor *grad_conf) {
  SURE_TRY(sure_zero(ctx, grad_loc));
  SURE_TRY(sure_zero(ctx, grad_conf));
  return SURE_BY_FLOAT(seeds[0].dtype, backward_as, ctx, *problem, (const int *)selection->data,
                       seeds, *grad_loc, *grad_conf);
}

const sure_match_kernels match_kernels = {match};
const sure_multibox_kernels loss_kernels = {rate_background, loss};
const sure_multibox_gradient_kernels gradient_kernels = {backward};
SURE_CUDA_KERNELS(match, match_kernels, "match_priors");
SURE_CUDA_KERNELS(multibox, loss_kernels, "multibox_loss");
SURE_CUDA_KERNELS(multibox_gradient, gradient_kernels, "multibox_loss_backward");

} // namespace
} // namespace sure::detection
