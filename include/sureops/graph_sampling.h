/* Sampling subgraphs around seed nodes. */
#ifndef SUREOPS_GRAPH_SAMPLING_H
#define SUREOPS_GRAPH_SAMPLING_H

#include "sureops/core.h"

#endif
