#pragma once

#include <allot/engine/detail/job_queue.hpp>
#include <allot/engine/facts.hpp>
#include <allot/engine/roles.hpp>

namespace allot {

/// What a policy may read. It includes the proposals of an open transaction. Never store one.
template <class Machine>
class view : public facts {
 public:
  explicit view(const Machine& machine) : facts{machine} {}

  /// The host's own fields of a job.
  [[nodiscard]] const auto& data(const job_record& job) const { return machine().data[job.handle]; }
  [[nodiscard]] const auto& data(const application& /*job*/) const { return *machine().applicant; }

  /// A policy's options and its state, by type. See also `state_of` and `policy_of`.
  template <class Policy>
  [[nodiscard]] const Policy& policy() const {
    return machine().policies.template get<Policy>().policy;
  }
  template <class Policy>
  [[nodiscard]] const state_t<Policy>& state() const {
    return machine().policies.template get<Policy>().state;
  }
  template <class Policy>
  static constexpr bool has_policy = Machine::policy_list::template holds<Policy>;
  template <class Role>
  static constexpr bool has_role = Machine::policy_list::template has<Role>;

  // Placement.

  /// Asks the placers for a block within `pool`. With no placer, any GPUs of one model will do.
  [[nodiscard]] bool place(const gpu_pool& pool, const footprint& size, block& found) const {
    return machine().place(pool, size, found);
  }

  /// Whether every filter lets the job use the node.
  [[nodiscard]] bool allows(const job_record& job, node_id node) const {
    return !machine().policies.template any<role::filter>(
        [&](const auto& policy) { return !policy.allows(*this, job, node); });
  }

  /// Whether any filter may keep the job off a node.
  [[nodiscard]] bool is_filtered(const job_record& job) const { return machine().is_filtered(job); }

  // The queue.

  /// Whether `left` ranks ahead of `right`. False for all if no policy orders accounts.
  [[nodiscard]] bool ranks_before(account_id left, account_id right) const {
    return Machine::by_account && machine().ranks.before(left, right);
  }

  /// An account's place among its siblings, from 0.
  [[nodiscard]] std::size_t rank_of(account_id account) const {
    return machine().ranks.position(account);
  }

  /// Whether `left` has its turn before `right`.
  [[nodiscard]] bool goes_before(const job_record& left, const job_record& right) const {
    if (Machine::by_account && left.account != right.account) {
      return ranks_before(left.account, right.account) ||
             (!ranks_before(right.account, left.account) && left.account > right.account);
    }
    return machine().queue.key(left.handle) < machine().queue.key(right.handle);
  }

  /// Calls `visit` on each job that waits for GPUs and has no hand-over, in no order.
  template <class Visit>
  void each_waiting(Visit visit) const {
    each_job([&](const job_record& job) {
      if (machine().waits(job)) visit(job);
    });
  }

  /// Calls `visit` on at least the first waiting job of each of an account's shapes, in no order.
  template <class Visit>
  void each_first_of(account_id account, Visit visit) const {
    for (const detail::lane_handle lane : machine().queue[account].lanes) {
      const job_record& job = (*this)[machine().queue[lane].first];
      if (!job.is_running()) visit(job);
    }
    for (const job_handle passed : machine().work.set_aside) {
      const job_record& job = (*this)[passed];
      if (job.account == account && machine().waits(job)) visit(job);
    }
  }

  /// The first gate's refusal of a funded start now, if any. A refusal that only rules out a
  /// promise comes after the others.
  [[nodiscard, gnu::noinline]] std::optional<refusal> refusal_for(const job_record& job) const {
    std::optional<refusal> found;
    machine().policies.template any<role::gate>([&](const auto& policy) {
      if (auto next = policy.refuse(*this, job); next && !(found && next->may_borrow)) found = next;
      return found && !found->may_borrow;
    });
    return found;
  }

  /// Why the job may take the run's GPUs once it is exposed, or `cause::none`.
  [[nodiscard]] cause displaces(const job_record& job, const run_record& run) const {
    cause why = cause::none;
    machine().policies.template any<role::displacement>([&](const auto& policy) {
      why = policy.displaces(*this, job, run);
      return why != cause::none;
    });
    return why;
  }

  /// For how long idle GPUs must be unclaimed for the job to borrow them, if it may.
  [[nodiscard]] std::optional<duration> loan_for(const job_record& job) const {
    std::optional<duration> length;
    machine().policies.template any<role::lender>(
        [&](const auto& policy) { return (length = policy.loan(*this, job)).has_value(); });
    return length;
  }

 private:
  [[nodiscard]] const Machine& machine() const { return static_cast<const Machine&>(world()); }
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
