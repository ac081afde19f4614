/* How to make a valid call of each operator. tests/FAMILY/recipes.c defines FAMILY_recipes.
 *
 * A recipe is a list of words. Those that name no parameter of the operator are skipped.
 *
 *     src=real[n,3]          A tensor or list; the kinds of content are those of tensors.h.
 *     index=sorted[e]<n      With a bound.
 *     draws=unit[b]@float64  With a dtype. By default the tensors of a call share one.
 *     targets=boxes[b,g,5]   For a list of tensors: b of them, with up to g rows each.
 *     stride={S,T}           A list of whole numbers.
 *     k=k+1                  A number, or the position of a choice.
 *     r=positive             A random real number.
 *     mask=?real[n]          NULL half of the time. For a result, `?` alone.
 *     h:y+K-1                Defines a letter.
 *
 * A small letter is a size from 0 up, and a capital one is from 1 to 4. An input that is not
 * mentioned is NULL, a number or choice is random, and a result is asked for. */
#ifndef SURE_FUZZ_RECIPES_H
#define SURE_FUZZ_RECIPES_H

#include "runtime/base.h"

typedef struct {
  const char *operators, *words;
} recipe;

typedef struct {
  const recipe *recipes;
  int count;
} recipe_list;

/* The words of the operator's next recipe after `skipped` others, or NULL. */
const char *find_recipe(const char *name, int skipped);

#endif
