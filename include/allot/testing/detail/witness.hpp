#pragma once

#include <allot/testing/detail/claim_watch.hpp>
#include <allot/testing/detail/hard_cases.hpp>
#include <allot/testing/detail/twins.hpp>

namespace allot::testing::detail {

/// Stands between the simulator and a scheduler, and checks each decision as it passes. It holds
/// back the releases that are to be late.
template <class Scheduler, class Data>
class witness : public Scheduler {
 public:
  /// `victims` is the watch that the scheduler's tap points to.
  witness(Scheduler scheduler, victim_watch& victims, const hard_case<Data>& given,
          const remit& owed, findings& found)
      : Scheduler{std::move(scheduler)},
        found_{found},
        victims_{victims},
        claims_{given.lateness, given.gate, owed, found},
        lateness_{given.lateness} {}

  using Scheduler::view;

  status released(instant now, run_id run, outcome result) {
    if (result != outcome::preempted || lateness_ == duration::zero() || run.job % 2 == 0)
      return Scheduler::released(now, run, result);
    const auto seen = view();
    overdue_.emplace(seen[seen.find(run.job)->run].deadline + lateness_, run);
    return {};
  }
  status drain(instant now, node_id node, gpu_mask gpus) {
    claims_.forget();
    return Scheduler::drain(now, node, gpus);
  }
  status fail(instant now, node_id node, gpu_mask gpus) {
    claims_.forget();
    return Scheduler::fail(now, node, gpus);
  }
  status amend(instant now, const job<Data>& request) {
    claims_.forget(request.id);
    return Scheduler::amend(now, request);
  }

  status hold(instant now, job_id id) {
    claims_.forget(id);
    return Scheduler::hold(now, id);
  }

  [[nodiscard]] instant next_wakeup() const {
    return std::min(Scheduler::next_wakeup(), overdue_.empty() ? never : overdue_.begin()->first);
  }

  [[nodiscard]] std::span<const decision> decide(instant now) {
    rounds_ = now == std::exchange(last_decision_, now) ? rounds_ + 1 : 0;
    require(rounds_ < 1000, "the scheduler never stops asking to be woken");
    for (; !overdue_.empty() && overdue_.begin()->first <= now; overdue_.erase(overdue_.begin())) {
      require(Scheduler::released(now, overdue_.begin()->second, outcome::preempted).ok(),
              "a release was refused");
    }
    victims_.promised.clear();
    for (const claim_handle claim : view().claims(claim_kind::reservation))
      victims_.promised[view()[claim].job] = view()[claim].promised_by;
    victims_.found = &found_;
    const std::span<const decision> decisions = Scheduler::decide(now);
    victims_.found = nullptr;
    std::set<job_id> newcomers;
    for (const decision& next : decisions) {
      if (next.what == action::start) started(next, now);
      if (next.for_job) newcomers.insert(*next.for_job);
    }
    claims_.decided(*this, newcomers);
    view().each_job([&](const job_record& job) {
      if (job.held) found_.check(promise::hold, !job.is_running() && !job.has_claim(), now, job.id);
      if (!job.is_running() && users_gate_refuses(*this, job)) refused_.insert(job.id);
    });
    return decisions;
  }

  /// The jobs that a user's gate has refused at some time.
  [[nodiscard]] const std::set<job_id>& refused() const { return refused_; }

 private:
  void started(const decision& start, instant now) {
    claims_.started(start.run.job, now);
    const job_record& job = *view().find(start.run.job);
    for (const slice& part : start.gpus) {
      if (!job.per_gpu.any()) return;
      const bool fits = has_room(view(), job, part.node, std::popcount(part.gpus),
                                 [](const run_record& /*run*/) { return true; });
      found_.check(promise::resources, fits, now, job.id);
    }
  }

  findings& found_;
  victim_watch& victims_;
  claim_watch claims_;
  duration lateness_;
  std::multimap<instant, run_id> overdue_;
  std::set<job_id> refused_;
  instant last_decision_ = never;
  int rounds_ = 0;
};

}  // namespace allot::testing::detail
