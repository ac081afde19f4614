/* Run-time CPU dispatch: detects the instruction sets once, and picks the best that was built,
 * or the one that SUREOPS_ISA names. */
#include "runtime/isa.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

static const char *const isa_names[SURE_ISA_COUNT] = {"baseline", "avx2", "avx512", "neon"};

/* Written once, then constant. */
static pthread_once_t detection = PTHREAD_ONCE_INIT;
static unsigned available;
static sure_isa_id default_isa;
static char requested[32];

static unsigned supported_by_cpu(void) {
  unsigned set = 1U << SURE_ISA_BASELINE;
#ifdef __x86_64__
  unsigned eax, ebx, ecx, edx;
  __builtin_cpu_init();
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_F16C) ||
      !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return set;
  set |= 1U << SURE_ISA_AVX2;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
    set |= 1U << SURE_ISA_AVX512;
#elif defined(__aarch64__)
  set |= 1U << SURE_ISA_NEON;
#endif
  return set;
}

static sure_isa_id find_available(const char *name) {
  sure_isa_id isa = SURE_ISA_BASELINE;
  while (isa < SURE_ISA_COUNT && !((available >> isa & 1) && strcmp(name, isa_names[isa]) == 0))
    isa++;
  return isa;
}

static void detect(void) {
  available = supported_by_cpu() & SURE_BUILT_ISAS;
  const char *name = getenv("SUREOPS_ISA");
  if (name && *name) {
    strncpy(requested, name, sizeof requested - 1);
    default_isa = find_available(name);
  } else {
    default_isa = available ? (sure_isa_id)(31 - __builtin_clz(available)) : SURE_ISA_COUNT;
  }
}

sure_isa_id sure_default_isa(void) {
  pthread_once(&detection, detect);
  return default_isa;
}

const char *sure_available_isa(int i) {
  pthread_once(&detection, detect);
  for (int isa = 0; i >= 0 && isa < SURE_ISA_COUNT; isa++)
    if ((available >> isa & 1) && i-- == 0)
      return isa_names[isa];
  return NULL;
}

static sure_status refuse_isa(sure_context *ctx, const char *source, const char *name) {
  sure_text choices = {""};
  for (int i = 0; sure_available_isa(i); i++) {
    strncat(choices.text, i ? ", " : "", 3);
    strncat(choices.text, sure_available_isa(i), 16);
  }
  return sure_fail(ctx, SURE_UNSUPPORTED, "%s is '%s', but this build and machine can run only: %s",
                   source, name, choices.text);
}

sure_status sure_check_isa(sure_context *ctx) {
  return ctx->isa == SURE_ISA_COUNT ? refuse_isa(ctx, "SUREOPS_ISA", requested) : SURE_OK;
}

sure_status sure_set_isa(sure_context *ctx, const char *name) {
  if (!ctx)
    return SURE_BAD_VALUE;
  ctx->operator_name = "set_isa";
  ctx->message[0] = '\0';
  if (name && find_available(name) == SURE_ISA_COUNT)
    return refuse_isa(ctx, "the instruction set", name);
  ctx->isa = name ? find_available(name) : sure_default_isa();
  return SURE_OK;
}

const char *sure_isa(const sure_context *ctx) {
  return ctx && ctx->isa < SURE_ISA_COUNT ? isa_names[ctx->isa] : NULL;
}
