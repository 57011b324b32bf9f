#include "hosts/slurm/site_state.hpp"

namespace allot::runtime::slurm {

job<fields> site_state::request_for(job_id id, const job_line& line) {
  job<fields> request =
      requests.request_for(id, line, line.exclusive ? nodes.largest(line.model) : 1);
  const load all = line.granted ? load_of_run(*line.granted, nodes)
                                : load_to_ask(line, request.gpus, nodes, seen.settings);
  request.cpus = static_cast<double>(all.cpus);
  request.memory_gib = all.memory_gib();
  if (const auto qos = seen.rules.qos.find(line.qos); qos != seen.rules.qos.end())
    request.priority *= 1 + static_cast<double>(qos->second.priority);
  return request;
}

host_rules site_state::rules() {
  return {.narrows = std::bind_front(&node_filter::narrows, &filter),
          .allows = std::bind_front(&node_filter::allows, &filter),
          .refuse = std::bind_front(&limit_book::refuse, &limits),
          // A job with a time limit is protected up to that, so that reservations can count on it.
          .is_untouchable =
              [this](const job_record& job) {
                const auto found = jobs.find(job.id);
                return found != jobs.end() && must_leave_alone(found->second) &&
                       !found->second.line->limit;
              },
          .expedited = [this] { return expedited; },
          .reorders = [this] { return std::exchange(has_newly_expedited, false); }};
}

}  // namespace allot::runtime::slurm
