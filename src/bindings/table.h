/* Every operator of the public headers, described so that it can be called by name.
 * generate.py writes the table. */
#ifndef SURE_BINDINGS_TABLE_H
#define SURE_BINDINGS_TABLE_H

#include "sureops.h"

enum { SURE_MAX_PARAMETERS = 24 };

/* A list is declared `const T name[], int64_t name_count`, and is one parameter here. */
typedef enum {
  SURE_INPUT,            /* const sure_tensor * */
  SURE_HOST_INPUT,       /* const sure_host_tensor * */
  SURE_OUTPUT,           /* sure_tensor * */
  SURE_INTEGER,          /* int64_t */
  SURE_OPTIONAL_INTEGER, /* const int64_t * */
  SURE_REAL,             /* double */
  SURE_FLAG,             /* bool */
  SURE_CHOICE,           /* an enum */
  SURE_INTEGER_LIST,
  SURE_REAL_LIST,
  SURE_INPUT_LIST,
} sure_parameter_kind;

typedef struct {
  const char *name;
  sure_parameter_kind kind;
  const char *const *choices; /* SURE_REDUCE_SUM is "sum". Ends with NULL. */
} sure_parameter;

typedef struct {
  void *pointer;
  int64_t integer; /* Also a flag, a choice, and the length of a list. */
  double real;
} sure_value;

typedef struct {
  const char *name; /* Without "sure_". */
  const char *family;
  int parameter_count;
  const sure_parameter *parameters; /* Without the context. */
  sure_status (*call)(sure_context *ctx, const sure_value *values);
} sure_binding;

extern const sure_binding sure_bindings[];
extern const int sure_binding_count;

#endif
