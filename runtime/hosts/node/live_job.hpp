#pragma once

#include "daemon/server.hpp"
#include "hosts/node/run_manager.hpp"
#include "hosts/node/submission.hpp"

namespace allot::runtime {

/// The `allot run` that a job belongs to.
struct attachment {
  std::shared_ptr<client> peer{};
  /// The job's stdin, stdout and stderr.
  std::vector<descriptor> streams{};
  bool terminal = false;
  /// Whether a person reads its comments, some of which are dear to make.
  bool chatty = false;
  /// For the end of the run's protection, and for its time limit.
  std::array<subscription, 2> reminders{};

  void comment(const std::string& line) const {
    if (chatty) peer->send(message{}.add("comment", line));
  }
};

/// A job, from its submission until its end is in the store.
struct live_job {
  stored_job row{};
  std::shared_ptr<submission> terms{};
  live_run* run = nullptr;
  std::optional<attachment> attached{};
  /// Why the scheduler does not take it, as after a change of config.
  std::string refusal{};
  waiting_clients watchers{};
};

/// What `update` makes of one job. A copy of the scheduler has granted it.
struct job_revision {
  live_job* job = nullptr;
  std::shared_ptr<submission> terms{};
  stored_job row{};
  /// These two are for a job that runs.
  std::optional<extension> longer{};
  std::optional<duration> protecting_limit{};
};

[[nodiscard]] inline job_past past_of(const stored_job& row) {
  return {row.since, row.attempts, row.worked};
}

/// All that the store knows of a job, which is all there is to one that has ended.
[[nodiscard]] job_entry stored_entry(const stored_job& row, const submission& terms);

/// How a job ends now that its run has, or nothing if it is to queue again. That goes by allot's
/// own record of the notice, since a job that saved its work may exit with any code. The job's
/// `elapsed` already counts the run.
[[nodiscard]] std::optional<job_end> fate_of(const stored_job& job, const submission& terms,
                                             const run_report& report);

}  // namespace allot::runtime
