#pragma once

#include <allot/engine/detail/state/engine_state.hpp>

namespace allot::detail {

/// One pass over the first job of each lane, in the order of their turns. It skips each branch of
/// the account tree whose shapes are too wide, are held back, or have already failed for a
/// better-ranked job.
class queue_scan {
 public:
  /// What follows a lane's turn.
  enum class next {
    lane,
    held_back,   ///< the next lane too; this one needs no turns while its gate stays shut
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
  /// Of those in `shut`, the lanes that were held back get none.
  queue_scan(engine_state& state, const shape_set& fitting, const shape_set& retryable = {},
             const shape_set& shut = {}, bool at_front = false)
      : state_{state},
        accounts_{state.queue.accounts()},
        untried_{fitting},
        retryable_{retryable},
        open_{shape_set::all() - shut},
        at_front_{at_front} {
    state.work.failures.clear();
    state.work.failures.reserve(shape_table::unlisted);
    open_.set(shape_table::reserving);
    untried_.reset(shape_table::reserving);
  }

  /// Calls `take(turn)` until it ends the pass. Returns `lane` if it never does.
  next run(auto take) {
    const next end = visit(account_id::root, take);
    state_.requeue_set_aside();
    return end;
  }

  [[nodiscard]] bool is_ruled_out(const lane& line) const { return !untried_[line.bit]; }

  /// Whether an earlier job's failure speaks for the lane's. It does only for those that are
  /// denied the same nodes, so `is_denied` is asked about those.
  [[nodiscard]] bool has_failed(const lane& line, auto is_denied) const {
    return is_ruled_out(line) ||
           std::ranges::any_of(state_.work.failures, [&](const failure& failed) {
             return failed.tried.kind == line.shape.kind && failed.covers(line.shape) &&
                    state_.queue.shapes().are_comparable(failed.tried, line.shape) &&
                    (failed.trace.denied().count == 0 || is_denied(failed.trace.denied().nodes()));
           });
  }

  /// Whether a remedy has given up on a block that it found for a job of the lane's kind.
  [[nodiscard]] bool has_given_up(const lane& line) const {
    return std::ranges::any_of(state_.work.failures, [&](const failure& failed) {
      return failed.trace.had_block() && failed.tried.kind == line.shape.kind;
    });
  }

  /// Whether the next account's first job counts as the first in the queue.
  void keep_front(bool kept) { at_front_ = kept && state_.queue.ranks_accounts(); }

  /// The searches for a lane's job are about to begin.
  void begin_searches() { state_.work.trace.clear(); }

