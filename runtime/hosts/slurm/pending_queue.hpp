#pragma once

#include "hosts/slurm/site_state.hpp"

namespace allot::runtime::slurm {

/// Whether Slurm's reason for not starting a job is one that other nodes would not cure.
[[nodiscard]] bool is_lasting(std::string_view reason);

/// Keeps the scheduler's queue in step with the jobs that are pending in Slurm, and those on hold.
class pending_queue {
 public:
  explicit pending_queue(site_state& site) : site_{site} {}

  /// Submits each job that could start, and withdraws the others.
  void follow();
  void withdraw(job_id id);
  /// Slurm did not act on its release, so it sits out, and then keeps off those nodes a while.
  /// If the cause looks like lasting, it interrupts nobody until it has started or is changed.
  void back_off(job_id id, const std::string& reason);
  void started(job_id id);
  /// For a job that Slurm no longer lists.
  void forget(job_id id);
  /// For when the config or the nodes have changed.
  void retry_refused();

  /// Returns whether it ordered any job to be held.
  bool order_holds();
  void order_reasons();

  /// What keeps a job out of the scheduler's queue, if anything.
  [[nodiscard]] const std::string& note(job_id id) const { return jobs_.at(id).note; }
  /// What else there is to say of a job that is in it, as clauses.
  [[nodiscard]] std::vector<std::string> remarks(job_id id) const;
  [[nodiscard]] cause why(job_id id) const { return jobs_.at(id).why; }

 private:
  struct pending_job {
    /// What the scheduler was last asked for it, and why it said no, if it did.
    std::optional<job<fields>> asked{};
    std::string refusal{};
    cause why = cause::none;
    std::string note{};
    instant shown_at{};
    int failed_starts = 0;
    std::string failure{};
    instant retry_at{};
  };

  /// Slurm's lasting refusal of a job, or of a task of an array, and the terms that it refused.
  struct lesson {
    std::string reason{};
    std::string terms{};
  };

  void follow_families();
  [[nodiscard]] std::string weigh_limits(tracked_job& job);
  [[nodiscard]] std::string obstacle(job_id id, tracked_job& job);
  void submit(job_id id, tracked_job& job);
  [[nodiscard]] std::string ask(const job<fields>& request, tracked_job& job) const;

  site_state& site_;
  std::map<job_id, pending_job> jobs_;
  /// For each array, the most tasks that may run at once. Slurm lists it only with waiting tasks.
  std::map<std::uint32_t, int> throttles_;
  std::map<std::uint32_t, lesson> lessons_;
};

}  // namespace allot::runtime::slurm
