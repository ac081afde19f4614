/* A loop nest over several strided operands, like NumPy's nditer. Adjacent axes are coalesced
 * where every operand's strides allow it. */
#ifndef SURE_RUNTIME_LOOP_H
#define SURE_RUNTIME_LOOP_H

#include "runtime/tensor.h"

enum { SURE_LOOP_OPERANDS = 6 };

typedef struct {
  int64_t size;
  int64_t stride[SURE_LOOP_OPERANDS];
} sure_axis;

/* Zeroed, it has one iteration. */
typedef struct {
  int ndim;
  sure_axis axes[SURE_MAX_DIMS]; /* Outermost first. */
} sure_loop;

/* Adds an innermost axis. */
static inline void sure_loop_add(sure_loop *loop, sure_axis axis) {
  if (axis.size == 1)
    return;
  bool merges = loop->ndim > 0;
  for (int i = 0; merges && i < SURE_LOOP_OPERANDS; i++)
    merges = loop->axes[loop->ndim - 1].stride[i] == sure_size_mul(axis.stride[i], axis.size);
  if (merges)
    axis.size *= loop->axes[--loop->ndim].size;
  loop->axes[loop->ndim++] = axis;
}

/* Removes and returns axis `d`; an axis of size 1 if there is no such axis. */
static inline sure_axis sure_loop_take(sure_loop *loop, int d) {
  if (d < 0 || d >= loop->ndim)
    return (sure_axis){.size = 1};
  const sure_axis taken = loop->axes[d];
  for (loop->ndim--; d < loop->ndim; d++)
    loop->axes[d] = loop->axes[d + 1];
  return taken;
}

SURE_INLINE int64_t sure_loop_count(const sure_loop *loop) {
  int64_t count = 1;
  for (int d = 0; d < loop->ndim; d++)
    count *= loop->axes[d].size;
  return count;
}

typedef struct {
  int64_t of[SURE_LOOP_OPERANDS];
} sure_offsets;

/* Each operand's element offset at an iteration, counted in row-major order. */
SURE_INLINE sure_offsets sure_loop_offsets(const sure_loop *loop, int64_t iteration) {
  sure_offsets offsets = {{0}};
  for (int d = loop->ndim - 1; d >= 0; d--) {
    const sure_axis *axis = &loop->axes[d];
    const int64_t position = d ? iteration % axis->size : iteration;
    iteration = d ? iteration / axis->size : 0;
    for (int i = 0; i < SURE_LOOP_OPERANDS; i++)
      offsets.of[i] += position * axis->stride[i];
  }
  return offsets;
}

/* The loop over all axes of `a` (operand 0) and, unless NULL, `b` of the same shape (operand 1). */
static inline sure_loop sure_loop_over(const sure_tensor *a, const sure_tensor *b) {
  sure_loop loop;
  loop.ndim = 0;
  for (int d = 0; d < a->ndim; d++)
    sure_loop_add(&loop, (sure_axis){a->shape[d], {a->stride[d], b ? b->stride[d] : 0}});
  return loop;
}

#endif
