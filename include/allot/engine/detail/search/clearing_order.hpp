#pragma once

#include <allot/detail/min_tree.hpp>
#include <allot/engine/detail/state/allocations.hpp>
#include <allot/engine/detail/state/job_table.hpp>

namespace allot::detail {

/// Which time of a run's a search goes by.
enum class clearing_by : std::uint8_t {
  protection,  ///< when it can first be gone after notice
  estimate,    ///< when it should end
};

/// The nodes, by how soon each can have so many GPUs clear that nobody has reserved. Of those that
/// could now, the ones with the newest runs go first. Reading it costs what has changed since last
/// time.
class clearing_order {
 public:
  /// Calls `visit(node, time)` on the nodes in turn, until it returns true. No `part` GPUs of the
  /// node are clear before that time. Of those that are due, all but the first few come last, since
  /// a search that has passed so many can seldom take any.
  bool any_node(const allocations& held, const job_table& jobs, instant now, clearing_by clock,
                int part, auto visit) {
    catch_up(held, jobs, now, clock);
    const std::size_t level = std::min(std::bit_width(static_cast<unsigned>(part)), levels) - 1;
    const auto any_of = [&](bool due, std::size_t most) {
      min_tree& tree = due ? due_[level] : later_[level];
      for (; most > 0 && tree.least() != min_tree::none; --most) {
        const taken next{tree.first(), due, level, tree.least()};
        taken_.push_back(next);
        tree.set(next.node, min_tree::none);
        if (visit(next.node, std::max(now, instant{next.key}))) return true;
      }
      return false;
    };
    return any_of(true, few) || any_of(false, SIZE_MAX) || any_of(true, SIZE_MAX);
  }

 private:
  struct taken {
    node_id node = 0;
    bool due = false;
    std::size_t level = 0;
    std::int64_t key = 0;
  };

  static constexpr std::size_t few = 64;
  /// For 1, 2, 4 and 8 GPUs.
  static constexpr unsigned levels = 4;

  void catch_up(const allocations& held, const job_table& jobs, instant now, clearing_by clock);
  void refresh(const allocations& held, const job_table& jobs, instant now, node_id node);

  /// By the sequence of a run, with a minus; and by a time to come.
  std::array<min_tree, levels> due_;
  std::array<min_tree, levels> later_;
  /// When a node's next run falls due.
  min_tree good_until_;
  clearing_by clock_ = clearing_by::protection;
  node_id nodes_ = 0;
  std::uint64_t seen_ = 0;
  /// What the last search took out. The next puts it back, since a hook may have thrown.
  buffer<taken> taken_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void clearing_order::catch_up(const allocations& held, const job_table& jobs,
                                           instant now, clearing_by clock) {
  for (const taken& next : taken_) (next.due ? due_ : later_)[next.level].set(next.node, next.key);
  taken_.clear();
  if (clock_ != clock || nodes_ != held.nodes().cluster().size()) {
    clock_ = clock;
    nodes_ = held.nodes().cluster().size();
    for (min_tree& tree : due_) tree.reset(nodes_);
    later_ = due_;
    good_until_.reset(nodes_);
    taken_.reserve(nodes_);
    seen_ = 0;
  }
  held.nodes().each_changed(seen_, [&](node_id node) { refresh(held, jobs, now, node); });
  while (good_until_.least() <= now.count()) refresh(held, jobs, now, good_until_.first());
}

ALLOT_COMMON void clearing_order::refresh(const allocations& held, const job_table& jobs,
                                          instant now, node_id node) {
  struct holding {
    std::int64_t key;
    int gpus;
  };
  const node_table::node_state& state = held.nodes()[node];
  const gpu_mask unreserved = state.healthy & ~state.firmly_claimed;
  gpu_mask left = unreserved & state.held & ~state.leaving;
  std::array<holding, max_node_gpus + 1> all;  // NOLINT(*-member-init): most is never used
  all[0] = {INT64_MIN, std::popcount(unreserved & ~left)};
  std::size_t count = 1;
  std::int64_t next_due = min_tree::none;
  while (left != 0) {
    const run_record& run = held.holder({node, left});
    const gpu_mask its = run.gpus.on(node) & left;
    left &= ~its;
    const instant time = clock_ == clearing_by::estimate ? run.started + jobs[run.job].expected
                                                         : run.safe_until + run.grace;
    if (run.is_replica() || run.state == run_state::late || time >= never) continue;
    const bool is_due =
        time <= now || (clock_ == clearing_by::protection && run.state == run_state::exposed);
    if (!is_due && clock_ == clearing_by::estimate) next_due = std::min(next_due, time.count());
    const holding next{is_due ? -static_cast<std::int64_t>(run.sequence) : time.count(),
                       std::popcount(its)};
    std::size_t at = count++;
    for (; all[at - 1].key > next.key; --at) all[at] = all[at - 1];
    all[at] = next;
  }
  good_until_.set(node, next_due);
  int gpus = all[0].gpus;
  for (std::size_t level = 0, at = 0; level < levels; ++level) {
    while (gpus < 1 << level && ++at < count) gpus += all[at].gpus;
    const std::int64_t key = at < count ? all[at].key : min_tree::none;
    due_[level].set(node, key < 0 ? key : min_tree::none);
    later_[level].set(node, key < 0 ? min_tree::none : key);
  }
}
#endif

}  // namespace allot::detail
