#include <fcntl.h>

#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

run_plan job_manager::plan(run_id name, stored_run& row) {
  const live_job& job = jobs_.at(name.job);
  const submission& terms = *job.terms;
  row.attempt = job.row.attempts + 1;
  run_plan made{run_order::decode(node_.store.order_of(terms.row.origin))};
  std::vector<std::string>& environment = made.order.what.environment;
  set_variable(environment, "ALLOT_JOB_ID", std::to_string(job.row.id));
  if (job.row.array_index) {
    set_variable(environment, "ALLOT_ARRAY_INDEX", std::to_string(*job.row.array_index));
  }
  if (const auto limit = limit_at(row)) made.order.time_limit = *limit - row.started;
  made.order.notice_signal = terms.notice_signal;
  made.order.cpus = terms.request.cpus;
  made.order.memory_gib = terms.request.memory_gib;
  made.order.what.output = terms.output_for(job.row);
  if (job.attached) {
    made.order.terminal = job.attached->terminal;
    for (std::size_t at = 0; at < made.streams.size(); ++at) {
      const int stream = job.attached->streams.at(at).get();
      made.streams[at] = descriptor{checked(::fcntl(stream, F_DUPFD_CLOEXEC, 0), "too many files")};
    }
  }
  return made;
}

std::optional<instant> job_manager::limit_at(const stored_run& row) const {
  const live_job& job = jobs_.at(row.job);
  const std::optional<duration>& limit = job.terms->time_limit;
  return limit ? std::optional{row.started + *limit - job.row.elapsed} : std::nullopt;
}

}  // namespace allot::runtime
