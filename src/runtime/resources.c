/* Default thread count, memory limit and page size, from the environment and the system. */
#include "runtime/resources.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* OMP_NUM_THREADS may list a count for each level of nesting. Returns the first, or else 0. */
static int64_t requested_threads(void) {
  const char *text = getenv("OMP_NUM_THREADS");
  if (!text)
    return 0;
  char *end;
  const int64_t threads = strtoll(text, &end, 10);
  end += strspn(end, " \t");
  return *end == '\0' || *end == ',' ? sure_max(threads, 0) : 0;
}

static int64_t allowed_cores(void) {
#ifdef __linux__
  cpu_set_t allowed[8]; /* The call fails if the mask is too short for the machine. */
  if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
    return CPU_COUNT_S(sizeof allowed, allowed);
#endif
  return sure_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

int64_t sure_threads_within(sure_quota quota) {
  const int64_t requested = requested_threads();
  return requested ? requested : sure_min(allowed_cores(), quota.cores);
}

int64_t sure_memory_within(sure_quota quota) {
  const long pages = sysconf(_SC_PHYS_PAGES);
  return sure_min(pages > 0 ? sure_size_mul(pages, sysconf(_SC_PAGESIZE)) : INT64_MAX, quota.bytes);
}

/* Written once, then constant. */
static pthread_once_t reading = PTHREAD_ONCE_INIT;
static sure_quota own_quota;
static int64_t memory_limit;
static bool huge_pages;

static void read_defaults(void) {
  own_quota = sure_read_quota("");
  memory_limit = sure_memory_within(own_quota);
  const char *setting = getenv("SUREOPS_HUGE_PAGES");
  huge_pages = !setting || strcmp(setting, "0") != 0;
}

int64_t sure_default_threads(void) {
  pthread_once(&reading, read_defaults);
  return sure_threads_within(own_quota);
}

int64_t sure_default_memory_limit(void) {
  pthread_once(&reading, read_defaults);
  return memory_limit;
}

bool sure_default_huge_pages(void) {
  pthread_once(&reading, read_defaults);
  return huge_pages;
}
