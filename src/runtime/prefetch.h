/* Software prefetch of host memory, for reading. */
#ifndef SURE_RUNTIME_PREFETCH_H
#define SURE_RUNTIME_PREFETCH_H

#include "runtime/tensor.h"

/* One address in every cache line's worth of `bytes`. */
SURE_INLINE void sure_prefetch(const void *first, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += SURE_CACHE_LINE)
    __builtin_prefetch((const char *)first + at);
}

/* `bytes` from the element at `offset` of an int32 or int64 tensor. */
SURE_INLINE void sure_prefetch_index_at(const sure_tensor *t, int64_t offset, int64_t bytes) {
  sure_prefetch((const char *)t->data + offset * (t->dtype == SURE_I64 ? 8 : 4), bytes);
}

#endif
