#pragma once

#include <allot/policy/detail/horizon/job_order.hpp>

/// Unfunded jobs that can be displaced are on no plan. They take what is left, and give it back.
namespace allot::detail {

/// Starts those that fit, by rank and then by urgency, and leaves `kept` GPUs free.
template <class Cycle, class Order>
void start_unfunded(Cycle& cycle, std::vector<planner_memory::candidate>& jobs, const Order& order,
                    int kept) {
  const auto is_too_wide = [&](const auto& next) { return next.width > cycle.free_gpus() - kept; };
  std::erase_if(jobs, is_too_wide);
  order.weigh(jobs);
  std::ranges::sort(jobs, [&](const auto& left, const auto& right) {
    return Cycle::template has_role<role::account_ordering> && left.account != right.account
               ? cycle.goes_before(cycle[left.job], cycle[right.job])
               : more_urgent(left, right);
  });
  for (const planner_memory::candidate& next : jobs) {
    if (is_too_wide(next)) continue;
    if (const std::optional<refusal> refused = cycle.refusal_for(cycle[next.job])) {
      cycle.wake_at(refused->retry_at);
    } else {
      cycle.try_start(cycle[next.job]);
    }
  }
}

}  // namespace allot::detail
