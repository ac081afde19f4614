/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define PRIORS "priors=positive[p+1,4] variances=positive[2] "

static const recipe recipes[] = {
    {"ssd_priors", "image_size=300 feature_maps={a+1,B} steps=positive[2] min_sizes=positive[2] "
                   "max_sizes=positive[2] ratio_counts={R-1,S} aspect_ratios=positive[R-1+S]"},
    {"box_iou box_iou_backward", "grad=real[n,m] boxes1=boxes[n,4] boxes2=boxes[m,4]"},
    {"box_iou box_iou_backward", "grad=real[A,b,n,m] boxes1=real[A,1,n,4] boxes2=real[b,m,4]"},
    {"box_iou box_iou_backward", "grad=real[n,m] boxes1=real[n,4] boxes2=real[m,4]"},
    {"target_faults", "targets=boxes[b,g,5]<c+2 num_classes=c+2"},
    {"target_faults", "targets=real[b,g,5] num_classes=c+2"},
    {"match_priors", PRIORS "boxes=boxes[g,4] labels=index[g]<c+1 overlap_threshold=positive"},
    {"multibox_loss", "conf=real[b,p+1,c+2] loc=real[b,p+1,4] targets=boxes[b,g,5]<c+1 "
                      "overlap_threshold=positive selection=? " PRIORS},
    {"multibox_loss_backward",
     "conf=real[b,p+1,c+2] loc=real[b,p+1,4] targets=boxes[b,g,5]<c+1 grad_loc_loss=real[] "
     "grad_conf_loss=real[] selection=padded[b,p+1]<g+1@int32 " PRIORS},
    {"nms", "boxes=boxes[n,4] scores=real[n] idxs=?index[n]<g+1 iou_threshold=unit"},
    {"nms", "boxes=real[n,4] scores=unit[n] idxs=?real[n]@int16 iou_threshold=unit"},
    {"ssd_detect", "scores=unit[b,p+1,c+2] loc=real[b,p+1,4] top_k=k+1 conf_threshold=unit "
                   "nms_threshold=positive " PRIORS},
    {"gather", "src=real[n,c] index=index[m,c]<n dim=0"},
    {"gather", "src=real[a+1,n,c+B] index=index[a,m,c]<n dim=1"},
    {"gather", "src=real[a,n] index=index[a,m]<n dim=-1"},
};

const recipe_list detect_recipes = {recipes, SURE_COUNT_OF(recipes)};
