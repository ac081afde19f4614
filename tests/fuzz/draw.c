/* Reads recipes; recipes.h has their syntax. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"
#include "recipes.h"

enum { LETTERS = 128, MOST_TENSORS = 40, LONGEST_LIST = 1 << 12 };

typedef const char *text;

typedef struct {
  call *call;
  dice *dice;
  const char *at;
  const char *definitions[LETTERS];
  int64_t sizes[LETTERS];
  bool drawn[LETTERS];
  int64_t room; /* What the letters of this word have left. */
  bool huge, mixed;
  sure_dtype real, index;
} reader;

static bool accept(reader *r, const char *prefix) {
  const bool found = strncmp(r->at, prefix, strlen(prefix)) == 0;
  r->at += found ? strlen(prefix) : 0;
  return found;
}

static int64_t draw_size(reader *r) {
  dice *d = r->dice;
  if (r->huge && one_in(d, 3))
    return (INT64_C(1) << PICK(d, int, 20, 24, 26, 30, 31, 32, 40, 48, 55)) + roll(d, 3) - 1;
  if (one_in(d, r->huge ? 4 : 24))
    return 0;
  int64_t size = 1 + roll(d, PICK(d, int64_t, 4, 4, 9, 20, 70, 300, r->room));
  if (one_in(d, 4)) /* Around a whole number of vectors or blocks. */
    size = (INT64_C(4) << roll(d, 13)) + PICK(d, int, 0, 0, 1, -1);
  return size <= r->room ? size : 1 + size % r->room;
}

static int64_t read_sum(reader *r);

static int64_t read_letter(reader *r) {
  const unsigned char letter = (unsigned char)*r->at++;
  if (r->definitions[letter]) {
    const char *resume = r->at;
    r->at = r->definitions[letter];
    const int64_t value = read_sum(r);
    r->at = resume;
    return value;
  }
  if (!r->drawn[letter])
    r->sizes[letter] = isupper(letter) ? PICK(r->dice, int, 1, 1, 1, 2, 2, 3, 3, 4) : draw_size(r);
  r->drawn[letter] = true;
  r->room = sure_max(r->room / sure_max(r->sizes[letter], 1), 3);
  return r->sizes[letter];
}

static int64_t read_factor(reader *r) {
  if (isalpha(*r->at))
    return read_letter(r);
  if (accept(r, "(")) {
    const int64_t value = read_sum(r);
    accept(r, ")");
    return value;
  }
  char *end;
  const int64_t value = strtol(r->at, &end, 10);
  r->at = end;
  return value;
}

static int64_t read_product(reader *r) {
  int64_t value = read_factor(r);
  while (*r->at == '*' || *r->at == '/')
    value = *r->at++ == '*' ? sure_size_mul(value, read_factor(r)) : value / read_factor(r);
  return value;
}

static int64_t read_sum(reader *r) {
  int64_t value = read_product(r);
  while (*r->at == '+' || *r->at == '-')
    value = *r->at++ == '+' ? sure_size_add(value, read_product(r)) : value - read_product(r);
  return value;
}

static int read_numbers(reader *r, const char *close, int64_t numbers[SURE_MAX_DIMS]) {
  int count = 0;
  for (; count < SURE_MAX_DIMS && !accept(r, close); accept(r, ","))
    numbers[count++] = read_sum(r);
  if (count == SURE_MAX_DIMS)
    accept(r, close);
  return count;
}

static sure_dtype draw_real_dtype(dice *d) {
  if (one_in(d, 5))
    return (sure_dtype)(SURE_BOOL + roll(d, SURE_DTYPE_COUNT - SURE_BOOL));
  return PICK(d, sure_dtype, SURE_F32, SURE_F32, SURE_F32, SURE_F64, SURE_F64, SURE_F16, SURE_BF16);
}

