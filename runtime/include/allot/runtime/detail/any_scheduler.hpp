#pragma once

#include <allot/core/booking.hpp>
#include <allot/core/decision.hpp>
#include <allot/core/explanation.hpp>
#include <allot/core/past.hpp>
#include <allot/engine/facts.hpp>
#include <allot/engine/roles.hpp>
#include <allot/runtime/detail/config.hpp>
#include <allot/runtime/fields.hpp>
#include <functional>
#include <memory>

namespace allot::runtime {

/// What only the host knows about its jobs. Any may be empty.
struct host_rules {
  /// Limits on placement, such as a job's own list of nodes. Each job that `narrows` names is tried
  /// on its own, so name few. The facts include the starts of the decision under way.
  std::function<bool(const job_record&)> narrows{};
  std::function<bool(const facts&, const job_record&, node_id)> allows{};
  /// A gate. It must leave room for the jobs that have claims. Like `allows`, it holds for the
  /// present, so expected starts leave it out.
  std::function<std::optional<refusal>(const facts&, const job_record&)> refuse{};
  /// Whether a job is never to be interrupted. It is asked when the job is submitted or adopted.
  std::function<bool(const job_record&)> is_untouchable{};
  /// Waiting jobs that go before all others, whatever their accounts' ranks.
  std::function<std::vector<job_id>()> expedited{};
  /// True once after a job has joined those. All reservations are then made anew, theirs first.
  std::function<bool()> reorders{};
};

/// One account of the budget tree. Each figure includes the accounts below it.
struct account_usage {
  std::string account{};
  /// 0 for a top-level account.
  int depth = 0;
  /// Of the whole cluster, from 0 to 1. These four are empty under a policy with no budgets.
  std::optional<double> share{};
  std::optional<double> used_gpu_hours{};
  std::optional<double> promised_gpu_hours{};
  /// Among its siblings; 1 goes first.
  std::optional<int> rank{};
  std::optional<double> cap_gpu_hours{};
  int running_gpus = 0;
  int waiting_gpus = 0;
  int waiting_jobs = 0;
};

/// What a composition knows of its accounts. Any may be missing.
struct usage_sources {
  bool ranks = false;
  const share_table* shares = nullptr;
  const usage_ledger* books = nullptr;
};

[[nodiscard]] std::vector<account_usage> list_usage(const facts& view, const usage_sources& from);

/// A scheduler, whichever its policies. The simulator, the node runtime, the Slurm bridge and the
/// C interface all drive this, so each composition is compiled once. `allot::scheduler` describes
/// the methods.
class any_scheduler {
 public:
  any_scheduler() = default;
  any_scheduler(any_scheduler&&) = delete;
  any_scheduler& operator=(const any_scheduler&) = delete;
  any_scheduler& operator=(any_scheduler&&) = delete;
  virtual ~any_scheduler() = default;

  virtual status submit(instant now, const job<fields>& request) = 0;
  virtual status cancel(instant now, job_id id) = 0;
  virtual status amend(instant now, const job<fields>& request) = 0;
  virtual status hold(instant now, job_id id) = 0;
  virtual status lift_hold(instant now, job_id id) = 0;
  virtual status extend(instant now, job_id id, const extension& longer) = 0;
  virtual status book(instant now, const booking& wanted) = 0;
  virtual status cancel_booking(instant now, booking_id id) = 0;
  virtual status set_taken(instant now, node_id node, double cpus, double memory_gib) = 0;
  virtual status released(instant now, run_id run, outcome result) = 0;
  virtual status set_idle(instant now, run_id run, bool idle) = 0;
  virtual status drain(instant now, node_id node, gpu_mask gpus) = 0;
  virtual status fail(instant now, node_id node, gpu_mask gpus) = 0;
  virtual status restore(instant now, node_id node, gpu_mask gpus) = 0;
  virtual status demand(instant now, std::string_view service, int gpus) = 0;
  virtual status set_ready(instant now, run_id replica, bool serves) = 0;
  virtual status set_outdated(instant now, run_id replica) = 0;
  virtual status adopt(instant now, const job<fields>& request, const job_past& past) = 0;
  virtual status adopt_replica(instant now, run_id replica, const found_run& run) = 0;
  virtual status relocate(instant now, std::span<const placement> runs) = 0;
  virtual status seed_usage(instant now, const past_use& use) = 0;
  virtual status add_node(instant now, const node& added) = 0;
  virtual status remove_node(instant now, node_id node) = 0;
  virtual status reconsider(instant now) = 0;
  /// Takes all of `setup` but its policy and its nodes. Throws `config_error`, and then changes
  /// nothing. Services can be added at the end and changed, but not removed or reordered.
  virtual void reconfigure(instant now, const config& setup) = 0;

  [[nodiscard]] virtual std::span<const decision> decide(instant now) = 0;
  [[nodiscard]] virtual instant next_wakeup() const = 0;
  [[nodiscard]] virtual std::optional<explanation> explain_while(
      job_id id, const std::function<bool(instant)>& go_on) const = 0;
  [[nodiscard]] virtual std::vector<waiting_job> waiting_while(
      const std::function<bool(instant)>& go_on) const = 0;
  [[nodiscard]] std::optional<explanation> explain(job_id id) const {
    return explain_while(id, [](instant /*reached*/) { return true; });
  }
  [[nodiscard]] std::vector<waiting_job> waiting(bool estimates) const {
    return waiting_while([estimates](instant /*reached*/) { return estimates; });
  }
  [[nodiscard]] virtual std::optional<instant> earliest_for(instant now,
                                                            const booking& wanted) const = 0;
  /// Each parent comes before its children.
  [[nodiscard]] virtual std::vector<account_usage> usage() const = 0;
  [[nodiscard]] virtual facts view() const = 0;
  [[nodiscard]] virtual const fields& data(const job_record& job) const = 0;
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;
  [[nodiscard]] virtual std::unique_ptr<any_scheduler> copy() const = 0;

  /// These throw `std::logic_error` unless it was made `with_snapshots`. `load` migrates if it is
  /// given `changed`.
  [[nodiscard]] virtual std::string snapshot() const = 0;
  virtual status load(std::string_view snapshot, migration* changed) = 0;

 protected:
  any_scheduler(const any_scheduler&) = default;
};

[[nodiscard]] std::vector<std::string_view> policy_names();

using scheduler_opener =
    std::function<std::unique_ptr<any_scheduler>(const config&, const host_rules&)>;

/// Lists a scheduler before the ready-made ones, in place of any of that name. Call it before any
/// thread starts.
void set_own_scheduler(std::string_view name, scheduler_opener open);

/// Whether a program built on the runtime has added a scheduler, whose policies may read `fields`.
[[nodiscard]] bool has_own_scheduler();

/// Throws `input_error` for an unknown policy, and `config_error` for options that cannot work.
[[nodiscard]] std::unique_ptr<any_scheduler> open_scheduler(std::string_view policy,
                                                            const config& setup,
                                                            const host_rules& rule = {});

}  // namespace allot::runtime
