#pragma once

#include <span>
#include <string>

#include "import/trace.hpp"

namespace allot::runtime {

/// The jobs as a `jobs.csv`, with only the columns that some job has a value for.
[[nodiscard]] std::string job_list_text(std::span<const trace_job> jobs);

/// Adds a time in seconds, to the millisecond.
void append_seconds(std::string& text, duration time);

}  // namespace allot::runtime
