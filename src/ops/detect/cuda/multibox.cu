/* SSD's matching, and the MultiBox loss with its gradients; README.md has the formulas.
 *
 * Each kernel serves the whole batch, and every float sum has a fixed order. An `item` is one
 * prior of one image: image * priors + prior. */
#include "algo/top_k.cuh"
#include "ops/detect/cuda/common.cuh"

namespace sure::detection {
namespace {

constexpr int MANY_CLASSES = 128;

/* A box's best prior so far. Zeroed, it is prior 0. */
template <class Real> struct best_prior {
  Real iou;
  int prior;
};

struct better_prior {
  template <class Best> SURE_DEVICE Best operator()(Best a, Best b) const {
    return b.iou > a.iou || (b.iou == a.iou && b.prior < a.prior) ? b : a;
  }
};

/* An item whose box is row g of the targets gets g in `matches` if it is positive, else ~g.
 *
 * First a block owns one box, and forces a match with its best prior. Then a thread owns one of
 * the other items, and finds its best box. */
template <class Real>
sure_status match_items(sure_context *ctx, const sure_multibox_problem &problem, int64_t images,
                        int *matches) {
  using F = formulas<Real>;
  const int64_t count = problem.priors.shape[0], items = images * count;
  const Real threshold = (Real)problem.overlap_threshold;
  const quad<Real> *priors, *boxes;
  const int64_t *starts;
  SURE_TRY(pack_quads<Real>(ctx, problem.priors, &priors));
  SURE_TRY(pack_quads<Real>(ctx, problem.targets.table, &boxes));
  SURE_TRY(upload(ctx, &starts, problem.targets.starts, images + 1));
  SURE_TRY(fill(ctx, matches, items, -1));
  SURE_TRY(for_each_block(ctx, problem.targets.starts[images], [=] __device__(int64_t g) {
    const box<Real> target = F::sure_boxes_from(boxes[g]);
    best_prior<Real> best = {};
    for (int p = (int)threadIdx.x; p < count; p += BLOCK) {
      const box<Real> prior = F::sure_prior_boxes(priors[p]);
      const Real iou = F::sure_scaled_iou(&target, &prior);
      if (iou > best.iou)
        best = {iou, p};
    }
    best = block_reduce(best, better_prior());
    if (threadIdx.x == 0) {
      const int64_t image = partition_point(images, [&](int64_t i) { return starts[i + 1] <= g; });
      atomicMax(&matches[image * count + best.prior], (int)g); /* The later box gets it. */
    }
  }));
  return for_each(ctx, items, [=] __device__(int64_t item) {
    const int64_t image = item / count, first = starts[image], last = starts[image + 1];
    if (matches[item] >= 0 || first == last)
      return;
    const box<Real> prior = F::sure_prior_boxes(priors[item - image * count]);
    Real best = 0;
    int chosen = (int)first;
    for (int g = (int)first; g < last; g++) {
      const box<Real> target = F::sure_boxes_from(boxes[g]);
      const Real iou = F::sure_scaled_iou(&target, &prior);
      if (iou > best) {
        best = iou;
        chosen = g;
      }
    }
    matches[item] = threshold <= best ? chosen : ~chosen;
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
  SURE_TRY(match_items<Real>(ctx, p, 1, matches));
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

/* The softmax of one item's row of `conf`, computed by one thread or one warp. */
template <class Real> struct softmax {
  const sure_tensor &conf;
  int64_t offset;
  Real max_logit, total;
  bool finite; /* For this thread's share of the classes. */

  SURE_DEVICE softmax(const sure_tensor &logits, int64_t item, row_threads threads)
      : conf(logits), offset(offset_of_row(logits, item)), max_logit(logit(0)), total(0),
        finite(true) {
    for (int64_t c = threads.lane; c < conf.shape[2]; c += threads.size) {
      const Real value = logit(c);
      finite &= value * 0 == 0;
      max_logit = value > max_logit ? value : max_logit;
    }
    max_logit = warp_reduce(max_logit, maximum(), threads.size);
    for (int64_t c = threads.lane; c < conf.shape[2]; c += threads.size)
      total += exp(logit(c) - max_logit);
    total = warp_reduce(total, plus(), threads.size);
  }

  SURE_DEVICE Real logit(int64_t c) const {
    return load_as<Real>(conf, offset + c * conf.stride[2]);
  }
  SURE_DEVICE Real cross_entropy(int64_t true_class) const {
    return log(total) + (max_logit - logit(true_class));
  }
  SURE_DEVICE Real probability(int64_t c) const { return exp(logit(c) - max_logit) * (1 / total); }
};

/* A warp owns an item if it has many classes, adjacent in memory. Else a thread does. */
template <class Body>
sure_status for_each_item(sure_context *ctx, const sure_tensor &conf, Body body) {
  const bool by_warps = conf.shape[2] >= MANY_CLASSES &&
                        sure_magnitude(conf.stride[2]) <= sure_magnitude(conf.stride[1]);
  return for_each_row(ctx, conf.shape[0] * conf.shape[1], by_warps, body);
}

template <class Real>
sure_status background_loss_as(sure_context *ctx, const sure_multibox_problem p, void *background,
                               bool *finite) {
  int *on_device, diverged;
  SURE_TRY(zeroed_scratch(ctx, &on_device, 1));
  SURE_TRY(for_each_item(ctx, p.conf, [=] __device__(int64_t item, row_threads threads) {
    const softmax<Real> row(p.conf, item, threads);
    bool good = row.finite;
    for (int c = threads.lane; c < 4; c += threads.size)
      good &= load<Real>(p.loc, 4 * item + c) * 0 == 0;
    if (!good)
      *on_device = 1;
    if (threads.lane == 0)
      ((Real *)background)[item] = row.cross_entropy(0);
  }));
  SURE_TRY(download(ctx, &diverged, on_device));
  *finite = !diverged;
  return SURE_OK;
}

sure_status background_loss(sure_context *ctx, const sure_multibox_problem *problem,
                            const sure_tensor *background, bool *finite) {
  return SURE_BY_FLOAT(background->dtype, background_loss_as, ctx, *problem, background->data,
                       finite);
}

/* loc - encode(box, prior), for the box in `row` of the targets. */
template <class Real>
SURE_DEVICE quad<Real> offset_errors(const sure_multibox_problem &p, int64_t item, int64_t row) {
  const quad<Real> target = encoded<Real>(p, row, item % p.priors.shape[0]);
  quad<Real> errors = quad_at<Real>(p.loc, item);
  SURE_UNROLL for (int c = 0; c < 4; c++) errors.of[c] -= target.of[c];
  return errors;
}

/* Turns matches into entries of `selection`, and computes both losses of each positive item. */
template <class Real>
sure_status positive_losses(sure_context *ctx, const sure_multibox_problem p, int *selection,
                            Real *conf_losses, Real *loc_losses) {
  const int64_t items = p.conf.shape[0] * p.conf.shape[1];
  SURE_TRY(for_each(ctx, items, [=] __device__(int64_t item) {
    const int match = selection[item];
    selection[item] = match < 0 ? (int)SURE_PRIOR_UNUSED : match + 1;
    if (match < 0)
      return;
    const quad<Real> errors = offset_errors<Real>(p, item, match);
    Real smooth_l1 = 0;
    SURE_UNROLL for (int c = 0; c < 4; c++) smooth_l1 +=
        formulas<Real>::sure_smooth_l1(errors.of[c]);
    loc_losses[item] = smooth_l1;
  }));
  return for_each_item(ctx, p.conf, [=] __device__(int64_t item, row_threads threads) {
    if (selection[item] <= 0)
      return;
    const softmax<Real> row(p.conf, item, threads);
    if (threads.lane == 0)
      conf_losses[item] = row.cross_entropy(class_of(p, selection[item] - 1));
  });
}

struct sums {
  double loc, conf;
  int64_t positives;

  SURE_DEVICE sums operator+(const sums &other) const {
    return {loc + other.loc, conf + other.conf, positives + other.positives};
  }
};

/* A block owns one image. It sums the positives' losses, then mines and adds the hard negatives. */
template <class Real>
sure_status sum_images(sure_context *ctx, int64_t images, int priors, double ratio, int *selection,
                       const Real *conf_losses, const Real *loc_losses, sums *image_sums) {
  return for_each_block(ctx, images, [=] __device__(int64_t image) {
    int *entries = selection + image * priors;
    const Real *cross_entropy = conf_losses + image * priors;
    sums total = {};
    for (int p = (int)threadIdx.x; p < priors; p += BLOCK)
      if (entries[p] > 0)
        total = total + sums{loc_losses[image * priors + p], cross_entropy[p], 1};
    total = block_reduce(total, plus());
    double negatives = 0;
    block_top_k(
        priors, (int)formulas<Real>::sure_hard_negative_count(ratio, total.positives, priors),
        [&](int p) { return entries[p] > 0 ? 0 : ordered_key(cross_entropy[p]); },
        [&](int p, int) {
          entries[p] = SURE_PRIOR_NEGATIVE;
          negatives += cross_entropy[p];
        });
    total.conf += block_reduce(negatives, plus());
    if (threadIdx.x == 0)
      image_sums[image] = total;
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
  Real *conf_losses = (Real *)background, *loc_losses;
  sums *image_sums;
  SURE_TRY(scratch(ctx, &loc_losses, images * priors));
  SURE_TRY(scratch(ctx, &image_sums, images));
  SURE_TRY(match_items<Real>(ctx, p, images, selection));
  SURE_TRY(positive_losses(ctx, p, selection, conf_losses, loc_losses));
  SURE_TRY(sum_images(ctx, images, (int)priors, p.neg_pos_ratio, selection, conf_losses, loc_losses,
                      image_sums));
  return for_each_warp(ctx, 1, [=] __device__(int64_t) {
    sums total = {};
    for (int64_t image = lane_id(); image < images; image += WARP)
      total = total + image_sums[image];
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
                        const sure_tensor grad_losses[2], const sure_tensor grad_loc,
                        const sure_tensor grad_conf) {
  const int64_t items = p.conf.shape[0] * p.conf.shape[1];
  const Real *grad_loc_loss = (const Real *)grad_losses[0].data,
             *grad_conf_loss = (const Real *)grad_losses[1].data;
  int64_t *positives;
  SURE_TRY(zeroed_scratch(ctx, &positives, 1));
  SURE_TRY(for_each(ctx, items, [=] __device__(int64_t item) {
    if (selection[item] > 0)
      atomic_add(positives, INT64_C(1));
  }));
  SURE_TRY(for_each(ctx, items, [=] __device__(int64_t item) {
    const int entry = selection[item];
    if (entry <= 0 && entry != SURE_PRIOR_DIVERGED)
      return;
    const Real scale = entry > 0 ? *grad_loc_loss / (Real)*positives : (Real)NAN;
    const quad<Real> errors = entry > 0 ? offset_errors<Real>(p, item, entry - 1) : quad<Real>{};
    const int64_t offset = offset_of_row(grad_loc, item);
    SURE_UNROLL for (int c = 0; c < 4; c++) {
      store_column(grad_loc, offset, c,
                   formulas<Real>::sure_smooth_l1_derivative(errors.of[c]) * scale);
    }
  }));
  return for_each_item(ctx, p.conf, [=] __device__(int64_t item, row_threads threads) {
    const int entry = selection[item];
    if (entry == SURE_PRIOR_UNUSED)
      return;
    const Real scale = entry >= 0 ? *grad_conf_loss / (Real)sure_max(*positives, 1) : (Real)NAN;
    const softmax<Real> row(p.conf, item, threads);
    const int64_t true_class = entry > 0 ? class_of(p, entry - 1) : 0;
    const int64_t offset = offset_of_row(grad_conf, item);
    for (int64_t c = threads.lane; c < p.conf.shape[2]; c += threads.size)
      store_column(grad_conf, offset, c, (row.probability(c) - (Real)(c == true_class)) * scale);
  });
}

sure_status backward(sure_context *ctx, const sure_multibox_problem *problem,
                     const sure_tensor *selection, const sure_tensor grad_losses[2],
                     const sure_tensor *grad_loc, const sure_tensor *grad_conf) {
  SURE_TRY(sure_zero(ctx, grad_loc));
  SURE_TRY(sure_zero(ctx, grad_conf));
  return SURE_BY_FLOAT(grad_losses[0].dtype, backward_as, ctx, *problem,
                       (const int *)selection->data, grad_losses, *grad_loc, *grad_conf);
}

const sure_multibox_kernels kernels = {match, background_loss, loss, backward};
SURE_CUDA_KERNELS(multibox, kernels);

} // namespace
} // namespace sure::detection
