#pragma once

#include <allot/engine/cycle.hpp>

namespace allot::detail {

/// The default planner. It visits jobs in turn (gate, place, remedies) and starts again from the top
/// after each grant, since ranks have moved. Then, if a policy lends, it gives out what still idles.
///
/// It looks only at the first job of each lane, and skips every branch of the account tree whose
/// shapes are too wide for what could be had, or have already failed for a better-ranked job.
template <class Machine>
class queue_walk {
 public:
  explicit queue_walk(Machine& machine) : machine_{machine}, cycle_{machine} {}

  void run() {
    repeat(false);
    if (Machine::template has<role::lender> && !stopped_) repeat(true);
  }

 private:
  using policy_list = typename Machine::policy_list;

  static constexpr bool predictable = policy_list::template only_shapes<role::remedy> &&
                                      policy_list::template only_shapes<role::displacement>;
  static constexpr std::size_t unlisted = shape_table::unlisted;

  enum class step {
    next_lane,
    same_place,  ///< the lane lost its first job and has moved
    done,
  };

  void repeat(bool lending) {
    lending_ = lending;
    for (acted_ = true; acted_ && machine_.queue.size() > 0;) {
      acted_ = false;
      reach_ = reach();
      if (lending && reach_ == 0) break;
      reachable_ = machine_.queue.shapes().up_to(reach_);
      if (!lending && Machine::template has<role::lender>) {
        reachable_ &= ~machine_.queue.shapes().unfunded();
      }
      open_ = reachable_;
      at_front_ = !lending && Machine::template has<role::blockage>;
      visit(account_id::root);
      for (const job_handle job : machine_.work.set_aside) machine_.requeue(machine_.jobs[job]);
      machine_.work.set_aside.clear();
    }
  }

  /// No wider block can be had in this pass.
  [[nodiscard]] int reach() const {
    const holdings& held = machine_.held;
    if (lending_ || !Machine::template has<role::remedy>) {
      return std::min(held.free_gpus(), machine_.widest(held.soft()));
    }
    return policy_list::template only_shapes<role::remedy> ? machine_.widest(held.soft())
                                                           : max_cluster_gpus;
  }

  /// Returns true when the pass is over.
  bool visit(account_id account) {
    shape_set waiting;
    shape_set contested;
    if constexpr (Machine::by_account) {
      for (const account_id child : machine_.ranks.children(account)) {
        const auto& below = machine_.queue[child];
        const shape_set wanted = at_front_ ? below.waiting
                                           : (below.waiting & open_) | (below.contested & reachable_);
        if (wanted.any() && visit(child)) return true;
        waiting |= below.waiting;
        contested |= below.contested;
      }
    }
    auto& own = machine_.queue[account];
    bool first = at_front_;
    for (std::size_t at = 0; at < own.order.size();) {
      const lane& line = machine_.queue[own.order[at]];
      const std::size_t bit = line.bit;
      bool contests = own.contested[bit];
      const step next = visit(line, first, contests);
      if (next == step::done) return true;
      if (next == step::same_place) continue;
      waiting.set(bit);
      if (contests) contested.set(bit);
      ++at;
    }
    own.waiting = waiting;
    own.contested = contested;
    return false;
  }

  step visit(const lane& line, bool& first, bool& contests) {
    const job_record& job = machine_.jobs[line.first];
    if (line.shape.wants == wish::funding) return lending_ ? step::next_lane : fund(job);
    if (!lending_ && Machine::template has<role::lender> && !job.is_funded()) return step::next_lane;
    bool hopeful = reachable_[line.bit] && job.size.piece() <= reach_;
    if (hopeful && !open_[line.bit]) {
      if (!lending_) contests = contests && has_own_victim(job);
      hopeful = !lending_ && contests;
    }
    if (!hopeful && !first) return step::next_lane;

    if (const auto refused = cycle_.refusal_for(job); refused && !(lending_ && refused->may_borrow)) {
      return skip(job, *refused);
    }
    if (hopeful && (lending_ ? cycle_.try_lend(job)
                             : cycle_.try_start(job) || cycle_.try_remedies(job))) {
      return act();
    }
    if (std::exchange(first, false)) {
      const verdict answer = cycle_.blocked(job);
      if (answer == verdict::acted) return act();
      stopped_ = answer == verdict::stop;
      if (stopped_) return step::done;
      at_front_ = Machine::by_account && answer == verdict::next_account;
    }
    return hopeful ? rule_out(line, job) : step::next_lane;
  }

  step fund(const job_record& job) {
    if (const auto refused = cycle_.refusal_for(job)) return skip(job, *refused);
    if (cycle_.try_fund(job)) return act();
    if (machine_.is_filtered(job)) return set_aside(job);
    // Only a claim is in the way. The job queues again when that goes.
    machine_.dequeue(job);
    return step::same_place;
  }

  step rule_out(const lane& line, const job_record& job) {
    const bool filtered = machine_.is_filtered(job);
    const bool speaks_for_lane =
        (lending_ ? policy_list::template only_shapes<role::lender> : predictable) &&
        (!filtered || policy_list::template only_shapes<role::filter>);
    if (!speaks_for_lane) return set_aside(job);
    if (!filtered && line.bit != unlisted) open_.reset(line.bit);
    return step::next_lane;
  }

  step skip(const job_record& job, const refusal& refused) {
    cycle_.wake_at(refused.retry_at);
    return refused.covers == scope::job ? set_aside(job) : step::next_lane;
  }

  step set_aside(const job_record& job) {
    machine_.dequeue(job);
    machine_.work.set_aside.push_back(job.handle);
    return step::same_place;
  }

  step act() {
    acted_ = true;
    return step::done;
  }

  [[nodiscard]] bool has_own_victim(const job_record& job) const {
    const std::span<const run_handle> runs = machine_.held.expired(job.account);
    return std::any_of(runs.begin(), runs.end(), [&](run_handle run) {
      return cycle_.displaces(job, cycle_[run]) != cause::none;
    });
  }

  Machine& machine_;
  cycle<Machine> cycle_;
  /// The shapes that are narrow enough, and those of them that have not failed in this pass.
  shape_set reachable_;
  shape_set open_;
  int reach_ = 0;
  bool lending_ = false;
  /// The next account's first job counts as the first in the queue.
  bool at_front_ = false;
  bool acted_ = false;
  bool stopped_ = false;
};

}  // namespace allot::detail
