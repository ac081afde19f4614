#include "trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "call.h"
#include "refill.h"
#include "runtime/context.h"

enum { NEVER = -1, MEMORY_PER_ELEMENT = 256, LEAST_MEMORY = 1 << 20, NS_PER_ELEMENT = 2000 };
enum { REFILL_MOMENTS = 6 };

typedef struct {
  call call;
  sure_context *ctx;
  tally *count;
  int fill_byte;
  int64_t live, allocations, failing_allocation;
  int64_t polls, stopping_poll, deadline, process_deadline;
  bool stopped;
  const refill *refill; /* Or NULL. */
  const char *refilled;
  int64_t callbacks, refill_from, refill_until;
  sure_tensor expected[SURE_MAX_PARAMETERS]; /* The results of the first call. */
  sure_tensor before[SURE_MAX_PARAMETERS];   /* The result structs, as they were passed. */
} trial;

static _Thread_local const trial *current;

void describe_trial(void) {
  if (!current)
    return;
  (void)fprintf(stderr, "%s, %d threads, failing allocation %d, stopping poll %d, message \"%s\"\n",
                sure_isa(current->ctx), current->ctx->threads, (int)current->failing_allocation,
                (int)current->stopping_poll, sure_message(current->ctx));
  if (current->refill)
    (void)fprintf(stderr, "%s is refilled from callback %d (-1: by a thread) until %d\n",
                  current->refilled, (int)current->refill_from, (int)current->refill_until);
  describe(&current->call);
  current = NULL;
}

static void require(bool condition, const char *broken_promise) {
  if (condition)
    return;
  (void)fprintf(stderr, "BROKEN PROMISE: %s\n", broken_promise);
  describe_trial();
  abort();
}

