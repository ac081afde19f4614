/* The CPU and memory quotas of Linux control groups, which is how a container is limited. */
#ifndef SURE_RUNTIME_CGROUP_H
#define SURE_RUNTIME_CGROUP_H

#include "runtime/base.h"

/* INT64_MAX stands for no quota. */
typedef struct {
  int64_t cores; /* Rounded up. */
  int64_t bytes;
} sure_quota;

/* The tightest quotas of this process's groups and their ancestors, in cgroup v1 and v2. `root`
 * goes before every path; it is "" outside tests. A missing or malformed file sets no quota. */
sure_quota sure_read_quota(const char *root);

#endif
