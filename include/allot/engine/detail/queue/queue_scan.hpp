#pragma once

#include <allot/engine/detail/state/engine_state.hpp>

namespace allot::detail {

/// One pass over the first job of each lane, in the order of their turns. It skips each branch of
/// the account tree whose shapes are too wide, or have already failed for a better-ranked job.
class queue_scan {
 public:
  /// What follows a lane's turn.
  enum class next {
    lane,
    same_place,  ///< the lane lost its first job and has moved
    restart,     ///< something was granted, so ranks have moved
    stop,
  };

  struct turn {
    const lane& line;
    const job_record& job;
    /// The job counts as the first in the queue, and so has its turn even if it cannot fit.
    bool& first;
    /// Whether the lane stays in its account's `retry`.
    bool& retry;
  };

  /// The shapes in `fitting` get turns until they fail, and those in `retryable` after that too.
  queue_scan(engine_state& state, const shape_set& fitting, const shape_set& retryable,
             bool at_front)
      : state_{state}, untried_{fitting}, retryable_{retryable}, at_front_{at_front} {}

  /// Calls `take(turn)` until it ends the pass. Returns `lane` if it never does.
  next run(auto take) {
    const next end = visit(account_id::root, take);
    state_.requeue_set_aside();
    return end;
  }

  [[nodiscard]] bool has_failed(const lane& line) const { return !untried_[line.bit]; }

  /// Whether the next account's first job counts as the first in the queue.
  void keep_front(bool kept) { at_front_ = kept && state_.queue.ranks_accounts(); }

  /// The searches for a lane's job are about to begin.
  void begin_searches() { state_.work.trace.clear(); }

  /// They failed, and no later job of its shape can do better, unless by a retry.
  void rule_out(const lane& line) {
    untried_ -= state_.queue.shapes().hopeless(line.bit, line.shape.per_gpu, state_.work.trace);
  }

  /// Not even by a retry.
  void rule_out(const shape_set& hopeless) {
    untried_ -= hopeless;
    retryable_ -= hopeless;
  }

  /// The job's failure says nothing about the next in its lane.
  next set_aside(const job_record& job) {
    state_.queue.set_aside(job.handle);
    return next::same_place;
  }

  next skip(const job_record& job, const refusal& refused) {
    state_.time.wake_at(refused.retry_at);
    return refused.covers == scope::job ? set_aside(job) : next::lane;
  }

 private:
  [[nodiscard]] bool matters(const backlog& below) const {
    return at_front_ ? below.waiting.any()
                     : (below.waiting.shared(untried_) | below.retry.shared(retryable_)) != 0;
  }

  next visit(account_id account, auto& take) {
    job_queue& queue = state_.queue;
    // Nothing reads the root's backlog then, and it may have hundreds of children.
    const bool summed = account != account_id::root || !queue.ranks_accounts();
    backlog left;
    for (const account_id child :
         queue.ranks_accounts() ? queue.ranks().children(account) : std::span<const account_id>{}) {
      const backlog& below = queue[child].backlog;
      if (const next end = matters(below) ? visit(child, take) : next::lane; end != next::lane)
        return end;
      if (!summed) continue;
      left.waiting |= below.waiting;
      left.retry |= below.retry;
    }
    const job_queue::branch& own = queue[account];
    bool first = at_front_;
    for (std::size_t at = 0; at < own.order.size();) {
      const lane& line = queue[own.order[at]];
      const std::size_t bit = line.bit;
      const std::size_t retry_bit =
          line.shape.needs == need::reserved_start ? shape_table::reserving : bit;
      bool retry = own.backlog.retry[retry_bit];
      if (first || untried_[bit] || (retry && retryable_[retry_bit])) {
        const next then = take(turn{line, state_.jobs[line.first], first, retry});
        if (then == next::same_place) continue;
        if (then != next::lane) return then;
      }
      left.waiting.set(bit);
      if (retry) left.retry.set(retry_bit);
      ++at;
    }
    if (summed) queue.trim(account, left);
    return next::lane;
  }

  engine_state& state_;
  shape_set untried_;
  shape_set retryable_;
  bool at_front_;
};

}  // namespace allot::detail
