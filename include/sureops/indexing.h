/* Sorting and combining indexed rows. */
#ifndef SUREOPS_INDEXING_H
#define SUREOPS_INDEXING_H

#include "sureops/core.h"

#endif
