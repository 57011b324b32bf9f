#pragma once

#include "daemon/host.hpp"
#include "daemon/outlook.hpp"

namespace allot::runtime {

/// A host's entry, with what the scheduler adds.
struct queue_line {
  job_entry job{};
  std::string label{};
  cause why = cause::none;
  bool idle = false;
  std::optional<instant> protected_until{};
  std::optional<instant> expected_start{};
  /// In its place, if the forward run was cut short before the job started.
  std::optional<instant> not_before{};

  [[nodiscard]] bool is_replica() const { return job.id >= first_service_id; }
};

/// One job's, with nothing about its turn.
[[nodiscard]] queue_line line_of(const any_scheduler& scheduler, const job_entry& job);

/// The lines of some of a host's jobs, in order: the running, the waiting in their turn, the
/// held, and the ended.
[[nodiscard]] std::vector<queue_line> queue_lines(host& served, std::vector<job_entry> jobs,
                                                  foresight ahead);

/// With one row for each array, unless `expand`.
[[nodiscard]] std::string queue_table(const std::vector<queue_line>& lines, bool expand);

/// Such as `8 running, 492 waiting`.
[[nodiscard]] std::string states_in_words(const std::vector<const queue_line*>& lines);

}  // namespace allot::runtime
