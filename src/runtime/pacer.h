/* Rate-limited polling for cancellation, inside a task whose single item can take long. */
#ifndef SURE_RUNTIME_PACER_H
#define SURE_RUNTIME_PACER_H

#include "runtime/parallel.h"

enum { SURE_WORK_PER_POLL = 1 << 18 };

typedef struct {
  sure_context *ctx;
  int worker;
  int64_t work; /* Since the last poll. In vector operations, roughly. */
  bool stopped;
} sure_pacer;

/* Adds `work`, polls once enough has accumulated, and returns whether the call was cancelled. */
SURE_INLINE bool sure_must_stop(sure_pacer *pace, int64_t work) {
  pace->work += work;
  if (SURE_UNLIKELY(pace->work > SURE_WORK_PER_POLL)) {
    pace->work = 0;
    pace->stopped = sure_cancelled(pace->ctx, pace->worker);
  }
  return pace->stopped;
}

#endif
