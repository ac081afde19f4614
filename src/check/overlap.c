/* Memory overlap of strided views. Comparing address ranges is not enough: x[:, :3] and x[:, 3:]
 * interleave without sharing a byte.
 *
 * As in NumPy's shares_memory, the question is a bounded linear Diophantine equation in the
 * indices. It is solved by depth-first search, which answers "overlaps" if its budget runs out. */
#include "runtime/tensor.h"

enum { MAX_TERMS = 2 * SURE_MAX_DIMS, SEARCH_BUDGET = 100000 };

/* The sums of `step[i] * x[i]` for 0 <= x[i] <= `most[i]`, with steps in falling order. */
typedef struct {
  int count;
  int64_t step[MAX_TERMS], bound[MAX_TERMS];
} terms;

static void add_terms(terms *sum, const sure_tensor *t) {
  for (int d = 0; d < t->ndim; d++) {
    if (t->shape[d] < 2)
      continue;
    const int64_t step = sure_magnitude(t->stride[d]) * sure_dtype_size(t->dtype);
    int at = sum->count++;
    for (; at > 0 && sum->step[at - 1] < step; at--) {
      sum->step[at] = sum->step[at - 1];
      sum->bound[at] = sum->bound[at - 1];
    }
    sum->step[at] = step;
    sum->bound[at] = t->shape[d] - 1;
  }
}

static int64_t greatest_sum(const terms *sum, int first) {
  int64_t total = 0;
  for (int i = first; i < sum->count; i++)
    total += sum->step[i] * sum->bound[i];
  return total;
}

/* Whether the terms from `first` on can add up to something in [low, high]. */
static bool has_solution(const terms *sum, int first, int64_t low, int64_t high, int *budget) {
  if (first == sum->count || sum->step[first] == 0)
    return low <= 0 && high >= 0;
  if (high < 0)
    return false;
  const int64_t step = sum->step[first];
  int64_t bound = 0;
  for (; first < sum->count && sum->step[first] == step; first++)
    bound += sum->bound[first];
  const int64_t needed = sure_max(0, low - greatest_sum(sum, first));
  for (int64_t x = sure_ceil_div(needed, step); x <= sure_min(bound, high / step); x++)
    if (--*budget < 0 || has_solution(sum, first, low - x * step, high - x * step, budget))
      return true;
  return false;
}

bool sure_overlap(const sure_tensor *a, const sure_tensor *b) {
  if (!sure_same_device(a->device, b->device) || sure_numel(a) == 0 || sure_numel(b) == 0)
    return false;
  const int64_t a_size = sure_dtype_size(a->dtype), b_size = sure_dtype_size(b->dtype);
  int64_t a_least, a_greatest, b_least, b_greatest;
  if (!sure_reach(a, &a_least, &a_greatest) || !sure_reach(b, &b_least, &b_greatest))
    return true;
  const uintptr_t a_first = (uintptr_t)a->data + (uintptr_t)(a_least * a_size);
  const uintptr_t a_last = (uintptr_t)a->data + (uintptr_t)(a_greatest * a_size);
  const uintptr_t b_first = (uintptr_t)b->data + (uintptr_t)(b_least * b_size);
  const uintptr_t b_last = (uintptr_t)b->data + (uintptr_t)(b_greatest * b_size);
  if (a_last + (uintptr_t)a_size <= b_first || b_last + (uintptr_t)b_size <= a_first)
    return false;

  /* Walking up from a's first element and down from b's last, can the two meet? */
  terms sum = {0};
  add_terms(&sum, a);
  add_terms(&sum, b);
  const int64_t gap = (int64_t)(b_last - a_first);
  int budget = SEARCH_BUDGET;
  return has_solution(&sum, 0, gap - (a_size - 1), gap + (b_size - 1), &budget);
}

bool sure_overlaps_itself(const sure_tensor *t) {
  if (sure_numel(t) == 0)
    return false;
  terms sum = {0};
  add_terms(&sum, t);
  for (int i = 0; i < sum.count; i++)
    if (sum.step[i] <= greatest_sum(&sum, i + 1))
      return true;
  return false;
}
