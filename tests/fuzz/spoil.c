/* The mistakes that a caller can make. A view that passes the checks always has its memory. */
#include <string.h>

#include "call.h"

/* A tensor like `t`, but with another dtype, size or rank. */
static sure_tensor reshaped(call *c, sure_tensor t, int64_t bound) {
  dice *d = c->dice;
  const int64_t axis = roll(d, t.ndim), change = roll(d, 4);
  if (change == 0 || t.dtype == SURE_NO_DTYPE) {
    t.dtype = (sure_dtype)(SURE_BOOL + roll(d, SURE_DTYPE_COUNT - SURE_BOOL));
  } else if (change == 1) {
    const int rank = (int)(one_in(d, 2) ? roll(d, SURE_MAX_DIMS + 1) : t.ndim + roll(d, 3) - 1);
    for (int a = t.ndim; a < SURE_MAX_DIMS; a++)
      t.shape[a] = 1 + roll(d, 2);
    t.ndim = (int)sure_min(sure_max(rank, 0), SURE_MAX_DIMS);
  } else {
    const int64_t size = t.shape[axis];
    t.shape[axis] = PICK(d, int64_t, sure_size_add(size, 1), sure_max(size - 1, 0), 0, 1,
                         INT64_C(1) << 31, INT64_C(1) << 40);
  }
  const sure_tensor *made = new_tensor(c->memory, d, t.dtype, t.ndim, t.shape, ANY_LAYOUT, c->room);
  fill(made, d, sure_dtype_in(t.dtype, SURE_INTEGERS) && bound ? INDEX : REAL, bound);
  return *made;
}

static void break_view(sure_tensor *t, dice *d) {
  const int64_t axis = roll(d, t->ndim);
  switch (roll(d, 7)) {
  case 0:
    t->data = NULL;
    break;
  case 1:
    if (t->data && sure_dtype_size(t->dtype) > 1)
      t->data = (char *)t->data + 1;
    break;
  case 2:
    t->dtype = (sure_dtype)PICK(d, int, SURE_NO_DTYPE, SURE_DTYPE_COUNT, 32, 1000, -1);
    break;
  case 3:
    t->ndim = PICK(d, int32_t, -1, SURE_MAX_DIMS + 1, INT32_MAX, INT32_MIN);
    break;
  case 4:
    t->shape[axis] = PICK(d, int64_t, -1, INT64_MIN, INT64_MAX, SURE_MAX_ELEMENTS + 1);
    break;
  case 5:
    t->stride[axis] = PICK(d, int64_t, INT64_MIN, INT64_MAX, SURE_MAX_ELEMENTS + 1);
    break;
  default: /* No machine has these. */
    t->device = PICK(d, sure_device, {SURE_CUDA, 1 << 20}, {SURE_CUDA, -1}, {SURE_CUDA + 7, 0});
  }
}

static void spoil_tensor(call *c, sure_tensor *t, int64_t bound) {
  const int64_t way = roll(c->dice, 6);
  if (way < 3 && t->dtype != SURE_NO_DTYPE)
    spoil_element(t, c->dice, bound);
  else if (way < 5)
    *t = reshaped(c, *t, bound);
  else
    break_view(t, c->dice);
}

/* Another tensor of the call, if possible `initial`, which a result may update in place. */
static const sure_tensor *other_tensor(const call *c, int self) {
  const int count = c->binding->parameter_count, first = (int)roll(c->dice, count);
  const sure_tensor *found = NULL;
  for (int step = 0; step < count; step++) {
    const int i = (first + step) % count;
    const sure_parameter *parameter = &c->binding->parameters[i];
    if (i != self && parameter->kind <= SURE_OUTPUT && c->values[i].pointer && !c->spoilt[i] &&
        (!found || strcmp(parameter->name, "initial") == 0))
      found = c->values[i].pointer;
  }
  return found;
}

static void spoil_tensor_argument(call *c, int i) {
  sure_value *value = &c->values[i];
  const bool is_result = c->binding->parameters[i].kind == SURE_OUTPUT;
  if (value->pointer && one_in(c->dice, 10)) {
    value->pointer = NULL;
    return;
  }
  sure_tensor *t = take(c->memory, sizeof *t);
  const sure_tensor *other = other_tensor(c, i);
  if (other && (!value->pointer || one_in(c->dice, is_result ? 2 : 10))) {
    *t = *other;
  } else {
    *t = value->pointer ? *(sure_tensor *)value->pointer : (sure_tensor){0};
    if (is_result && one_in(c->dice, 3))
      t->stride[roll(c->dice, t->ndim)] = 0;
    else
      spoil_tensor(c, t, c->bounds[i]);
  }
  value->pointer = t;
}

static void spoil_list(call *c, sure_value *list, sure_parameter_kind kind) {
  dice *d = c->dice;
  const size_t size = kind == SURE_INPUT_LIST ? sizeof(sure_tensor) : sizeof(int64_t);
  const int64_t way = roll(d, 8), at = roll(d, list->integer);
  if (way == 7) {
    list->pointer = NULL;
  } else if (way == 6) {
    list->integer = PICK(d, int64_t, -1, INT64_MIN, 0);
  } else if (way == 5 || list->integer == 0) {
    const int64_t count = sure_max(list->integer + PICK(d, int, -1, 1, 9), 0);
    char *entries = memset(take(c->memory, (size_t)count * size), 0, (size_t)count * size);
    for (int64_t i = 0; i < count && list->integer > 0; i++)
      memcpy(entries + (size_t)i * size, (char *)list->pointer + (size_t)at * size, size);
    *list = (sure_value){entries, count, 0};
  } else if (kind == SURE_INPUT_LIST) {
    spoil_tensor(c, (sure_tensor *)list->pointer + at, 0);
  } else if (kind == SURE_REAL_LIST) {
    ((double *)list->pointer)[at] = extreme_real(d);
  } else {
    ((int64_t *)list->pointer)[at] = extreme_integer(d);
  }
}

static int64_t spoilt_integer(dice *d, int64_t value) {
  return one_in(d, 3) ? sure_size_add(value, PICK(d, int, -1, 1)) : extreme_integer(d);
}

void spoil_argument(call *c) {
  const int i = (int)roll(c->dice, c->binding->parameter_count);
  if (c->spoilt[i])
    return;
  c->spoilt[i] = true;
  sure_value *value = &c->values[i];
  const sure_parameter_kind kind = c->binding->parameters[i].kind;
  switch (kind) {
  case SURE_INPUT:
  case SURE_HOST_INPUT:
  case SURE_OUTPUT:
    spoil_tensor_argument(c, i);
    break;
  case SURE_OPTIONAL_INTEGER: {
    int64_t *number = take(c->memory, sizeof *number);
    *number = spoilt_integer(c->dice, value->pointer ? *(int64_t *)value->pointer : 0);
    value->pointer = number;
    break;
  }
  case SURE_REAL:
    value->real = extreme_real(c->dice);
    break;
  case SURE_INTEGER_LIST:
  case SURE_REAL_LIST:
  case SURE_INPUT_LIST:
    spoil_list(c, value, kind);
    break;
  default:
    value->integer = spoilt_integer(c->dice, value->integer);
  }
}
