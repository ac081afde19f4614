/* Normalising and pooling groups of points. */
#ifndef SUREOPS_POOLING_H
#define SUREOPS_POOLING_H

#include "sureops/core.h"

#endif
