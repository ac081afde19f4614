/* Tensors with random layouts and values. Each has exactly the memory that its view reaches, so
 * AddressSanitizer sees any overrun. */
#ifndef SURE_FUZZ_TENSORS_H
#define SURE_FUZZ_TENSORS_H

#include "dice.h"
#include "runtime/tensor.h"

enum { MAX_BLOCKS = 512, UNWRITTEN = 0x7B };

typedef struct {
  char *start;
  size_t bytes;
  uint64_t checksum;
} block;

/* All memory of one trial. */
typedef struct {
  int count;
  block blocks[MAX_BLOCKS];
} arena;

/* Memory that is filled with UNWRITTEN. */
void *take(arena *memory, size_t bytes);
void release_all(arena *memory);

typedef enum {
  DENSE,       /* Row-major. */
  NO_OVERLAPS, /* Also permuted, reversed and with gaps. */
  ANY_LAYOUT,  /* Also broadcast and overlapping. */
} layouts;

/* Axes are broadcast as far as needed to store no more than `room` elements. */
sure_tensor *new_tensor(arena *memory, dice *d, sure_dtype dtype, int ndim, const int64_t *shape,
                        layouts allowed, int64_t room);

typedef enum {
  REAL,     /* Anything, now and then not finite. */
  UNIT,     /* In [0, 1). */
  POSITIVE, /* In (0, 1]. */
  BOXES,    /* Rows of x1, y1, x2, y2, and perhaps a label in [0, bound). */
  INDEX,    /* In [0, bound). */
  PADDED,   /* In [-1, bound). */
  SORTED,   /* In [0, bound), never decreasing along the last axis. */
  OFFSETS,  /* The same, from 0 up to `bound` itself. */
  ORDER,    /* A permutation. */
  CONTENT_COUNT,
} content;

void fill(const sure_tensor *t, dice *d, content kind, int64_t bound);

/* Sets a random element to a value that is likely to be a mistake. */
void spoil_element(const sure_tensor *t, dice *d, int64_t bound);
int64_t extreme_integer(dice *d);
double extreme_real(dice *d);

/* Visits the elements of a view that is not empty, in row-major order. */
typedef struct {
  char *at;
  int64_t position[SURE_MAX_DIMS];
} cursor;

SURE_INLINE bool advance(cursor *c, const sure_tensor *t) {
  for (int d = t->ndim - 1; d >= 0; d--) {
    const int64_t step = t->stride[d] * sure_dtype_size(t->dtype);
    if (++c->position[d] < t->shape[d]) {
      c->at += step;
      return true;
    }
    c->at -= (t->shape[d] - 1) * step;
    c->position[d] = 0;
  }
  return false;
}

#endif
