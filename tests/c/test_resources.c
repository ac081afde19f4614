/* Default threads, the memory limit and huge pages. Control groups are files in a new folder. */
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"
#include "runtime/device.h"
#include "runtime/resources.h"

#define NONE INT64_MAX
#define GROUPS "proc/self/cgroup"
#define MOUNTS "proc/self/mountinfo"
#define V2_MOUNT "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

/* `files` has a path, then its text, and so on up to a NULL. */
static bool has_quota(int64_t cores, int64_t bytes, const char *const *files) {
  char root[] = "/tmp/sureops-cgroup-XXXXXX", path[256];
  CHECK(mkdtemp(root));
  for (; *files; files += 2) {
    (void)snprintf(path, sizeof path, "%s/%s", root, files[0]);
    for (char *slash = path + sizeof root; (slash = strchr(slash, '/')); *slash++ = '/') {
      *slash = '\0';
      (void)mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(files[1], file) >= 0 && fclose(file) == 0);
  }
  const sure_quota quota = sure_read_quota(root);
  CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
  return quota.cores == cores && quota.bytes == bytes;
}

#define CHECK_QUOTA(cores, bytes, ...)                                                             \
  CHECK(has_quota(cores, bytes, (const char *const[]){__VA_ARGS__, NULL}))

/* clang-format off */
TEST(v2_in_a_namespace) {
  CHECK_QUOTA(3, 1000, GROUPS, "0::/\n", MOUNTS, V2_MOUNT,
              "cg/cpu.max", "250000 100000\n",
              "cg/memory.max", "1000\n");
  CHECK_QUOTA(1, NONE, GROUPS, "0::/\n", MOUNTS, V2_MOUNT,
              "cg/cpu.max", "1000 100000\n",
              "cg/memory.max", "max\n");
}

TEST(v2_takes_the_tightest_ancestor) {
  CHECK_QUOTA(2, 500, GROUPS, "0::/pods/a:b/c\n", MOUNTS, V2_MOUNT,
              "cg/pods/cpu.max", "200000 100000\n",
              "cg/pods/memory.max", "900\n",
              "cg/pods/a:b/cpu.max", "max 100000\n",
              "cg/pods/a:b/memory.max", "500\n",
              "cg/pods/a:b/c/cpu.max", "400000 50000\n",
              "cg/pods/a:b/c/memory.max", "700\n",
              "cg/pods/sibling/memory.max", "1\n",
              "memory.max", "1\n");
}

TEST(v1_with_only_the_containers_group_mounted) {
  CHECK_QUOTA(2, 4096,
              GROUPS, "5:cpuset:/other\n4:memory:/docker/x/job\n3:cpuacct,cpu:/docker/x\n0::/\n",
              MOUNTS, "1 0 0:1 / / rw - overlay overlay rw\n"
                      "2 1 0:2 / /set rw - cgroup cgroup rw,cpuset\n"
                      "3 1 0:3 /docker/x /my\\040cpu rw master:1 - cgroup cgroup rw,cpuacct,cpu\n"
                      "4 1 0:4 /docker/x /memory rw - cgroup cgroup rw,memory\n" V2_MOUNT,
              "set/cpu.max", "1 1\n",
              "my cpu/cpu.cfs_quota_us", "150000\n",
              "my cpu/cpu.cfs_period_us", "100000\n",
              "memory/memory.limit_in_bytes", "4096\n",
              "memory/job/memory.limit_in_bytes", "8192\n");
}

TEST(v1_without_limits_or_with_one_above_the_mount) {
  const char *groups = "1:cpu,memory:/\n", *mounts = "3 1 0:3 / /v1 rw - cgroup none cpu,memory\n";
  CHECK_QUOTA(NONE, NONE, GROUPS, groups, MOUNTS, mounts,
              "v1/cpu.cfs_quota_us", "-1\n",
              "v1/cpu.cfs_period_us", "100000\n",
              "v1/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK_QUOTA(NONE, 77, GROUPS, groups, MOUNTS, mounts,
              "v1/memory.stat", "cache 5\nhierarchical_memory_limit 77\n");
}

