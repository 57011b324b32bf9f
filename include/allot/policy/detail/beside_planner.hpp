#pragma once

#include <allot/policy/preempt.hpp>

namespace allot {

struct ledger;

namespace detail {

/// Comes with `horizon`. It lets any funded job displace an unfunded run, and tells the other
/// policies that funded runs are planned to their ends.
struct beside_planner {
  using roles = allot::roles<role::displacement>;
  using needs = allot::needs<preempt>;
  static constexpr bool reads_only_shapes = true;

  [[nodiscard]] static cause displaces(const facts& /*view*/, const job_record& job,
                                       const run_record& run) {
    return job.is_funded() && !run.is_funded() ? cause::unfunded : cause::none;
  }
};

/// Whether the planner runs where GPU time is charged.
template <class View>
inline constexpr bool plans_under_budgets =
    std::conjunction_v<std::bool_constant<View::template has_policy<beside_planner>>,
                       std::bool_constant<View::template has_policy<ledger>>>;

}  // namespace detail
}  // namespace allot
