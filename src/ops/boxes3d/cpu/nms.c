/* Greedy NMS of rotated boxes, with a k-d tree of their envelopes.
 *
 *     for each box i that is still pending, best first:
 *       keep i, and remove every pending box j with iou(i, j) > threshold
 *
 * An envelope is a point (x1, y1, x2, y2) of the tree, so boxes part by size as well as by place,
 * and a node's least x1 and y1 and greatest x2 and y2 bound all that it holds. Only kept boxes
 * start a search. */
#include "algo/kd_tree.h"
#include "algo/radix_sort.h"
#include "ops/boxes3d/cpu/tiles.h"
#include "runtime/pacer.h"

enum { LEAF = 32, LEAF_TILES = LEAF / SURE_LANES };

typedef struct {
  const sure_tensor *boxes;
  sure_overlap_rule rule;
  int64_t count;
  sure_real threshold;
  sure_box3d *given;    /* Tiles in the caller's order. */
  sure_real *envelopes; /* [4][stride], in the same order. */
  int64_t stride;
  sure_kd_tree tree;
  sure_box3d *solids; /* Tiles in the tree's order. */
  int32_t *position;  /* Of each box in the tree. */
  uint32_t *pending;  /* For each leaf, a bit for each box that is neither kept nor removed. */
} nms_job;

static void read_tiles(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const nms_job *job = arg;
  for (int64_t tile = begin; tile < end; tile++) {
    const int64_t first = tile * SURE_LANES;
    job->given[tile] = sure_solid_box(
        sure_read_boxes(job->boxes, first, job->count, job->rule.ignore_heading), false);
    const sure_envelope envelope = sure_envelope_of(&job->given[tile]);
    const sure_vec sides[] = {envelope.x1, envelope.y1, envelope.x2, envelope.y2};
    for (int side = 0; side < 4; side++) /* The tree takes only finite points. */
      sure_store_real(job->envelopes + side * job->stride + first,
                      sure_clamp_around_0(sides[side], sure_splat(SURE_REAL_MAX)));
  }
}

static void fill_leaves(const void *arg, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const nms_job *job = arg;
  const sure_int *index = job->tree.index;
  for (int64_t leaf = begin; leaf < end; leaf++) {
    const int64_t size = sure_min(LEAF, job->count - leaf * LEAF);
    job->pending[leaf] = UINT32_MAX >> (LEAF - size);
    for (int t = 0; t < LEAF_TILES; t++)
      job->solids[leaf * LEAF_TILES + t] = (sure_box3d){.half.z = sure_splat((sure_real)0.5)};
    for (uint64_t at = leaf * LEAF; at < (uint64_t)(leaf * LEAF + size); at++) {
      const uint64_t i = index[at], from = i % SURE_LANES, to = at % SURE_LANES;
      const sure_box3d *given = &job->given[i / SURE_LANES];
      sure_box3d *solid = &job->solids[at / SURE_LANES];
      solid->centre.x[to] = given->centre.x[from];
      solid->centre.y[to] = given->centre.y[from];
      solid->half.x[to] = given->half.x[from];
      solid->half.y[to] = given->half.y[from];
      solid->cos[to] = given->cos[from];
      solid->sin[to] = given->sin[from];
      job->position[i] = (int32_t)at;
    }
  }
}

static sure_status build_tree(sure_context *ctx, const sure_clouds *one_cloud, nms_job *job) {
  const int64_t tiles = sure_ceil_div(job->count, SURE_LANES);
  const int64_t leaves = sure_ceil_div(job->count, LEAF);
  job->stride = tiles * SURE_LANES;
  SURE_TRY(SURE_SCRATCH(ctx, job->given, tiles));
  SURE_TRY(SURE_SCRATCH(ctx, job->envelopes, 4 * job->stride));
  SURE_TRY(SURE_SCRATCH(ctx, job->solids, leaves * LEAF_TILES));
  SURE_TRY(SURE_SCRATCH(ctx, job->position, job->count));
  SURE_TRY(SURE_SCRATCH(ctx, job->pending, leaves));
  SURE_TRY(sure_parallel_for(ctx, tiles, SURE_LANES * SURE_BOX_NS, read_tiles, job));
  sure_tensor points = sure_view(job->envelopes, SURE_REAL_DTYPE, 2, (int64_t[]){job->count, 4});
  points.stride[0] = 1;
  points.stride[1] = job->stride;
  SURE_TRY(sure_kd_build(ctx, "boxes", &points, one_cloud, SURE_REAL_DTYPE, LEAF, &job->tree));
  return sure_parallel_for(ctx, leaves, 5 * LEAF, fill_leaves, job);
}

SURE_INLINE sure_envelope load_envelopes(const sure_kd_tree *tree, int64_t first) {
  const sure_real *at = (const sure_real *)tree->columns + first;
  return (sure_envelope){sure_load_real(at), sure_load_real(at + tree->stride),
                         sure_load_real(at + 2 * tree->stride),
                         sure_load_real(at + 3 * tree->stride)};
}

/* A kept box. iou > t needs a shared area above t / (1 + t) of the sum of the two areas, and above
 * t times each. `t` is a little below the threshold here, to allow for rounding. */
typedef struct {
  sure_box3d box;
  sure_envelope envelope;
  sure_real t, area;
} query;

