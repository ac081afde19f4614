/* Value checks inside kernels.
 *
 * The checks of check/values.h only join a queue, which one kernel runs ahead of the call's next
 * launch. A failed check closes the call's gate, so that later kernels exit at once, and leaves its
 * fault in pinned memory. A family can run that queue within its own kernel, and can check rules of
 * its own in the same way. None of this waits. */
#ifndef SURE_CUDA_CHECKS_CUH
#define SURE_CUDA_CHECKS_CUH

#include "cuda/collective.cuh"
#include "cuda/elements.cuh"

namespace sure {

constexpr int MAX_QUEUED_CHECKS = 4, MAX_SCAN_TILES = 512, REPLY_BYTES = 512;

/* What a kernel found, for a message. The meaning is up to the `refusal`. */
struct fault_details {
  int64_t integers[4];
  double reals[6];
};

/* Calls sure_fail(). It may run during a later call, so it can use nothing but `details`. */
using refusal = sure_status (*)(sure_context *ctx, const fault_details &details);

/* A queued check, with all that its message needs: a graph can fault long after its call. */
struct value_check {
  sure_tensor tensor;
  int64_t count, least, greatest, amount;
  bool contiguous, sorted, allow_infinity, summarised;
  char name[36], owner[48], unit[32], advice[96];
};

struct caller_names {
  char text[256];
};

struct fault {
  caller_names caller;
  refusal refuse; /* Null if it is `check` that failed. */
  value_check check;
  fault_details details;
};

/* Where a device leaves its first deferred fault: pinned memory, so that polling needs no wait. */
struct mailbox {
  enum { EMPTY, FILLING, FULL };
  int state;
  fault content;
};

/* Pinned memory in which kernels answer a call that waits for them. */
struct host_reply {
  uint64_t closed_by, described_by; /* The launches that closed the gate, and that set `found`. */
  fault found;
  sure_index_summary summaries[MAX_QUEUED_CHECKS];
  alignas(16) uint8_t bytes[REPLY_BYTES];
};

/* Minima are stored inverted, so that everything starts at 0 and merges by atomic maximum. The last
 * block of a kernel puts back the zeros. */
struct device_state {
  uint64_t closed_by; /* See detail::gate. */
  uint64_t blocks_done, inverted_first_bad;
  struct {
    uint64_t inverted_least, greatest, unsorted;
  } of_check[MAX_QUEUED_CHECKS];
  struct {
    uint64_t launch;
    int64_t sum;
  } scan_tiles[MAX_SCAN_TILES];
};

class fault_recorder {
public:
  /* Fails the call. Any thread may; the first to do so gives the message. */
  SURE_DEVICE void record(refusal refuse, const fault_details &details) const {
    publish(refuse, nullptr, details);
  }

  /* Notes a bad element, for first_bad(). */
  SURE_DEVICE void note_bad(int64_t position) const {
    atomic_max(&state->inverted_first_bad, ~(uint64_t)position);
  }

  /* Each of `blocks` blocks calls this once, with all its threads. It is true in thread 0 of the
   * last to arrive, which sees what the others wrote before. It is also a barrier. */
  SURE_DEVICE bool is_last(int64_t blocks) const {
    __threadfence();
    __syncthreads();
    if (threadIdx.x != 0)
      return false;
    if (blocks > 1 && atomic_add((int64_t *)&state->blocks_done, 1) != blocks - 1)
      return false;
    atomic_exchange(&state->blocks_done, 0);
    __threadfence();
    return true;
  }

  /* Where is_last(): the least position that was noted, or -1. */
  SURE_DEVICE int64_t first_bad() const {
    return (int64_t)~atomic_exchange(&state->inverted_first_bad, 0);
  }

