/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says
 * which part of a hierarchy is mounted where. See cgroups(7) and proc(5). */
#include "runtime/cgroup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
  char *path;
  if (asprintf(&path, "%s/%s", folder, name) < 0)
    return NULL;
  FILE *file = fopen(path, "re");
  free(path);
  return file;
}

/* The first two numbers after `key`, on the first line that starts with it. One that is missing
 * or not positive, such as "max" or -1, is 0. */
typedef struct {
  int64_t first, second;
} numbers;

static numbers read_numbers(const char *folder, const char *name, const char *key) {
  numbers found = {0, 0};
  FILE *file = open_in(folder, name);
  if (!file)
    return found;
  for (char line[128], *end; fgets(line, sizeof line, file);) {
    if (strncmp(line, key, strlen(key)) == 0) {
      found.first = sure_max(strtoll(line + strlen(key), &end, 10), 0);
      found.second = sure_max(strtoll(end, NULL, 10), 0);
      break;
    }
  }
  (void)fclose(file);
  return found;
}

static void limit_cores(sure_quota *quota, int64_t runtime, int64_t period) {
  if (runtime && period)
    quota->cores = sure_min(quota->cores, sure_ceil_div(runtime, period));
}

static void limit_bytes(sure_quota *quota, int64_t bytes) {
  if (bytes && bytes < INT64_C(1) << 62) /* v1 spells "no limit" as nearly 2^63. */
    quota->bytes = sure_min(quota->bytes, bytes);
}

/* The two versions use different file names, so all are tried. */
static void read_group(sure_quota *quota, const char *folder) {
  const numbers cpu = read_numbers(folder, "cpu.max", "");
  limit_cores(quota, cpu.first, cpu.second);
  limit_cores(quota, read_numbers(folder, "cpu.cfs_quota_us", "").first,
              read_numbers(folder, "cpu.cfs_period_us", "").first);
  limit_bytes(quota, read_numbers(folder, "memory.max", "").first);
  limit_bytes(quota, read_numbers(folder, "memory.limit_in_bytes", "").first);
}

/* Reads the group `path` of the hierarchy at `mount_point`, then each ancestor. */
static void read_ancestry(sure_quota *quota, const char *root, const char *mount_point,
                          const char *path) {
  char *folder;
  if (asprintf(&folder, "%s%s%s", root, mount_point, path) < 0)
    return;
  /* v1 also reports on ancestors that lie above the mount. */
  limit_bytes(quota, read_numbers(folder, "memory.stat", "hierarchical_memory_limit ").first);
  char *below_mount = folder + strlen(root) + strlen(mount_point);
  read_group(quota, folder);
  for (char *slash; (slash = strrchr(below_mount, '/'));) {
    *slash = '\0';
    read_group(quota, folder);
  }
  free(folder);
}

static bool lists(const char *list, const char *word) {
  const size_t length = strlen(word);
  for (const char *at = list; (at = strstr(at, word)); at += length)
    if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
      return true;
  return false;
}

/* mountinfo writes a space as \040. */
static void unescape(char *text) {
  char *to = text;
  for (const char *at = text; *at; to++) {
    const bool escaped = *at == '\\' && strspn(at + 1, "01234567") >= 3;
    *to = (char)(escaped ? (at[1] & 7) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
    at += escaped ? 4 : 1;
  }
  *to = '\0';
}

typedef struct {
  char *group, *point; /* This group of the hierarchy appears at this path. */
  char *type, *options;
} mount_entry;

/* Splits "ID PARENT DEVICE GROUP POINT ... - TYPE SOURCE OPTIONS" in place. */
static bool parse_mount(char *line, mount_entry *mount) {
  char *rest = strstr(line, " - ");
  if (!rest)
    return false;
  *rest = '\0';
  rest += strlen(" - ");
  for (int field = 0; field < 4; field++)
    mount->group = strsep(&line, " ");
  mount->point = strsep(&line, " ");
  mount->type = strsep(&rest, " ");
  (void)strsep(&rest, " ");
  mount->options = strsep(&rest, " \n");
  if (!mount->point || !mount->options)
    return false;
  unescape(mount->group);
  unescape(mount->point);
  return true;
}

/* What follows `ancestor` in `group`, or NULL if the group lies elsewhere. */
static const char *path_below(const char *ancestor, const char *group) {
  const size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);
  if (strncmp(group, ancestor, length) != 0)
    return NULL;
  const char *path = group + length;
  const bool outside_namespace = strncmp(path, "/..", 3) == 0;
  return (*path == '/' || *path == '\0') && !outside_namespace ? path : NULL;
}

/* `controller` is NULL for v2, which has one hierarchy. */
static void read_hierarchy(sure_quota *quota, const char *root, const char *controller,
                           const char *group) {
  FILE *mounts = open_in(root, "proc/self/mountinfo");
  if (!mounts)
    return;
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, mounts) > 0;) {
    mount_entry mount;
    if (!parse_mount(line, &mount) || strcmp(mount.type, controller ? "cgroup" : "cgroup2") != 0 ||
        (controller && !lists(mount.options, controller)))
      continue;
    const char *path = path_below(mount.group, group);
    if (path)
      read_ancestry(quota, root, mount.point, path);
  }
  free(line);
  (void)fclose(mounts);
}

sure_quota sure_read_quota(const char *root) {
  sure_quota quota = {INT64_MAX, INT64_MAX};
  FILE *groups = open_in(root, "proc/self/cgroup");
  if (!groups)
    return quota;
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, groups) > 0;) {
    char *rest = line; /* "ID:CONTROLLERS:GROUP" */
    (void)strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group)
      continue;
    if (*controllers == '\0')
      read_hierarchy(&quota, root, NULL, group);
    if (lists(controllers, "cpu"))
      read_hierarchy(&quota, root, "cpu", group);
    if (lists(controllers, "memory"))
      read_hierarchy(&quota, root, "memory", group);
  }
  free(line);
  (void)fclose(groups);
  return quota;
}
