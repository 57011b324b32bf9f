#pragma once

#include "hosts/node/event_commands.hpp"
#include "hosts/node/node_state.hpp"
#include "hosts/node/submission.hpp"

namespace allot::runtime {

enum class job_event { start, notice, end };

/// Tells people of a job's starts, notices and end: in the daemon's log, and by the site's command
/// and the job's own.
class job_events {
 public:
  explicit job_events(node_state& node) : node_{node} {}

  /// `reason` is a clause. It only queues the commands.
  void announce(job_event what, const job_entry& job, const submission& terms,
                const std::string& reason);

  /// For a daemon that has been told to stop. It runs the loop on for a few seconds at most.
  void let_commands_finish();

 private:
  void run_for_site(const std::string& event, job_id job, const std::vector<std::string>& facts);
  void run_for_owner(const std::string& event, job_id job, const std::vector<std::string>& facts,
                     const submission& terms);

  node_state& node_;
  event_commands site_{node_.base.loop};
  /// Each user has a queue, so that nobody's commands wait for another's.
  std::map<uid_t, event_commands> owners_;
};

/// Such as `job 7` or `jobs 7-9,12`.
[[nodiscard]] std::string jobs_in_words(std::vector<job_id> ids);

}  // namespace allot::runtime
