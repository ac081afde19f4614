/* SSD's matching, and the MultiBox loss with its gradients; README.md has the formulas.
 *
 * Each kernel serves the whole batch, and every float sum has a fixed order. An `item` is one
 * prior of one image: image * priors + prior. */
#include "algo/top_k.cuh"
#include "ops/detect/cuda/common.cuh"

namespace sure::detection {
namespace {

constexpr int MANY_CLASSES = 128, COUNTERS = 32;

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

/* A target's box, and the prior that it is matched with whatever their overlap. */
template <class Real> struct forced_match {
  box<Real> target;
  int prior;
};

template <class Real> struct matcher {
  sure_targets targets;
  const quad<Real> *priors;
  forced_match<Real> *forced;
  Real threshold;

  /* g if the prior is positive and its box is row g of the targets, else ~g. */
  SURE_DEVICE int match(int64_t image, int prior) const {
    const int first = (int)first_target(targets, image),
              last = (int)first_target(targets, image + 1);
    const box<Real> own = formulas<Real>::sure_prior_boxes(priors[prior]);
    Real best = 0;
    int chosen = first, forcing = -1;
    for (int g = first; g < last; g++) {
      const forced_match<Real> candidate = forced[g];
      const Real iou = iou_or_zero(candidate.target, own);
      forcing = candidate.prior == prior ? g : forcing; /* The later box gets it. */
      if (iou > best) {
        best = iou;
        chosen = g;
      }
    }
    return forcing >= 0 ? forcing : first < last && threshold <= best ? chosen : ~chosen;
  }

  /* Most pairs are disjoint, and need no division. */
  static SURE_DEVICE Real iou_or_zero(const box<Real> &target, const box<Real> &prior) {
    return formulas<Real>::sure_bounds_overlap(&target, &prior)
               ? formulas<Real>::sure_scaled_iou(&target, &prior)
               : 0;
  }
};

/* A block owns one box, and finds its best prior. */
template <class Real>
sure_status start_matcher(sure_context *ctx, const sure_multibox_problem &problem,
                          matcher<Real> *out) {
  using F = formulas<Real>;
  const int count = (int)problem.priors.shape[0];
  *out = {problem.targets, {}, {}, (Real)problem.overlap_threshold};
  SURE_TRY(pack_quads<Real>(ctx, problem.priors, &out->priors));
  SURE_TRY(scratch(ctx, &out->forced, problem.targets.table.shape[0]));
  const matcher<Real> m = *out;
  return for_each_block(ctx, m.targets.table.shape[0], [=] __device__(int64_t g) {
    const box<Real> target = F::sure_boxes_from(quad_at<Real>(m.targets.table, g));
    best_prior<Real> best = {};
    for (int p = (int)threadIdx.x; p < count; p += BLOCK) {
      const Real iou = m.iou_or_zero(target, F::sure_prior_boxes(m.priors[p]));
      if (iou > best.iou)
        best = {iou, p};
    }
    best = block_reduce(best, better_prior());
    if (threadIdx.x == 0)
      m.forced[g] = {target, best.prior};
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
  matcher<Real> m;
  SURE_TRY(start_matcher(ctx, p, &m));
  return for_each(ctx, p.priors.shape[0], [=] __device__(int64_t prior) {
    const int match = m.match(0, (int)prior);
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
bool by_warps(const sure_tensor &conf) {
  return conf.shape[2] >= MANY_CLASSES &&
         sure_magnitude(conf.stride[2]) <= sure_magnitude(conf.stride[1]);
}

template <class Body>
sure_status for_each_item(sure_context *ctx, const sure_tensor &conf, Body body) {
  return for_each_row(ctx, conf.shape[0] * conf.shape[1], by_warps(conf), body);
}

/* Faults of the predictions, in the order in which they are reported. The last is a float64 logit
 * that is finite, but not in float32. */
enum { BAD_LOC, BAD_CONF, OVERFLOW_IN_CONF, ELEMENT_BITS = 56 };

/* The integers are one of those, the element, and the last two sizes of its tensor. */
sure_status refuse_prediction(sure_context *ctx, const fault_details &found) {
  const auto [kind, element, priors, columns] = found.integers;
  if (kind == OVERFLOW_IN_CONF)
    return sure_advise_on_divergence(ctx, SURE_OK, SURE_F32);
  const int64_t shape[] = {element / columns / priors + 1, priors, columns};
  const sure_tensor t = sure_view(nullptr, SURE_F32, 3, shape);
  const char *name = kind == BAD_LOC ? "loc" : "conf";
  return sure_advise_on_divergence(
      ctx, sure_refuse_float(ctx, name, &t, false, element, found.reals[0]), SURE_F32);
}

SURE_DEVICE double element_at(const sure_tensor &t, int64_t item, int64_t column) {
  return load_as<double>(t, offset_of_row(t, item) + column * t.stride[2]);
}

/* The first fault of an item that has one: its kind, then ELEMENT_BITS of position. */
SURE_DEVICE int64_t first_fault(const sure_multibox_problem &p, int64_t item) {
  for (int c = 0; c < 4; c++)
    if (element_at(p.loc, item, c) * 0 != 0)
      return (int64_t)BAD_LOC << ELEMENT_BITS | (4 * item + c);
  for (int64_t c = 0; c < p.conf.shape[2]; c++)
    if (element_at(p.conf, item, c) * 0 != 0)
      return (int64_t)BAD_CONF << ELEMENT_BITS | (p.conf.shape[2] * item + c);
  return (int64_t)OVERFLOW_IN_CONF << ELEMENT_BITS;
}

SURE_DEVICE fault_details describe_fault(const sure_multibox_problem &p, int64_t fault) {
  const int64_t kind = fault >> ELEMENT_BITS, element = fault - (kind << ELEMENT_BITS);
  const int64_t columns = kind == BAD_LOC ? 4 : p.conf.shape[2];
  const double value = kind == BAD_LOC ? element_at(p.loc, element / columns, element % columns)
                                       : element_at(p.conf, element / columns, element % columns);
  return {{kind, element, p.conf.shape[1], columns}, {value}};
}

/* An item with a prediction that is not finite gets NaN, which no other can. */
template <class Real>
sure_status background_loss_as(sure_context *ctx, const sure_multibox_problem p, void *background) {
  const int team = by_warps(p.conf) ? WARP : 1;
  const int64_t items = p.conf.shape[0] * p.conf.shape[1];
  const int64_t blocks = sure_min(sure_ceil_div(items, BLOCK / team), 16 * multiprocessors(ctx));
  refusal refuse =
      refuse_prediction; /* Not const: nvcc would name the host function in the kernel. */
  return for_each_block_checking(
      ctx, blocks, [=] __device__(int64_t block, const fault_recorder &faults) {
        const row_threads threads = {lane_id() % team, team};
        int64_t fault = INT64_MAX;
        for (int64_t item = (block * BLOCK + threadIdx.x) / team; item < items;
             item += blocks * (BLOCK / team)) {
          const softmax<Real> row(p.conf, item, threads);
          int bad = !row.finite;
          for (int c = threads.lane; c < 4; c += team)
            bad |= ((const Real *)p.loc.data)[4 * item + c] * 0 != 0;
          bad = warp_reduce(bad, maximum(), team);
          if (threads.lane == 0)
            ((Real *)background)[item] = bad ? (Real)NAN : row.cross_entropy(0);
          if (threads.lane == 0 && bad && p.check_finite)
            fault = sure_min(fault, first_fault(p, item));
        }
        if (fault != INT64_MAX)
          faults.note_bad(fault);
        if (p.check_finite && faults.is_last(blocks) && (fault = faults.first_bad()) >= 0)
          faults.record(refuse, describe_fault(p, fault));
      });
}

sure_status background_loss(sure_context *ctx, const sure_multibox_problem *problem,
                            const sure_tensor *background, bool *finite) {
  *finite = true;
  return SURE_BY_FLOAT(background->dtype, background_loss_as, ctx, *problem, background->data);
}

/* loc - encode(box, prior), for the box in `row` of the targets. */
template <class Real>
SURE_DEVICE quad<Real> offset_errors(const sure_multibox_problem &p, int64_t item, int64_t row) {
  const quad<Real> target = encoded<Real>(p, row, item % p.priors.shape[0]);
  quad<Real> errors = quad_at<Real>(p.loc, item);
  SURE_UNROLL for (int c = 0; c < 4; c++) errors.of[c] -= target.of[c];
  return errors;
}

/* Matches each item, for `selection`, and computes both losses of the positive ones. */
template <class Real>
sure_status positive_losses(sure_context *ctx, const sure_multibox_problem p, int *selection,
                            Real *conf_losses, Real *loc_losses) {
  const int64_t items = p.conf.shape[0] * p.conf.shape[1];
  matcher<Real> m;
  SURE_TRY(start_matcher(ctx, p, &m));
  SURE_TRY(for_each(ctx, items, [=] __device__(int64_t item) {
    const int64_t image = item / p.conf.shape[1];
    const int match = m.match(image, (int)(item - image * p.conf.shape[1]));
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
    if (threads.lane == 0 && !isnan(conf_losses[item]))
      conf_losses[item] = row.cross_entropy(class_of(p, selection[item] - 1));
  });
}

struct sums {
  double loc, conf;
  int64_t positives, diverged; /* Numbers of items. */

  SURE_DEVICE sums operator+(const sums &other) const {
    return {loc + other.loc, conf + other.conf, positives + other.positives,
            diverged + other.diverged};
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
    for (int p = (int)threadIdx.x; p < priors; p += BLOCK) {
      total.diverged += isnan(cross_entropy[p]);
      if (entries[p] > 0)
        total = total + sums{loc_losses[image * priors + p], cross_entropy[p], 1, 0};
    }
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
                    void *loc_loss, void *conf_loss, int *selection) {
  const int64_t images = p.conf.shape[0], priors = p.conf.shape[1];
  Real *conf_losses = (Real *)background, *loc_losses;
  sums *image_sums;
  SURE_TRY(scratch(ctx, &loc_losses, images * priors));
  SURE_TRY(scratch(ctx, &image_sums, images));
  SURE_TRY(positive_losses(ctx, p, selection, conf_losses, loc_losses));
  SURE_TRY(sum_images(ctx, images, (int)priors, p.neg_pos_ratio, selection, conf_losses, loc_losses,
                      image_sums));
  /* Every block adds up the images, so that they can share the filling if the loss has diverged. */
  const int64_t blocks = sure_max(sure_min(images, multiprocessors(ctx)), 1);
  return for_each_block(ctx, blocks, [=] __device__(int64_t block) {
    sums total = {};
    for (int64_t image = lane_id(); image < images; image += WARP)
      total = total + image_sums[image];
    total = warp_reduce(total, plus());
    const double divisor = total.diverged ? NAN : (double)sure_max(total.positives, 1);
    const int64_t thread = block * BLOCK + threadIdx.x;
    if (thread == 0) {
      *(Real *)loc_loss = (Real)(total.loc / divisor);
      *(Real *)conf_loss = (Real)(total.conf / divisor);
    }
    for (int64_t item = thread; total.diverged && item < images * priors; item += blocks * BLOCK)
      selection[item] = SURE_PRIOR_DIVERGED;
  });
}

sure_status loss(sure_context *ctx, const sure_multibox_problem *problem,
                 const sure_tensor *background, bool, const sure_tensor *loc_loss,
                 const sure_tensor *conf_loss, const sure_tensor *selection) {
  return SURE_BY_FLOAT(background->dtype, loss_as, ctx, *problem, background->data, loc_loss->data,
                       conf_loss->data, (int *)selection->data);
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
  const int counters = (int)sure_min(sure_ceil_div(items, BLOCK), COUNTERS);
  int64_t *counts; /* Of positives, one from each block, so that nothing needs zeroing. */
  SURE_TRY(scratch(ctx, &counts, counters));
  SURE_TRY(for_each_block(ctx, counters, [=] __device__(int64_t block) {
    int64_t count = 0;
    for (int64_t item = block * BLOCK + threadIdx.x; item < items; item += counters * BLOCK)
      count += selection[item] > 0;
    count = block_reduce(count, plus());
    if (threadIdx.x == 0)
      counts[block] = count;
  }));
  return for_each_item(ctx, p.conf, [=] __device__(int64_t item, row_threads threads) {
    const int entry = selection[item];
    if (entry == SURE_PRIOR_UNUSED || entry > p.targets.table.shape[0]) /* It may be unchecked. */
      return;
    int64_t positives = 0;
    for (int block = 0; block < counters; block++)
      positives += counts[block];
    const Real divisor = entry >= 0 ? (Real)sure_max(positives, 1) : (Real)NAN;
    if (entry != SURE_PRIOR_NEGATIVE && threads.lane == 0) {
      const quad<Real> errors = entry > 0 ? offset_errors<Real>(p, item, entry - 1) : quad<Real>{};
      SURE_UNROLL for (int c = 0; c < 4; c++) {
        const Real slope = formulas<Real>::sure_smooth_l1_derivative(errors.of[c]);
        store_column(grad_loc, offset_of_row(grad_loc, item), c,
                     slope * (*grad_loc_loss / divisor));
      }
    }
    const Real scale = *grad_conf_loss / divisor;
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
  skip_repeated_checks(ctx);
  SURE_TRY(sure_zero(ctx, grad_loc));
  SURE_TRY(sure_zero(ctx, grad_conf));
  return SURE_BY_FLOAT(grad_losses[0].dtype, backward_as, ctx, *problem,
                       (const int *)selection->data, grad_losses, *grad_loc, *grad_conf);
}

const sure_multibox_kernels kernels = {match, background_loss, loss, backward};
SURE_CUDA_KERNELS(multibox, kernels);

} // namespace
} // namespace sure::detection
