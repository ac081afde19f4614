/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define GRID "grid={X,Y,Z} max_points=k margin=unit "

static const recipe recipes[] = {
    {"rotated_iou", "boxes1=unit[n,7] boxes2=unit[m,7] aligned=0 eps=0"},
    {"rotated_iou", "boxes1=real[n,7] boxes2=real[n,7] eps=unit"},
    {"rotated_iou", "boxes1=real[n,5] boxes2=unit[n,5] volumes=0 eps=0"},
    {"rotated_nms", "boxes=unit[n,5] scores=?unit[n] iou_threshold=unit eps=0"},
    {"rotated_nms", "boxes=real[n,7] scores=?real[n]@int16 iou_threshold=unit eps=unit"},
    {"points_in_boxes points_in_boxes_mask", "points=unit[p,3] boxes=unit[n,7] margin=0"},
    {"points_in_boxes points_in_boxes_mask", "points=real[b,p,3] boxes=real[b,n,7] margin=unit"},
    {"roiaware_pool3d",
     GRID "points=unit[p,3] features=real[p,c] boxes=unit[n,7] argmax=? lists=?"},
    {"roiaware_pool3d",
     GRID "points=real[p,3] features=real[p,c] boxes=real[n,7] argmax=? lists=?"},
    {"roiaware_pool3d_backward",
     "grad_pooled=real[n,X,Y,Z,c] argmax=padded[n,X,Y,Z,c]<p@int32 features=real[p,c] reduce=0"},
    {"roiaware_pool3d_backward", "grad_pooled=real[n,X,Y,Z,c] lists=index[n,X,Y,Z,k+1]<k+1@int32 "
                                 "features=real[k+p+1,c] reduce=1"},
    {"roipoint_pool3d",
     "points=unit[b,p,3] features=real[b,p,c] boxes=unit[b,n,7] num_samples=s+1 margin=unit"},
    {"roipoint_pool3d",
     "points=real[p,3] features=real[p,c] boxes=real[n,7] num_samples=s+1 margin=0"},
};

const recipe_list boxes3d_recipes = {recipes, SURE_COUNT_OF(recipes)};