/* Time on the processor, so that a busy machine changes little. */
static int64_t processor_ns(clockid_t whose) {
  struct timespec now;
  clock_gettime(whose, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Makes the library ask at its next chance, instead of in 50 ms. */
static void hasten_poll(const trial *t) { t->ctx->next_poll = 1; }

static void on_callback(trial *t) {
  hasten_poll(t);
  if (t->refill && (t->callbacks == t->refill_from || t->callbacks == t->refill_until))
    apply_refill(t->refill, t->callbacks == t->refill_from);
  t->callbacks++;
}

static bool stop(void *user) {
  trial *t = user;
  on_callback(t);
  t->stopped |= t->polls++ == t->stopping_poll ||
                processor_ns(CLOCK_THREAD_CPUTIME_ID) > t->deadline ||
                processor_ns(CLOCK_PROCESS_CPUTIME_ID) > t->process_deadline;
  return t->stopped;
}

static void *allocate(void *user, sure_device device, size_t bytes) {
  (void)device;
  trial *t = user;
  on_callback(t);
  void *memory;
  if (t->allocations++ == t->failing_allocation)
    return NULL;
  require(posix_memalign(&memory, SURE_CACHE_LINE, bytes) == 0, "the memory limit was passed");
  t->live++;
  return memset(memory, t->fill_byte, bytes);
}

static void release(void *user, sure_device device, void *memory) {
  (void)device;
  ((trial *)user)->live--;
  free(memory);
}

/* This is a large part of a trial's time, so it keeps four sums going, and is not instrumented. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static uint64_t
checksum(const block *b) {
  uint64_t sums[4] = {0}, words[4];
  size_t at = 0;
  for (; at + sizeof words <= b->bytes; at += sizeof words) {
    memcpy(words, b->start + at, sizeof words);
    for (int i = 0; i < 4; i++)
      sums[i] = (sums[i] ^ sums[i] >> 29 ^ words[i]) * 0x9E3779B97F4A7C15U;
  }
  uint64_t sum = sums[0] + 3 * sums[1] + 5 * sums[2] + 7 * sums[3];
  for (; at < b->bytes; at++)
    sum = sum * 257 + (unsigned char)b->start[at];
  return sum;
}

static sure_tensor *result_at(const trial *t, int i) {
  const sure_binding *binding = t->call.binding;
  const bool is_result = i < binding->parameter_count && binding->parameters[i].kind == SURE_OUTPUT;
  return is_result ? t->call.values[i].pointer : NULL;
}

static bool is_nan(const char *at, sure_dtype dtype) {
  uint64_t bits = 0;
  memcpy(&bits, at, (size_t)sure_dtype_size(dtype));
  switch (dtype) {
  case SURE_F16:
    return (bits & 0x7FFF) > 0x7C00;
  case SURE_BF16:
    return (bits & 0x7FFF) > 0x7F80;
  case SURE_F32:
    return (bits & INT32_MAX) > 0x7F800000;
  default:
    return dtype == SURE_F64 && (bits & INT64_MAX) > 0x7FF0000000000000;
  }
}

/* Another layout may add floats in another order, so those need only have been written. */
static void compare(const sure_tensor *result, const sure_tensor *expected, bool same_layout) {
  require(sure_has_shape(result, expected->ndim, expected->shape), "a result changed its shape");
  if (sure_numel(result) == 0)
    return;
  const sure_dtype dtype = result->dtype;
  const bool is_complex = sure_dtype_in(dtype, SURE_COMPLEX);
  const sure_dtype part = !is_complex ? dtype : dtype == SURE_C64 ? SURE_F32 : SURE_F64;
  const bool exact = same_layout || !sure_dtype_in(part, SURE_FLOATS);
  const size_t size = (size_t)sure_dtype_size(part);
  char unwritten[sizeof(double)];
  memset(unwritten, UNWRITTEN, sizeof unwritten);
  cursor a = {.at = result->data}, b = {.at = expected->data};
  do {
    for (size_t at = 0; at <= is_complex * size; at += size) {
      if (!memcmp(a.at + at, b.at + at, size) ||
          (is_nan(a.at + at, part) && is_nan(b.at + at, part)))
        continue;
      require(memcmp(a.at + at, unwritten, size) != 0, "an element of a result was not written");
      require(!exact, same_layout ? "a result depends on the thread count or on stale memory"
                                  : "a result depends on its layout");
    }
  } while (advance(&a, result) && advance(&b, expected));
}

static void erase(const sure_tensor *result) {
  if (sure_numel(result) == 0)
    return;
  cursor c = {.at = result->data};
  do
    memset(c.at, UNWRITTEN, (size_t)sure_dtype_size(result->dtype));
  while (advance(&c, result));
}

static sure_status call_while_refilling(trial *t) {
  const bool racing = t->refill_from == NEVER;
  refiller other;
  if (racing)
    start_refiller(&other, t->refill);
  const sure_status status = t->call.binding->call(t->ctx, t->call.values);
  if (racing)
    stop_refiller(&other);
  apply_refill(t->refill, 0);
  return status;
}

static sure_status make_call(trial *t) {
  arena *memory = t->call.memory;
  for (int b = 0; b < memory->count; b++)
    memory->blocks[b].checksum = checksum(&memory->blocks[b]);
  for (int i = 0; i < SURE_MAX_PARAMETERS; i++)
    if (result_at(t, i))
      t->before[i] = *result_at(t, i);
  t->allocations = t->polls = t->callbacks = 0;
  t->stopped = false;
  t->deadline = processor_ns(CLOCK_THREAD_CPUTIME_ID) + 3000000 + t->call.room * NS_PER_ELEMENT;
  /* A caller that only waits for its workers may never reach that, if they have to share cores. */
  t->process_deadline = processor_ns(CLOCK_PROCESS_CPUTIME_ID) + 2000000000;

  const sure_status status =
      t->refill ? call_while_refilling(t) : t->call.binding->call(t->ctx, t->call.values);

  const char *message = sure_message(t->ctx);
  require((status == SURE_OK) == (*message == '\0'), "a failure, and only that, has a message");
  require(!strpbrk(message, "{}"), "a message has a name in braces");
  require(t->stopped == (status == SURE_CANCELLED), "a request to stop went unreported");
  const bool starved = t->failing_allocation != NEVER && t->allocations > t->failing_allocation;
  require(starved == (status == SURE_NO_MEMORY), "a failed allocation went unreported");
  t->count->starved += starved;
  t->count->cancelled += t->stopped;
  return status;
}

/* A spoilt result may lie anywhere, so the block that it starts in is not checked. */
static void excuse(arena *memory, const sure_tensor *result) {
  for (block *b = memory->blocks; b < memory->blocks + memory->count; b++)
    if ((uintptr_t)result->data - (uintptr_t)b->start < b->bytes)
      b->checksum = checksum(b);
}

/* Backward passes fill one gradient after another, each with working memory of its own. */
static bool may_have_written(const trial *t, sure_status status) {
  return status == SURE_OK || status == SURE_CANCELLED ||
         (strstr(t->call.binding->name, "_backward") &&
          strstr(sure_message(t->ctx), "working memory"));
}

/* Undoes what the call was allowed to do. Then no byte may differ from before. */
static void undo_call(trial *t, sure_status status, bool keep_results) {
  const bool wrote = may_have_written(t, status);
  arena *memory = t->call.memory;
  for (int i = 0; i < SURE_MAX_PARAMETERS; i++) {
    sure_tensor *result = result_at(t, i);
    if (result && t->before[i].dtype == SURE_NO_DTYPE) {
      if (status == SURE_OK && keep_results)
        t->expected[i] = *result;
      else if (status == SURE_OK)
        sure_free(t->ctx, result);
      else
        require(result->dtype == SURE_NO_DTYPE, "a failed call left a result");
      *result = t->before[i];
    } else if (result && !t->call.spoilt[i] && wrote) {
      erase(result);
    }
  }
  for (int i = 0; i < SURE_MAX_PARAMETERS; i++)
    if (result_at(t, i) && t->call.spoilt[i] && wrote)
      excuse(memory, result_at(t, i));
  for (int b = 0; b < memory->count; b++)
    require(memory->blocks[b].checksum == checksum(&memory->blocks[b]),
            wrote ? "a call wrote outside its results"
                  : "a refused call changed an input or a result");
}

static void call_and_undo(trial *t) {
  const int64_t live = t->live;
  undo_call(t, make_call(t), false);
  require(t->live == live, "a call leaked memory");
}

static void call_and_compare(trial *t, bool same_layout) {
  const sure_status status = make_call(t);
  /* More threads, or a strided result, may need more memory. */
  require(status == SURE_OK || status == SURE_CANCELLED || status == SURE_TOO_LARGE,
          "a call that succeeded once was refused");
  /* Its header lets either of two entries that name one place win. */
  const bool may_differ = strcmp(t->call.binding->name, "place_winners") == 0;
  for (int i = 0; status == SURE_OK && !may_differ && i < SURE_MAX_PARAMETERS; i++)
    if (result_at(t, i))
      compare(result_at(t, i), &t->expected[i], same_layout);
  undo_call(t, status, false);
}

static void give_results(trial *t) {
  for (int i = 0; i < SURE_MAX_PARAMETERS; i++) {
    const sure_tensor *like = &t->expected[i];
    if (result_at(t, i) && !one_in(t->call.dice, 8))
      t->call.values[i].pointer = new_tensor(t->call.memory, t->call.dice, like->dtype, like->ndim,
                                             like->shape, NO_OVERLAPS, SURE_MAX_ELEMENTS / 8);
  }
}

static void starve_and_stop(trial *t) {
  const int64_t allocations = t->allocations, polls = t->polls;
  const bool each = t->call.room < 1024;
  for (int64_t i = each ? 0 : roll(t->call.dice, allocations); i < sure_min(allocations, 64); i++) {
    t->failing_allocation = i;
    call_and_undo(t);
    if (!each)
      break;
  }
  t->failing_allocation = NEVER;
  t->stopping_poll = roll(t->call.dice, sure_min(polls, 256));
  call_and_undo(t);
  t->stopping_poll = NEVER;
}

static void vary_successful_call(trial *t) {
  dice *d = t->call.dice;
  t->fill_byte = UNWRITTEN;
  sure_set_threads(t->ctx, 1 + (t->ctx->threads + (int)roll(d, 3)) % 4);
  call_and_compare(t, true);
  if (!one_in(d, 4)) {
    give_results(t);
    call_and_compare(t, false);
  }
  if (one_in(d, 3))
    starve_and_stop(t);
  spoil_argument(&t->call);
  call_and_undo(t);
}

static bool has_plain_results(const trial *t) {
  for (int i = 0; i < SURE_MAX_PARAMETERS; i++)
    if (result_at(t, i) && t->call.spoilt[i])
      return false;
  return true;
}

static void begin_trial(trial *t, sure_context *ctx, tally *count) {
  t->ctx = ctx;
  t->count = count;
  t->fill_byte = 0xFF;
  t->failing_allocation = t->stopping_poll = NEVER;
  t->call.memory->count = 0;
  sure_set_threads(ctx, 1 + (int)roll(t->call.dice, 4));
  sure_set_memory_limit(ctx, LEAST_MEMORY + t->call.room * MEMORY_PER_ELEMENT);
  sure_set_allocator(ctx, &(sure_allocator){.allocate = allocate, .release = release, .user = t});
  sure_set_poll(ctx, stop, t);
  draw_arguments(&t->call);
}

static bool first_call_succeeds(trial *t) {
  current = t;
  const sure_status status = make_call(t);
  undo_call(t, status, true);
  t->count->trials++;
  t->count->succeeded += status == SURE_OK;
  return status == SURE_OK;
}

static void end_trial(trial *t) {
  for (int i = 0; i < SURE_MAX_PARAMETERS; i++)
    sure_free(t->ctx, &t->expected[i]);
  require(t->live == 0, "a call leaked memory");
  current = NULL;
  sure_set_allocator(t->ctx, NULL);
  sure_set_poll(t->ctx, NULL, NULL);
  release_all(t->call.memory);
}

void run_trial(sure_context *ctx, const sure_binding *binding, dice *d, int64_t room,
               tally *count) {
  arena memory;
  trial t = {.call = {.binding = binding, .dice = d, .memory = &memory, .room = room}};
  begin_trial(&t, ctx, count);
  for (int mistakes = PICK(d, int, 0, 0, 0, 0, 0, 1, 1, 3); mistakes > 0; mistakes--)
    spoil_argument(&t.call);
  if (first_call_succeeds(&t) && has_plain_results(&t))
    vary_successful_call(&t);
  end_trial(&t);
}

/* The library picks its threaded strategies, but the order of events is the same on every run. */
static void launch_no_threads(void *user, int threads, void (*work)(void *), void *arg) {
  (void)user, (void)threads;
  work(arg);
}

/* `callbacks` is how many the undisturbed call made. */
static void refill_input(trial *t, int i, bool bad, int64_t callbacks, bool racing) {
  dice *d = t->call.dice;
  refill plan;
  if (!plan_refill(&plan, &t->call, i, bad))
    return;
  t->refill = &plan;
  t->refilled = t->call.binding->parameters[i].name;
  const int64_t moments = sure_min(callbacks, REFILL_MOMENTS);
  for (int64_t moment = 0; moment < moments; moment++) {
    t->refill_from = moment * callbacks / moments + roll(d, callbacks / moments);
    t->refill_until = one_in(d, 3) ? t->refill_from + 1 + roll(d, 3) : NEVER;
    call_and_undo(t);
  }
  t->refill_from = t->refill_until = NEVER;
  if (racing)
    call_and_undo(t);
  t->refill = NULL;
}

void run_refill_trial(sure_context *ctx, const sure_binding *binding, dice *d, int64_t room,
                      bool racing, tally *count) {
  arena memory;
  trial t = {.call = {.binding = binding, .dice = d, .memory = &memory, .room = room}};
  begin_trial(&t, ctx, count);
  sure_set_launcher(ctx, launch_no_threads, NULL);
  const bool valid = first_call_succeeds(&t);
  const int64_t callbacks = t.callbacks;
  for (int i = 0; valid && i < binding->parameter_count; i++)
    for (int bad = 0; bad < 2; bad++)
      refill_input(&t, i, bad, callbacks, racing);
  sure_set_launcher(ctx, NULL, NULL);
  end_trial(&t);
}
