#include "hosts/slurm/replicas.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

namespace allot::runtime::slurm {

/// Replicas take the lowest port from here up that no other replica has.
constexpr int first_replica_port = 24000;

replica_sight site_state::sight_of(const tracked_job& job) const {
  const live_run& run = job.run.value();
  const replica_role& role = job.replica.value();
  replica_sight sight{.service = role.service,
                      .number = run.id.attempt,
                      .port = role.port,
                      .health = role.health,
                      .is_leaving = run.notice || role.health.has_failed() ||
                                    (!run.is_starting() && !job.is_at(stage::running))};
  if (!run.slurm_start || job.line == nullptr || job.line->nodes.empty()) return sight;
  // The batch script runs on the first node.
  if (const std::optional<node_id> first = nodes.find(job.line->nodes.front()))
    sight.machine = nodes[*first].address;
  sight.warm_at = *run.slurm_start +
                  config.setup.options.realtime.services.at(service_number(run.id.job)).warmup;
  return sight;
}

std::string replica_output(const launch& what) {
  constexpr std::string_view chosen = "SBATCH_OUTPUT=";
  for (const std::string& next : what.environment) {
    if (next.starts_with(chosen)) return next.substr(chosen.size());
  }
  // Slurm fails a job whose output it cannot open, and the config's folder is seldom writable.
  const std::string& home = what.user.value().home;
  return ::access(home.c_str(), F_OK) == 0 ? home + "/allot-%x-%j.out" : "/dev/null";
}

void replica_submitter::accept(const decision& next) {
  if (next.what == action::preempt) {
    std::erase_if(unsubmitted_, [&](const replica& old) { return old.run.id == next.run; });
    static_cast<void>(site_.scheduler->released(site_.now, next.run, outcome::never_started));
  }
  if (next.what != action::start) return;
  std::set<int> taken;
  for (const replica& other : unsubmitted_) taken.insert(other.role.port);
  for (const auto& [id, job] : site_.jobs) {
    if (job.replica && !job.is_at(stage::ended)) taken.insert(job.replica->port);
  }
  int port = first_replica_port;
  while (taken.contains(port)) ++port;
  unsubmitted_.push_back(
      {{.id = next.run, .gpus = next.gpus, .funded = next.funded},
       {.service = site_.config.options.services.at(service_number(next.run.job)).name,
        .port = port}});
}

void replica_submitter::revoke_if(const std::function<bool(const live_run&)>& in_the_way) {
  std::erase_if(unsubmitted_, [&](const replica& next) {
    return in_the_way(next.run) &&
           site_.scheduler->released(site_.now, next.run.id, outcome::never_started).ok();
  });
}

void replica_submitter::order_submissions() {
  for (const replica& next : unsubmitted_) {
    if (site_.now < resume_at_[next.run.id.job]) continue;
    site_.roster.launching(next.role.service, next.run.id.attempt, next.role.port);
    site_.orders.push_back(
        {{sbatch(next)}, std::bind_front(&replica_submitter::submitted, this, next)});
  }
}

void replica_submitter::submitted(const replica& next, const command_result& result, instant now) {
  std::erase_if(unsubmitted_, [&](const replica& old) { return old.run.id == next.run.id; });
  if (const std::int64_t id = leading_number(result.out); succeeded(result) && id > 0) {
    tracked_job& job = site_.jobs[static_cast<job_id>(id)];
    job.past.since = now;
    job.run = next.run;
    job.replica = next.role;
  } else {
    static_cast<void>(site_.scheduler->released(now, next.run.id, outcome::never_started));
    pause(next.run.id.job, now);
  }
}

/// It queues the replica as the service's user, and prints its id.
launch replica_submitter::sbatch(const replica& next) const {
  const std::vector<std::string> nodes = site_.nodes.names_of(next.run.gpus);
  launch what = site_.config.replica_command(service_number(next.run.id.job), next.role.port);
  what.command.insert(
      what.command.begin(),
      {"sbatch", "--parsable", "--no-requeue", "--partition=" + site_.options.partition,
       "--job-name=" + next.role.service, "--comment=" + std::string{replica_comment},
       "--chdir=" + std::exchange(what.folder, "/"),
       fmt::format("--gpus={}", next.run.gpus.count()), fmt::format("--nodes={}", nodes.size()),
       "--nodelist=" + joined(nodes), site_.options.script_file});

  const auto set_default = [&](const std::string& name, const std::string& value) {
    const auto is_it = [&](const std::string& next) { return next.starts_with(name + "="); };
    if (value.empty() || std::ranges::any_of(what.environment, is_it)) return;
    set_variable(what.environment, name, value);
  };
  set_default("SBATCH_OUTPUT", replica_output(what));
  set_default("SLURM_CONF", environment_value("SLURM_CONF"));
  return what;
}

}  // namespace allot::runtime::slurm
