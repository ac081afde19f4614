#include "ops/graph_sampling/check.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>

#include "check/csr.h"
#include "check/shapes.h"
#include "runtime/device.h"

static sure_status check_list(sure_context *ctx, const char *name, const void *items,
                              int64_t count) {
  if (count < 0 || (count > 0 && !items))
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is no list: it is NULL, or its length is negative",
                     name);
  return SURE_OK;
}

static sure_status check_list_lengths(sure_context *ctx, const sure_graph_arguments *given) {
  const int64_t node_types = given->seeds.count, edge_types = given->rowptr.count;
  const struct {
    const char *name;
    const void *items;
    int64_t count;
    bool per_node_type, optional;
  } lists[] = {
      {"rowptr", given->rowptr.items, edge_types, false, false},
      {"seeds", given->seeds.items, node_types, true, false},
      {"col", given->col.items, given->col.count, false, false},
      {"sources", given->sources.items, given->sources.count, false, false},
      {"targets", given->targets.items, given->targets.count, false, false},
      {"node_time", given->node_time.items, given->node_time.count, true, true},
      {"seed_time", given->seed_time.items, given->seed_time.count, true, true},
      {"edge_time", given->edge_time.items, given->edge_time.count, false, true},
      {"edge_weight", given->edge_weight.items, given->edge_weight.count, false, true},
  };
  for (int64_t i = 0; i < SURE_COUNT_OF(lists); i++) {
    SURE_TRY(check_list(ctx, lists[i].name, lists[i].items, lists[i].count));
    const int64_t expected = lists[i].per_node_type ? node_types : edge_types;
    if (lists[i].count != expected && !(lists[i].optional && lists[i].count == 0))
      return sure_fail(
          ctx, SURE_BAD_SHAPE,
          "{%s} has %" PRId64 " entries, but {%s} has %" PRId64 "; give one for each type",
          lists[i].name, lists[i].count, lists[i].per_node_type ? "seeds" : "rowptr", expected);
  }
  return SURE_OK;
}

typedef enum { INDICES, TIMES, WEIGHTS } vector_kind;

/* Times and weights are optional. An empty vector may have any real dtype. */
static sure_status check_vector(sure_context *ctx, const sure_graph_arguments *given,
                                const char *name, sure_tensor_list list, int64_t i,
                                vector_kind kind, sure_named_vector *vector) {
  (void)snprintf(vector->name, sizeof vector->name, given->heterogeneous ? "%s[%" PRId64 "]" : "%s",
                 name, i);
  const sure_tensor *t = list.count ? &list.items[i] : NULL;
  if (!t && kind != INDICES)
    return SURE_OK;
  if (kind == WEIGHTS) {
    SURE_TRY(sure_check_input(ctx, vector->name, t, 1, SURE_REALS));
    vector->view = *t;
  } else {
    SURE_TRY(sure_check_index_vector(ctx, vector->name, t, &vector->view));
  }
  if (kind != INDICES && given->heterogeneous && sure_length(vector) == 0)
    vector->view = (sure_tensor){0};
  return SURE_OK;
}

static sure_status check_same_length(sure_context *ctx, const sure_named_vector *vector,
                                     const sure_named_vector *other) {
  if (!sure_is_given(vector) || sure_length(vector) == sure_length(other))
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} has %" PRId64 " entries, but {%s} has %" PRId64 "; they must match",
                   vector->name, sure_length(vector), other->name, sure_length(other));
}

/* Everything that says how many nodes a type has must agree. */
static sure_status check_node_count(sure_context *ctx, sure_node_type *type,
                                    const sure_named_vector *vector, int64_t count) {
  if (!type->sized_by) {
    type->sized_by = vector;
    (void)snprintf(type->owner, sizeof type->owner, "{%s} describes", vector->name);
    type->rule = (sure_index_rule){
        .greatest = count - 1, .owner = type->owner, .amount = count, .unit = " nodes"};
  }
  if (count == type->rule.amount)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_SHAPE,
                   "{%s} describes %" PRId64 " nodes, but {%s} describes %" PRId64
                   "; they must match",
                   vector->name, count, type->sized_by->name, type->rule.amount);
}

