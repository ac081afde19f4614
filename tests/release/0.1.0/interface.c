/* The C interface of release 0.1.0, as tests/release/record.py wrote it. This compiles only if
 * the headers still agree with it, and links only if the library exports every function. */
#include <sureops.h>
#include <sureops/cluster.h>
#include <sureops/core.h>
#include <sureops/deform.h>
#include <sureops/detect.h>
#include <sureops/grouping.h>
#include <sureops/neighbors.h>
#include <sureops/sampling.h>
#include <sureops/scatter.h>
#include <sureops/shift.h>

#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define SAME_SIZE(type) _Static_assert(sizeof(type) == sizeof(struct released_##type), #type)
#define SAME_FIELD(type, field)                                                                    \
  _Static_assert(offsetof(type, field) == offsetof(struct released_##type, field) &&               \
                     SAME_TYPE(((type *)0)->field, ((struct released_##type *)0)->field),          \
                 #field)
#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name)

#ifndef SURE_API
#error SURE_API is gone
#endif
#ifndef SURE_VERSION
#error SURE_VERSION is gone
#endif
SAME_VALUE(SURE_MAX_DIMS, 8);

typedef enum sure_status sure_status;
SAME_VALUE(SURE_OK, 0);
SAME_VALUE(SURE_BAD_SHAPE, 1);
SAME_VALUE(SURE_BAD_DTYPE, 2);
SAME_VALUE(SURE_BAD_DEVICE, 3);
SAME_VALUE(SURE_BAD_LAYOUT, 4);
SAME_VALUE(SURE_BAD_VALUE, 5);
SAME_VALUE(SURE_TOO_LARGE, 6);
SAME_VALUE(SURE_NO_MEMORY, 7);
SAME_VALUE(SURE_CANCELLED, 8);
SAME_VALUE(SURE_UNSUPPORTED, 9);
SAME_VALUE(SURE_DEVICE_ERROR, 10);

typedef enum sure_dtype sure_dtype;
SAME_VALUE(SURE_NO_DTYPE, 0);
SAME_VALUE(SURE_BOOL, 1);
SAME_VALUE(SURE_U8, 2);
SAME_VALUE(SURE_I8, 3);
SAME_VALUE(SURE_I16, 4);
SAME_VALUE(SURE_I32, 5);
SAME_VALUE(SURE_I64, 6);
SAME_VALUE(SURE_F16, 7);
SAME_VALUE(SURE_BF16, 8);
SAME_VALUE(SURE_F32, 9);
SAME_VALUE(SURE_F64, 10);
SAME_VALUE(SURE_C64, 11);
SAME_VALUE(SURE_C128, 12);

typedef enum sure_device_type sure_device_type;
SAME_VALUE(SURE_CPU, 0);
SAME_VALUE(SURE_CUDA, 1);

typedef struct sure_device sure_device;
struct released_sure_device {
  sure_device_type type;
  int32_t index;
};
SAME_SIZE(sure_device);
SAME_FIELD(sure_device, type);
SAME_FIELD(sure_device, index);

typedef struct sure_tensor sure_tensor;
struct released_sure_tensor {
  void *data;
  sure_dtype dtype;
  sure_device device;
  int32_t ndim;
  int64_t shape[SURE_MAX_DIMS];
  int64_t stride[SURE_MAX_DIMS];
};
SAME_SIZE(sure_tensor);
SAME_FIELD(sure_tensor, data);
SAME_FIELD(sure_tensor, dtype);
SAME_FIELD(sure_tensor, device);
SAME_FIELD(sure_tensor, ndim);
SAME_FIELD(sure_tensor, shape);
SAME_FIELD(sure_tensor, stride);

typedef struct sure_allocator sure_allocator;
struct released_sure_allocator {
  void *(*allocate)(void *user, sure_device device, size_t bytes);
  void (*release)(void *user, sure_device device, void *memory);
  bool (*new_result)(void *user, sure_tensor *result);
  void *user;
};
SAME_SIZE(sure_allocator);
SAME_FIELD(sure_allocator, allocate);
SAME_FIELD(sure_allocator, release);
SAME_FIELD(sure_allocator, new_result);
SAME_FIELD(sure_allocator, user);

typedef enum sure_faults sure_faults;
SAME_VALUE(SURE_FAULTS_SYNC, 0);
SAME_VALUE(SURE_FAULTS_DEFERRED, 1);

typedef enum sure_rim sure_rim;
SAME_VALUE(SURE_RIM_INSIDE, 0);
SAME_VALUE(SURE_RIM_OUTSIDE, 1);

typedef enum sure_fault sure_fault;
SAME_VALUE(SURE_FAULT_LABEL, 0);
SAME_VALUE(SURE_FAULT_NOT_FINITE, 1);
SAME_VALUE(SURE_FAULT_NO_AREA, 2);
SAME_VALUE(SURE_FAULT_PIXELS, 3);

typedef enum sure_flow sure_flow;
SAME_VALUE(SURE_FLOW_SOURCE_TO_TARGET, 0);
SAME_VALUE(SURE_FLOW_TARGET_TO_SOURCE, 1);

typedef enum sure_slots sure_slots;
SAME_VALUE(SURE_SLOTS_SCATTER, 0);
SAME_VALUE(SURE_SLOTS_COO, 1);
SAME_VALUE(SURE_SLOTS_CSR, 2);

typedef enum sure_reduce sure_reduce;
SAME_VALUE(SURE_REDUCE_SUM, 0);
SAME_VALUE(SURE_REDUCE_MEAN, 1);
SAME_VALUE(SURE_REDUCE_MIN, 2);
SAME_VALUE(SURE_REDUCE_MAX, 3);
SAME_VALUE(SURE_REDUCE_MUL, 4);

typedef enum sure_position_grad sure_position_grad;
SAME_VALUE(SURE_POSITION_GRAD_SIGN, 0);
SAME_VALUE(SURE_POSITION_GRAD_EXACT, 1);

typedef sure_tensor sure_host_tensor;
typedef struct sure_context sure_context;
typedef void (*sure_launcher)(void *user, int threads, void (*work)(void *), void *arg);
typedef bool (*sure_multiplier)(void *user, const sure_tensor *out, const sure_tensor *a,
                                const sure_tensor *b, bool accumulate);

sure_status sure_grid_cluster(sure_context *ctx, const sure_tensor *pos,
                              const sure_host_tensor *size, const sure_host_tensor *start,
                              const sure_host_tensor *end, sure_tensor *out);
sure_status sure_graclus(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                         const sure_tensor *col, const sure_tensor *weight,
                         const int64_t *num_nodes, const sure_tensor *node_order,
                         const sure_tensor *edge_order, sure_tensor *out);
sure_status sure_graclus_sizes(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                               const sure_tensor *col, const sure_tensor *weight,
                               const int64_t *num_nodes, sure_tensor *out);
sure_status sure_random_walk(sure_context *ctx, const sure_tensor *row, const sure_tensor *rowptr,
                             const sure_tensor *col, const sure_tensor *start, int64_t walk_length,
                             double p, double q, bool sort, const int64_t *num_nodes,
                             const sure_tensor *draws, int64_t seed, sure_tensor *nodes,
                             sure_tensor *edges);
sure_tensor sure_view(const void *data, sure_dtype dtype, int ndim, const int64_t *shape);
const char *sure_dtype_name(sure_dtype dtype);
sure_context *sure_context_create(void);
void sure_context_destroy(sure_context *ctx);
const char *sure_message(const sure_context *ctx);
void sure_free(sure_context *ctx, sure_tensor *result);
void sure_set_threads(sure_context *ctx, int threads);
sure_status sure_set_isa(sure_context *ctx, const char *name);
const char *sure_isa(const sure_context *ctx);
const char *sure_available_isa(int i);
void sure_set_memory_limit(sure_context *ctx, int64_t bytes);
void sure_set_caller(sure_context *ctx, const char *names);
void sure_set_allocator(sure_context *ctx, const sure_allocator *allocator);
void sure_set_launcher(sure_context *ctx, sure_launcher launch, void *user);
void sure_set_poll(sure_context *ctx, bool (*stop)(void *user), void *user);
const char *sure_why_unusable(sure_device device);
void sure_set_stream(sure_context *ctx, void *stream);
void sure_set_faults(sure_context *ctx, sure_faults faults);
sure_status sure_check_faults(sure_context *ctx, sure_device device);
void sure_set_deterministic(sure_context *ctx, bool deterministic);
void sure_set_multiplier(sure_context *ctx, sure_multiplier multiply, void *user);
sure_status sure_deform_conv(sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
                             const sure_tensor *weight, const sure_tensor *bias,
                             const sure_tensor *mask, int64_t axes, const int64_t stride[],
                             int64_t stride_count, const int64_t padding[], int64_t padding_count,
                             const int64_t dilation[], int64_t dilation_count,
                             const int64_t kernel[], int64_t kernel_count, const int64_t *groups,
                             const int64_t *offset_groups, sure_tensor *out);
sure_status sure_deform_conv_backward(
    sure_context *ctx, const sure_tensor *input, const sure_tensor *offset,
    const sure_tensor *weight, const sure_tensor *bias, const sure_tensor *mask, int64_t axes,
    const int64_t stride[], int64_t stride_count, const int64_t padding[], int64_t padding_count,
    const int64_t dilation[], int64_t dilation_count, const int64_t kernel[], int64_t kernel_count,
    const int64_t *groups, const int64_t *offset_groups, const sure_tensor *grad_output,
    sure_rim rim, sure_tensor *grad_input, sure_tensor *grad_offset, sure_tensor *grad_weight,
    sure_tensor *grad_bias, sure_tensor *grad_mask);
sure_status sure_ssd_priors(sure_context *ctx, double image_size, const int64_t feature_maps[],
                            int64_t feature_maps_count, const double steps[], int64_t steps_count,
                            const double min_sizes[], int64_t min_sizes_count,
                            const double max_sizes[], int64_t max_sizes_count,
                            const int64_t ratio_counts[], int64_t ratio_counts_count,
                            const double aspect_ratios[], int64_t aspect_ratios_count, bool clip,
                            sure_tensor *out);
sure_status sure_box_iou(sure_context *ctx, const sure_tensor *boxes1, const sure_tensor *boxes2,
                         sure_tensor *out);
sure_status sure_box_iou_backward(sure_context *ctx, const sure_tensor *boxes1,
                                  const sure_tensor *boxes2, const sure_tensor *grad,
                                  sure_tensor *grad_boxes1, sure_tensor *grad_boxes2);
sure_status sure_target_faults(sure_context *ctx, const sure_tensor targets[],
                               int64_t targets_count, int64_t num_classes, bool pixels,
                               sure_tensor *faults);
sure_status sure_match_priors(sure_context *ctx, const sure_tensor *boxes,
                              const sure_tensor *labels, const sure_tensor *priors,
                              double overlap_threshold, const double variances[],
                              int64_t variances_count, sure_tensor *offsets, sure_tensor *classes);
sure_status sure_multibox_loss(sure_context *ctx, const sure_tensor *loc, const sure_tensor *conf,
                               const sure_tensor *priors, const sure_tensor targets[],
                               int64_t targets_count, const double variances[],
                               int64_t variances_count, double overlap_threshold,
                               double neg_pos_ratio, bool check_finite, sure_tensor *loc_loss,
                               sure_tensor *conf_loss, sure_tensor *selection);
sure_status sure_multibox_loss_backward(
    sure_context *ctx, const sure_tensor *loc, const sure_tensor *conf, const sure_tensor *priors,
    const sure_tensor targets[], int64_t targets_count, const double variances[],
    int64_t variances_count, const sure_tensor *selection, const sure_tensor *grad_loc_loss,
    const sure_tensor *grad_conf_loss, sure_tensor *grad_loc, sure_tensor *grad_conf);
sure_status sure_nms(sure_context *ctx, const sure_tensor *boxes, const sure_tensor *scores,
                     const sure_tensor *idxs, double iou_threshold, sure_tensor *keep);
sure_status sure_ssd_detect(sure_context *ctx, const sure_tensor *loc, const sure_tensor *scores,
                            const sure_tensor *priors, int64_t top_k, double conf_threshold,
                            double nms_threshold, const double variances[], int64_t variances_count,
                            sure_tensor *out);
sure_status sure_gather(sure_context *ctx, const sure_tensor *src, int64_t dim,
                        const sure_tensor *index, sure_tensor *out);
sure_status sure_grouping(sure_context *ctx, const sure_tensor *features, const sure_tensor *index,
                          const sure_tensor *points, const sure_tensor *centers, bool widen,
                          sure_tensor *out);
sure_status sure_grouping_backward(sure_context *ctx, const sure_tensor *grad,
                                   const sure_tensor *index, int64_t rows, int64_t dims,
                                   sure_tensor *grad_features, sure_tensor *grad_points,
                                   sure_tensor *grad_centers);
sure_status sure_subtraction(sure_context *ctx, const sure_tensor *centers,
                             const sure_tensor *features, const sure_tensor *index, bool widen,
                             sure_tensor *out);
sure_status sure_subtraction_backward(sure_context *ctx, const sure_tensor *grad,
                                      const sure_tensor *index, int64_t rows,
                                      sure_tensor *grad_centers, sure_tensor *grad_features);
sure_status sure_interpolation(sure_context *ctx, const sure_tensor *features,
                               const sure_tensor *index, const sure_tensor *distances, double power,
                               bool widen, sure_tensor *out);
sure_status sure_interpolation_backward(sure_context *ctx, const sure_tensor *grad,
                                        const sure_tensor *index, const sure_tensor *distances,
                                        double power, int64_t rows, sure_tensor *grad_features);
sure_status sure_aggregation(sure_context *ctx, const sure_tensor *features,
                             const sure_tensor *position, const sure_tensor *weight,
                             const sure_tensor *index, bool widen, sure_tensor *out);
sure_status sure_aggregation_backward(sure_context *ctx, const sure_tensor *grad,
                                      const sure_tensor *features, const sure_tensor *position,
                                      const sure_tensor *weight, const sure_tensor *index,
                                      sure_tensor *grad_features, sure_tensor *grad_position,
                                      sure_tensor *grad_weight);
sure_status sure_attention_relation(sure_context *ctx, const sure_tensor *query,
                                    const sure_tensor *key, const sure_tensor *weight,
                                    const sure_tensor *target, const sure_tensor *source,
                                    bool widen, sure_tensor *out);
sure_status sure_attention_relation_backward(sure_context *ctx, const sure_tensor *grad,
                                             const sure_tensor *query, const sure_tensor *key,
                                             const sure_tensor *weight, const sure_tensor *target,
                                             const sure_tensor *source, sure_tensor *grad_query,
                                             sure_tensor *grad_key, sure_tensor *grad_weight);
sure_status sure_attention_fusion(sure_context *ctx, const sure_tensor *weight,
                                  const sure_tensor *value, const sure_tensor *target,
                                  const sure_tensor *source, const int64_t *rows, bool widen,
                                  sure_tensor *out);
sure_status sure_dilate_neighbors(sure_context *ctx, const sure_tensor *index, int64_t k,
                                  int64_t dilation, sure_tensor *out);
sure_status sure_offset_to_ptr(sure_context *ctx, const sure_host_tensor *offset,
                               const int64_t *points, sure_tensor *ptr);
sure_status sure_knn(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                     const sure_tensor *batch_x, const sure_tensor *batch_y,
                     const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                     const int64_t *batch_size, int64_t k, bool cosine, sure_tensor *edges);
sure_status sure_knn_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                           const sure_host_tensor *ptr, const int64_t *batch_size, int64_t k,
                           bool cosine, bool loop, sure_flow flow, sure_tensor *edges);
sure_status sure_radius(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                        const sure_tensor *batch_x, const sure_tensor *batch_y,
                        const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                        const int64_t *batch_size, double r, int64_t max_num_neighbors,
                        bool ignore_same_index, sure_tensor *edges);
sure_status sure_radius_graph(sure_context *ctx, const sure_tensor *x, const sure_tensor *batch,
                              const sure_host_tensor *ptr, const int64_t *batch_size, double r,
                              int64_t max_num_neighbors, bool loop, sure_flow flow,
                              sure_tensor *edges);
sure_status sure_nearest(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                         const sure_tensor *batch_x, const sure_tensor *batch_y,
                         const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                         sure_tensor *index);
sure_status sure_knn_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y, int64_t k,
                            bool cosine, double padding, bool int32, sure_tensor *index,
                            sure_tensor *distance);
sure_status sure_radius_padded(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                               const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y,
                               int64_t k, double r, double padding, bool int32, sure_tensor *index,
                               sure_tensor *distance);
sure_status sure_ball_query(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                            const sure_host_tensor *ptr_x, const sure_host_tensor *ptr_y, int64_t k,
                            double max_radius, double min_radius, const sure_tensor *order,
                            double padding, bool int32, sure_tensor *index, sure_tensor *distance);
sure_status sure_fps(sure_context *ctx, const sure_tensor *src, const sure_tensor *batch,
                     const sure_host_tensor *ptr, const int64_t *batch_size, const double ratio[],
                     int64_t ratio_count, const sure_host_tensor *draws, sure_tensor *out);
sure_status sure_fps_by_count(sure_context *ctx, const sure_tensor *src,
                              const sure_host_tensor *ptr, const int64_t count[],
                              int64_t count_count, const sure_host_tensor *draws, bool as_int32,
                              sure_tensor *out);
sure_status sure_reduce_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                              sure_slots slots, int64_t dim, const int64_t *dim_size,
                              sure_reduce reduce, const sure_tensor *initial, sure_tensor *out,
                              sure_tensor *arg);
sure_status sure_gather_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                              sure_slots slots, int64_t dim, const int64_t *length,
                              const sure_tensor *initial, sure_tensor *out);
sure_status sure_place_winners(sure_context *ctx, const sure_tensor *src, const sure_tensor *arg,
                               int64_t dim, int64_t length, sure_tensor *out);
sure_status sure_take_winners(sure_context *ctx, const sure_tensor *src, const sure_tensor *arg,
                              int64_t dim, sure_tensor *out);
sure_status sure_softmax_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                               int64_t dim, const int64_t *dim_size, bool logarithm, double eps,
                               sure_tensor *out);
