/* The steps of the approximate matching that the CPU and CUDA share. See matching.h. */
#ifndef SURE_OPS_MATCHING_FORMULAS_H
#define SURE_OPS_MATCHING_FORMULAS_H

#include "runtime/base.h"

enum { SURE_MATCH_LEVELS = 10 };

/* t in K = exp(-t d2). The last level has none. */
SURE_INLINE double sure_sharpness(int level) {
  return level < SURE_MATCH_LEVELS - 1 ? 16384.0 / (double)(1 << 2 * level) : 0;
}

/* The mass that each of `own` points starts with, against a cloud of `other`. */
SURE_INLINE double sure_first_mass(int64_t own, int64_t other) {
  return (double)sure_max(other / sure_max(own, 1), 1);
}

/* u, from L and K'R. */
SURE_INLINE double sure_supply_scale(double mass, double reach) { return mass / (reach + 1e-9); }

/* v, from R and s. */
SURE_INLINE double sure_demand_scale(double mass, double offered) {
  return mass < offered + 1e-9 ? mass * mass / (offered + 1e-9) : mass;
}

SURE_INLINE double sure_mass_left(double mass, double taken) {
  return mass > taken ? mass - taken : 0;
}

#endif
