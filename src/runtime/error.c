/* Formats error messages, and replaces each {argument} by the name that the caller knows. */
#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Appends to the string in `buffer`, cutting what does not fit. */
__attribute__((format(printf, 3, 4))) static void append(char *buffer, size_t size,
                                                         const char *format, ...) {
  const size_t used = strlen(buffer);
  va_list values;
  va_start(values, format);
  (void)vsnprintf(buffer + used, size - used, format, values);
  va_end(values);
}

#define APPEND(array, ...) append(array, sizeof(array), __VA_ARGS__)

static void append_argument(sure_context *ctx, const char *name, size_t length) {
  for (const char *at = ctx->caller; at && (at = strchr(at, ' '));) {
    at++;
    if (strncmp(at, name, length) == 0 && at[length] == '=') {
      name = at + length + 1;
      length = strcspn(name, " ");
      break;
    }
  }
  APPEND(ctx->message, "%.*s", (int)length, name);
}

void sure_record_failure(sure_context *ctx, sure_status status, const char *format, ...) {
  char text[SURE_MESSAGE_SIZE];
  va_list values;
  va_start(values, format);
  (void)vsnprintf(text, sizeof text, format, values);
  va_end(values);

  ctx->status = status;
  ctx->message[0] = '\0';
  const char *name = ctx->caller ? ctx->caller : ctx->operator_name;
  APPEND(ctx->message, "%.*s: ", (int)strcspn(name, " "), name);
  const char *at = text;
  for (const char *open, *close; (open = strchr(at, '{')) && (close = strchr(open, '}'));) {
    APPEND(ctx->message, "%.*s", (int)(open - at), at);
    append_argument(ctx, open + 1, (size_t)(close - open - 1));
    at = close + 1;
  }
  APPEND(ctx->message, "%s", at);
}

static sure_text list_text(const char *open, int count, const int64_t *values, const char *close) {
  sure_text result = {""};
  APPEND(result.text, "%s", open);
  for (int i = 0; i < count; i++)
    APPEND(result.text, "%s%" PRId64, i ? ", " : "", values[i]);
  APPEND(result.text, "%s", close);
  return result;
}

sure_text sure_sizes_text(int ndim, const int64_t *shape) {
  return list_text("(", ndim, shape, ndim == 1 ? ",)" : ")");
}

sure_text sure_shape_text(const sure_tensor *t) { return sure_sizes_text(t->ndim, t->shape); }

sure_text sure_position_text(const sure_tensor *t, int64_t element) {
  if (t->ndim == 0)
    return (sure_text){""};
  int64_t position[SURE_MAX_DIMS] = {0};
  for (int d = t->ndim - 1; d >= 0; d--) {
    position[d] = element % t->shape[d];
    element /= t->shape[d];
  }
  return list_text("[", t->ndim, position, "]");
}

sure_text sure_device_text(sure_device device) {
  sure_text result = {""};
  if (device.type == SURE_CUDA)
    APPEND(result.text, "cuda:%d", (int)device.index);
  else
    APPEND(result.text, "%s", device.type == SURE_CPU ? "cpu" : "an unknown device");
  return result;
}

sure_text sure_dtypes_text(unsigned set) {
  sure_text result = {""};
  while (set) {
    const sure_dtype dtype = (sure_dtype)__builtin_ctz(set);
    set &= set - 1;
    const char *separator = set ? ", " : " or ";
    APPEND(result.text, "%s%s", result.text[0] ? separator : "", sure_dtype_name(dtype));
  }
  return result;
}

sure_text sure_bytes_text(double bytes) {
  static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
  int unit = 0;
  for (; bytes >= 1000 && unit + 1 < SURE_COUNT_OF(units); unit++)
    bytes /= 1000;
  sure_text result = {""};
  APPEND(result.text, "%.3g %s", bytes, units[unit]);
  return result;
}
