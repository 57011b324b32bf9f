#pragma once

#include "daemon/host.hpp"

namespace allot::runtime {

/// A host's entry, with what the scheduler adds.
struct queue_line {
  job_entry job{};
  std::string label{};
  /// Running jobs come first, then waiting ones in their turn, then held ones, then the ended.
  std::pair<int, std::size_t> place{};
  cause why = cause::none;
  bool idle = false;
  std::optional<instant> protected_until{};
  std::optional<instant> expected_start{};

  [[nodiscard]] bool is_replica() const { return job.id >= first_service_id; }
};

/// One job's, with nothing about its turn.
[[nodiscard]] queue_line line_of(const any_scheduler& scheduler, const job_entry& job);

/// In order of their places. Expected starts are dear, so they come only with `estimates`.
[[nodiscard]] std::vector<queue_line> queue_lines(host& served, bool ended, bool estimates);

/// With one row for each array, unless `expand`.
[[nodiscard]] std::string queue_table(const std::vector<queue_line>& lines, bool expand);

/// Such as `8 running, 492 waiting`.
[[nodiscard]] std::string states_in_words(const std::vector<const queue_line*>& lines);

}  // namespace allot::runtime
