#pragma once

#include <allot/testing/detail/remit.hpp>
#include <allot/testing/detail/twins.hpp>

namespace allot::testing::detail {

/// What a user's gates have done, over all workloads.
struct gate_record {
  /// The rule of the last refusal.
  std::optional<std::string> refused{};
  bool any_funded = false;
};

/// Looks for a refusal by a user's gate that time alone ends, sooner than its `retry_at` says.
struct clock_probe {
  /// Moves nothing but a copy's clock, and no further than the next thing that it has planned.
  template <class Data, class... Policies>
  static void check(const scheduler<Data, Policies...>& composed, gate_record& gates) {
    (check_gate<Policies>(composed, gates), ...);
  }

 private:
  template <class Policy>
  static void check_gate(const auto& composed, gate_record& gates) {
    if constexpr (is_users<Policy, role::gate>) {
      const auto view = composed.view();
      const auto& gate = policy_of<Policy>(view);
      std::vector<std::pair<job_handle, refusal>> refused;
      view.each_waiting([&](const job_record& job) {
        if (const std::optional<refusal> answer = gate.refuse(view, job))
          refused.emplace_back(job.handle, *answer);
      });
      if (refused.empty()) return;
      gates.refused = refused.back().second.rule;
      auto later = composed.engine_;
      const instant last =
          std::min({later.timers.next(), later.bookings.next_edge(), view.now() + 24h});
      for (duration wait = 1min; view.now() + wait < last; wait += std::min<duration>(wait, 1h)) {
        later.time.move_to(view.now() + wait);
        for (const auto& [job, answer] : refused) {
          if (answer.retry_at <= later.now() || gate.refuse(later.view(), later.jobs[job]))
            continue;
          throw violation{allot::detail::join(
              {"the gate ", allot::detail::quote(answer.rule), " refuses job ",
               std::to_string(view[job].id), " and would accept it ", to_string(wait),
               " later, with nothing changed but the time. Its retry_at is ",
               answer.retry_at == never ? "missing" : "too late",
               ", so the job may wait for ever"})};
        }
      }
    }
  }
};

/// Stands between the simulator, which does as it is told, and a scheduler. It checks a user's
/// gates and own invariant after each decision.
template <class Scheduler, class Invariant>
class rule_watch : public Scheduler {
 public:
  rule_watch(Scheduler scheduler, Invariant& invariant, gate_record& gates)
      : Scheduler{std::move(scheduler)}, invariant_{invariant}, gates_{gates} {}

  [[nodiscard]] std::span<const decision> decide(instant now) {
    const std::span<const decision> decisions = Scheduler::decide(now);
    for (const decision& next : decisions) gates_.any_funded |= next.funded && !next.is_replica();
    if (const status kept = invariant_(this->view(), decisions); !kept) {
      throw violation{"your invariant fails: " + kept.message};
    }
    if (now >= next_probe_) {
      next_probe_ = now + 20min;
      clock_probe::check(static_cast<const Scheduler&>(*this), gates_);
    }
    return decisions;
  }

 private:
  Invariant& invariant_;
  gate_record& gates_;
  instant next_probe_{};
};

}  // namespace allot::testing::detail
