#pragma once

#include <allot/engine/detail/job_queue.hpp>
#include <allot/engine/detail/world.hpp>
#include <allot/engine/roles.hpp>
#include <span>

namespace allot {

/// What a policy may read. It includes the proposals of an open transaction. Never store one.
template <class Machine>
class view {
 public:
  explicit view(const Machine& machine) : machine_{&machine} {}

  [[nodiscard]] instant now() const { return machine_->now; }
  /// The time of the last tick, when every account was ranked again.
  [[nodiscard]] instant last_tick() const { return machine_->last_tick; }
  [[nodiscard]] const allot::cluster& cluster() const { return machine_->machines; }
  [[nodiscard]] const account_tree& accounts() const { return machine_->accounts; }

  [[nodiscard]] const job_record& operator[](job_handle job) const { return machine_->jobs[job]; }
  [[nodiscard]] const run_record& operator[](run_handle run) const { return held().runs[run]; }
  [[nodiscard]] const claim_record& operator[](claim_handle claim) const {
    return held().claims[claim];
  }

  /// The job with this id, or null.
  [[nodiscard]] const job_record* find(job_id id) const {
    const job_handle job = machine_->job_ids.find(id);
    return job == job_handle::none ? nullptr : &machine_->jobs[job];
  }

  /// The host's own fields of a job.
  [[nodiscard]] const auto& data(const job_record& job) const { return machine_->data[job.handle]; }
  [[nodiscard]] const auto& data(const application& /*job*/) const { return *machine_->applicant; }
  [[nodiscard]] const std::string& user(const job_record& job) const {
    return machine_->users[job.user];
  }

  /// A policy's options and its state, by type. See also `state_of` and `policy_of`.
  template <class Policy>
  [[nodiscard]] const Policy& policy() const {
    return machine_->policies.template get<Policy>().policy;
  }
  template <class Policy>
  [[nodiscard]] const state_t<Policy>& state() const {
    return machine_->policies.template get<Policy>().state;
  }
  template <class Policy>
  static constexpr bool has_policy = Machine::policy_list::template holds<Policy>;

  // GPUs.

  [[nodiscard]] int healthy_gpus() const { return held().healthy_gpus(); }
  [[nodiscard]] int free_gpus() const { return held().free_gpus(); }
  [[nodiscard]] int gpus_in(run_state state) const { return held().gpus_in(state); }
  /// Held by exposed runs that are not funded.
  [[nodiscard]] int unfunded_gpus() const { return held().unfunded_gpus(); }
  [[nodiscard]] gpu_mask healthy_on(node_id node) const { return held().node(node).healthy; }
  [[nodiscard]] gpu_mask free_on(node_id node) const { return held().node(node).free(); }
  [[nodiscard]] bool is_free(const block& gpus) const { return machine_->is_free(gpus); }

  /// Asks the placers for a block within `pool`. With no placer, any GPUs of one model will do.
  [[nodiscard]] bool place(const gpu_pool& pool, const footprint& size, block& found) const {
    return machine_->place(pool, size, found);
  }

  /// Whether every filter lets the job use the node.
  [[nodiscard]] bool allows(const job_record& job, node_id node) const {
    return !machine_->policies.template any<role::filter>(
        [&](const auto& policy) { return !policy.allows(*this, job, node); });
  }

  /// Whether any filter may keep the job off a node.
  [[nodiscard]] bool is_filtered(const job_record& job) const { return machine_->is_filtered(job); }

  // Runs and claims. The lists have no order, and a transaction changes them.

  [[nodiscard]] std::span<const run_handle> runs(run_state state) const { return held().in(state); }
  [[nodiscard]] std::span<const claim_handle> claims(claim_kind kind) const {
    return held().of(kind);
  }
  [[nodiscard]] const allot::timeline& timeline() const { return held().timeline(); }

  template <class Visit>
  void each_run(Visit visit) const {
    for (const run_state state :
         {run_state::safe, run_state::exposed, run_state::leaving, run_state::late}) {
      for (const run_handle run : runs(state)) visit((*this)[run]);
    }
  }