SURE_INLINE sure_vec shared_by_envelopes(const sure_envelope *a, const sure_envelope *b) {
  return (sure_vmin(a->x2, b->x2) - sure_vmax(a->x1, b->x1)) *
         (sure_vmin(a->y2, b->y2) - sure_vmax(a->y1, b->y1));
}

static void search_leaf(const nms_job *job, const query *q, int64_t leaf) {
  uint32_t pending = job->pending[leaf];
  for (int t = 0; t < LEAF_TILES; t++) {
    const unsigned lanes = pending >> t * SURE_LANES & SURE_ALL_LANES;
    if (!lanes)
      continue;
    const sure_box3d *others = &job->solids[leaf * LEAF_TILES + t];
    const sure_envelope envelopes = load_envelopes(&job->tree, leaf * LEAF + t * SURE_LANES);
    const sure_vec areas = sure_footprint_area(others);
    const sure_vec most = sure_vmin(shared_by_envelopes(&q->envelope, &envelopes),
                                    sure_vmin(areas, sure_splat(q->area)));
    if (!(lanes & sure_bits(sure_envelopes_meet(&q->envelope, &envelopes) &
                            sure_not(sure_lt(most, q->t * (areas - most + q->area))))))
      continue;
    const sure_vec iou =
        sure_overlap_of(&q->box, others, SURE_OVERLAP_MODE_IOU, (sure_real)job->rule.eps);
    pending &= ~(sure_bits(sure_lt(sure_splat(job->threshold), iou)) << t * SURE_LANES);
  }
  job->pending[leaf] = pending;
}

SURE_INLINE bool may_hold_overlaps(const sure_kd_tree *tree, sure_kd_node node, const query *q) {
  const sure_real *corners = (const sure_real *)tree->boxes + 8 * node.id;
  const sure_envelope bounds = {sure_splat(corners[0]), sure_splat(corners[1]),
                                sure_splat(corners[6]), sure_splat(corners[7])};
  return sure_bits(
      sure_envelopes_meet(&q->envelope, &bounds) &
      sure_not(sure_lt(shared_by_envelopes(&q->envelope, &bounds), sure_splat(q->t * q->area))));
}

/* Removes what the box at `position` suppresses. Returns the number of nodes visited. */
static int64_t remove_overlaps(const nms_job *job, int64_t position) {
  const sure_kd_tree *tree = &job->tree;
  const int64_t lane = position % SURE_LANES;
  const sure_envelope envelopes = load_envelopes(tree, position - lane);
  query q = {sure_splat_box3d(&job->solids[position / SURE_LANES], lane),
             sure_splat_envelope(&envelopes, lane), job->threshold * (sure_real)0.999, 0};
  q.area = sure_footprint_area(&q.box)[0];
  sure_kd_node stack[SURE_KD_MAX_DEPTH + 2] = {sure_kd_root(tree, 0)};
  int64_t visited = 0;
  for (int depth = 1; depth > 0; visited++) {
    const sure_kd_node node = stack[--depth];
    if (sure_kd_is_leaf(tree, node)) {
      search_leaf(job, &q, node.first / LEAF);
      continue;
    }
    const sure_kd_node left = sure_kd_left(tree, node), right = sure_kd_right(tree, node);
    stack[depth] = right;
    depth += may_hold_overlaps(tree, right, &q);
    stack[depth] = left;
    depth += may_hold_overlaps(tree, left, &q);
  }
  return visited;
}

/* Sets `order` to the boxes' numbers, best first. */
static sure_status sort_by_score(sure_context *ctx, const sure_tensor *scores, int64_t count,
                                 int64_t *order) {
  SURE_SCRATCH_SCOPE(ctx);
  sure_sort_item *items = NULL;
  if (scores) {
    SURE_TRY(SURE_SCRATCH(ctx, items, 2 * count));
    for (int64_t i = 0; i < count; i++)
      items[i].index = i;
    SURE_TRY(sure_set_descending_keys(ctx, scores, items));
    sure_radix_sort(ctx, 0, items, items + count, count);
  }
  for (int64_t i = 0; i < count; i++)
    order[i] = items ? items[i].index : i;
  return sure_poll(ctx);
}

static sure_status nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                       sure_overlap_rule rule, double threshold, int64_t *keep, int64_t *kept) {
  nms_job job = {
      .boxes = boxes, .rule = rule, .count = boxes->shape[0], .threshold = (sure_real)threshold};
  SURE_TRY(sort_by_score(ctx, scores, job.count, keep));
  if (job.threshold < 0 || job.threshold >= 1) { /* Every IoU is greater, or none. */
    *kept = job.threshold < 0 ? 1 : job.count;
    return SURE_OK;
  }
  const sure_clouds one_cloud = {1, 1, (int64_t[]){0, job.count}, (int64_t[]){0}};
  SURE_TRY(build_tree(ctx, &one_cloud, &job));
  sure_pacer pace = {.ctx = ctx};
  *kept = 0;
  for (int64_t next = 0; next < job.count; next++) {
    const uint32_t position = (uint32_t)job.position[keep[next]], bit = 1U << position % LEAF;
    if (!(job.pending[position / LEAF] & bit))
      continue;
    job.pending[position / LEAF] ^= bit;
    keep[(*kept)++] = keep[next];
    if (sure_must_stop(&pace, 32 * remove_overlaps(&job, position)))
      break;
  }
  return sure_poll(ctx);
}

const sure_rotated_nms_kernels SURE_VARIANT(rotated_nms) = {nms};