sure_status sure_logsumexp_slots(sure_context *ctx, const sure_tensor *src,
                                 const sure_tensor *index, int64_t dim, const int64_t *dim_size,
                                 double eps, const sure_tensor *initial, sure_tensor *out);
sure_status sure_std_slots(sure_context *ctx, const sure_tensor *src, const sure_tensor *index,
                           int64_t dim, const int64_t *dim_size, bool unbiased,
                           const sure_tensor *initial, sure_tensor *out);
sure_status sure_shift(sure_context *ctx, const sure_tensor *input, const sure_tensor *xpos,
                       const sure_tensor *ypos, int64_t stride, bool half_frame, sure_tensor *out);
sure_status sure_shift_backward(sure_context *ctx, const sure_tensor *grad_output,
                                const sure_tensor *input, const sure_tensor *output,
                                const sure_tensor *xpos, const sure_tensor *ypos, int64_t stride,
                                bool half_frame, sure_position_grad position_grad,
                                sure_tensor *grad_input, sure_tensor *grad_xpos,
                                sure_tensor *grad_ypos);

int main(void) {
  void (*volatile functions[])(void) = {
      (void (*)(void))sure_grid_cluster,
      (void (*)(void))sure_graclus,
      (void (*)(void))sure_graclus_sizes,
      (void (*)(void))sure_random_walk,
      (void (*)(void))sure_view,
      (void (*)(void))sure_dtype_name,
      (void (*)(void))sure_context_create,
      (void (*)(void))sure_context_destroy,
      (void (*)(void))sure_message,
      (void (*)(void))sure_free,
      (void (*)(void))sure_set_threads,
      (void (*)(void))sure_set_isa,
      (void (*)(void))sure_isa,
      (void (*)(void))sure_available_isa,
      (void (*)(void))sure_set_memory_limit,
      (void (*)(void))sure_set_caller,
      (void (*)(void))sure_set_allocator,
      (void (*)(void))sure_set_launcher,
      (void (*)(void))sure_set_poll,
      (void (*)(void))sure_why_unusable,
      (void (*)(void))sure_set_stream,
      (void (*)(void))sure_set_faults,
      (void (*)(void))sure_check_faults,
      (void (*)(void))sure_set_deterministic,
      (void (*)(void))sure_set_multiplier,
      (void (*)(void))sure_deform_conv,
      (void (*)(void))sure_deform_conv_backward,
      (void (*)(void))sure_ssd_priors,
      (void (*)(void))sure_box_iou,
      (void (*)(void))sure_box_iou_backward,
      (void (*)(void))sure_target_faults,
      (void (*)(void))sure_match_priors,
      (void (*)(void))sure_multibox_loss,
      (void (*)(void))sure_multibox_loss_backward,
      (void (*)(void))sure_nms,
      (void (*)(void))sure_ssd_detect,
      (void (*)(void))sure_gather,
      (void (*)(void))sure_grouping,
      (void (*)(void))sure_grouping_backward,
      (void (*)(void))sure_subtraction,
      (void (*)(void))sure_subtraction_backward,
      (void (*)(void))sure_interpolation,
      (void (*)(void))sure_interpolation_backward,
      (void (*)(void))sure_aggregation,
      (void (*)(void))sure_aggregation_backward,
      (void (*)(void))sure_attention_relation,
      (void (*)(void))sure_attention_relation_backward,
      (void (*)(void))sure_attention_fusion,
      (void (*)(void))sure_dilate_neighbors,
      (void (*)(void))sure_offset_to_ptr,
      (void (*)(void))sure_knn,
      (void (*)(void))sure_knn_graph,
      (void (*)(void))sure_radius,
      (void (*)(void))sure_radius_graph,
      (void (*)(void))sure_nearest,
      (void (*)(void))sure_knn_padded,
      (void (*)(void))sure_radius_padded,
      (void (*)(void))sure_ball_query,
      (void (*)(void))sure_fps,
      (void (*)(void))sure_fps_by_count,
      (void (*)(void))sure_reduce_slots,
      (void (*)(void))sure_gather_slots,
      (void (*)(void))sure_place_winners,
      (void (*)(void))sure_take_winners,
      (void (*)(void))sure_softmax_slots,
      (void (*)(void))sure_logsumexp_slots,
      (void (*)(void))sure_std_slots,
      (void (*)(void))sure_shift,
      (void (*)(void))sure_shift_backward,
  };
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
    if (!functions[i])
      return 1;
  return 0;
}