  /// They failed, and no later job that this speaks for can do better, unless by a retry.
  void rule_out(const lane& line, const failure& failed) {
    if (failed.trace.denied().count == 0)
      untried_ -= state_.queue.shapes().hopeless(line.bit, failed);
    if (failed.trace.denied().are_all_kept()) state_.work.failures.push_back(failed);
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

  /// Skips the lanes below the account that ask for more, until the pass leaves it.
  void limit_to(const allowance& left) {
    if (!state_.queue.ranks_accounts()) return;
    if (std::exchange(limited_, left.account) == left.account && allowed_ == left.gpu_hours) return;
    allowed_ = left.gpu_hours;
    too_dear_ = state_.queue.shapes().dearer_than(
        left.gpu_hours, accounts_.backlog_of(limited_).waiting &
                            (at_front_ ? shape_set::all() : untried_ | retryable_));
    state_.time.wake_at(left.until);
  }

 private:
  [[nodiscard]] bool matters(const backlog& below) const {
    if (at_front_ || limited_ != account_id::root) [[unlikely]]
      return matters_otherwise(below);
    return hopeful(below).shared(below.unheld | open_) != 0;
  }

  [[nodiscard]] shape_set hopeful(const backlog& below) const {
    return (below.waiting & untried_) | (below.retry & retryable_);
  }

  /// The same at the front of the queue, or under an allowance.
  [[nodiscard]] bool matters_otherwise(const backlog& below) const;

  /// A visit that ends early leaves the backlog as it is. One that does not has seen what is left.
  next visit(account_id account, auto& take) {
    const backlog& below = accounts_.backlog_of(account);
    const auto children = state_.queue.ranks_accounts() ? accounts_.ranks().children(account)
                                                        : std::span<const account_id>{};
    const std::span<backlog> groups = accounts_.groups_of(account);
    const auto in_group = [&](std::size_t group) {
      const std::size_t first = group * account_order::group_size;
      return children.subspan(first, std::min(account_order::group_size, children.size() - first));
    };
    if (groups.empty() || children.empty()) {
      if (const auto end = visit_each(children, below, take)) return *end;
      return visit_lanes(account, sum_of(children), take);
    }
    for (std::size_t group = 0; group < groups.size(); ++group) {
      if (!matters(groups[group])) continue;
      const std::size_t before = visits_;
      if (const auto end = visit_each(in_group(group), below, take)) return *end;
      // Summing costs as much as looking, so a group is trimmed only once it has misled.
      if (visits_ == before) groups[group] = sum_of(in_group(group));
    }
    backlog left;
    for (const backlog& group : groups) left |= group;
    return visit_lanes(account, left, take);
  }

  /// Says what follows if the visit to their parent, whose backlog is `above`, is over.
  std::optional<next> visit_each(std::span<const account_id> children, const backlog& above,
                                 auto& take) {
    for (const account_id child : children) {
      if (accounts_.is_idle(child) || !matters(accounts_.backlog_of(child))) continue;
      ++visits_;
      const next end = visit(child, take);
      if (child == limited_) {
        limited_ = account_id::root;
        too_dear_ = {};
      }
      if (end != next::lane || !matters(above)) return end;
    }
    return std::nullopt;
  }

  [[nodiscard]] backlog sum_of(std::span<const account_id> children) const {
    backlog sum;
    for (const account_id child : children) {
      if (!accounts_.is_idle(child)) sum |= accounts_.backlog_of(child);
    }
    return sum;
  }

  next visit_lanes(account_id account, backlog left, auto& take) {
    const buffer<job_queue::place>& order = state_.queue[account].order;
    const backlog& below = accounts_.backlog_of(account);
    bool first = at_front_;
    for (std::size_t at = 0; at < order.size();) {
      const auto [handle, bit, retry_bit] = order[at];
      bool retry = below.retry[retry_bit];
      bool unheld = below.unheld[bit];
      if ((first || untried_[bit] || (retry && retryable_[retry_bit])) && (unheld || open_[bit]) &&
          (!too_dear_[bit] || retry_bit == shape_table::reserving)) {
        const lane& line = state_.queue[handle];
        const next then = take(turn{line, state_.jobs[line.first], first, retry});
        if (then == next::same_place) continue;
        if (then != next::lane && then != next::held_back) return then;
        if (order.size() - at > many_lanes && !first && !matters(below)) return next::lane;
        unheld &= then != next::held_back;
      }
      left.waiting.set(bit).set(retry_bit);
      if (unheld) left.unheld.set(bit);
      if (retry) left.retry.set(retry_bit);
      ++at;
    }
    accounts_.trim(account, left);
    return next::lane;
  }

  /// Fewer than this are worth going through, to see what is left.
  static constexpr std::size_t many_lanes = 16;

  engine_state& state_;
  account_order& accounts_;
  shape_set untried_;
  shape_set retryable_;
  /// The shapes that get turns whether or not they were held back.
  shape_set open_;
  /// The account that has an allowance, if any, and the shapes that are beyond it.
  account_id limited_ = account_id::root;
  double allowed_ = 0;
  shape_set too_dear_;
  bool at_front_;
  std::size_t visits_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON bool queue_scan::matters_otherwise(const backlog& below) const {
  const shape_set wanted = at_front_ ? below.waiting : hopeful(below);
  // An allowance does not bind a job that has a reservation.
  return (wanted - too_dear_).shared(below.unheld | open_) != 0 ||
         (wanted.any() && below.waiting[shape_table::reserving]);
}
#endif

}  // namespace allot::detail
