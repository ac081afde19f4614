/* sureops: checked, fast operators for vision and point-cloud models.
 *
 * This is the only header to include. sureops/core.h gives the rules that every
 * operator follows; each other header documents one family. */
#ifndef SUREOPS_H
#define SUREOPS_H

#include "sureops/core.h"

#include "sureops/attention.h"
#include "sureops/boxes3d.h"
#include "sureops/cluster.h"
#include "sureops/deform.h"
#include "sureops/detect.h"
#include "sureops/filters.h"
#include "sureops/flow.h"
#include "sureops/graph_sampling.h"
#include "sureops/grouping.h"
#include "sureops/indexing.h"
#include "sureops/matching.h"
#include "sureops/matmul.h"
#include "sureops/messages.h"
#include "sureops/neighbors.h"
#include "sureops/pooling.h"
#include "sureops/regions.h"
#include "sureops/sampling.h"
#include "sureops/scatter.h"
#include "sureops/shift.h"
#include "sureops/sparse_conv.h"
#include "sureops/spline.h"
#include "sureops/spmm.h"
#include "sureops/voxels.h"

#endif
