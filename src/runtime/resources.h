/* How much of the machine this process may use: the defaults of a context. */
#ifndef SURE_RUNTIME_RESOURCES_H
#define SURE_RUNTIME_RESOURCES_H

#include "runtime/cgroup.h"

/* OMP_NUM_THREADS if it is set. Otherwise the cores in the calling thread's affinity mask, and no
 * more than `quota` allows. */
int64_t sure_threads_within(sure_quota quota);

/* The machine's memory in bytes, or `quota` if that is less. */
int64_t sure_memory_within(sure_quota quota);

/* The same for this process's own quotas, which are read once. */
int64_t sure_default_threads(void);
int64_t sure_default_memory_limit(void);

/* False if SUREOPS_HUGE_PAGES was 0 when this was first asked. */
bool sure_default_huge_pages(void);

#endif
