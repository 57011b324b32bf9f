#pragma once

#include <allot/policy/service.hpp>

#include "formats/csv_table.hpp"
#include "formats/job_outcome.hpp"
#include "formats/workload.hpp"

namespace allot::runtime {

struct job_list {
  std::vector<task> jobs;
  /// The line that each job stands on.
  std::vector<std::size_t> lines;
  /// When each job really began, on the clock of `submit` and never before it.
  std::vector<std::optional<instant>> observed_starts;
  std::vector<job_outcome> observed_outcomes;
  /// When time 0 was, if `submit` holds dates.
  std::optional<timestamp> start;
  /// Whether the file says if each job can checkpoint. Where it does not, it is assumed to.
  std::vector<bool> resumable_stated;
};

/// Whether a `kind` is `interactive`. Throws `value_error` if it is no kind.
[[nodiscard]] bool is_interactive(std::string_view text);

/// Other columns that are kept become the `fields` of each job. Throws `input_error`.
[[nodiscard]] job_list read_jobs(const input_file& file, conventions given,
                                 std::vector<std::string>& notes,
                                 other_columns others = other_columns::noted);

/// Fills in each service's curve. Throws `input_error`.
void read_demand(const std::filesystem::path& file, conventions given, std::span<service> services,
                 std::vector<std::string>& notes);

}  // namespace allot::runtime
