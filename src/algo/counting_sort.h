/* A threaded, stable counting sort, which inverts an index: for each key, where it occurs. */
#ifndef SURE_ALGO_COUNTING_SORT_H
#define SURE_ALGO_COUNTING_SORT_H

#include "runtime/context.h"
#include "runtime/loop.h"

/* Rows of keys in host memory, each sorted by itself. They are read twice, to count and to place,
 * so they must be private memory or a snapshot: see check/values.h. */
typedef struct {
  const sure_tensor *index; /* int32 or int64. Only its data and dtype are used. */
  sure_loop rows;           /* Operand 0 is where a row starts. Zeroed for one row. */
  int64_t length, stride;   /* Of a row. */
  int64_t least, key_count; /* The keys are known to lie in [least, least + key_count). */
} sure_keys;

/* Fills `offsets` [rows][key_count + 1] and `order` [rows][length]. A row has the key `least + s`
 * at the rising positions order[offsets[s]], ..., order[offsets[s + 1] - 1]. */
SURE_MUST_CHECK sure_status sure_counting_sort(sure_context *ctx, const sure_keys *keys,
                                               int64_t *offsets, int64_t *order);

#endif
