/* The strategy "by lanes" of points.c, for a vector type VEC of LANES elements. OP(name) is a
 * function of that type, and BY(name) one that this file defines. */

/* Reads `columns` of `rows` rows, and leaves a vector for each column. The rest is zeros. */
SURE_INLINE void BY(load_square)(VEC *square, const sure_real *from, int64_t stride, int64_t rows,
                                 int64_t columns) {
  SURE_UNROLL for (int r = 0; r < LANES; r++) {
    square[r] = r >= rows          ? (VEC){0}
                : columns == LANES ? OP(load_real)(from + r * stride)
                                   : OP(load_real_n)(from + r * stride, columns);
  }
  OP(transpose)(square);
}

SURE_INLINE void BY(store_square)(sure_real *to, int64_t stride, VEC *square, int64_t rows,
                                  int64_t columns) {
  OP(transpose)(square);
  SURE_UNROLL for (int r = 0; r < LANES; r++) {
    if (r < rows && columns == LANES)
      OP(store_real)(to + r * stride, square[r]);
    else if (r < rows)
      OP(store_real_n)(to + r * stride, square[r], columns);
  }
}

/* The same out of line, for tables and ragged ends. */
static __attribute__((noinline)) void
BY(read_square)(VEC *to, const sure_real *from, int64_t stride, int64_t rows, int64_t columns) {
  VEC square[LANES];
  BY(load_square)(square, from, stride, rows, columns);
  memcpy(to, square, sizeof square);
}

static __attribute__((noinline)) void
BY(write_square)(sure_real *to, int64_t stride, const VEC *from, int64_t rows, int64_t columns) {
  VEC square[LANES];
  memcpy(square, from, sizeof square);
  BY(store_square)(to, stride, square, rows, columns);
}

static void BY(gather_queries)(const sure_point_gather *p, channel_group group, const VEC *table,
                               int64_t i, int64_t end) {
  const int64_t stride = p->queries, k = p->k;
  sure_real *to = (sure_real *)p->to + group.first * stride;
  for (; !group.weight && i + LANES <= end; i += LANES) {
    VEC square[LANES];
    SURE_UNROLL for (int q = 0; q < LANES; q++) square[q] = table[group.index[i + q]];
    BY(store_square)(to + i, stride, square, group.count, LANES);
  }
  for (; i < end; i += LANES) {
    const int64_t count = sure_min(LANES, end - i);
    VEC square[LANES];
    for (int64_t q = 0; q < LANES; q++) {
      const int64_t e = (i + sure_min(q, count - 1)) * k;
      VEC sum = table[group.index[e]];
      if (group.weight)
        sum *= group.weight[e];
      for (int64_t s = 1; group.weight && s < k; s++)
        sum += table[group.index[e + s]] * group.weight[e + s];
      square[q] = sum;
    }
    BY(write_square)(to + i, stride, square, group.count, count);
  }
}

static void BY(gather)(const void *arg, int64_t begin, int64_t end, int worker) {
  const gather_job *job = arg;
  const sure_point_gather *p = &job->p;
  VEC *table = (VEC *)job->tables + worker * job->rows;
  for (int64_t item = begin; item < end; item++) {
    const channel_group group = group_at(job, item / job->blocks);
    const sure_real *from = (const sure_real *)p->from + group.first * p->points;
    const int64_t first = item % job->blocks * sure_ceil_div(p->queries, job->blocks);
    for (int64_t j = 0; (item == begin || first == 0) && j < p->points; j += LANES)
      BY(read_square)(table + j, from + j, p->points, group.count, sure_min(LANES, p->points - j));
    const int64_t stop = sure_min(first + sure_ceil_div(p->queries, job->blocks), p->queries);
    const int64_t step = sure_round_up(sure_ceil_div(QUERY_BLOCK, p->k), LANES);
    for (int64_t i = first; i < stop; i += step) {
      if (i > first && sure_cancelled(job->ctx, worker))
        return;
      BY(gather_queries)(p, group, table, i, sure_min(i + step, stop));
    }
  }
}

static void BY(scatter_queries)(const sure_point_gather *p, channel_group group, VEC *sums,
                                int64_t i, int64_t end) {
  const int64_t stride = p->queries, k = p->k;
  const sure_real *from = (const sure_real *)p->from + group.first * stride;
  for (; !group.weight && i + LANES <= end; i += LANES) {
    VEC square[LANES];
    BY(load_square)(square, from + i, stride, group.count, LANES);
    SURE_UNROLL for (int q = 0; q < LANES; q++) sums[group.index[i + q]] += square[q];
  }
  for (; i < end; i += LANES) {
    const int64_t count = sure_min(LANES, end - i);
    VEC square[LANES];
    BY(read_square)(square, from + i, stride, group.count, count);
    for (int64_t q = 0; q < count; q++)
      for (int64_t e = (i + q) * k; e < (i + q + 1) * k; e++)
        sums[group.index[e]] += group.weight ? square[q] * group.weight[e] : square[q];
  }
}

static void BY(scatter)(const void *arg, int64_t begin, int64_t end, int worker) {
  const gather_job *job = arg;
  const sure_point_gather *p = &job->p;
  const int64_t block = sum_block(p), length = job->rows * LANES;
  VEC *sums = (VEC *)job->tables + worker * job->rows;
  sure_real *lanes = (sure_real *)sums;
  double *totals = job->totals ? job->totals + worker * length : NULL;
  for (int64_t item = begin; item < end; item++) {
    const channel_group group = group_at(job, item);
    for (int64_t first = 0; first < p->queries; first += block) {
      if (first > 0 && sure_cancelled(job->ctx, worker))
        return;
      memset(sums, 0, (size_t)job->rows * sizeof *sums);
      BY(scatter_queries)(p, group, sums, first, sure_min(first + block, p->queries));
      for (int64_t at = 0; totals && at < length; at++)
        totals[at] = (first ? totals[at] : 0) + lanes[at];
    }
    for (int64_t at = 0; totals && at < length; at++)
      lanes[at] = (sure_real)totals[at];
    sure_real *to = (sure_real *)p->to + group.first * p->points;
    for (int64_t j = 0; j < p->points; j += LANES)
      BY(write_square)(to + j, p->points, sums + j, group.count, sure_min(LANES, p->points - j));
  }
}

#undef VEC
#undef LANES
#undef OP
#undef BY
