/* CPU detection against the compiler flags. */
#include <stdio.h>
#include <string.h>

#include "harness.h"
#include "runtime/cpu.h"

TEST(whatever_is_available_was_detected) { CHECK(sure_cpu_isas() >> ctx->isa & 1); }

#ifdef __x86_64__

static unsigned isas_without(const sure_cpu_feature *feature) {
  uint32_t words[SURE_FEATURE_WORDS];
  memset(words, 0xFF, sizeof words);
  words[feature->word] &= ~feature->bits;
  return sure_x86_isas(words);
}

TEST(every_feature_that_the_flags_assume_is_checked) {
  /* The macros that each instruction set's flags turn on, as the compiler listed them. */
  static const struct {
    sure_isa_id isa;
    const char *name;
  } assumed[] = {
#include "assumed_features.inc"
  };
  CHECK(SURE_COUNT_OF(assumed) > 20);
  for (int i = 0; i < SURE_COUNT_OF(assumed); i++) {
    const sure_cpu_feature *feature = sure_cpu_features;
    while (feature->name && strcmp(feature->name, assumed[i].name) != 0)
      feature++;
    if (!feature->name)
      printf("src/runtime/cpu.c does not check %s\n", assumed[i].name);
    CHECK(feature->name && !(isas_without(feature) >> assumed[i].isa & 1));
  }
}

TEST(a_missing_feature_costs_only_the_instruction_sets_that_need_it) {
  const unsigned baseline = 1U << SURE_ISA_BASELINE, avx2 = baseline | 1U << SURE_ISA_AVX2;
  for (const sure_cpu_feature *feature = sure_cpu_features; feature->name; feature++)
    CHECK(isas_without(feature) == (feature->first == SURE_ISA_AVX2 ? baseline : avx2));
}

TEST(the_compilers_own_detection_agrees) {
  if (!__builtin_cpu_supports("sse2")) /* Zig's runtime detects nothing. */
    return;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
  CHECK((sure_cpu_isas() >> SURE_ISA_AVX2 & 1) == avx2);
  CHECK((sure_cpu_isas() >> SURE_ISA_AVX512 & 1) == (avx2 && avx512));
}

#endif
