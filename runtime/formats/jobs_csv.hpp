#pragma once

#include "formats/csv_table.hpp"
#include "formats/workload.hpp"

namespace allot::runtime {

struct job_list {
  std::vector<task> jobs;
  /// The line that each job stands on.
  std::vector<std::size_t> lines;
};

/// Throws `input_error`.
[[nodiscard]] job_list read_jobs(const std::filesystem::path& file, conventions given,
                                 std::vector<std::string>& notes);

}  // namespace allot::runtime
