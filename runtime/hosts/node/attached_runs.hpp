#pragma once

#include "hosts/node/job_requests.hpp"

namespace allot::runtime {

/// The daemon's side of `allot run`: it lends the client's streams to the job, says how the job
/// fares, and cancels it if the client goes.
class attached_runs {
 public:
  attached_runs(node_state& node, job_manager& jobs, job_requests& requests);

  /// Also takes back a client that outlived the last daemon.
  void attach(request& asked);

  /// Says what a decision means for its job's client.
  void hear(const decision& next);

  /// Says why jobs wait. Call it when the scheduler has decided. To the scheduler every GPU that is
  /// out is drained, so a wait for one comes with the host's warnings.
  void explain_waits(const host& served);

 private:
  [[nodiscard]] bool is_waiting(job_id id) const;
  void show_state(live_job& job);
  void show_protection(live_job& job);
  void finish(client& peer, job_id id) const;
  void cancel_abandoned();

  node_state& node_;
  job_manager& jobs_;
  job_requests& requests_;
  std::vector<job_id> unexplained_;
  subscription patience_;
};

}  // namespace allot::runtime
