#pragma once

#include <allot/policy/backfill.hpp>
#include <allot/policy/reserve.hpp>
#include <allot/runtime/detail/any_scheduler.hpp>

namespace allot::runtime {

/// Applies a host's rules beside any composition. It goes first, so that its upkeep does.
struct host_policy {
  using roles = allot::roles<role::filter, role::bounds, role::guarantor, role::gate,
                             role::protection, role::upkeep>;

  host_rules rule{};
  /// Whether another policy says how long runs are protected.
  bool others_protect = true;

  [[nodiscard]] bool narrows(const facts& view, const job_record& job) const {
    return rule.allows && !view.looks_ahead() && (!rule.narrows || rule.narrows(job));
  }

  [[nodiscard]] bool honours_claim(const facts& view, const job_record& job) const {
    return !narrows(view, job);
  }

  [[nodiscard]] bool allows(const facts& view, const job_record& job, node_id node) const {
    return !narrows(view, job) || rule.allows(view, job, node);
  }

  [[nodiscard]] std::optional<refusal> refuse(const facts& view, const job_record& job) const {
    return rule.refuse && !view.looks_ahead() ? rule.refuse(view, job) : std::nullopt;
  }

  [[nodiscard]] protection protection_for(const facts& /*view*/, const job_record& job) const {
    if (rule.is_untouchable && rule.is_untouchable(job)) return {.minimum = forever};
    return {.minimum = others_protect ? duration{} : job.min_runtime};
  }

  template <class Cycle>
  void upkeep(Cycle& cycle) const {
    if (!rule.expedited) return;
    std::vector<job_id> displaced;
    if constexpr (Cycle::template has_policy<reserve>) {
      if (!cycle.looks_ahead() && rule.reorders()) displaced = drop_reservations(cycle);
    }
    for (const job_id id : rule.expedited()) {
      const job_record* job = cycle.find(id);
      if (job == nullptr || job->is_running() || cycle.refusal_for(*job)) continue;
      if (job->has_claim() && cycle[job->claim].kind != claim_kind::reservation) continue;
      if constexpr (Cycle::template has_policy<backfill>) {
        if (!claim_first(cycle, *job)) return;
      } else if (!cycle.try_start(*job) && !job->has_claim() && job->is_funded()) {
        if constexpr (Cycle::template has_policy<reserve>) {
          if (!detail::reservation::make_over_all(cycle, *job))
            state_of<reserve>(cycle).broken.push_back(id);
        }
      }
    }
    if constexpr (Cycle::template has_policy<reserve>) {
      for (const job_id id : displaced) state_of<reserve>(cycle).broken.push_back(id);
    }
  }

 private:
  /// Returns their jobs, from the one that was to start soonest.
  static std::vector<job_id> drop_reservations(auto& cycle) {
    std::vector<job_id> holders;
    const auto start_of = [&](claim_handle claim) { return cycle[claim].from; };
    while (!cycle.claims(claim_kind::reservation).empty()) {
      const claim_handle next =
          std::ranges::min(cycle.claims(claim_kind::reservation), {}, start_of);
      holders.push_back(cycle[cycle[next].job].id);
      cycle.drop(next);
    }
    return holders;
  }

  /// `backfill` promises nothing, so its claim can make way. Returns whether the job started.
  static bool claim_first(auto& cycle, const job_record& job) {
    drop_reservations(cycle);
    if (cycle.try_start(job)) return true;
    static_cast<void>(backfill::blocked(cycle, job));
    // Or `backfill` would drop this claim for the job that is first in the queue.
    state_of<backfill>(cycle).holder.reset();
    return false;
  }
};

}  // namespace allot::runtime
