/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

#define CAPS "max_points=k+1 max_voxels=m+1 ids=? "

static const recipe recipes[] = {
    {"voxel_cells voxelize",
     CAPS "points=unit[n,c+3] voxel_size=positive[3] point_range={0,0,0,X,Y,Z}"},
    {"voxel_cells voxelize", CAPS "points=real[n,c+2] voxel_size={1,2} point_range={0,0,x+1,y+1}"},
    {"scatter_voxels", "features=real[n,c] cells=padded[n,D]<g+1"},
    {"scatter_voxels", "features=real[n,C] cells=index[n,d+1]<2000000000"},
    {"scatter_voxels_backward",
     "grad_reduced=real[m,c] features=real[n,c] reduced=real[m,c] ids=padded[n]<m"},
};

const recipe_list voxels_recipes = {recipes, SURE_COUNT_OF(recipes)};
