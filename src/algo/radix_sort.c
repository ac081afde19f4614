#include "algo/radix_sort.h"

#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

/* Up to MAX_INSERTION_SORT items take an insertion sort. Digits are wide, in bits, once there
 * are MANY items to pay for the larger histogram. */
enum { MAX_INSERTION_SORT = 32, MANY = 2048, NARROW_DIGIT = 7, WIDE_DIGIT = 11 };

sure_status sure_set_descending_keys(sure_context *ctx, const sure_tensor *values,
                                     sure_sort_item *items) {
  SURE_SCRATCH_SCOPE(ctx);
  const bool is_integer = sure_dtype_in(values->dtype, SURE_INTEGERS);
  sure_tensor wide;
  SURE_TRY(sure_pack(ctx, values, is_integer ? SURE_I64 : SURE_F64, &wide));
  for (int64_t i = 0; i < wide.shape[0]; i++)
    items[i].key = is_integer ? (uint64_t)((const int64_t *)wide.data)[items[i].index] ^ INT64_MAX
                              : sure_descending_key(((const double *)wide.data)[items[i].index]);
  return SURE_OK;
}

static void insertion_sort(sure_sort_item *items, int64_t count) {
  for (int64_t i = 1; i < count; i++) {
    const sure_sort_item item = items[i];
    int64_t at = i;
    for (; at > 0 && items[at - 1].key > item.key; at--)
      items[at] = items[at - 1];
    items[at] = item;
  }
}

/* One pass: a stable counting sort on the digit `key >> shift & mask`. */
static void sort_by_digit(const sure_sort_item *from, sure_sort_item *to, int64_t count, int shift,
                          uint64_t mask) {
  uint32_t next[1 << WIDE_DIGIT];
  memset(next, 0, (mask + 1) * sizeof *next);
  for (int64_t i = 0; i < count; i++)
    next[from[i].key >> shift & mask]++;
  for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
    const uint32_t size = next[digit];
    next[digit] = total;
    total += size;
  }
  for (int64_t i = 0; i < count; i++)
    to[next[from[i].key >> shift & mask]++] = from[i];
}

/* Each pass starts at the lowest unsorted bit in which keys differ, so constant bits cost
 * nothing. */
void sure_radix_sort(sure_context *ctx, int worker, sure_sort_item *items, sure_sort_item *spare,
                     int64_t count) {
  if (count <= MAX_INSERTION_SORT) {
    insertion_sort(items, count);
    return;
  }
  int64_t ascending = 1;
  while (ascending < count && items[ascending - 1].key <= items[ascending].key)
    ascending++;
  if (ascending == count)
    return;
  uint64_t varying = 0;
  for (int64_t i = 1; i < count; i++)
    varying |= items[i].key ^ items[0].key;
  const uint64_t mask = (UINT64_C(1) << (count < MANY ? NARROW_DIGIT : WIDE_DIGIT)) - 1;
  sure_sort_item *from = items, *to = spare;
  while (varying && (count < MANY || !sure_cancelled(ctx, worker))) {
    const int shift = __builtin_ctzll(varying);
    varying &= ~(mask << shift);
    sort_by_digit(from, to, count, shift, mask);
    sure_sort_item *const sorted = to;
    to = from;
    from = sorted;
  }
  if (from != items)
    memcpy(items, from, (size_t)count * sizeof *items);
}
