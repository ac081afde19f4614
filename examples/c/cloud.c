#include "cloud.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 4096 };

static bool append(cloud *c, const double point[3]) {
  if (c->count == c->capacity) {
    c->capacity = 2 * c->capacity + 1024;
    void *grown = realloc(c->points, (size_t)c->capacity * sizeof *c->points);
    if (!grown)
      return false;
    c->points = grown;
  }
  memcpy(c->points[c->count++], point, sizeof *c->points);
  return true;
}

/* The readers return what is wrong, or NULL. */
static const char *read_kitti(FILE *file, cloud *c) {
  float row[4];
  for (size_t bytes; !feof(file) && !ferror(file) && (bytes = fread(row, 1, sizeof row, file));) {
    if (bytes < sizeof row)
      return "the file ends within a point";
    if (!append(c, (double[]){row[0], row[1], row[2]}))
      return "out of memory";
  }
  return NULL;
}

/* Only the start of a long line is kept, since the coordinates come first. */
static bool read_line(FILE *file, char line[LONGEST_LINE]) {
  if (!fgets(line, LONGEST_LINE, file))
    return false;
  for (int next = strchr(line, '\n') ? '\n' : 0; next != '\n' && next != EOF;)
    next = getc(file);
  return true;
}

static const char *read_text(FILE *file, cloud *c) {
  char line[LONGEST_LINE];
  while (read_line(file, line)) {
    char *at = line + strspn(line, " \t\r\n");
    if (*at == '\0' || *at == '#')
      continue;
    double point[3];
    for (int axis = 0; axis < 3; axis++) {
      char *end;
      point[axis] = strtod(at, &end);
      if (end == at || !strchr(" \t\r\n", *end))
        return "expected three numbers with spaces between them";
      at = end;
    }
    if (!append(c, point))
      return "out of memory";
  }
  return NULL;
}

bool read_cloud(const char *path, cloud *c) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    (void)fprintf(stderr, "%s: %s\n", path, strerror(errno));
    return false;
  }
  const char *suffix = strrchr(path, '.');
  const char *problem =
      suffix && strcmp(suffix, ".bin") == 0 ? read_kitti(file, c) : read_text(file, c);
  if (!problem && ferror(file))
    problem = "the file cannot be read";
  (void)fclose(file);
  if (problem)
    (void)fprintf(stderr, "%s: point %" PRId64 ": %s\n", path, c->count, problem);
  return !problem;
}
