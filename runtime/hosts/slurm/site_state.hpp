#pragma once

#include "daemon/replica_roster.hpp"
#include "hosts/slurm/job_load.hpp"
#include "hosts/slurm/limit_book.hpp"
#include "hosts/slurm/node_filter.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/orders.hpp"
#include "hosts/slurm/requests.hpp"

namespace allot::runtime::slurm {

struct bridge_options {
  std::string partition{};
  /// Gives no orders, and notes what it would have done.
  bool shadow = false;
  /// A file that holds `replica_script`.
  std::string script_file{};
  /// The config's own `[[nodes]]`, which give costs.
  cluster priced{};
  settings slurm_settings{};
  /// Interrupts no job.
  bool order_only = false;
  /// Jobs of this QOS are expedited.
  std::string expedite_qos{};
};

/// What the parts of the bridge share: Slurm as it was last seen, and the scheduler.
struct site_state {
  const serve_config& config;
  const bridge_options options;
  replica_roster roster;
  instant now{};
  snapshot seen{};
  job_table jobs{};
  node_table nodes{config.setup.machines, options.priced};
  node_filter filter{seen, nodes, jobs};
  limit_book limits{seen, jobs};
  /// The jobs that the scheduler has, and that go first. The oldest is the first.
  std::vector<job_id> expedited{};
  bool has_newly_expedited = false;
  std::unique_ptr<any_scheduler> scheduler = open_scheduler(
      options.order_only ? "fair-tree" : config.setup.policy, padded_setup(), rules());
  request_maker requests{config};
  /// Those of the cycle under way.
  std::vector<order> orders{};

  /// A job has all its grace, and then Slurm takes a while to end it. Were the scheduler not told,
  /// it would give up on such a job, and interrupt another.
  [[nodiscard]] runtime::config padded_setup() const {
    runtime::config setup = config.setup;
    setup.options.time_slice.grace += options.slurm_settings.kill_wait + std::chrono::seconds{10};
    return setup;
  }

  /// How long before Slurm would end a job it must have its notice.
  [[nodiscard]] duration time_to_leave() const {
    return config.setup.options.time_slice.grace + std::chrono::seconds{10};
  }

  [[nodiscard]] bool is_ours(const job_line& line) const {
    return line.takes_gpus() && is_listed(line.partition, options.partition);
  }

  /// Slurm runs it on allot's nodes, and the scheduler has yet to hear of that.
  [[nodiscard]] bool awaits_adoption(const tracked_job& job) const {
    return job.is_at(stage::running) && job.line->granted && job.borrowed.empty() &&
           (!job.run || job.run->is_starting()) && !nodes.as_block(*job.line->granted).empty();
  }

  [[nodiscard]] bool is_expedited(const job_line& line) const {
    return terms_of(line).expedited || (!line.qos.empty() && line.qos == options.expedite_qos);
  }

  /// Whether it runs, and allot may not interrupt it. A shadow says what allot would have done.
  [[nodiscard]] bool must_leave_alone(const tracked_job& job) const {
    return job.is_at(stage::running) && !job.replica && !options.shadow &&
           keeps_slurms_terms(*job.line);
  }

  /// For a replica that has a run. Its `machine` is empty until that has started.
  [[nodiscard]] replica_sight sight_of(const tracked_job& job) const;
  [[nodiscard]] job<fields> request_for(job_id id, const job_line& line);
  [[nodiscard]] host_rules rules();
};

}  // namespace allot::runtime::slurm