static sure_status check_rowptr_ends(sure_context *ctx, const sure_edge_type *type) {
  const int64_t length = sure_length(&type->rowptr), edges = sure_length(&type->col);
  if (length == 0)
    return sure_fail(ctx, SURE_BAD_SHAPE, "{%s} is empty; it needs one entry more than the nodes",
                     type->rowptr.name);
  const int64_t first = sure_read_entry(&type->rowptr, 0);
  const int64_t last = sure_read_entry(&type->rowptr, length - 1);
  if (first == 0 && last == edges)
    return SURE_OK;
  return sure_fail(ctx, SURE_BAD_VALUE,
                   "{%s} runs from %" PRId64 " to %" PRId64 ", but {%s} has %" PRId64
                   " entries; it must start at 0 and end at %" PRId64,
                   type->rowptr.name, first, last, type->col.name, edges, edges);
}

static sure_status check_end_type(sure_context *ctx, const char *name, sure_integer_list list,
                                  int64_t r, const sure_sampler *s, sure_node_type **end) {
  const int64_t t = list.count ? SURE_READ_ONCE(&list.items[r]) : 0;
  if (!sure_in_range(t, s->node_type_count))
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s}[%" PRId64 "] is %" PRId64 ", but {seeds} has %" PRId64 " types of node",
                     name, r, t, s->node_type_count);
  *end = &s->node_types[t];
  return SURE_OK;
}

static sure_status check_edge_type(sure_context *ctx, const sure_graph_arguments *given,
                                   sure_sampler *s, int64_t r) {
  sure_edge_type *type = &s->edge_types[r];
  *type = (sure_edge_type){0};
  SURE_TRY(check_vector(ctx, given, "rowptr", given->rowptr, r, INDICES, &type->rowptr));
  SURE_TRY(check_vector(ctx, given, "col", given->col, r, INDICES, &type->col));
  SURE_TRY(check_vector(ctx, given, "edge_time", given->edge_time, r, TIMES, &type->time));
  SURE_TRY(check_vector(ctx, given, "edge_weight", given->edge_weight, r, WEIGHTS, &type->weight));
  SURE_TRY(check_same_length(ctx, &type->time, &type->col));
  SURE_TRY(check_same_length(ctx, &type->weight, &type->col));
  SURE_TRY(check_rowptr_ends(ctx, type));
  SURE_TRY(check_end_type(ctx, "sources", given->sources, r, s, &type->source));
  SURE_TRY(check_end_type(ctx, "targets", given->targets, r, s, &type->target));
  return check_node_count(ctx, type->source, &type->rowptr, sure_length(&type->rowptr) - 1);
}

static sure_status check_node_type(sure_context *ctx, const sure_graph_arguments *given,
                                   sure_node_type *type, int64_t t) {
  const char *name = given->seeds_name ? given->seeds_name : "seeds";
  SURE_TRY(check_vector(ctx, given, name, given->seeds, t, INDICES, &type->seeds));
  SURE_TRY(check_vector(ctx, given, "node_time", given->node_time, t, TIMES, &type->time));
  SURE_TRY(check_vector(ctx, given, "seed_time", given->seed_time, t, TIMES, &type->seed_time));
  SURE_TRY(check_same_length(ctx, &type->seed_time, &type->seeds));
  return sure_is_given(&type->time)
             ? check_node_count(ctx, type, &type->time, sure_length(&type->time))
             : SURE_OK;
}

static sure_status check_temporal_options(sure_context *ctx, const sure_graph_arguments *given,
                                          const sure_sampler *s) {
  SURE_TRY(sure_check_enum(ctx, "temporal_strategy", (int)s->temporal, SURE_TEMPORAL_UNSORTED + 1));
  if (!given->node_time.count && !given->edge_time.count)
    return SURE_OK;
  if (given->node_time.count && given->edge_time.count)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{node_time} and {edge_time} were both given; expected one");
  if (!s->disjoint)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} was given, but needs {disjoint}, since each seed has its own time",
                     given->node_time.count ? "node_time" : "edge_time");
  if (given->edge_weight.count && s->temporal == SURE_TEMPORAL_UNSORTED)
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{edge_weight} was given, but {temporal_strategy} is 'unsorted'; sort each "
                     "row by time");
  return SURE_OK;
}

