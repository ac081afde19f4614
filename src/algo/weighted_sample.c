/* Node i of the tree is the sum of nodes 2i and 2i + 1, and node 1 is the root. */
#include "algo/weighted_sample.h"

#include "algo/random.h"

enum { BLOCK = 1 << 14, WORK_PER_DRAW = 64 };

static void add_up(sure_pacer *pace, double *tree, int64_t population) {
  for (int64_t end = population; end > 1 && !sure_must_stop(pace, sure_min(end, BLOCK));) {
    const int64_t begin = sure_max((end + 1) / 2, end - BLOCK); /* No node here is another's sum. */
    double *restrict sums = tree + begin;
    const double *restrict parts = tree + 2 * begin;
    for (int64_t i = 0; i < end - begin; i++)
      sums[i] = parts[2 * i] + parts[2 * i + 1];
    end = begin;
  }
}

static void scale_and_shift(double *weights, int64_t population, double scale, double shift) {
  for (int64_t i = 0; i < population; i++)
    weights[i] = weights[i] * scale + shift;
}

/* It never enters a sum of 0, however `point` was rounded. */
static int64_t descend(const double *tree, int64_t population, double point) {
  int64_t node = 1;
  while (node < population) {
    const double left = tree[2 * node];
    const bool go_right = (point >= left) & (tree[2 * node + 1] > 0);
    point -= left * go_right;
    node = 2 * node + go_right;
  }
  return node;
}

static void remove_leaf(double *tree, int64_t node) {
  double sum = tree[node] = 0;
  for (; node > 1; node /= 2)
    tree[node / 2] = sum += tree[node ^ 1];
}

void sure_sample_weighted(sure_pacer *pace, uint64_t *stream, int64_t first, int64_t population,
                          int64_t count, bool replace, double *tree, int64_t *out) {
  double *weights = tree + population;
  add_up(pace, tree, population);
  if (!pace->stopped && tree[1] > 0x1p1000) { /* The sum may have overflowed. */
    scale_and_shift(weights, population, 0x1p-64, 0);
    add_up(pace, tree, population);
  }
  for (int64_t i = 0; i < count && !sure_must_stop(pace, WORK_PER_DRAW); i++) {
    if (tree[1] == 0) {
      scale_and_shift(weights, population, 0, 1);
      for (int64_t drawn = 0; drawn < i; drawn++)
        weights[out[drawn] - first] = 0;
      add_up(pace, tree, population);
      if (pace->stopped)
        return;
    }
    const int64_t leaf = descend(tree, population, sure_random_uniform(stream) * tree[1]);
    out[i] = first + (leaf - population);
    if (!replace)
      remove_leaf(tree, leaf);
  }
}
