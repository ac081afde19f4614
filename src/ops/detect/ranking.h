/* Orders boxes by score, group or place, on the host. */
#ifndef SURE_OPS_DETECT_RANKING_H
#define SURE_OPS_DETECT_RANKING_H

#include <string.h>

#include "runtime/context.h"

typedef struct {
  uint64_t key;
  int64_t number;
} sure_ranked;

/* Keys rise as values fall, and 0 ties with -0. Negating the magnitude leaves the unused low bits
 * of a widened float at 0, where sorting skips them. */
SURE_INLINE uint64_t sure_falling_key(double value) {
  const uint64_t sign = UINT64_C(1) << 63;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & sign ? bits : sign - bits;
}

/* Gives each item the falling key of `values[its number]`, where `values` is a real vector. */
SURE_MUST_CHECK sure_status sure_key_by(sure_context *ctx, const sure_tensor *values,
                                        sure_ranked *items);

/* A stable sort by rising key, for a task. `spare` is as long as `items`. If the call is
 * cancelled, the items are left in some order. */
void sure_rank(sure_context *ctx, int worker, sure_ranked *items, sure_ranked *spare,
               int64_t count);

#endif