  SURE_DEVICE void publish(refusal refuse, const value_check *check,
                           const fault_details &details) const {
    if (atomic_exchange(&state->closed_by, launch) == launch)
      return;
    if (reply)
      reply->closed_by = launch;
    /* Looking first keeps this atomic from racing with the host, which empties a full mailbox. */
    if (box && (*(volatile int *)&box->state != mailbox::EMPTY ||
                atomicCAS(&box->state, (int)mailbox::EMPTY, (int)mailbox::FILLING) != 0))
      return;
    fault *out = box ? &box->content : &reply->found;
    out->caller = caller;
    out->refuse = refuse;
    out->details = details;
    if (check)
      out->check = *check;
    __threadfence_system();
    if (box)
      *(volatile int *)&box->state = mailbox::FULL;
    else
      reply->described_by = launch;
  }

  device_state *state;
  host_reply *reply; /* Null in a graph. */
  mailbox *box;      /* Null if the call waits for this kernel. */
  uint64_t launch;
  caller_names caller;
};

namespace detail {

struct check_queue {
  static constexpr int POSITION_BITS = 56;
  int count;
  value_check checks[MAX_QUEUED_CHECKS];

  struct findings {
    int64_t least, greatest, first_bad;
    bool unsorted;
  };

  static SURE_DEVICE int64_t offset_of(const value_check &check, int64_t i) {
    if (check.contiguous)
      return i;
    int64_t offset = 0;
    for (int d = check.tensor.ndim - 1; d > 0; d--) {
      offset += i % check.tensor.shape[d] * check.tensor.stride[d];
      i /= check.tensor.shape[d];
    }
    return offset + i * check.tensor.stride[0];
  }

  static SURE_DEVICE bool starts_row(const value_check &check, int64_t i) {
    return i == 0 || i % check.tensor.shape[check.tensor.ndim - 1] == 0;
  }

  /* Neither loop leaves early, so UNROLL loads are in flight. */
  template <int UNROLL, class Read>
  static SURE_DEVICE void scan_floats(const value_check &check, int64_t first, int64_t step,
                                      findings *found, Read read) {
#pragma unroll UNROLL
    for (int64_t i = first; i < check.count; i += step) {
      const auto value = read(i);
      if (check.allow_infinity ? value != value : value - value != 0)
        found->first_bad = sure_min(found->first_bad, i);
    }
  }

  template <int UNROLL, class Read>
  static SURE_DEVICE void scan_indices(const value_check &check, int64_t first, int64_t step,
                                       findings *found, Read read) {
#pragma unroll UNROLL
    for (int64_t i = first; i < check.count; i += step) {
      const int64_t value = read(i), previous = read(i - (i > 0));
      const bool falls = value < previous && (check.tensor.ndim == 1 || !starts_row(check, i));
      found->least = sure_min(found->least, value);
      found->greatest = sure_max(found->greatest, value);
      found->unsorted |= falls;
      if (value < check.least || value > check.greatest || (check.sorted && falls))
        found->first_bad = sure_min(found->first_bad, i);
    }
  }

  static SURE_DEVICE findings scan(const value_check &check, int64_t first, int64_t step) {
    const sure_tensor &t = check.tensor;
    findings found = {INT64_MAX, INT64_MIN, INT64_MAX, false};
    if (check.contiguous && t.dtype == SURE_F32)
      scan_floats<4>(check, first, step, &found, [&](int64_t i) { return ((float *)t.data)[i]; });
    else if (check.contiguous && t.dtype == SURE_I64)
      scan_indices<4>(check, first, step, &found,
                      [&](int64_t i) { return ((int64_t *)t.data)[i]; });
    else if (sure_dtype_in(t.dtype, SURE_FLOATS))
      scan_floats<1>(check, first, step, &found,
                     [&](int64_t i) { return load_as<double>(t, offset_of(check, i)); });
    else
      scan_indices<1>(check, first, step, &found,
                      [&](int64_t i) { return load<int64_t>(t, offset_of(check, i)); });
    return found;
  }