static sure_dtype read_dtype(reader *r, content kind) {
  if (accept(r, "@"))
    for (sure_dtype dtype = SURE_BOOL; dtype < SURE_DTYPE_COUNT; dtype++)
      if (accept(r, sure_dtype_name(dtype)))
        return dtype;
  if (kind >= INDEX)
    return r->mixed && one_in(r->dice, 2) ? SURE_I32 : r->index;
  const sure_dtype dtype = r->mixed ? draw_real_dtype(r->dice) : r->real;
  return kind == REAL || sure_dtype_in(dtype, SURE_FLOATS) ? dtype : SURE_F32;
}

typedef struct {
  content kind;
  int ndim;
  int64_t shape[SURE_MAX_DIMS], bound;
  sure_dtype dtype;
} tensor_word;

static tensor_word read_tensor_word(reader *r) {
  static const char *const names[] = {"real[",   "unit[",   "positive[", "boxes[", "index[",
                                      "padded[", "sorted[", "offsets[",  "order["};
  tensor_word word = {.kind = REAL};
  while (!accept(r, names[word.kind]))
    if (++word.kind == CONTENT_COUNT) {
      (void)fprintf(stderr, "cannot read the recipe at: %s\n", r->at);
      abort();
    }
  word.ndim = read_numbers(r, "]", word.shape);
  r->room = r->call->room;
  word.bound = accept(r, "<") ? read_sum(r) : 0;
  word.dtype = read_dtype(r, word.kind);
  return word;
}

static sure_tensor *make_tensor(reader *r, const tensor_word *word, layouts allowed) {
  sure_tensor *t = new_tensor(r->call->memory, r->dice, word->dtype, word->ndim, word->shape,
                              allowed, 8 * r->call->room);
  fill(t, r->dice, word->kind, word->bound);
  return t;
}

static sure_value read_tensor_list(reader *r, int parameter) {
  tensor_word word = read_tensor_word(r);
  r->call->bounds[parameter] = word.bound;
  r->call->contents[parameter] = word.kind;
  const int64_t count = sure_min(word.shape[0], MOST_TENSORS), rows = word.shape[1];
  memmove(word.shape, word.shape + 1, (size_t)--word.ndim * sizeof *word.shape);
  sure_tensor *list = take(r->call->memory, (size_t)count * sizeof *list);
  for (int64_t i = 0; i < count; i++) {
    word.shape[0] = i ? roll(r->dice, sure_min(rows, 20) + 1) : rows;
    list[i] = *make_tensor(r, &word, ANY_LAYOUT);
  }
  return (sure_value){.pointer = list, .integer = count};
}

static sure_value read_number_list(reader *r, sure_dtype dtype) {
  if (accept(r, "{")) {
    int64_t numbers[SURE_MAX_DIMS];
    const int count = read_numbers(r, "}", numbers);
    const size_t bytes = (size_t)count * sizeof *numbers;
    for (int i = 0; dtype == SURE_F64 && i < count; i++)
      memcpy(&numbers[i], &(double){(double)numbers[i]}, sizeof *numbers);
    return (sure_value){memcpy(take(r->call->memory, bytes), numbers, bytes), count, 0};
  }
  tensor_word word = read_tensor_word(r);
  word.dtype = dtype;
  word.shape[0] = sure_min(word.shape[0], sure_min(r->call->room, LONGEST_LIST));
  return (sure_value){make_tensor(r, &word, DENSE)->data, word.shape[0], 0};
}

static double read_real(reader *r) {
  if (accept(r, "unit"))
    return (double)roll(r->dice, 16) / 16;
  if (accept(r, "positive"))
    return (double)(1 + roll(r->dice, 16)) / 16;
  return (double)read_sum(r);
}

