#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

std::optional<job_end> fate_of(const stored_job& job, const submission& terms,
                               const run_report& report) {
  const int code = report.exit_code;
  if (report.ended && report.notice.empty()) {
    if (code == 0) return job_end{"completed", 0, "it exited with 0"};
    return job_end{
        "failed", code,
        report.trouble.empty() ? "it exited with " + std::to_string(code) : report.trouble};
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
  if (!report.ended) {
    return job_end{"lost", 1,
                   "the machine restarted or its supervisor was killed, and it is not resumable"};
  }
  return job_end{report.why() == cause::failure ? "lost" : "preempted", cut_short,
                 notice_reason(report.why()) + ", and it is not resumable"};
}

}  // namespace allot::runtime
