#pragma once

#include <allot/engine/cycle.hpp>

namespace allot::detail {

/// The default planner. It visits jobs in turn (gate, place, remedies) and starts again from the
/// top after each grant, since ranks have moved. Then, if a policy lends, it gives out what still
/// idles.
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

  /// No remedy can use GPUs that are protected or claimed.
  static constexpr bool bounded = policy_list::template only_shapes<role::remedy>;
  /// One job's failure speaks for the later ones of its shape.
  static constexpr bool predictable =
      bounded && policy_list::template only_shapes<role::displacement>;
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
        reachable_ -= machine_.queue.shapes().unfunded();
      }
      if (lending) reachable_.reset(shape_table::borrowing);
      open_ = reachable_;
      contestable_ = lending ? shape_set{} : reachable_;
      if (!lending) {
        machine_.stalled.recall_if([this](duration span) { return pool_for(span).count(); },
                                   [this](account_id account) {
                                     machine_.queue.recall_holder(account, machine_.accounts);
                                   });
      }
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
    return bounded ? machine_.widest(held.soft()) : max_cluster_gpus;
  }

  [[nodiscard]] bool matters(const auto& branch) const {
    return at_front_ ? branch.waiting.any()
                     : (branch.waiting.shared(open_) | branch.contested.shared(contestable_)) != 0;
  }

  /// Returns true when the pass is over.
  bool visit(account_id account) {
    shape_set waiting;
    shape_set contested;
    if constexpr (Machine::by_account) {
      for (const account_id child : machine_.ranks.children(account)) {
        const auto& below = machine_.queue[child];
        if (matters(below) && visit(child)) return true;
        // Nothing reads the root's own sets, and it may have hundreds of children.
        if (account == account_id::root) continue;
        waiting |= below.waiting;
        contested |= below.contested;
      }
    }
    auto& own = machine_.queue[account];
    bool first = at_front_;
    for (std::size_t at = 0; at < own.order.size();) {
      const lane& line = machine_.queue[own.order[at]];
      const std::size_t bit = line.bit;
      const std::size_t edge = line.shape.wants == wish::reserved ? shape_table::reserving : bit;
      bool contests = own.contested[edge];
      const bool hopeful = first || open_[bit] || (contests && contestable_[edge]);
      const step next = hopeful ? visit(line, first, contests) : step::next_lane;
      if (next == step::done) return true;
      if (next == step::same_place) continue;
      waiting.set(bit);
      if (contests) contested.set(edge);
      ++at;
    }
    if (Machine::by_account && account == account_id::root) return false;
    own.waiting = waiting;
    own.contested = contested;
    return false;
  }

  step visit(const lane& line, bool& first, bool& contests) {
    const job_record& job = machine_.jobs[line.first];
    if (line.shape.wants == wish::funding) return fund(job);
    if (!lending_ && Machine::template has<role::lender> && !job.is_funded())
      return step::next_lane;
    if (contests && !lending_ && job.has_claim()) contests = !stall(line, job);
    bool hopeful = reachable_[line.bit] && job.size.piece() <= reach_;
    if (hopeful && !open_[line.bit]) hopeful = contests = contests && has_advantage(job);
    if (hopeful && !lending_ && bounded) hopeful = within_reach(line, job);
    if (lending_ && job.has_claim()) return step::next_lane;
    if (!hopeful && !first) return step::next_lane;

    if (const auto refused = cycle_.refusal_for(job);
        refused && !(lending_ && refused->may_borrow)) {
      return skip(job, *refused);
    }
    if (hopeful &&
        (lending_ ? cycle_.try_lend(job) : cycle_.try_start(job) || cycle_.try_remedies(job))) {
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
    if (!filtered && line.bit != unlisted && own_soft_gpus(job) == 0) open_.reset(line.bit);
    return step::next_lane;
  }

  step skip(const job_record& job, const refusal& refused) {
    cycle_.wake_at(refused.retry_at);
    return refused.covers == scope::job ? set_aside(job) : step::next_lane;
  }

  [[gnu::noinline]] step set_aside(const job_record& job) {
    machine_.dequeue(job);
    machine_.work.set_aside.push_back(job.handle);
    return step::same_place;
  }

  step act() {
    acted_ = true;
    return step::done;
  }

  [[nodiscard]] const gpu_pool& pool_for(duration span) {
    return machine_.reach.pool_for(machine_.held, machine_.now, span);
  }

  /// Puts a job with a reservation out of mind, if even with that it has too few GPUs within reach.
  bool stall(const lane& line, const job_record& job) {
    if (!bounded || job.shield() == duration::zero()) return false;
    const int lacking = job.size.gpus - own_soft_gpus(job);
    if (lacking <= pool_for(line.shape.span).count()) return false;
    machine_.stalled.add(job.claim, job.account, line.shape.span, lacking);
    return true;
  }

  /// Whether claims leave the job a wide enough block. If not, every shape of its span that is as
  /// wide is ruled out with it.
  bool within_reach(const lane& line, const job_record& job) {
    if (line.bit == unlisted || job.shield() == duration::zero()) return true;
    const gpu_pool& pool = pool_for(line.shape.span);
    const int widest = machine_.widest(pool);
    if (job.size.piece() <= widest) return true;
    const shape_table& shapes = machine_.queue.shapes();
    const shape_set too_wide =
        shapes.same_span(line.bit) - shapes.up_to(widest) - shapes.unfunded();
    open_ -= too_wide;
    contestable_ -= too_wide;
    const int own = own_soft_gpus(job);
    return own > 0 && job.size.gpus <= pool.count() + own && could_fit(job, pool);
  }

  /// Whether the job has a block in `pool` together with the soft GPUs of its own reservation.
  bool could_fit(const job_record& job, const gpu_pool& pool) {
    gpu_pool& wider = machine_.work.wider = pool;
    for (const slice& part : cycle_[job.claim].gpus) {
      wider.set(part.node, wider[part.node] | (part.gpus & machine_.held.node(part.node).soft()));
    }
    return job.size.piece() <= machine_.widest(wider);
  }

  [[nodiscard, gnu::noinline]] int own_soft_gpus(const job_record& job) const {
    int count = 0;
    if (!job.has_claim()) return count;
    for (const slice& part : cycle_[job.claim].gpus) {
      count += std::popcount(part.gpus & machine_.held.node(part.node).soft());
    }
    return count;
  }

  /// Whether the job could use GPUs that an earlier job of its shape could not.
  [[nodiscard]] bool has_advantage(const job_record& job) const {
    if (own_soft_gpus(job) > 0) return true;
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
  /// Those for which an account's own advantage may still count.
  shape_set contestable_;
  int reach_ = 0;
  bool lending_ = false;
  /// The next account's first job counts as the first in the queue.
  bool at_front_ = false;
  bool acted_ = false;
  bool stopped_ = false;
};

}  // namespace allot::detail
