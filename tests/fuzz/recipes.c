#include "recipes.h"

#include <string.h>

/* CMake writes families.inc, with a line for each tests/FAMILY/recipes.c. */
#define FAMILY(name) extern const recipe_list name##_recipes;
#include "families.inc"
#undef FAMILY

static const recipe_list *const families[] = {
#define FAMILY(name) &name##_recipes,
#include "families.inc"
#undef FAMILY
};

static bool has_word(const char *words, const char *word) {
  const size_t length = strlen(word);
  for (const char *at = words; (at = strstr(at, word)); at++)
    if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
      return true;
  return false;
}

const char *find_recipe(const char *name, int skipped) {
  for (int f = 0; f < (int)SURE_COUNT_OF(families); f++)
    for (int i = 0; i < families[f]->count; i++)
      if (has_word(families[f]->recipes[i].operators, name) && skipped-- == 0)
        return families[f]->recipes[i].words;
  return NULL;
}
