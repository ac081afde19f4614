/* Sparse matrices: products and structure. */
#ifndef SUREOPS_SPMM_H
#define SUREOPS_SPMM_H

#include "sureops/core.h"

#endif
