#include "daemon/answers.hpp"
#include "daemon/job_json.hpp"

namespace allot::runtime {

json job_json(const queue_line& line) {
  const job_entry& job = line.job;
  // Nested braces would make an array of each pair first, and take several times as long.
  json made = json::object();
  json::object_t::Container& members = made.get_ref<json::object_t&>();
  members.reserve(21);
  const auto add = [&members](const char* key, json value) {
    members.emplace_back(key, std::move(value));
  };
  add("id", job.id);
  add("label", line.label);
  add("name", job.name);
  add("array_index", json_number(job.array_index));
  add("user", job.user);
  add("account", job.account);
  add("state", job.state);
  add("gpus", job.gpus);
  add("on", text_or_null(job.where));
  add("attempt", job.attempt);
  add("idle", line.idle);
  add("cause", to_string(line.why));
  add("note", text_or_null(job.note));
  add("submitted_s", seconds_or_null(job.submitted));
  add("started_s", seconds_or_null(job.started));
  add("ended_s", seconds_or_null(job.ended));
  add("protected_until_s", seconds_or_null(line.protected_until));
  add("expected_start_s", seconds_or_null(line.expected_start));
  add("not_before_s", seconds_or_null(line.not_before));
  add("exit_code", json_number(job.exit_code));
  add("ran_s", seconds_or_null(job.ran));
  return made;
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

message queue_answer(const daemon_view& daemon, const queue_wishes& wishes,
                     const std::deque<job_entry>& stored) {
  std::vector<job_entry> jobs = daemon.served.jobs(wishes.ended);
  jobs.insert(jobs.end(), stored.begin(), stored.end());
  std::erase_if(jobs,
                [&](const job_entry& job) { return !wishes.filter.takes(job.user, job.name); });
  const std::vector<queue_line> lines = queue_lines(daemon.served, std::move(jobs), wishes.ahead);
  if (wishes.as_json) return last_message(json_text(queue_json(daemon, lines)));
  message answer = last_message(queue_table(lines, wishes.expand));
  if (std::ranges::any_of(lines,
                          [](const queue_line& line) { return line.not_before.has_value(); }))
    answer.add("say", "the queue is long, so later starts are not worked out; --full does that");
  return answer;
}

std::string ended_jobs_json(const std::vector<job_entry>& jobs) {
  json made{{"jobs", json::array()}};
  for (const job_entry& job : jobs) made["jobs"].push_back(job_json({job, std::to_string(job.id)}));
  return json_text(made);
}

}  // namespace allot::runtime
