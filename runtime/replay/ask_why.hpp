#pragma once

#include "formats/scenario.hpp"
#include "report/why.hpp"

namespace allot::runtime {

/// Replays a scenario up to `at`, or to the job's submission, and explains the job as things stand
/// then. The report refers to `given`. Throws `input_error`.
[[nodiscard]] why_report ask_why(const scenario& given, std::string_view policy,
                                 const std::string& job, const std::optional<std::string>& at);

}  // namespace allot::runtime
