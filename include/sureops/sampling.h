/* Farthest point sampling.
 *
 * Each cloud starts with one point, then repeatedly takes the point whose least squared distance
 * to those taken is greatest, the lowest row on a tie. So a cloud that runs out of distinct points
 * repeats its first row. Samples are rows of `src`, cloud by cloud, in the order taken.
 *
 * float16, bfloat16 and float32 compute in float32, the other dtypes in float64. No result depends
 * on the instruction set. Extreme coordinates are scaled as in neighbors.h. A cloud may have up to
 * 2^30 points. */
#ifndef SUREOPS_SAMPLING_H
#define SUREOPS_SAMPLING_H

#include "sureops/core.h"

/** Samples a fraction of each cloud: min(n, ceil(float32(n) * float32(ratio))) of its n points.
 *
 * @param src        [N, ...], real and finite. Further axes are a point's coordinates.
 * @param batch      [N], sorted whole numbers of any real dtype, or bool: each row's cloud.
 *                   NULL for one cloud.
 * @param ptr        [B + 1] boundaries from 0 to N, which override `batch`; or NULL.
 * @param batch_size B, or NULL for the greatest entry of `batch` + 1.
 * @param ratio      One value in (0, 1], or one for each of the B clouds.
 * @param draws      [B], float64, in [0, 1): cloud b starts at its point floor(draws[b] * n).
 *                   NULL starts each at its first.
 * @param out        [samples], int64.
 */
SURE_API sure_status sure_fps(sure_context *ctx, const sure_tensor *src, const sure_tensor *batch,
                              const sure_host_tensor *ptr, const int64_t *batch_size,
                              const double ratio[], int64_t ratio_count,
                              const sure_host_tensor *draws, sure_tensor *out);

/** Takes a given number of samples from each cloud. The other parameters are as for sure_fps().
 *
 * @param count    One value for all clouds, or one for each. It may be 0, or more than a cloud
 *                 has, but an empty cloud can give no samples.
 * @param as_int32 Whether `out` is int32 instead of int64.
 * @param out      [sum of the clouds' counts].
 */
SURE_API sure_status sure_fps_by_count(sure_context *ctx, const sure_tensor *src,
                                       const sure_host_tensor *ptr, const int64_t count[],
                                       int64_t count_count, const sure_host_tensor *draws,
                                       bool as_int32, sure_tensor *out);

/** Samples each cloud of a batch into a row of fixed length.
 *
 * @param points       [B, n, d], floats. With `lengths` it may also be [rows, d], for clouds that
 *                     follow each other.
 * @param lengths      [B], int32 or int64: the points of each cloud. Those beyond may hold
 *                     anything. NULL for n.
 * @param count        One value for all clouds, or one for each. K is the greatest.
 * @param draws        [B], float64, on the device of `points`: cloud b starts at its point
 *                     floor(draws[b] * length), or the nearest that it has. NULL for its first.
 * @param repeat       Whether a cloud gives more samples than its length, as in
 *                     sure_fps_by_count(). An empty cloud is then refused.
 * @param skip_origin  The rule of PointNet++: start at the first point, whatever `draws` says, and
 *                     then never take one whose squared norm is at most 1e-3. A cloud that runs out
 *                     repeats the first point that it may take, or else its first.
 * @param batch_wide   Whether `out` holds rows of the whole batch instead.
 * @param out          [B, K], int64, or int32 with `int32`: positions within each cloud, then -1.
 */
SURE_API sure_status sure_fps_points(sure_context *ctx, const sure_tensor *points,
                                     const sure_host_tensor *lengths, const int64_t count[],
                                     int64_t count_count, const sure_tensor *draws, bool repeat,
                                     bool skip_origin, bool batch_wide, bool int32,
                                     sure_tensor *out);

/** Samples clouds that are given by the distances between their points, from point 0 on.
 *
 * @param distances [B, n, n], floats: [b, i, j] is the distance from sample i to point j. Only the
 *                  samples' rows are read. They may hold anything, and a NaN counts as infinite.
 * @param count     At least 0. It may exceed n, unless that is 0.
 * @param out       [B, count], int64, or int32 with `int32`.
 */
SURE_API sure_status sure_fps_distances(sure_context *ctx, const sure_tensor *distances,
                                        int64_t count, bool int32, sure_tensor *out);

#endif
