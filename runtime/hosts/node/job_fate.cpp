#include "hosts/node/live_job.hpp"

namespace allot::runtime {

std::optional<job_end> fate_of(const stored_job& job, const submission& terms,
                               const run_report& report) {
  const int code = report.exit_code;
  if (report.ended && report.notice.empty()) {
    return job_end{code == 0 ? "completed" : "failed", code, report.ending()};
  }
  // Its work is not done, so a script that waits for it must not go on as if it were.
  const int cut_short = code != 0 ? code : 1;
  if (!job.cancelled.empty() || report.why() == cause::cancelled) {
    return job_end{"cancelled", cut_short,
                   job.cancelled.empty() ? "it was cancelled" : job.cancelled};
  }
  if (!report.started) return std::nullopt;
  if (report.notice == time_limit_notice || job.elapsed >= terms.time_limit.value_or(forever)) {
    return job_end{
        "timed_out", cut_short,
        "it reached its time limit of " + to_string(terms.time_limit.value_or(job.elapsed))};
  }
  if (terms.request.resumable) return std::nullopt;
  if (!report.ended) return job_end{"lost", 1, report.ending() + ", and it is not resumable"};
  return job_end{report.why() == cause::failure ? "lost" : "preempted", cut_short,
                 notice_reason(report.why()) + ", and it is not resumable"};
}

}  // namespace allot::runtime
