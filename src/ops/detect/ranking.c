#include "ops/detect/ranking.h"

#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

enum { FEW = 32, MANY = 2048, NARROW_DIGIT = 7, WIDE_DIGIT = 11 };

sure_status sure_key_by(sure_context *ctx, const sure_tensor *values, sure_ranked *items) {
  SURE_SCRATCH_SCOPE(ctx);
  const bool whole = sure_dtype_in(values->dtype, SURE_INTEGERS);
  sure_tensor wide;
  SURE_TRY(sure_pack(ctx, values, whole ? SURE_I64 : SURE_F64, &wide));
  for (int64_t i = 0; i < wide.shape[0]; i++)
    items[i].key = whole ? (uint64_t)((const int64_t *)wide.data)[items[i].number] ^ INT64_MAX
                         : sure_falling_key(((const double *)wide.data)[items[i].number]);
  return SURE_OK;
}

static void insert_each(sure_ranked *items, int64_t count) {
  for (int64_t i = 1; i < count; i++) {
    const sure_ranked item = items[i];
    int64_t place = i;
    for (; place > 0 && items[place - 1].key > item.key; place--)
      items[place] = items[place - 1];
    items[place] = item;
  }
}

static void deal_by_digit(const sure_ranked *from, sure_ranked *to, int64_t count, int shift,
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

/* A radix sort over only those bits in which keys differ. */
void sure_rank(sure_context *ctx, int worker, sure_ranked *items, sure_ranked *spare,
               int64_t count) {
  if (count <= FEW) {
    insert_each(items, count);
    return;
  }
  uint64_t varying = 0;
  for (int64_t i = 1; i < count; i++)
    varying |= items[i].key ^ items[0].key;
  const uint64_t mask = (UINT64_C(1) << (count < MANY ? NARROW_DIGIT : WIDE_DIGIT)) - 1;
  sure_ranked *from = items, *to = spare;
  while (varying && (count < MANY || !sure_cancelled(ctx, worker))) {
    const int shift = __builtin_ctzll(varying);
    varying &= ~(mask << shift);
    deal_by_digit(from, to, count, shift, mask);
    sure_ranked *const dealt = to;
    to = from;
    from = dealt;
  }
  if (from != items)
    memcpy(items, from, (size_t)count * sizeof *items);
}
