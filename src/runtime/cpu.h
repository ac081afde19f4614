/* CPU feature detection. */
#ifndef SURE_RUNTIME_CPU_H
#define SURE_RUNTIME_CPU_H

#include "runtime/context.h"

/* The instruction sets that this CPU and its operating system can run, as bits by sure_isa_id. */
unsigned sure_cpu_isas(void);

#ifdef __x86_64__

/* The registers that report features: CPUID's leaves 1 and 7, and XCR0. */
enum { SURE_LEAF1_ECX, SURE_LEAF7_EBX, SURE_XCR0, SURE_FEATURE_WORDS };

typedef struct {
  const char *name;  /* As in the compiler's macro: "BMI" for __BMI__. */
  sure_isa_id first; /* This instruction set needs it, and so do the later ones. */
  int word;
  uint32_t bits;
} sure_cpu_feature;

/* Ends with a NULL name. tests/c/test_cpu.c compares it with what the compiler flags assume. */
extern const sure_cpu_feature sure_cpu_features[];

unsigned sure_x86_isas(const uint32_t words[SURE_FEATURE_WORDS]);

#endif
#endif
