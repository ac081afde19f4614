/* Matchings between the clouds of two batches, and their costs: the Earth Mover's distance.
 *
 * `x` is [B, n, d] and `y` is [B, m, d], of finite floats. They compute in float64 if either is,
 * else in float32, and float results have that dtype unless noted. `d2` is the sum of the squared
 * differences. Lengths are NULL, or [B] of int32 or int64: only so many points of each cloud count,
 * and the others may hold anything. The clouds of a pair are both empty, or neither. A cloud has
 * fewer than 2^30 points. */
#ifndef SUREOPS_MATCHING_H
#define SUREOPS_MATCHING_H

#include "sureops/core.h"

/** The approximate transport plan of Fan, Su and Guibas (2017).
 *
 * Each point of `x` starts with the mass L = max(m / n, 1), and each of `y` with R = max(n / m, 1),
 * both rounded down. For t = 4^7, 4^6, ..., 4^-1 and 0, with K = exp(-t d2) of shape [m, n]:
 *
 *     u = L / (K'R + 1e-9);   s = R * Ku;   v = R * min(R / (s + 1e-9), 1)
 *     match += v u' * K;      L = max(L - u * K'v, 0);   R = max(R - s, 0)
 *
 * @param match [B, m, n]: the mass that goes from x[b, i] to y[b, j] is at [b, j, i].
 */
SURE_API sure_status sure_approximate_match(sure_context *ctx, const sure_tensor *x,
                                            const sure_tensor *y, const sure_host_tensor *lengths_x,
                                            const sure_host_tensor *lengths_y, sure_tensor *match);

/** cost[b] = the sum of match[b, j, i] * d2(x[b, i], y[b, j]). `match` may have any float dtype. */
SURE_API sure_status sure_match_cost(sure_context *ctx, const sure_tensor *x, const sure_tensor *y,
                                     const sure_tensor *match, const sure_host_tensor *lengths_x,
                                     const sure_host_tensor *lengths_y, sure_tensor *cost);

/** Its gradients for a constant `match`, in the dtypes of `x` and `y`. `grad` is [B]. */
SURE_API sure_status sure_match_cost_backward(sure_context *ctx, const sure_tensor *grad,
                                              const sure_tensor *x, const sure_tensor *y,
                                              const sure_tensor *match,
                                              const sure_host_tensor *lengths_x,
                                              const sure_host_tensor *lengths_y,
                                              sure_tensor *grad_x, sure_tensor *grad_y);

/** Assigns each point of `x` a partner in `y`, for n = m, by Bertsekas' auction.
 *
 * Prices start at 0. In each round, every unassigned point bids for the partner with the least
 * sqrt(d2) + price, and offers its lead over the second best plus `eps`. The highest offer evicts
 * the owner, and raises the price by that much. Ties go to the lowest index. In the last round each
 * bidder gets its choice and nobody is evicted, so partners may then be shared.
 *
 * @param eps        Finite, and at least 0. If every point is assigned before the last round, the
 *                   sum of the distances is within n * eps of the least.
 * @param iterations The number of rounds, from 1 to 2^31 - 1.
 * @param distance   [B, n]: d2 to the partner, or 0 for padding.
 * @param assignment [B, n], int64, or int32 with `int32`: the partner, or -1 for padding.
 */
SURE_API sure_status sure_auction_match(sure_context *ctx, const sure_tensor *x,
                                        const sure_tensor *y, const sure_host_tensor *lengths,
                                        double eps, int64_t iterations, bool int32,
                                        sure_tensor *distance, sure_tensor *assignment);

/** mean[b] = the sum of distance[b] / max(lengths[b], 1), which is half of a Chamfer distance.
 *
 * @param distance [B, n], floats, with zeros as padding.
 */
SURE_API sure_status sure_mean_distance(sure_context *ctx, const sure_tensor *distance,
                                        const sure_host_tensor *lengths, sure_tensor *mean);

#endif
