/* Which instruction sets can run. A hypervisor may hide any single feature, so none is inferred
 * from another. */
#include "runtime/cpu.h"

#ifdef __x86_64__

#include <cpuid.h>

/* The registers that the operating system saves, as bits of XCR0. */
enum { YMM_STATE = 0x06, ZMM_STATE = 0xE0 };

const sure_cpu_feature sure_cpu_features[] = {
    {"SSE3", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_SSE3},
    {"SSSE3", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_SSSE3},
    {"SSE4_1", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_SSE4_1},
    {"SSE4_2", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_SSE4_2},
    {"CRC32", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_SSE4_2},
    {"POPCNT", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_POPCNT},
    {"XSAVE", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_XSAVE},
    {"AVX", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_AVX},
    {"FMA", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_FMA},
    {"F16C", SURE_ISA_AVX2, SURE_LEAF1_ECX, bit_F16C},
    {"AVX2", SURE_ISA_AVX2, SURE_LEAF7_EBX, bit_AVX2},
    {"BMI", SURE_ISA_AVX2, SURE_LEAF7_EBX, bit_BMI},
    {"BMI2", SURE_ISA_AVX2, SURE_LEAF7_EBX, bit_BMI2},
    {"YMM state", SURE_ISA_AVX2, SURE_XCR0, YMM_STATE},
    {"AVX512F", SURE_ISA_AVX512, SURE_LEAF7_EBX, bit_AVX512F},
    {"AVX512VL", SURE_ISA_AVX512, SURE_LEAF7_EBX, bit_AVX512VL},
    {"AVX512BW", SURE_ISA_AVX512, SURE_LEAF7_EBX, bit_AVX512BW},
    {"AVX512DQ", SURE_ISA_AVX512, SURE_LEAF7_EBX, bit_AVX512DQ},
    {"ZMM state", SURE_ISA_AVX512, SURE_XCR0, ZMM_STATE},
    {0},
};

unsigned sure_x86_isas(const uint32_t words[SURE_FEATURE_WORDS]) {
  unsigned set = 1U << SURE_ISA_BASELINE | 1U << SURE_ISA_AVX2 | 1U << SURE_ISA_AVX512;
  for (const sure_cpu_feature *feature = sure_cpu_features; feature->name; feature++)
    if ((words[feature->word] & feature->bits) != feature->bits)
      set &= (1U << feature->first) - 1;
  return set;
}

unsigned sure_cpu_isas(void) {
  uint32_t words[SURE_FEATURE_WORDS] = {0}, eax, ebx, ecx, edx;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx))
    words[SURE_LEAF1_ECX] = ecx;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
    words[SURE_LEAF7_EBX] = ebx;
  if (words[SURE_LEAF1_ECX] & bit_OSXSAVE)
    __asm__ volatile("xgetbv" : "=a"(words[SURE_XCR0]), "=d"(edx) : "c"(0));
#ifdef __APPLE__
  words[SURE_XCR0] |= ZMM_STATE; /* macOS turns it on at a thread's first use. */
#endif
  return sure_x86_isas(words);
}

#elif defined(__aarch64__)

unsigned sure_cpu_isas(void) { return 1U << SURE_ISA_BASELINE | 1U << SURE_ISA_NEON; }

#else

unsigned sure_cpu_isas(void) { return 1U << SURE_ISA_BASELINE; }

#endif
