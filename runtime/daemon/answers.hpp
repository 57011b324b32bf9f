#pragma once

#include "daemon/host.hpp"
#include "daemon/job_filter.hpp"
#include "daemon/outlook.hpp"

/// What a daemon shows, from its host and the host's scheduler.
namespace allot::runtime {

struct daemon_view {
  host& served;
  const serve_config& config;
  /// Each service's, in order.
  std::vector<int> demand{};
  std::vector<std::string> warnings{};
};

struct queue_wishes {
  job_filter filter{};
  bool ended = false;
  /// Whether each job of an array has its own row in the table. In JSON it always has.
  bool expand = false;
  bool as_json = false;
  foresight ahead = foresight::brief;
};

[[nodiscard]] inline foresight foresight_of(const request& asked) {
  return asked.body.has("full") ? foresight::full : foresight::brief;
}

/// `stored` are the host's `stored_jobs`, if they are wanted.
[[nodiscard]] message queue_answer(const daemon_view& daemon, const queue_wishes& wishes,
                                   const std::deque<job_entry>& stored);
/// For a host that lists its GPUs.
[[nodiscard]] std::string status_answer(const daemon_view& daemon, bool as_json);
[[nodiscard]] std::string usage_answer(const daemon_view& daemon,
                                       const std::optional<hours_by_account>& unfunded,
                                       bool as_json);
[[nodiscard]] message why_answer(const daemon_view& daemon, const job_entry& job, foresight ahead,
                                 bool as_json);

/// Jobs that have ended, as `queue --json` gives them.
[[nodiscard]] std::string ended_jobs_json(const std::vector<job_entry>& jobs);

/// In Prometheus's text format.
[[nodiscard]] std::string metrics_page(const daemon_view& daemon);

}  // namespace allot::runtime
