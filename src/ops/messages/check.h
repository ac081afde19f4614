/* The checks that messages.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_MESSAGES_CHECK_H
#define SURE_OPS_MESSAGES_CHECK_H

#include "ops/messages/kernels.h"
#include "runtime/error.h"

/* `t` is floats of this rank, and every axis but the first has elements. */
SURE_MUST_CHECK sure_status sure_messages_check_features(sure_context *ctx, const char *name,
                                                         const sure_tensor *t, int rank);

/* Checks the views and the values of a graph whose sources are the rows of `features`, and fills
 * `graph`. `owner` names that tensor, as in "{key} has". */
SURE_MUST_CHECK sure_status sure_messages_check_graph(sure_context *ctx, const sure_tensor *rowptr,
                                                      const sure_tensor *col, const char *owner,
                                                      const sure_tensor *features,
                                                      sure_message_graph *graph);

/* Checks the options in `problem` and these arguments, whose views it then holds. */
SURE_MUST_CHECK sure_status sure_messages_check_attention(
    sure_context *ctx, const sure_tensor *rowptr, const sure_tensor *col, const sure_tensor *query,
    const sure_tensor *key, const sure_tensor *edge, const sure_tensor *att,
    sure_edge_problem *problem);

#endif
