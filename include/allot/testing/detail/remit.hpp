#pragma once

#include <allot/presets/fair_share.hpp>
#include <allot/testing/detail/gpus_per_user.hpp>

namespace allot::testing::detail {

struct either_planner;

/// Which promises a composition answers for. A user's policy may mean to give some of them up: an
/// ordering may starve a job, and a remedy may end one.
struct remit {
  /// It has budgets and preemption on the terms that it was given, and only allot's policies act.
  bool contract = false;
  /// Nor does a user's policy admit or protect jobs.
  bool terms = false;
  /// Nor does one choose among jobs, nodes or victims.
  bool choices = false;
  /// And no part of `presets::fair_share` is missing.
  bool fairness = false;
  /// A user's gate may change its mind while victims leave.
  bool fickle_gates = false;
};

template <class Policy, class... Policies>
constexpr bool is_among(allot::detail::type_list<Policies...> /*all*/) {
  return (std::is_same_v<Policy, Policies> || ...);
}

using preset_parts = allot::detail::flattened<decltype(presets::fair_share())>;

template <class Policy, class... Roles>
inline constexpr bool is_users =
    !is_among<Policy>(preset_parts{}) && !std::is_same_v<Policy, either_planner> &&
    !std::is_same_v<Policy, gpus_per_user> && (allot::detail::plays<Policy, Roles> || ...);

template <class View, class... Policies>
constexpr bool has_all(allot::detail::type_list<Policies...> /*wanted*/) {
  return (View::template has_policy<Policies> && ...);
}

/// Whether the recipe passed on the options that the checks count on.
[[nodiscard]] bool has_terms_of(const auto& view, const presets::options& given) {
  const auto& terms = policy_of<min_runtimes>(view);
  const std::vector<budget>& lines = policy_of<shares>(view).lines;
  const auto same = [](const budget& left, const budget& right) {
    return left.account == right.account && left.share.value == right.share.value &&
           left.cap_gpu_hours == right.cap_gpu_hours && left.max_time_limit == right.max_time_limit;
  };
  return terms.max_min_runtime == given.time_slice.max_min_runtime &&
         terms.max_time_limit == given.time_slice.max_time_limit &&
         terms.time_limit_cost == given.time_slice.time_limit_cost &&
         policy_of<protect>(view).grace == given.time_slice.grace &&
         policy_of<ledger>(view).window == given.ledger.window &&
         std::ranges::equal(lines, given.budgets.lines, same) &&
         view.find(first_service_id) == nullptr;
}

[[nodiscard]] bool has_turns_of(const auto& view, const presets::options& given) {
  return policy_of<reserve>(view).patience == given.time_slice.max_min_runtime &&
         policy_of<displace>(view).rotate == given.time_slice.rotate &&
         policy_of<fair_share>(view).tick == given.fair_share.tick &&
         policy_of<fair_share>(view).patience == given.fair_share.patience;
}

/// If `strict`, a user's policies are held to all that allot's own are.
template <class Data, class... Policies>
[[nodiscard]] remit remit_of(const scheduler<Data, Policies...>& composed,
                             const presets::options& given, bool strict) {
  using view_type = decltype(composed.view());
  constexpr bool acts = (is_users<Policies, role::upkeep, role::remedy, role::blockage,
                                  role::planner, role::follow_up> ||
                         ...);
  constexpr bool sets_terms =
      (is_users<Policies, role::terms, role::admission, role::protection> || ...);
  constexpr bool chooses =
      (is_users<Policies, role::ordering, role::account_ordering, role::filter, role::placer,
                role::displacement, role::victim_ordering, role::lender> ||
       ...);
  remit owed{.fickle_gates = !strict && (is_users<Policies, role::gate> || ...)};
  if constexpr (has_all<view_type>(allot::detail::type_list<caps, protect, preempt>{})) {
    owed.contract = (strict || !acts) && has_terms_of(composed.view(), given);
  }
  owed.terms = owed.contract && (strict || !sets_terms);
  owed.choices = owed.terms && (strict || !chooses);
  if constexpr (has_all<view_type>(preset_parts{})) {
    owed.fairness = owed.choices && has_turns_of(composed.view(), given);
  }
  return owed;
}

/// Whether any of a user's own gates refuses the job.
template <class Data, class... Policies>
[[nodiscard]] bool users_gate_refuses(const scheduler<Data, Policies...>& composed,
                                      const job_record& job) {
  const auto view = composed.view();
  const auto refuses = [&]<class Policy>(const Policy& policy) {
    if constexpr (is_users<Policy, role::gate>) {
      // Only `refusal_for` shows a gate the hand-overs that are pending.
      return policy.refuse(view, job) ||
             view.refusal_for(job).value_or(refusal{.why = cause::none}).why == cause::rule;
    } else {
      return false;
    }
  };
  return (refuses(policy_of<Policies>(view)) || ...);
}

}  // namespace allot::testing::detail
