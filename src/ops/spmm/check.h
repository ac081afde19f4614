/* The family's checks. Those of values replace the caller's indices by snapshots. */
#ifndef SURE_OPS_SPMM_CHECK_H
#define SURE_OPS_SPMM_CHECK_H

#include "check/csr.h"
#include "check/shapes.h"
#include "ops/spmm/kernels.h"

/* Values in [0, count), where `owner` and `unit` say what has that count. */
static inline sure_index_rule sure_rule_below(int64_t count, const char *owner, const char *unit) {
  return (sure_index_rule){.greatest = count - 1, .owner = owner, .amount = count, .unit = unit};
}

/* `ptr` is a vector of at least one index. */
SURE_MUST_CHECK sure_status sure_check_offsets_view(sure_context *ctx, const char *name,
                                                    const sure_tensor *ptr);

/* It rises from 0 to `entries`. On a GPU this also launches the checks queued before it. */
SURE_MUST_CHECK sure_status sure_check_offsets(sure_context *ctx, const sure_csr_names *names,
                                               const sure_tensor *ptr, int64_t entries,
                                               const int64_t **offsets);

/* Checks dtypes and shapes, and fills `rows`, `entries` and `col` of `pattern`. */
SURE_MUST_CHECK sure_status sure_check_csr_views(sure_context *ctx, const sure_csr_names *names,
                                                 const sure_tensor *rowptr, const sure_tensor *col,
                                                 sure_pattern *pattern);

/* The values of a pattern that meets a dense operand. `owner` and `unit` describe its `columns`. */
SURE_MUST_CHECK sure_status sure_check_pattern(sure_context *ctx, const sure_tensor *rowptr,
                                               const char *owner, const char *unit,
                                               sure_pattern *pattern);

/* `t` is [..., rows, C], or with `heads` [..., rows, H, C]. `axis` is that of the rows. */
SURE_MUST_CHECK sure_status sure_check_dense(sure_context *ctx, const char *name,
                                             const sure_tensor *t, bool heads, unsigned dtypes,
                                             sure_dense_sizes *sizes, int *axis);

/* The same for the operand that `value`, which may be NULL, multiplies. It checks both. */
SURE_MUST_CHECK sure_status sure_check_value_and_dense(sure_context *ctx, const sure_tensor *value,
                                                       const sure_pattern *pattern,
                                                       const char *name, const sure_tensor *t,
                                                       unsigned dtypes, sure_dense_sizes *sizes,
                                                       int *axis);

/* `t` has one row on `axis` for each of the pattern's. */
SURE_MUST_CHECK sure_status sure_check_dense_rows(sure_context *ctx, const char *name,
                                                  const sure_tensor *t, int axis,
                                                  const sure_pattern *pattern);

/* The first axis of `t` has an element for each of the `entries` of the vector `index`. */
SURE_MUST_CHECK sure_status sure_check_entry_count(sure_context *ctx, const char *name,
                                                   const sure_tensor *t, const char *index,
                                                   int64_t entries);

/* Checks dtypes and shapes, and fills `matrix`. A size that is not given is -1 for now. */
SURE_MUST_CHECK sure_status sure_check_coo_views(sure_context *ctx, const sure_tensor *row,
                                                 const sure_tensor *col, const int64_t *rows,
                                                 const int64_t *columns, sure_coo *matrix);

typedef struct {
  bool in_place;                     /* No snapshot is made. */
  bool sorted;                       /* `row` must be. */
  bool needs_rows, needs_columns;    /* A size that is not given must be found. */
  const char *row_owner, *col_owner; /* What gives each size, if not `rows` and `columns`. */
} sure_coo_rules;

SURE_MUST_CHECK sure_status sure_check_coo_values(sure_context *ctx, sure_coo_rules rules,
                                                  sure_coo *matrix);

#endif
