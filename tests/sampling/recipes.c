/* The fuzzer's calls of this family. tests/fuzz/recipes.h has the syntax. */
#include "recipes.h"

static const recipe recipes[] = {
    {"fps", "src=real[n,D] batch=?sorted[n]<b+1 batch_size=?b+1 ratio=positive[1]"},
    {"fps", "src=real[n,d+1] ptr=offsets[b+2]<n ratio=positive[b+1] draws=?unit[b+1]@float64"},
    {"fps_by_count", "src=real[n+1,d+1,A] count={k} draws=?unit[1]@float64"},
    {"fps_by_count", "src=real[n+9,3] ptr=offsets[B+1]<n+9 count=index[B]<k"},
    {"fps_points", "points=real[b,n+1,D] lengths=?index[b]<n+2 count={k} draws=?unit[b]@float64"},
    {"fps_points", "points=unit[B,n,3] count=index[B]<k repeat=0"},
    {"fps_distances", "distances=real[b,n+1,n+1] count=k"},
};

const recipe_list sampling_recipes = {recipes, SURE_COUNT_OF(recipes)};
