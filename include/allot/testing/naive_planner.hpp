#pragma once

#include <algorithm>
#include <allot/policy.hpp>
#include <optional>
#include <vector>

namespace allot::testing {

/// The default planner without its caches: after every grant it lists, sorts and tries every job.
/// It is the conformance check's oracle, and the baseline in the benchmarks.
struct naive_planner {
  using roles = allot::roles<role::planner>;

  template <class Cycle>
  static void plan(Cycle& cycle) {
    verdict last = verdict::acted;
    while (last == verdict::acted) last = promise_one(cycle);
    if (!Cycle::template has_role<role::lender> || last == verdict::stop) return;
    while (lend_one(cycle)) continue;
  }

 private:
  static std::vector<const job_record*> in_turn(const auto& view) {
    std::vector<const job_record*> jobs;
    view.each_waiting([&](const job_record& job) { jobs.push_back(&job); });
    for (const run_handle handle : view.runs(run_state::exposed)) {
      const job_record& job = view[view[handle].job];
      if (job.is_funded() && !view[handle].is_funded()) jobs.push_back(&job);
    }
    std::sort(jobs.begin(), jobs.end(), [&](const job_record* left, const job_record* right) {
      return view.goes_before(*left, *right);
    });
    return jobs;
  }

  template <class Cycle>
  static verdict promise_one(Cycle& cycle) {
    constexpr bool lends = Cycle::template has_role<role::lender>;
    constexpr bool by_account = Cycle::template has_role<role::account_ordering>;
    bool at_front = true;
    std::optional<account_id> asked;
    for (const job_record* job : in_turn(cycle)) {
      if ((lends && !job->is_funded()) || cycle.refusal_for(*job)) continue;
      if (job->is_running()) {
        if (cycle.try_fund(*job)) return verdict::acted;
        continue;
      }
      if (cycle.try_start(*job) || cycle.try_remedies(*job)) return verdict::acted;
      if (!at_front || asked == job->account) continue;
      const verdict answer = cycle.blocked(*job);
      if (answer == verdict::acted || answer == verdict::stop) return answer;
      asked = job->account;
      at_front = by_account && answer == verdict::next_account;
    }
    return verdict::pass;
  }

  static bool lend_one(auto& cycle) {
    const std::vector<const job_record*> jobs = in_turn(cycle);
    return std::any_of(jobs.begin(), jobs.end(), [&](const job_record* job) {
      const std::optional<refusal> refused = cycle.refusal_for(*job);
      return !job->is_running() && (!refused || refused->may_borrow) && cycle.try_lend(*job);
    });
  }
};

}  // namespace allot::testing
