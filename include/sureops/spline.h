/* B-spline convolution on graphs. */
#ifndef SUREOPS_SPLINE_H
#define SUREOPS_SPLINE_H

#include "sureops/core.h"

#endif
