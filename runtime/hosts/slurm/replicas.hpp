#pragma once

#include "hosts/slurm/site_state.hpp"

/// A service's replicas, as Slurm jobs.
namespace allot::runtime::slurm {

/// The `Comment` of each. A job that has it, and that allot does not want, is cancelled.
inline constexpr std::string_view replica_comment = "a replica of an allot service";

/// The batch script of each. The command goes in its arguments, so the shell never reads it.
inline constexpr std::string_view replica_script = "#!/bin/sh\nexec \"$@\"\n";

/// Where a replica with that command writes, as a pattern of `sbatch --output`.
[[nodiscard]] std::string replica_output(const launch& what);

/// The replicas that the scheduler has started, until `sbatch` has made jobs of them.
class replica_submitter {
 public:
  explicit replica_submitter(site_state& site) : site_{site} {}

  /// For a decision about a replica that Slurm does not have.
  void accept(const decision& next);
  /// Takes back those that are in the way of another run.
  void revoke_if(const std::function<bool(const live_run&)>& in_the_way);
  /// The service has lost a replica. Its next one waits, so that a broken one does not spin.
  void pause(job_id service, instant now) { resume_at_[service] = now + std::chrono::seconds{5}; }
  void order_submissions();

 private:
  struct replica {
    live_run run;
    replica_role role;
  };

  [[nodiscard]] launch sbatch(const replica& next) const;
  void submitted(const replica& next, const command_result& result, instant now);

  site_state& site_;
  std::vector<replica> unsubmitted_;
  std::map<job_id, instant> resume_at_;
};

}  // namespace allot::runtime::slurm
