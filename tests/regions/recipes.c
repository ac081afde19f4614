/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define ROI_OPERATORS                                                                              \
  "roi_align roi_align_backward roi_align_max roi_align_max_backward roi_pool roi_pool_backward"
#define MAP                                                                                        \
  "input=real[n,c,y,x] input_shape={n,c,y,x} output_size={P*Q,R} grad_output=real[k,c,P*Q,R] "     \
  "argmax=padded[k,c,P*Q,R]<y*x sampling_ratio=S*T-2 "                                             \
  "argmax_y=real[k,c,P*Q,R] argmax_x=real[k,c,P*Q,R] "
#define LOSS "alpha=unit gamma=G-1 "

static const recipe recipes[] = {
    {"boxes_to_rois", "boxes=real[B,g,4]"},
    /* Whole numbers below the batch size name images. The scale turns them into any positions. */
    {ROI_OPERATORS, "n:N*3 rois=index[k,5]<n spatial_scale=s " MAP},
    {ROI_OPERATORS, "n:12 rois=index[k,5]<n spatial_scale=positive " MAP},
    {ROI_OPERATORS, "n:N k:K rois=index[k,5]<n " MAP},
    {"pixel_nms", "boxes=real[n,4] scores=real[n] idxs=?index[n]<g+1 iou_threshold=unit"},
    {"soft_nms", "boxes=real[n,4] scores=unit[n] idxs=?index[n]<g+1 iou_threshold=unit "
                 "sigma=positive min_score=unit"},
    {"soft_nms", "boxes=unit[n,4] scores=real[n] sigma=positive pixels=1"},
    {"box_overlaps", "boxes1=real[n,4] boxes2=real[m,4] aligned=0"},
    {"box_overlaps", "boxes1=real[n,4] boxes2=real[n,4]"},
    {"sigmoid_focal_loss sigmoid_focal_loss_backward",
     LOSS "inputs=real[n,c] targets=unit[n,c] reduction=0 grad_output=real[n,c] grad_targets=?"},
    {"sigmoid_focal_loss sigmoid_focal_loss_backward",
     LOSS "inputs=real[n] targets=real[n] reduction=1+R/3 grad_output=real[]"},
    {"class_focal_loss class_focal_loss_backward",
     LOSS "inputs=real[n,c] targets=padded[n]<c+1 first_class=F/3 reduction=0 "
          "grad_output=real[n,c]"},
    {"class_focal_loss class_focal_loss_backward",
     LOSS "inputs=real[n,c] targets=index[n]<c weight=real[c] first_class=0 reduction=1+R/3 "
          "grad_output=real[]"},
};

const recipe_list regions_recipes = {recipes, SURE_COUNT_OF(recipes)};
