#pragma once

#include <allot/core/job.hpp>
#include <deque>
#include <span>
#include <string>

#include "formats/job_outcome.hpp"
#include "study/import/trace_table.hpp"

namespace allot::runtime {

/// A job that an import keeps. Its names lie in its `trace`.
struct trace_job {
  std::string_view id{};
  std::string_view account{};
  std::string_view user{};
  std::string_view model{};
  /// From the trace's origin.
  instant submit{};
  std::optional<instant> start{};
  duration length{};
  std::optional<duration> min_runtime{};
  std::optional<duration> estimate{};
  std::optional<duration> time_limit{};
  double priority = 1;
  /// Before a part of one was rounded up.
  double unrounded_gpus = 0;
  double cpus = 0;
  double memory_gib = 0;
  int gpus = 0;
  /// 0 if the trace does not say.
  int nodes = 0;
  std::uint32_t line = 0;
  std::optional<bool> resumable{};
  job_outcome outcome = job_outcome::unknown;

  [[nodiscard]] double gpu_hours() const { return gpus * to_hours(length); }

  /// Whether it had the same number of GPUs on each of several nodes, as a job list can ask for.
  [[nodiscard]] bool is_gang() const {
    return nodes > 1 && gpus % nodes == 0 && gpus / nodes <= 64;
  }
};

struct trace_options {
  std::vector<column_choice> choices{};
  conventions style{};
  /// If there are any, only their jobs are kept.
  std::vector<std::string> partitions{};
  /// No minimum runtime is longer.
  duration max_min_runtime = longest_min_runtime;
};

/// The jobs of a file that had a GPU, ended, and ran for more than 0 s. It may be moved.
struct trace {
  trace_table table;
  /// In order of arrival, each with its own id. The first arrives at 0.
  std::vector<trace_job> jobs{};
  /// When that was, since 1970, if the file has a calendar.
  std::optional<instant> origin{};
  /// Whether that is in UTC, and not a reading of some local clock.
  bool has_zone = false;
  /// Those that count as one, if there are several.
  std::vector<std::string> partitions{};
  std::vector<std::string> gpu_types{};
  /// Rows that were kept, but not quite as they stood.
  tally changed{};
  /// The names that are in no cell of the table.
  std::deque<std::string> made_names{};

  [[nodiscard]] std::string_view keep(std::string name) {
    return made_names.emplace_back(std::move(name));
  }
};

/// Throws `input_error`, which calls the text `file`. There may be no jobs.
[[nodiscard]] trace read_trace(std::string_view text, const std::string& file,
                               const trace_options& options);

/// Sorts the jobs, leaves out repeats, makes their ids unique and counts time from the first.
/// Throws `input_error`.
void arrange_jobs(trace& found);

/// A name as a part of an account's path: with no control characters, empty parts or `*`.
[[nodiscard]] std::string account_path(std::string_view name);

/// The jobs as a `jobs.csv`, with only the columns that some job has a value for.
[[nodiscard]] std::string job_list_text(std::span<const trace_job> jobs);

}  // namespace allot::runtime
