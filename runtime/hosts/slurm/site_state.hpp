#pragma once

#include "hosts/slurm/job_load.hpp"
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
};

/// What the parts of the bridge share: Slurm as it was last seen, and the scheduler.
struct site_state {
  const serve_config& config;
  const bridge_options options;
  instant now{};
  snapshot seen{};
  job_table jobs{};
  node_table nodes{config.setup.machines, options.priced};
  node_filter filter{seen, nodes, jobs};
  std::unique_ptr<any_scheduler> scheduler =
      open_scheduler(config.setup.policy, padded_setup(), filter.rule());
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

  [[nodiscard]] bool is_ours(const job_line& line) const {
    return line.takes_gpus() &&
           std::ranges::count(split(line.partition, ","), options.partition) > 0;
  }

  /// Slurm runs it on allot's nodes, and the scheduler has yet to hear of that.
  [[nodiscard]] bool awaits_adoption(const tracked_job& job) const {
    return job.is_at(stage::running) && job.line->granted && job.borrowed.empty() &&
           (!job.run || job.run->is_starting()) && !nodes.as_block(*job.line->granted).empty();
  }

  [[nodiscard]] job<fields> request_for(job_id id, const job_line& line) {
    job<fields> request =
        requests.request_for(id, line, line.exclusive ? nodes.largest(line.model) : 1);
    const load all = line.granted ? load_of_run(*line.granted, nodes)
                                  : load_to_ask(line, request.gpus, nodes, seen.settings);
    request.cpus = static_cast<double>(all.cpus);
    request.memory_gib = all.memory_gib();
    return request;
  }
};

}  // namespace allot::runtime::slurm