  static SURE_DEVICE fault_details describe(const value_check &check, int64_t i) {
    const sure_tensor &t = check.tensor;
    if (sure_dtype_in(t.dtype, SURE_FLOATS))
      return {{i}, {load_as<double>(t, offset_of(check, i))}};
    return {
        {i, load<int64_t>(t, offset_of(check, i)), load<int64_t>(t, offset_of(check, i - (i > 0)))},
        {}};
  }

  /* In the last block's first thread. */
  SURE_DEVICE bool conclude(const fault_recorder &faults) const {
    constexpr uint64_t SIGN = UINT64_C(1) << 63;
    for (int c = 0; c < count; c++) {
      if (!checks[c].summarised)
        continue;
      auto &merged = faults.state->of_check[c];
      sure_index_summary &summary = faults.reply->summaries[c];
      summary.least = (int64_t)(~atomic_exchange(&merged.inverted_least, 0) ^ SIGN);
      summary.greatest = (int64_t)(atomic_exchange(&merged.greatest, 0) ^ SIGN);
      summary.sorted = !atomic_exchange(&merged.unsorted, 0);
    }
    const int64_t bad = faults.first_bad();
    if (bad < 0)
      return true;
    const value_check &check = checks[bad >> POSITION_BITS];
    faults.publish(nullptr, &check, describe(check, bad & ((INT64_C(1) << POSITION_BITS) - 1)));
    return false;
  }

