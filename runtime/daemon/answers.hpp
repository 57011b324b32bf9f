#pragma once

#include "daemon/host.hpp"

/// What a daemon shows, from its host and the host's scheduler.
namespace allot::runtime {

struct daemon_view {
  host& served;
  const serve_config& config;
  /// Each service's, in order.
  std::vector<int> demand{};
  std::vector<std::string> warnings{};
};

[[nodiscard]] std::string queue_answer(const daemon_view& daemon, bool ended, bool as_json);
[[nodiscard]] std::string usage_answer(const daemon_view& daemon, bool as_json);
[[nodiscard]] std::string why_answer(const daemon_view& daemon, const job_entry& job, bool as_json);

/// Jobs that have ended, as `queue --json` gives them.
[[nodiscard]] std::string ended_jobs_json(const std::vector<job_entry>& jobs);

/// In Prometheus's text format.
[[nodiscard]] std::string metrics_page(const daemon_view& daemon);

}  // namespace allot::runtime
