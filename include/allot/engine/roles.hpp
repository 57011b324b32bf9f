#pragma once

#include <allot/core/booking.hpp>
#include <allot/core/error.hpp>
#include <allot/engine/events.hpp>
#include <allot/engine/records.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <concepts>
#include <optional>

namespace allot {

/// A policy states what it does with `using roles = allot::roles<allot::role::gate, ...>`.
template <class... Roles>
struct roles {};

/// A policy states which others it reads with `using needs = allot::needs<allot::ledger>`.
/// Those that the composition lacks are added, with their defaults.
template <class... Policies>
struct needs {};

/// What follows when the first job in the queue cannot start.
enum class verdict {
  pass,          ///< later jobs may overtake it
  next_account,  ///< so may they, and the next account's first job counts as first too
  acted,         ///< a transaction was committed: start again from the top
  stop,          ///< nobody overtakes it
};

/// A policy with a `state` names its part of a snapshot, as in
/// `static constexpr snapshot_section section{"my_policy"};`. Raise the version when `persist`
/// changes. A job's `Data` gives its version in the same way.
struct snapshot_section {
  std::string_view name{};
  std::uint32_t version = 1;
};

/// The `section` of a state that holds no facts: `set_up` makes it, or it is only a buffer.
inline constexpr snapshot_section not_saved{};

/// The sections, by name, in which a snapshot differed from the scheduler that it was migrated to.
struct migration {
  /// Of policies that are new. They know only of the jobs and runs that are still here.
  std::vector<std::string> made_afresh{};
  /// Of policies that are gone.
  std::vector<std::string> dropped{};
};

/// The data that the engine keeps for a policy that declares no `state`.
struct no_state {};

namespace detail {
template <class Policy>
struct state_type {
  using type = no_state;
};
template <class Policy>
requires requires { typename Policy::state; }
struct state_type<Policy> {
  using type = typename Policy::state;
};
}  // namespace detail

template <class Policy>
using state_t = typename detail::state_type<Policy>::type;

// One concept for each role. `Cycle::view_type` is what the hooks that only answer are given.

template <class Policy, class Cycle>
concept setup_policy = requires(const Policy& policy, Cycle& cycle) {
  policy.set_up(cycle);
};

template <class Policy, class View>
concept terms_policy = requires(const Policy& policy, const View& view, application& job) {
  policy.complete(view, job);
};

template <class Policy, class View>
concept admission_policy = requires(const Policy& policy, const View& view,
                                    const application& job) {
  { policy.admit(view, job) } -> std::same_as<status>;
};

template <class Policy, class View>
concept booking_admission_policy = requires(const Policy& policy, const View& view,
                                            const booking& wanted) {
  { policy.admit_booking(view, wanted) } -> std::same_as<status>;
};

template <class Policy, class View>
concept gate_policy = requires(const Policy& policy, const View& view, const job_record& job) {
  { policy.refuse(view, job) } -> std::same_as<std::optional<refusal>>;
};

template <class Policy, class View>
concept account_ordering_policy = requires(const Policy& policy, const View& view, account_id id) {
  { policy.rank(view, id) } -> std::same_as<double>;
};

template <class Policy, class View>
concept ordering_policy = requires(const Policy& policy, const View& view, const job_record& job) {
  { policy.key(view, job) } -> std::same_as<sort_key>;
};

template <class Policy, class View>
concept filter_policy = requires(const Policy& policy, const View& view, const job_record& job,
                                 node_id node) {
  { policy.allows(view, job, node) } -> std::same_as<bool>;
};

template <class Policy, class View>
concept placer_policy = requires(const Policy& policy, const View& view, const gpu_pool& pool,
                                 const footprint& size, block& found) {
  { policy.place(view, pool, size, found) } -> std::same_as<bool>;
};

template <class Policy, class View>
concept refiner_policy = requires(const Policy& policy, const View& view, const job_record& job,
                                  const gpu_pool& pool, block& found) {
  policy.refine(view, job, pool, found);
};

template <class Policy, class View>
concept guarantor_policy = requires(const Policy& policy, const View& view, const job_record& job) {
  { policy.honours_claim(view, job) } -> std::same_as<bool>;
};

template <class Policy, class View>
concept protection_policy = requires(const Policy& policy, const View& view,
                                     const job_record& job) {
  { policy.protection_for(view, job) } -> std::same_as<protection>;
};

template <class Policy, class View>
concept displacement_policy = requires(const Policy& policy, const View& view,
                                       const job_record& job, const run_record& run) {
  { policy.displaces(view, job, run) } -> std::same_as<cause>;
};

template <class Policy, class View>
concept victim_ordering_policy = requires(const Policy& policy, const View& view,
                                          const job_record& job, const run_record& run) {
  { policy.victim_key(view, job, run) } -> std::same_as<sort_key>;
};

template <class Policy, class View>
concept lender_policy = requires(const Policy& policy, const View& view, const job_record& job) {
  { policy.loan(view, job) } -> std::same_as<std::optional<duration>>;
};

template <class Policy, class Cycle>
concept remedy_policy = requires(const Policy& policy, Cycle& cycle, const job_record& job) {
  { policy.remedy(cycle, job) } -> std::same_as<bool>;
};

template <class Policy, class Cycle>
concept blockage_policy = requires(const Policy& policy, Cycle& cycle, const job_record& job) {
  { policy.blocked(cycle, job) } -> std::same_as<verdict>;
};

template <class Policy, class Cycle>
concept upkeep_policy = requires(const Policy& policy, Cycle& cycle) {
  policy.upkeep(cycle);
};

template <class Policy, class Cycle>
concept follow_up_policy = requires(const Policy& policy, Cycle& cycle) {
  policy.follow_up(cycle);
};

template <class Policy, class Cycle>
concept planner_policy = requires(const Policy& policy, Cycle& cycle) {
  policy.plan(cycle);
};

template <class Policy, class View, class Event>
concept observer_policy = requires(const Policy& policy, const Event& what, state_t<Policy>& state,
                                   const View& view) {
  policy.observe(what, state, view);
};

template <class Policy, class View>
concept explainer_policy = requires(const Policy& policy, const View& view, const job_record& job,
                                    explanation& answer) {
  policy.explain(view, job, answer);
};

/// The tags that go in `roles<...>`.
namespace role {
struct setup {};              ///< checks its options and prepares its state; all run
struct terms {};              ///< fills in what a request leaves open; all run
struct admission {};          ///< can this job ever run? All must agree
struct booking_admission {};  ///< may this booking be made? All must agree
struct gate {};               ///< may this job run now? All must agree
struct account_ordering {};   ///< which sibling account is next? Lexicographic, before job keys
struct ordering {};           ///< which job is next? Lexicographic, then by arrival
struct filter {};             ///< may this job use that node? All must agree
struct placer {};             ///< on which of these GPUs? The first success wins
struct refiner {};          ///< a placer that may move a job that starts at once to a better block
struct bounds {};           ///< a placer or filter that says which searches need not ask it
struct guarantor {};        ///< a gate or filter that says whether a job may count on its claim
struct protection {};       ///< how long is a run safe? The longest wins
struct displacement {};     ///< may this job take that exposed run's GPUs? Any may allow it
struct victim_ordering {};  ///< who yields first? Lexicographic, then the newest
struct lender {};           ///< may this job start unfunded on idle GPUs? Any may allow it
struct remedy {};           ///< it does not fit: make room? In order, until one acts
struct blockage {};         ///< the first job cannot start: what then? The first that is no pass
struct upkeep {};           ///< what is due, whatever waits? All run
struct planner {};          ///< which jobs start now, seen as a whole? At most one
struct follow_up {};        ///< what is due, now that the planner has granted? All run
struct explainer {};        ///< adds its numbers to an explanation; all run

/// Is told of the listed events.
template <class... Events>
struct observer {};
}  // namespace role

}  // namespace allot
