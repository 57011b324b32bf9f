#pragma once

#include <allot/engine/roles.hpp>
#include <type_traits>

namespace allot::detail {

template <class Event>
struct observes {};

template <class Role, class Stated>
inline constexpr bool covers_role = std::is_same_v<Role, Stated>;

template <class Event, class... Events>
inline constexpr bool covers_role<observes<Event>, role::observer<Events...>> =
    (std::is_same_v<Event, Events> || ...);

template <class Role, class List>
inline constexpr bool in_roles = false;

template <class Role, class... Stated>
inline constexpr bool in_roles<Role, roles<Stated...>> = (covers_role<Role, Stated> || ...);

template <class Policy, class Role>
concept plays = in_roles<Role, typename Policy::roles>;

/// A policy's promise that its answers follow from a job's shape and its place in the queue, so
/// that one failure can rule out many jobs.
template <class Policy>
concept reads_only_shapes = Policy::reads_only_shapes;

/// Specialised for a policy that shows that the composition was given budgets.
template <class Policy>
inline constexpr bool comes_with_shares = false;

// The hooks of `role::bounds`. They count without the role too, since release 1 had none.

template <class Policy>
concept bounds_width = requires(const Policy& policy, const gpu_pool& pool) {
  policy.widest(pool);
};

template <class Policy, class View>
concept bounds_parts = requires(const Policy& policy, const View& view, const footprint& size) {
  policy.least_part(view, size);
};

template <class Policy, class View>
concept bounds_jobs = requires(const Policy& policy, const View& view, const job_record& job) {
  policy.narrows(view, job);
};

template <class Policy, class View, class Stated>
inline constexpr bool hears_its_events = true;

template <class Policy, class View, class... Events>
inline constexpr bool hears_its_events<Policy, View, role::observer<Events...>> =
    (observer_policy<Policy, View, Events> && ...);

template <class Policy, class View, class... Stated>
constexpr bool hears_all(roles<Stated...> /*list*/) {
  return (hears_its_events<Policy, View, Stated> && ...);
}

/// A role without its hook, or a hook without its role, is an error and never a silent default.
template <class P, class View, class Cycle>
constexpr bool check_roles() {
  static_assert(plays<P, role::setup> == setup_policy<P, Cycle>,
                "allot: role::setup goes with `void set_up(auto& cycle) const`");
  static_assert(
      plays<P, role::terms> == terms_policy<P, View>,
      "allot: role::terms goes with `void complete(const auto& view, application&) const`");
  static_assert(plays<P, role::admission> == admission_policy<P, View>,
                "allot: role::admission goes with "
                "`status admit(const auto& view, const application&) const`");
  static_assert(plays<P, role::booking_admission> == booking_admission_policy<P, View>,
                "allot: role::booking_admission goes with "
                "`status admit_booking(const auto& view, const booking&) const`");
  static_assert(plays<P, role::gate> == gate_policy<P, View>,
                "allot: role::gate goes with "
                "`std::optional<refusal> refuse(const auto& view, const job_record&) const`");
  static_assert(plays<P, role::account_ordering> == account_ordering_policy<P, View>,
                "allot: role::account_ordering goes with "
                "`double rank(const auto& view, account_id) const`");
  static_assert(plays<P, role::ordering> == ordering_policy<P, View>,
                "allot: role::ordering goes with "
                "`sort_key key(const auto& view, const job_record&) const`");
  static_assert(plays<P, role::filter> == filter_policy<P, View>,
                "allot: role::filter goes with "
                "`bool allows(const auto& view, const job_record&, node_id) const`");
  static_assert(plays<P, role::placer> == placer_policy<P, View>,
                "allot: role::placer goes with "
                "`bool place(const auto& view, const gpu_pool&, const footprint&, block&) const`");
  static_assert(
      plays<P, role::refiner> == (plays<P, role::placer> && refiner_policy<P, View>),
      "allot: role::refiner goes with role::placer and "
      "`void refine(const auto& view, const job_record&, const gpu_pool&, block&) const`");
  static_assert(
      !plays<P, role::bounds> || (plays<P, role::placer> ? bounds_width<P> && bounds_parts<P, View>
                                                         : bounds_jobs<P, View>),
      "allot: role::bounds goes with, for a placer, `int widest(const gpu_pool&) const` and "
      "`int least_part(const auto& view, const footprint&) const`; for a filter, "
      "`bool narrows(const auto& view, const job_record&) const`");
  static_assert(plays<P, role::guarantor> == guarantor_policy<P, View>,
                "allot: role::guarantor goes with "
                "`bool honours_claim(const auto& view, const job_record&) const`");
  static_assert(plays<P, role::protection> == protection_policy<P, View>,
                "allot: role::protection goes with "
                "`protection protection_for(const auto& view, const job_record&) const`");
  static_assert(plays<P, role::displacement> == displacement_policy<P, View>,
                "allot: role::displacement goes with "
                "`cause displaces(const auto& view, const job_record&, const run_record&) const`");
  static_assert(
      plays<P, role::victim_ordering> == victim_ordering_policy<P, View>,
      "allot: role::victim_ordering goes with "
      "`sort_key victim_key(const auto& view, const job_record&, const run_record&) const`");
  static_assert(plays<P, role::lender> == lender_policy<P, View>,
                "allot: role::lender goes with "
                "`std::optional<duration> loan(const auto& view, const job_record&) const`");
  static_assert(
      plays<P, role::remedy> == remedy_policy<P, Cycle>,
      "allot: role::remedy goes with `bool remedy(auto& cycle, const job_record&) const`");
  static_assert(plays<P, role::blockage> == blockage_policy<P, Cycle>,
                "allot: role::blockage goes with "
                "`verdict blocked(auto& cycle, const job_record&) const`");
  static_assert(plays<P, role::upkeep> == upkeep_policy<P, Cycle>,
                "allot: role::upkeep goes with `void upkeep(auto& cycle) const`");
  static_assert(plays<P, role::planner> == planner_policy<P, Cycle>,
                "allot: role::planner goes with `void plan(auto& cycle) const`");
  // Older policies may have a member of this name, so the hook alone is no error.
  static_assert(!plays<P, role::follow_up> || follow_up_policy<P, Cycle>,
                "allot: role::follow_up goes with `void follow_up(auto& cycle) const`");
  static_assert(plays<P, role::explainer> == explainer_policy<P, View>,
                "allot: role::explainer goes with "
                "`void explain(const auto& view, const job_record&, explanation&) const`");
  static_assert(hears_all<P, View>(typename P::roles{}),
                "allot: role::observer goes with, for each event that it lists, "
                "`void observe(const Event&, state&, const auto& view) const`");
  return true;
}

}  // namespace allot::detail
