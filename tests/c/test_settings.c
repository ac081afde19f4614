/* The functions of core.h that are not operators. */
#include <string.h>

#include "harness.h"

static sure_status sum_rows(sure_context *ctx, const sure_tensor *src, sure_tensor *out) {
  const int32_t slot = 0;
  const sure_tensor index = sure_view(&slot, SURE_I32, SHAPE(1));
  return sure_reduce_slots(ctx, src, &index, SURE_SLOTS_SCATTER, 0, NULL, SURE_REDUCE_SUM, NULL,
                           out, NULL);
}

TEST(a_null_context_is_harmless) {
  sure_set_threads(NULL, 2);
  sure_set_memory_limit(NULL, 1);
  sure_set_huge_pages(NULL, false);
  sure_set_caller(NULL, "nobody");
  sure_set_allocator(NULL, NULL);
  sure_set_launcher(NULL, NULL, NULL);
  sure_set_poll(NULL, NULL, NULL);
  sure_set_stream(NULL, NULL);
  sure_set_faults(NULL, SURE_FAULTS_DEFERRED);
  sure_set_deterministic(NULL, true);
  sure_set_multiplier(NULL, NULL, NULL);
  sure_free(NULL, &(sure_tensor){0});
  sure_free(ctx, NULL);
  sure_context_destroy(NULL);
  CHECK(sure_set_isa(NULL, NULL) == SURE_BAD_VALUE && !sure_isa(NULL));
  const sure_value nothing[SURE_MAX_PARAMETERS] = {{0}};
  for (int i = 0; i < sure_binding_count; i++) {
    CHECK(sure_bindings[i].call(NULL, nothing) == SURE_BAD_VALUE);
    CHECK(sure_bindings[i].call(ctx, nothing) != SURE_OK && *sure_message(ctx));
  }
}

TEST(settings_for_a_gpu_do_not_disturb_the_cpu) {
  sure_set_stream(ctx, NULL);
  sure_set_faults(ctx, SURE_FAULTS_SYNC);
  sure_set_deterministic(ctx, true);
  sure_set_multiplier(ctx, NULL, NULL);
  sure_tensor out = {0};
  CHECK_OK(sum_rows(ctx, TENSOR(SURE_F32, SHAPE(2), 1, 2), &out));
  CHECK_VALUES(&out, 0, 3);
  const sure_device cpu = {SURE_CPU, 0}, absent = {SURE_CUDA, 1 << 20};
  CHECK(!sure_why_unusable(cpu) && sure_check_faults(ctx, cpu) == SURE_OK);
  CHECK(sure_why_unusable(absent) && sure_check_faults(ctx, absent) == SURE_UNSUPPORTED);
}

TEST(the_default_instruction_set_can_be_restored) {
  sure_context *fresh = sure_context_create();
  CHECK(sure_set_isa(ctx, NULL) == SURE_OK && strcmp(sure_isa(ctx), sure_isa(fresh)) == 0);
  CHECK(!sure_available_isa(-1) && !sure_available_isa(99));
  sure_context_destroy(fresh);
}

TEST(a_view_without_a_shape_is_refused) {
  const float value = 1;
  const sure_tensor src = sure_view(&value, SURE_F32, 1, NULL);
  sure_tensor out = {0};
  CHECK_REFUSED(sum_rows(ctx, &src, &out), SURE_BAD_SHAPE, "src");
}

static bool lend_memory(void *user, sure_tensor *result) {
  result->data = user;
  return user != NULL;
}

TEST(the_host_may_own_results) {
  if (mirrored())
    return;
  const sure_tensor *src = TENSOR(SURE_F32, SHAPE(2), 1, 2);
  float memory = 0;
  sure_tensor out = {0};
  sure_set_allocator(ctx, &(sure_allocator){.new_result = lend_memory});
  CHECK_REFUSED(sum_rows(ctx, src, &out), SURE_NO_MEMORY, "4 bytes for out");
  sure_set_allocator(ctx, &(sure_allocator){.new_result = lend_memory, .user = &memory});
  CHECK(sum_rows(ctx, src, &out) == SURE_OK && out.data == &memory);
  sure_free(ctx, &out);
  CHECK(memory == 3 && !out.data);
}