  /* One block's share of every check. False only in the last block, if a check has failed. */
  SURE_DEVICE bool run(const fault_recorder &faults, int64_t block, int64_t blocks) const {
    if (count == 0)
      return true;
    for (int c = 0; c < count; c++) {
      const findings found = scan(checks[c], block * blockDim.x + threadIdx.x, blocks * blockDim.x);
      auto &merged = faults.state->of_check[c];
      if (found.first_bad != INT64_MAX)
        faults.note_bad((int64_t)c << POSITION_BITS | found.first_bad);
      if (!checks[c].summarised)
        continue;
      if (__syncthreads_or(found.unsorted) && threadIdx.x == 0)
        atomic_max(&merged.unsorted, 1);
      const int64_t least = block_reduce(found.least, minimum());
      const int64_t greatest = block_reduce(found.greatest, maximum());
      if (threadIdx.x == 0) {
        atomic_max(&merged.inverted_least, ~ordered_key(least));
        atomic_max(&merged.greatest, ordered_key(greatest));
      }
    }
    return !__syncthreads_or(faults.is_last(blocks) && !conclude(faults));
  }
};

template <class Body> struct checking_body {
  check_queue queue;
  fault_recorder faults;
  int64_t blocks;
  Body body;

  SURE_DEVICE void operator()(int64_t block) const {
    if (queue.run(faults, block, blocks) || blocks > 1)
      body(block, faults);
  }
};

template <class Test, class Describe> struct rule_body {
  fault_recorder faults;
  int64_t count, blocks;
  refusal refuse;
  Test is_bad;
  Describe describe;

  SURE_DEVICE void operator()(int64_t block) const {
    int64_t first = INT64_MAX;
    for (int64_t i = block * BLOCK + threadIdx.x; i < count; i += blocks * BLOCK)
      first = is_bad(i) ? sure_min(first, i) : first;
    if (first != INT64_MAX)
      faults.note_bad(first);
    if (faults.is_last(blocks) && (first = faults.first_bad()) >= 0)
      faults.record(refuse, describe(first));
  }
};

/* These two go around the launch of a kernel that checks. It takes over the queued checks, unless
 * `queue` is null. */
SURE_MUST_CHECK sure_status begin_checking(sure_context *ctx, fault_recorder *faults,
                                           check_queue *queue);
SURE_MUST_CHECK sure_status end_checking(sure_context *ctx, const fault_recorder &faults);

/* Enough blocks to read `count` elements at full speed. */
int64_t blocks_to_scan(const sure_context *ctx, int64_t count);

/* The same for the queued checks. 0 if there are none. */
int64_t blocks_to_check(const sure_context *ctx);

/* Spreads `count` items, each for a TEAM of one thread or one block, over `blocks` blocks. */
template <int TEAM, class Body> struct strided_body {
  int64_t count, blocks;
  Body body;

  SURE_DEVICE void operator()(int64_t block, const fault_recorder &) const {
    constexpr int TEAMS = BLOCK / TEAM;
    for (int64_t i = block * TEAMS + threadIdx.x / TEAM; i < count; i += blocks * TEAMS) {
      body(i);
      if (TEAM == BLOCK)
        __syncthreads();
    }
  }
};

} // namespace detail

/* for_each_block(), whose kernel also runs the queued checks and so saves their launch. It calls
 * body(i, faults), with a `const fault_recorder &` for rules of its own. The body may capture
 * 1.5 kB.
 *
 * A single block runs its body only if the checks pass. Several run theirs regardless, so they must
 * be safe on bad values, and write only scratch memory and new results. In sync mode the call waits
 * for this whole kernel, so fuse only where that is short. */
template <int THREADS = BLOCK, class Body>
SURE_MUST_CHECK sure_status for_each_block_checking(sure_context *ctx, int64_t count,
                                                    const Body &body) {
  if (count <= 0)
    return SURE_OK;
  detail::checking_body<Body> job = {{}, {}, count, body};
  SURE_TRY(detail::begin_checking(ctx, &job.faults, &job.queue));
  SURE_TRY(for_each_block<THREADS>(ctx, count, job));
  return detail::end_checking(ctx, job.faults);
}

/* for_each() for what prepares a call's work, such as clearing a table, in the launch of the queued
 * checks. The body must be safe on bad values, and write only scratch memory and new results. */
template <int TEAM = 1, class Body>
SURE_MUST_CHECK sure_status for_each_beside_checks(sure_context *ctx, int64_t count,
                                                   const Body &body) {
  const int64_t wanted = sure_ceil_div(count, BLOCK / TEAM),
                checking = detail::blocks_to_check(ctx);
  const int64_t blocks = sure_max(checking, sure_min(wanted, 8 * multiprocessors(ctx)));
  using work = detail::strided_body<TEAM, Body>;
  if (checking > 0)
    return for_each_block_checking(ctx, blocks, work{count, blocks, body});
  /* The same kernel with an empty queue, which halves the time to compile. */
  return for_each_block(ctx, blocks,
                        detail::checking_body<work>{{}, {}, blocks, {count, blocks, body}});
}

/* The same for for_each_block(). */
template <class Body>
SURE_MUST_CHECK sure_status for_each_block_beside_checks(sure_context *ctx, int64_t count,
                                                         const Body &body) {
  return for_each_beside_checks<BLOCK>(ctx, count, body);
}

/* Whether this call allocated `t`, so that nobody sees it if a check fails. */
bool is_new_result(const sure_context *ctx, const sure_tensor &t);

/* Checks a family's own rule in one launch. If is_bad(i) for any i in [0, count), the call fails
 * with refuse(ctx, describe(i)) for the least. Both lambdas are __device__. */
template <class Test, class Describe>
SURE_MUST_CHECK sure_status check_each(sure_context *ctx, int64_t count, refusal refuse,
                                       const Test &is_bad, const Describe &describe) {
  if (count <= 0)
    return SURE_OK;
  detail::rule_body<Test, Describe> job = {{},     count,  detail::blocks_to_scan(ctx, count),
                                           refuse, is_bad, describe};
  SURE_TRY(detail::begin_checking(ctx, &job.faults, nullptr));
  SURE_TRY(for_each_block(ctx, job.blocks, job));
  return detail::end_checking(ctx, job.faults);
}

/* Promises that the kernels which follow skip or clamp every bad value of the queued checks. If the
 * values were checked before (SURE_FAULTS_CHECKED), as in a backward pass, the queue is dropped. */
void skip_repeated_checks(sure_context *ctx);

} // namespace sure

#endif
