#pragma once

#include "import/trace_table.hpp"

/// The Standard Workload Format: comments that begin with `;`, then 18 numbers a line.
namespace allot::runtime {

[[nodiscard]] bool looks_like_swf(std::string_view text, std::string_view file);

/// Processors stand for GPUs, and groups for accounts. Throws `input_error`.
[[nodiscard]] trace_table read_swf(std::string_view text, const std::string& file,
                                   std::span<const column_choice> choices);

}  // namespace allot::runtime
