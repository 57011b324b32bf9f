#pragma once

#include "hosts/slurm/pending_queue.hpp"
#include "hosts/slurm/replicas.hpp"
#include "hosts/slurm/run_log.hpp"

namespace allot::runtime::slurm {

/// Keeps the scheduler's runs in step with the jobs that Slurm runs.
class run_tracker {
 public:
  run_tracker(site_state& site, run_log& log, pending_queue& queue, replica_submitter& replicas)
      : site_{site}, log_{log}, queue_{queue}, replicas_{replicas} {}

  /// Tells the scheduler of runs that have ended and of starts that have failed.
  void settle_runs();
  /// Tells it of runs that have begun.
  void adopt_runs();
  /// Takes back a start that Slurm has not acted on. The job keeps its turn, and pays nothing.
  void revoke(tracked_job& job);
  /// The same for one whose turn is over. If Slurm had passed the job over, that is a refusal.
  void overtake(job_id id, tracked_job& job);

 private:
  void settle(job_id id, tracked_job& job);
  void end_run(job_id id, tracked_job& job);
  void follow_limit(job_id id, tracked_job& job);
  [[nodiscard]] duration assured_under(const job_line& line, const run_row& row) const;
  [[nodiscard]] std::optional<block> make_room(job_id id, const block& granted,
                                               const block& chosen);
  void adopt(job_id id, tracked_job& job, const std::optional<live_run>& planned);
  [[nodiscard]] std::optional<run_id> tell_scheduler(job_id id, tracked_job& job,
                                                     const found_run& found,
                                                     const std::optional<live_run>& planned);

  site_state& site_;
  run_log& log_;
  pending_queue& queue_;
  replica_submitter& replicas_;
};

}  // namespace allot::runtime::slurm
