/* Reads a cloud: a KITTI .bin file, or text with "x y z" at the start of each line. */
#ifndef CLOUD_H
#define CLOUD_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  double (*points)[3];
  int64_t count, capacity;
} cloud;

/* Appends to `c`, which starts zeroed, or prints what is wrong. The caller frees `c->points`. */
bool read_cloud(const char *path, cloud *c);

#endif