/* `first` is the position of the type's first seed among all. */
static sure_status number_seeds(sure_context *ctx, sure_sampler *s, sure_node_type *type,
                                int64_t first) {
  const int64_t count = sure_length(&type->seeds);
  sure_tensor copy;
  SURE_TRY(sure_snapshot_indices(ctx, type->seeds.name, &type->seeds.view, &type->rule, SURE_I64,
                                 &copy, NULL));
  int64_t *keys = copy.data;
  const bool has_own = sure_is_given(&type->seed_time);
  if (s->seed_times && count > 0 && !has_own && !sure_is_given(&type->time))
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} is needed, since {%s} does not give those times",
                     type->seed_time.name, type->time.name);
  for (int64_t i = 0; s->seed_times && i < count; i++)
    s->seed_times[first + i] =
        has_own ? sure_read_entry(&type->seed_time, i) : sure_read_entry(&type->time, keys[i]);
  for (int64_t i = 0; s->disjoint && i < count; i++)
    keys[i] |= (first + i) << s->node_bits;
  return sure_append_nodes(ctx, &type->map, keys, count);
}

/* Sets which nodes `col` may name, and with that the keys that each map must expect. */
static sure_status set_limits(sure_context *ctx, const sure_graph_arguments *given,
                              sure_sampler *s) {
  for (sure_node_type *type = s->node_types; type < s->node_types + s->node_type_count; type++) {
    type->rule.greatest = sure_min(type->rule.greatest, sure_node_of(s, INT64_MAX));
    type->map.key_limit = s->disjoint ? INT64_MAX : sure_size_add(type->rule.greatest, 1);
  }
  for (sure_edge_type *type = s->edge_types; type < s->edge_types + s->edge_type_count; type++)
    type->col_rule = type->target->rule;
  if (!given->rectangular)
    return SURE_OK;
  const int64_t cols = given->num_cols ? *given->num_cols : INT64_MAX;
  SURE_TRY(sure_check_at_least(ctx, "num_cols", cols, 0));
  s->edge_types->col_rule =
      given->num_cols
          ? (sure_index_rule){.greatest = cols - 1, .owner = "{num_cols} is", .amount = cols}
          : (sure_index_rule){.greatest = INT64_MAX};
  s->node_types->map.key_limit = sure_max(s->node_types->map.key_limit, cols);
  return SURE_OK;
}

sure_status sure_check_sampler(sure_context *ctx, const sure_graph_arguments *given,
                               sure_sampler *s) {
  if (given->heterogeneous)
    SURE_TRY(check_list_lengths(ctx, given));
  SURE_TRY(check_temporal_options(ctx, given, s));
  s->node_type_count = given->heterogeneous ? given->seeds.count : 1;
  s->edge_type_count = given->heterogeneous ? given->rowptr.count : 1;
  SURE_TRY(SURE_SCRATCH(ctx, s->node_types, s->node_type_count));
  SURE_TRY(SURE_SCRATCH(ctx, s->edge_types, s->edge_type_count));
  for (int64_t t = 0; t < s->node_type_count; t++)
    s->node_types[t] = (sure_node_type){.rule = {.greatest = INT64_MAX}};
  for (int64_t r = 0; r < s->edge_type_count; r++)
    SURE_TRY(check_edge_type(ctx, given, s, r));
  int64_t seeds = 0;
  for (int64_t t = 0; t < s->node_type_count; t++) {
    SURE_TRY(check_node_type(ctx, given, &s->node_types[t], t));
    seeds = sure_size_add(seeds, sure_length(&s->node_types[t].seeds));
  }
  SURE_TRY(sure_check_amount(ctx, given->seeds_name ? given->seeds_name : "seeds", seeds, "nodes",
                             INT32_MAX - 1));
  s->node_bits = s->disjoint ? __builtin_clzll((uint64_t)seeds | 1) - 1 : 63;
  SURE_TRY(set_limits(ctx, given, s));
  if (given->node_time.count || given->edge_time.count)
    SURE_TRY(SURE_SCRATCH(ctx, s->seed_times, seeds));
  for (int64_t t = 0, first = 0; t < s->node_type_count; t++) {
    SURE_TRY(number_seeds(ctx, s, &s->node_types[t], first));
    first += sure_length(&s->node_types[t].seeds);
  }
  return SURE_OK;
}

