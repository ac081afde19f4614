/* Matrix products of row groups. */
#ifndef SUREOPS_MATMUL_H
#define SUREOPS_MATMUL_H

#include "sureops/core.h"

#endif
