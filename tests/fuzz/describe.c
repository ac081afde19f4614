#include <stdio.h>

#include "call.h"
#include "runtime/error.h"

#define say(...) (void)fprintf(stderr, __VA_ARGS__)

enum { MOST_LISTED = 8 };

static void describe_tensor(const sure_tensor *t) {
  const int ndim = (int)sure_min(sure_max(t->ndim, 0), SURE_MAX_DIMS);
  if (t->dtype == SURE_NO_DTYPE)
    say(" to be allocated");
  else
    say(" %s %s, strides %s, at %p;", sure_dtype_name(t->dtype),
        sure_sizes_text(ndim, t->shape).text, sure_sizes_text(ndim, t->stride).text, t->data);
}

static void describe_list(const sure_value *list, sure_parameter_kind kind) {
  say(" %" PRId64 " entries:", list->integer);
  for (int64_t i = 0; i < sure_min(list->integer, MOST_LISTED); i++) {
    if (kind == SURE_INTEGER_LIST)
      say(" %" PRId64, ((const int64_t *)list->pointer)[i]);
    else if (kind == SURE_REAL_LIST)
      say(" %.17g", ((const double *)list->pointer)[i]);
    else
      describe_tensor((const sure_tensor *)list->pointer + i);
  }
}

void describe(const call *c) {
  say("sure_%s, where ! marks a spoilt argument:\n", c->binding->name);
  for (int i = 0; i < c->binding->parameter_count; i++) {
    const sure_parameter_kind kind = c->binding->parameters[i].kind;
    const sure_value *value = &c->values[i];
    say("  %c %s:", c->spoilt[i] ? '!' : ' ', c->binding->parameters[i].name);
    if (kind == SURE_REAL)
      say(" %.17g", value->real);
    else if (kind == SURE_INTEGER || kind == SURE_FLAG || kind == SURE_CHOICE)
      say(" %" PRId64, value->integer);
    else if (!value->pointer)
      say(" NULL");
    else if (kind == SURE_OPTIONAL_INTEGER)
      say(" %" PRId64, *(const int64_t *)value->pointer);
    else if (kind <= SURE_OUTPUT)
      describe_tensor(value->pointer);
    else
      describe_list(value, kind);
    say("\n");
  }
}