sure_status sure_check_random_seed(sure_context *ctx, const sure_host_tensor *random_seed,
                                   uint64_t *stream) {
  SURE_TRY(sure_check_host_input(ctx, "random_seed", random_seed, 0, SURE_INDICES));
  *stream = (uint64_t)sure_read_index(random_seed, 0);
  return SURE_OK;
}

sure_status sure_check_counts(sure_context *ctx, const char *name, sure_integer_list counts,
                              int64_t types, int64_t **copy, int64_t *hops) {
  SURE_TRY(check_list(ctx, name, counts.items, counts.count));
  *hops = types ? counts.count / types : 0;
  if (*hops * types != counts.count)
    return sure_fail(ctx, SURE_BAD_SHAPE,
                     "{%s} has %" PRId64 " entries; give each of the %" PRId64
                     " types the same number of hops",
                     name, counts.count, types);
  SURE_TRY(SURE_SCRATCH(ctx, *copy, counts.count));
  for (int64_t i = 0; i < counts.count; i++) {
    (*copy)[i] = counts.items[i];
    if ((*copy)[i] < -1)
      return sure_fail(ctx, SURE_BAD_VALUE,
                       "{%s} has %" PRId64 " for hop %" PRId64
                       "; a count must be at least 0, or -1 for all",
                       name, (*copy)[i], i % *hops);
  }
  return SURE_OK;
}

void sure_note_fault(sure_first_fault *shared, const sure_graph_fault *fault) {
  while (__atomic_test_and_set(&shared->locked, __ATOMIC_ACQUIRE))
    sched_yield();
  if (shared->first.kind == SURE_NO_FAULT || fault->item < shared->first.item)
    shared->first = *fault;
  __atomic_clear(&shared->locked, __ATOMIC_RELEASE);
}

sure_status sure_report_fault(sure_context *ctx, const sure_edge_type *type,
                              const sure_graph_fault *fault) {
  switch (fault->kind) {
  case SURE_NO_FAULT:
    return SURE_OK;
  case SURE_BAD_BOUNDARY:
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s}[%" PRId64 ":%" PRId64 "] is [%" PRId64 ", %" PRId64 "], and {%s} has "
                     "%" PRId64 " entries; its values must be sorted, and lie in [0, %" PRId64 "]",
                     type->rowptr.name, fault->value, fault->value + 2, fault->edge,
                     fault->other_edge, type->col.name, sure_length(&type->col),
                     sure_length(&type->col));
  case SURE_BAD_COLUMN:
    return sure_refuse_index(ctx, type->col.name, &type->col.view, &type->col_rule, fault->edge,
                             fault->value, 0);
  case SURE_BAD_ORDER:
    return sure_fail(ctx, SURE_BAD_VALUE,
                     "{%s} gives edge %" PRId64 " the time %" PRId64 ", but edge %" PRId64
                     " of that node the time %" PRId64 "; each node's edges must be sorted by time",
                     sure_times_of(type)->name, fault->edge, fault->value, fault->other_edge,
                     fault->other_value);
  case SURE_BAD_WEIGHT:
    return sure_fail(
        ctx, SURE_BAD_VALUE, "{%s}[%" PRId64 "] is %g; its values must be finite, and at least 0",
        type->weight.name, fault->edge, isnan(fault->weight) ? fabs(fault->weight) : fault->weight);
  default:
    return sure_fail(ctx, SURE_BAD_VALUE, "{%s} or {%s} changed while it was being read",
                     sure_times_of(type)->name, type->col.name);
  }
}
