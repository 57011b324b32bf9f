#pragma once

#include <allot/sim/schedule.hpp>
#include <cstdio>
#include <functional>
#include <vector>

#include "formats/scenario.hpp"
#include "formats/why.hpp"
#include "study/report/comparison.hpp"

namespace allot::runtime {

/// What the `--set` flags ask for.
struct sweep {
  /// The keys that were given one value.
  std::vector<setting> fixed{};
  /// Each combination of the other keys' values, the last key changing fastest. Never empty.
  std::vector<std::vector<setting>> variants{1};

  /// A variant's settings with the fixed ones.
  [[nodiscard]] std::vector<setting> settings_of(std::size_t variant) const;
};

/// Reads flags such as `time_slice.grace=1m,5m`. Throws `input_error`.
[[nodiscard]] sweep parse_sweep(const std::vector<std::string>& flags);

/// The replays to compare: each policy under each variant of a scenario.
struct study {
  std::vector<std::string> policies{};
  sweep settings{};
  /// Reads a variant other than the first. Each replay reads its own, so that a long sweep holds
  /// only as many job lists as there are cores.
  std::function<scenario(std::span<const setting>)> read{};
  /// Adds what really happened, if the job list says.
  bool with_observed = false;
  /// Replays this policy once more, as if the jobs that do not say could all checkpoint.
  std::optional<std::string> again_with_checkpoints{};
  bool with_charts = false;
  /// Shows how far the replays are, if it is a terminal.
  std::FILE* progress = nullptr;
  /// Sees each policy's schedule, which the comparison does not keep.
  std::function<void(const sim::schedule&)> on_schedule{};
};

/// Runs the replays in parallel. `first` is the scenario's first variant. Throws `input_error`.
[[nodiscard]] comparison run_study(const study& plan, const scenario& first);

/// What really happened: each job runs once, from its observed start, on GPUs that are not known.
/// Jobs with no such start count in no figure.
[[nodiscard]] sim::schedule observed_schedule(const scenario& given);

/// The column of that schedule, as `measured_column` makes it. Adds a note on what it cannot show.
[[nodiscard]] column_result observed_column(const scenario& given, std::size_t boxes,
                                            std::vector<std::string>& notes);

/// Lines for the user on the jobs that the replay `name` rejected, did not protect to their time
/// limits, or never finished, and on the changes that it did not make.
[[nodiscard]] std::vector<std::string> replay_warnings(const scenario& given,
                                                       const sim::schedule& done,
                                                       const std::string& name);

/// Replays a scenario up to `at`, or to the job's submission, and explains the job as things stand
/// then. The report refers to `given`. Throws `input_error`.
[[nodiscard]] why_report ask_why(const scenario& given, std::string_view policy,
                                 const std::string& job, const std::optional<std::string>& at);

}  // namespace allot::runtime
