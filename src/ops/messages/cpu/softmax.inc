/* Softmax down the columns of one target's [edges, heads] block, and its gradient.
 *
 * If the heads divide a vector, the block is read as a flat array, so that lane l holds head
 * l % heads, and a butterfly joins the lanes of a head. Otherwise a vector holds some of one edge's
 * heads. Either way the same heads come round every `period` elements. */

SURE_INLINE int64_t head_period(int64_t heads) {
  return SURE_LANES % heads == 0 ? SURE_LANES : heads;
}

SURE_INLINE sure_vec join_heads(sure_vec v, int64_t heads, bool by_maximum) {
  SURE_UNROLL for (int step = SURE_LANES / 2; step > 0; step /= 2) {
    if (step >= heads && (heads & (heads - 1)) == 0) {
      const sure_vec other = sure_permute(v, sure_iota() ^ step);
      v = by_maximum ? sure_vmax(v, other) : v + other;
    }
  }
  return v;
}

/* The lanes beyond `left` are `filler`. */
SURE_INLINE sure_vec fill_beyond(sure_vec v, int64_t left, sure_real filler) {
  return left >= SURE_LANES ? v : sure_select(sure_first_lanes(left), v, sure_splat(filler));
}

/* A hub has so many edges that a plain running sum would lose the later ones. */
typedef struct {
  sure_vec total, recent;
  int count;
} blocked_sum;

SURE_INLINE void add_term(blocked_sum *sum, sure_vec term) {
  sum->recent += term;
  if (SURE_UNLIKELY(++sum->count == 1024))
    *sum = (blocked_sum){.total = sum->total + sum->recent};
}

SURE_INLINE void softmax_block(sure_real *block, int64_t size, int64_t heads, int64_t period) {
  for (int64_t head = 0; head < period; head += SURE_LANES) {
    sure_vec top = sure_splat(SURE_REAL_BOTTOM);
    blocked_sum sum = {0};
    for (int64_t at = head; at < size; at += period) {
      const int64_t left = sure_min(period - head, size - at);
      top = sure_vmax(fill_beyond(sure_load_up_to(block + at, left), left, SURE_REAL_BOTTOM), top);
    }
    top = join_heads(top, heads, true);
    for (int64_t at = head; at < size; at += period) {
      const int64_t left = sure_min(period - head, size - at);
      const sure_vec gap = fill_beyond(sure_load_up_to(block + at, left) - top, left, 0);
      const sure_vec power = sure_exp(gap);
      sure_store_up_to(block + at, power, left);
      add_term(&sum, fill_beyond(power, left, 0));
    }
    const sure_vec inverse = 1 / join_heads(sum.total + sum.recent, heads, false);
    for (int64_t at = head; at < size; at += period) {
      const int64_t left = sure_min(period - head, size - at);
      sure_store_up_to(block + at, sure_load_up_to(block + at, left) * inverse, left);
    }
  }
}

/* grad_scores = weights * (grad - the head's sum of weights * grad). */
SURE_INLINE void softmax_block_backward(const sure_real *weights, const sure_real *grad,
                                        sure_real *grad_scores, int64_t size, int64_t heads,
                                        int64_t period) {
  for (int64_t head = 0; head < period; head += SURE_LANES) {
    blocked_sum sum = {0};
    for (int64_t at = head; at < size; at += period) {
      const int64_t left = sure_min(period - head, size - at);
      add_term(&sum, sure_load_up_to(weights + at, left) * sure_load_up_to(grad + at, left));
    }
    const sure_vec mean = join_heads(sum.total + sum.recent, heads, false);
    for (int64_t at = head; at < size; at += period) {
      const int64_t left = sure_min(period - head, size - at);
      const sure_vec gap = sure_load_up_to(grad + at, left) - mean;
      sure_store_up_to(grad_scores + at, sure_load_up_to(weights + at, left) * gap, left);
    }
  }
}
