/* Run-time CPU dispatch: detects the instruction sets once, and picks the best that was built,
 * or the one that SUREOPS_ISA names. */
#include "runtime/isa.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cpu.h"
#include "runtime/error.h"

static const char *const isa_names[SURE_ISA_COUNT] = {"baseline", "avx2", "avx512", "neon"};

/* Written once, then constant. */
static pthread_once_t detection = PTHREAD_ONCE_INIT;
static unsigned available;
static sure_isa_id default_isa;
static char requested[32];

static sure_isa_id find_available(const char *name) {
  sure_isa_id isa = SURE_ISA_BASELINE;
  while (isa < SURE_ISA_COUNT && !((available >> isa & 1) && strcmp(name, isa_names[isa]) == 0))
    isa++;
  return isa;
}

static void detect(void) {
  available = sure_cpu_isas() & SURE_BUILT_ISAS;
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
