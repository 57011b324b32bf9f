#pragma once

#include "hosts/slurm/site_state.hpp"

namespace allot::runtime::slurm {

/// Tells the scheduler of the CPUs and memory that Slurm has handed out beyond what it counts for
/// its own runs: to other partitions, to jobs with no GPU, to replicas, and to uneven runs.
class other_work {
 public:
  explicit other_work(site_state& site) : site_{site} {}

  /// Call it once the scheduler's runs are in step with the snapshot.
  void follow();

 private:
  site_state& site_;
  std::vector<load> taken_;
};

}  // namespace allot::runtime::slurm
