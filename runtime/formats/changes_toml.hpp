#pragma once

#include <span>

#include "formats/toml_section.hpp"
#include "formats/workload.hpp"

/// `[[changes]]`. Each function throws `input_error`.
namespace allot::runtime {

/// A change whose job is known only by name, since the job list is read later.
struct listed_change {
  job_change change{};
  std::string job{};
  toml_section section;
};

/// A `min_runtime` is cut to `longest_min_runtime`.
[[nodiscard]] listed_change read_change(toml_section section, duration longest_min_runtime);

/// The changes, each with the position of its job.
[[nodiscard]] std::vector<job_change> match_changes(std::span<const listed_change> listed,
                                                    std::span<const task> jobs);

/// As a scenario writes it.
[[nodiscard]] std::string_view action_name(sim::job_action action);

}  // namespace allot::runtime