static sure_value read_value(reader *r, int i) {
  arena *memory = r->call->memory;
  if (accept(r, "none") || (accept(r, "?") && one_in(r->dice, 2)))
    return (sure_value){0};
  switch (r->call->binding->parameters[i].kind) {
  case SURE_INPUT:
  case SURE_HOST_INPUT: {
    const tensor_word word = read_tensor_word(r);
    r->call->bounds[i] = word.bound;
    r->call->contents[i] = word.kind;
    return (sure_value){.pointer = make_tensor(r, &word, ANY_LAYOUT)};
  }
  case SURE_OUTPUT:
    return (sure_value){.pointer =
                            memset(take(memory, sizeof(sure_tensor)), 0, sizeof(sure_tensor))};
  case SURE_OPTIONAL_INTEGER: {
    int64_t *number = take(memory, sizeof *number);
    *number = read_sum(r);
    return (sure_value){.pointer = number};
  }
  case SURE_REAL:
    return (sure_value){.real = read_real(r)};
  case SURE_INTEGER_LIST:
    return read_number_list(r, SURE_I64);
  case SURE_REAL_LIST:
    return read_number_list(r, SURE_F64);
  case SURE_INPUT_LIST:
    return read_tensor_list(r, i);
  default:
    return (sure_value){.integer = read_sum(r)};
  }
}

static const char *guess(dice *d, sure_parameter_kind kind) {
  switch (kind) {
  case SURE_OPTIONAL_INTEGER:
    return "?n";
  case SURE_INTEGER_LIST:
  case SURE_REAL_LIST:
    return PICK(d, text, "index[A]<n", "positive[A]");
  case SURE_INPUT_LIST:
    return "real[b,n,c]";
  default:
    return PICK(d, text, "real[n,c]", "real[m,c]", "real[n]", "real[m,k,c]", "index[n]<m",
                "index[m,k]<n", "sorted[n]<b", "offsets[b]<n", "none");
  }
}

static sure_value unmentioned_value(reader *r, int i, bool has_recipe) {
  const sure_parameter *parameter = &r->call->binding->parameters[i];
  int choices = 0;
  switch (parameter->kind) {
  case SURE_OUTPUT:
    r->at = strncmp(parameter->name, "grad_", 5) == 0 && one_in(r->dice, 4) ? "none" : "";
    break;
  case SURE_CHOICE:
    while (parameter->choices[choices])
      choices++;
    return (sure_value){.integer = roll(r->dice, choices)};
  case SURE_FLAG:
    return (sure_value){.integer = roll(r->dice, 2)};
  case SURE_INTEGER:
    return (sure_value){.integer = roll(r->dice, 5)};
  case SURE_REAL:
    return (sure_value){.real = PICK(r->dice, double, 1, 1, 0.5, 2, 3, 0.1, 0.25, 1e-6, 50, 0)};
  default:
    r->at = has_recipe ? "none" : guess(r->dice, parameter->kind);
  }
  r->room = r->call->room;
  return read_value(r, i);
}

static const char *choose_recipe(dice *d, const char *name) {
  int count = 0;
  while (find_recipe(name, count))
    count++;
  return find_recipe(name, (int)roll(d, count));
}

static void read_word(reader *r, bool *mentioned) {
  if (r->at[1] == ':')
    r->definitions[(unsigned char)r->at[0]] = r->at + 2;
  r->room = r->call->room;
  const size_t length = strcspn(r->at, "= ");
  for (int i = 0; i < r->call->binding->parameter_count; i++) {
    const char *name = r->call->binding->parameters[i].name;
    if (strlen(name) == length && accept(r, name)) {
      accept(r, "=");
      r->call->values[i] = read_value(r, i);
      mentioned[i] = true;
      break;
    }
  }
  r->at += strcspn(r->at, " ");
  accept(r, " ");
}

void draw_arguments(call *c) {
  reader r = {.call = c, .dice = c->dice, .at = choose_recipe(c->dice, c->binding->name)};
  r.real = draw_real_dtype(c->dice);
  r.index = one_in(c->dice, 3) ? SURE_I32 : SURE_I64;
  r.mixed = one_in(c->dice, 8);
  r.huge = one_in(c->dice, 24);
  const bool has_recipe = r.at != NULL;
  bool mentioned[SURE_MAX_PARAMETERS] = {false};
  while (has_recipe && *r.at)
    read_word(&r, mentioned);
  for (int i = 0; i < c->binding->parameter_count; i++)
    if (!mentioned[i])
      c->values[i] = unmentioned_value(&r, i, has_recipe);
}
