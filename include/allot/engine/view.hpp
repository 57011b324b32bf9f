#pragma once

#include <allot/engine/detail/compose/role_checks.hpp>
#include <allot/engine/facts.hpp>
#include <allot/engine/roles.hpp>

namespace allot {

/// What a policy may read. It includes the proposals of an open transaction. Never store one.
template <class Engine>
class view : public facts {
 public:
  explicit view(const Engine& engine) : facts{engine} {}

  /// The host's own fields of a job.
  [[nodiscard]] const auto& data(const job_record& job) const { return engine().data(job); }
  [[nodiscard]] const auto& data(const application& /*job*/) const { return engine().applicant(); }

  /// A policy's options and its state, by type. See also `state_of` and `policy_of`.
  template <class Policy>
  [[nodiscard]] const Policy& policy() const {
    return engine().template get<Policy>().policy;
  }
  template <class Policy>
  [[nodiscard]] const state_t<Policy>& state() const {
    return engine().template get<Policy>().state;
  }
  template <class Policy>
  static constexpr bool has_policy = Engine::template holds<Policy>;
  template <class Role>
  static constexpr bool has_role = Engine::template has<Role>;

  // Placement.

  /// Asks the placers for a block within `pool`. With no placer, any GPUs of one model will do.
  [[nodiscard]] bool place(const gpu_pool& pool, const footprint& size, block& found) const {
    return engine().place(pool, size, found);
  }

  /// Whether every filter lets the job use the node.
  [[nodiscard]] bool allows(const job_record& job, node_id node) const {
    return !engine().template any<role::filter>(
        [&](const auto& policy) { return !policy.allows(*this, job, node); });
  }

  /// Whether any filter may keep the job off a node.
  [[nodiscard]] bool is_filtered(const job_record& job) const { return engine().is_filtered(job); }

  // Gates, preemption and loans.

  /// The first gate's refusal of a funded start now, if any. A refusal that only rules out a
  /// promise comes after the others.
  [[nodiscard]] std::optional<refusal> refusal_for(const job_record& job) const {
    return refusal_besides<void>(job);
  }

  /// The same, from every gate but one.
  template <class Gate>
  [[nodiscard]] std::optional<refusal> refusal_besides(const job_record& job) const {
    view asking = *this;
    asking.ask_gates_about(job);
    std::optional<refusal> found;
    engine().template any<role::gate>([&]<class Policy>(const Policy& policy) {
      if (std::is_same_v<Policy, Gate>) return false;
      const std::optional<refusal> next = policy.refuse(std::as_const(asking), job);
      if (next && !(found && next->may_borrow)) found = next;
      return found && !found->may_borrow;
    });
    return found;
  }

  /// Whether every gate, or every filter, says that it will let the job start on its claim.
  template <class Role>
  [[nodiscard]] bool claim_is_honoured(const job_record& job) const {
    return !engine().template any<Role>([&]<class Policy>(const Policy& policy) {
      if constexpr (detail::plays<Policy, role::guarantor>) {
        return !policy.honours_claim(*this, job);
      } else {
        return true;
      }
    });
  }

  /// Why the job may take the run's GPUs once it is exposed, or `cause::none`.
  [[nodiscard]] cause displaces(const job_record& job, const run_record& run) const {
    cause why = cause::none;
    engine().template any<role::displacement>([&](const auto& policy) {
      why = policy.displaces(*this, job, run);
      return why != cause::none;
    });
    return why;
  }

  /// For how long idle GPUs must be unclaimed for the job to borrow them, if it may.
  [[nodiscard]] std::optional<duration> loan_for(const job_record& job) const {
    std::optional<duration> length;
    engine().template any<role::lender>(
        [&](const auto& policy) { return (length = policy.loan(*this, job)).has_value(); });
    return length;
  }

 private:
  [[nodiscard]] const Engine& engine() const { return static_cast<const Engine&>(engine_state()); }
};

/// The state of `Policy`: constant through a view, and changeable through a cycle.
template <class Policy, class View>
[[nodiscard]] decltype(auto) state_of(View& view) {
  return view.template state<Policy>();
}

/// The options of `Policy`, as the scheduler holds them.
template <class Policy, class View>
[[nodiscard]] const Policy& policy_of(const View& view) {
  return view.template policy<Policy>();
}

}  // namespace allot