TEST(the_quota_of_another_group_does_not_count) {
  CHECK_QUOTA(NONE, NONE, GROUPS, "0::/../other\n", MOUNTS, V2_MOUNT, "cg/memory.max", "1\n");
  CHECK_QUOTA(NONE, NONE, GROUPS, "0::/ab\n", MOUNTS, "1 0 0:1 /a /cg rw - cgroup2 none rw\n",
              "cg/memory.max", "1\n");
}

TEST(missing_and_malformed_files_set_no_quota) {
  const char *mounts = "\n - \n1 2 - cgroup2\n" V2_MOUNT;
  CHECK_QUOTA(NONE, NONE, "empty", "");
  CHECK_QUOTA(NONE, NONE, GROUPS, "0::/\n");
  CHECK_QUOTA(NONE, NONE, GROUPS, "\n:\nnonsense\n0::/", MOUNTS, mounts,
              "cg/cpu.max", "5 0\n",
              "cg/cpu.cfs_quota_us", "99999999999999999999999",
              "cg/memory.max", "");
}
/* clang-format on */

TEST(memory_is_the_lesser_of_the_machines_and_the_quota) {
  CHECK(sure_memory_within((sure_quota){NONE, 1000}) == 1000);
  CHECK(sure_memory_within((sure_quota){NONE, NONE}) ==
        sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  CHECK(sure_default_memory_limit() == sure_memory_within(sure_read_quota("")));
}

static int threads_with(const char *setting) {
  CHECK(setenv("OMP_NUM_THREADS", setting, 1) == 0);
  sure_context *fresh = sure_context_create();
  const int threads = fresh->threads;
  sure_context_destroy(fresh);
  CHECK(unsetenv("OMP_NUM_THREADS") == 0);
  return threads;
}

TEST(the_environment_sets_the_threads) {
  CHECK(threads_with("1") == 1 && threads_with(" 7 ") == 7 && threads_with("5,2") == 5);
  CHECK(threads_with("99999999999999999999") == SURE_MAX_THREADS);
  const int usual = threads_with("");
  CHECK(threads_with("0") == usual && threads_with("-3") == usual && threads_with("77x") == usual);
}

#ifdef __linux__

TEST(affinity_and_quota_limit_the_threads) {
  cpu_set_t all, one;
  CHECK(unsetenv("OMP_NUM_THREADS") == 0 && sched_getaffinity(0, sizeof all, &all) == 0);
  CHECK(sure_threads_within((sure_quota){NONE, NONE}) == CPU_COUNT(&all));
  CHECK(sure_threads_within((sure_quota){1, NONE}) == 1);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(threads_with("") == 1);
  CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
}

static void *map(void *user, sure_device device, size_t bytes) {
  (void)user, (void)device;
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void keep(void *user, sure_device device, void *memory) {
  (void)user, (void)device, (void)memory;
}

static int advised_mappings(void) {
  FILE *maps = fopen("/proc/self/smaps", "r");
  int count = 0;
  for (char line[512]; maps && fgets(line, sizeof line, maps);)
    count += strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " hg");
  CHECK(!maps || fclose(maps) == 0);
  return count;
}

TEST(huge_pages_can_be_turned_off) {
  enum { BYTES = 8 << 20 };
  const int before = advised_mappings();
  void *memory = map(NULL, SURE_HOST, BYTES);
  const bool visible = madvise(memory, BYTES, MADV_HUGEPAGE) == 0 && advised_mappings() > before;
  CHECK(munmap(memory, BYTES) == 0);
  sure_set_allocator(ctx, &(sure_allocator){.allocate = map, .release = keep});
  for (int wanted = 0; wanted < 2; wanted++) {
    sure_set_huge_pages(ctx, wanted);
    memory = sure_allocate(ctx, SURE_HOST, BYTES);
    CHECK((advised_mappings() > before) == (wanted && visible));
    CHECK(munmap(memory, BYTES) == 0);
  }
}

#endif
