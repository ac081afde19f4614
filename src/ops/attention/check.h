/* The checks that attention.c makes for both the CPU and CUDA. */
#ifndef SURE_OPS_ATTENTION_CHECK_H
#define SURE_OPS_ATTENTION_CHECK_H

#include "ops/attention/formulas.h"
#include "runtime/error.h"

/* Checks dtypes, shapes and limits, and fills in the sizes of `problem`. */
SURE_MUST_CHECK sure_status sure_check_attention(sure_context *ctx, const sure_tensor *value,
                                                 const sure_tensor *spatial_shapes,
                                                 const sure_tensor *level_start_index,
                                                 const sure_tensor *sampling_locations,
                                                 const sure_tensor *attention_weights,
                                                 sure_attention_problem *problem);

/* The message for a level that fails sure_level_fits(). */
sure_status sure_refuse_level(sure_context *ctx, int64_t number, sure_level level, int64_t pixels);

/* DCNv3's plain arguments as given, before any check. */
typedef struct {
  struct {
    const int64_t *values;
    int64_t count;
  } kernel_size, stride, padding, dilation;
  int64_t groups;
  const int64_t *group_channels;
  double offset_scale;
  int64_t remove_center;
} sure_dcnv3_settings;

/* Checks dtypes, settings, shapes and limits, and fills in all of `problem` but its tensors. */
SURE_MUST_CHECK sure_status sure_check_dcnv3(sure_context *ctx, const sure_tensor *input,
                                             const sure_tensor *offset, const sure_tensor *mask,
                                             const sure_dcnv3_settings *settings,
                                             sure_attention_problem *problem);

#endif