  /// Calls `visit` once on each run that holds any of `gpus`.
  template <class Visit>
  void each_holder(const block& gpus, Visit visit) const {
    held().each_holder(gpus, visit);
  }

  /// The first claim on any of `gpus` that `accept` takes, or `claim_handle::none`.
  template <class Accept>
  [[nodiscard]] claim_handle find_claim(const block& gpus, Accept accept) const {
    return held().find_claim(gpus, accept);
  }

  /// The soonest that a run's GPUs can be clear: `never` for a replica or a late run.
  [[nodiscard]] instant clears_at(const run_record& run) const { return machine_->clears_at(run); }

  /// When a job's run is taken to end: at its estimate, else at its minimum runtime. One that has
  /// outrun that is taken to go on for as long again.
  [[nodiscard]] instant presumed_end(const run_record& run) const {
    const job_record& job = (*this)[run.job];
    const duration left = job.has_estimate ? job.expected - job.worked : job.expected;
    const instant end = run.started + (left > duration::zero() ? left : resumable_min_runtime);
    return end > now() ? end : now() + (now() - run.started);
  }

  // The queue.

  /// Whether `left` ranks ahead of `right`. False for all if no policy orders accounts.
  [[nodiscard]] bool ranks_before(account_id left, account_id right) const {
    return Machine::by_account && machine_->ranks.before(left, right);
  }

  /// An account's place among its siblings, from 0.
  [[nodiscard]] std::size_t rank_of(account_id account) const {
    return machine_->ranks.position(account);
  }

  /// Whether `left` has its turn before `right`.
  [[nodiscard]] bool goes_before(const job_record& left, const job_record& right) const {
    if (Machine::by_account && left.account != right.account) {
      return ranks_before(left.account, right.account) ||
             (!ranks_before(right.account, left.account) && left.account > right.account);
    }
    return machine_->queue.key(left.handle) < machine_->queue.key(right.handle);
  }

  /// Calls `visit` on each job that waits for GPUs and has no hand-over, in no order.
  template <class Visit>
  void each_waiting(Visit visit) const {
    for (const job_record& job : machine_->jobs) {
      if (job.handle != job_handle::none && machine_->waits(job)) visit(job);
    }
  }

  /// Calls `visit` on at least the first waiting job of each of an account's shapes, in no order.
  template <class Visit>
  void each_first_of(account_id account, Visit visit) const {
    for (const detail::lane_handle lane : machine_->queue[account].lanes) {
      const job_record& job = (*this)[machine_->queue[lane].first];
      if (!job.is_running()) visit(job);
    }
    for (const job_handle passed : machine_->work.set_aside) {
      const job_record& job = (*this)[passed];
      if (job.account == account && machine_->waits(job)) visit(job);
    }
  }

  /// The first gate's refusal of a funded start now, if any. A refusal that only rules out a
  /// promise comes after the others.
  [[nodiscard]] std::optional<refusal> refusal_for(const job_record& job) const {
    std::optional<refusal> found;
    machine_->policies.template any<role::gate>([&](const auto& policy) {
      if (auto next = policy.refuse(*this, job); next && !(found && next->may_borrow)) found = next;
      return found && !found->may_borrow;
    });
    return found;
  }

  /// Why the job may take the run's GPUs once it is exposed, or `cause::none`.
  [[nodiscard]] cause displaces(const job_record& job, const run_record& run) const {
    cause why = cause::none;
    machine_->policies.template any<role::displacement>([&](const auto& policy) {
      why = policy.displaces(*this, job, run);
      return why != cause::none;
    });
    return why;
  }

  /// For how long idle GPUs must be unclaimed for the job to borrow them, if it may.
  [[nodiscard]] std::optional<duration> loan_for(const job_record& job) const {
    std::optional<duration> length;
    machine_->policies.template any<role::lender>(
        [&](const auto& policy) { return (length = policy.loan(*this, job)).has_value(); });
    return length;
  }

 private:
  [[nodiscard]] const detail::holdings& held() const { return machine_->held; }

  const Machine* machine_;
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
