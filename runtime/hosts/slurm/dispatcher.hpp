#pragma once

#include "hosts/slurm/run_tracker.hpp"

namespace allot::runtime::slurm {

/// Turns the scheduler's decisions into orders: releases, notices, requeues and cancellations.
class dispatcher {
 public:
  dispatcher(site_state& site, run_log& log, replica_submitter& replicas, run_tracker& runs)
      : site_{site}, log_{log}, replicas_{replicas}, runs_{runs} {}

  /// Returns whether Slurm should have news soon.
  bool dispatch();

 private:
  void decide();
  void accept(const decision& next);
  [[nodiscard]] tie tie_for(job_id id, const tracked_job& job) const;
  void order_release(job_id id, tracked_job& job);
  [[nodiscard]] std::optional<submit_options> options_of(tracked_job& job);
  void order_stop(job_id id, tracked_job& job);

  site_state& site_;
  run_log& log_;
  replica_submitter& replicas_;
  run_tracker& runs_;
};

}  // namespace allot::runtime::slurm
