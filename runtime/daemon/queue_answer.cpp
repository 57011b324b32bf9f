#include "daemon/answers.hpp"
#include "daemon/job_json.hpp"

namespace allot::runtime {

json job_json(const queue_line& line) {
  const job_entry& job = line.job;
  return {{"id", job.id},
          {"label", line.label},
          {"name", job.name},
          {"array_index", json_number(job.array_index)},
          {"user", job.user},
          {"account", job.account},
          {"state", job.state},
          {"gpus", job.gpus},
          {"on", text_or_null(job.where)},
          {"attempt", job.attempt},
          {"idle", line.idle},
          {"cause", to_string(line.why)},
          {"note", text_or_null(job.note)},
          {"submitted_s", seconds_or_null(job.submitted)},
          {"started_s", seconds_or_null(job.started)},
          {"ended_s", seconds_or_null(job.ended)},
          {"protected_until_s", seconds_or_null(line.protected_until)},
          {"expected_start_s", seconds_or_null(line.expected_start)},
          {"exit_code", json_number(job.exit_code)},
          {"ran_s", seconds_or_null(job.ran)}};
}

namespace {

json replica_json(const queue_line& line) {
  const job_entry& replica = line.job;
  return {{"label", line.label},
          {"state", replica.state},
          {"gpus", replica.gpus},
          {"on", text_or_null(replica.where)},
          {"port", json_number(replica.port)},
          {"started_s", seconds_or_null(replica.started)}};
}

json queue_json(const daemon_view& daemon, const std::vector<queue_line>& lines) {
  const std::vector<service_program>& services = daemon.config.options.services;
  json made{{"jobs", json::array()},
            {"services", json::array()},
            {"gpus", json::array()},
            {"warnings", daemon.warnings}};
  for (std::size_t which = 0; which < services.size(); ++which) {
    made["services"].push_back({{"name", services[which].name},
                                {"demand_gpus", daemon.demand[which]},
                                {"replicas", json::array()}});
  }
  for (const queue_line& line : lines) {
    if (!line.is_replica()) {
      made["jobs"].push_back(job_json(line));
    } else if (const std::size_t which = line.job.id - first_service_id; which < services.size()) {
      made["services"][which]["replicas"].push_back(replica_json(line));
    }
  }
  for (const gpu_entry& gpu : daemon.served.gpus()) {
    const bool serves = gpu.run && gpu.run->job - first_service_id < services.size();
    const bool works = gpu.run && gpu.run->job < first_service_id;
    made["gpus"].push_back(
        {{"index", made["gpus"].size()},
         {"uuid", text_or_null(gpu.uuid)},
         {"state", gpu.state},
         {"job", works ? json(gpu.run->job) : json{}},
         {"service", serves ? json(services[gpu.run->job - first_service_id].name) : json{}},
         {"foreign_pids", gpu.foreign_pids}});
  }
  return made;
}

}  // namespace

std::string queue_answer(const daemon_view& daemon, const queue_wishes& wishes) {
  std::vector<queue_line> lines = queue_lines(daemon.served, wishes.ended, true);
  std::erase_if(lines, [&](const queue_line& line) {
    return !wishes.filter.takes(line.job.user, line.job.name);
  });
  return wishes.as_json ? json_text(queue_json(daemon, lines)) : queue_table(lines, wishes.expand);
}

std::string ended_jobs_json(const std::vector<job_entry>& jobs) {
  json made{{"jobs", json::array()}};
  for (const job_entry& job : jobs) made["jobs"].push_back(job_json({job, std::to_string(job.id)}));
  return json_text(made);
}

}  // namespace allot::runtime
