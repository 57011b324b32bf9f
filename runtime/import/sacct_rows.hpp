#pragma once

#include "import/trace_table.hpp"

namespace allot::runtime {

/// Whether the header is one that Slurm's `sacct` prints.
[[nodiscard]] bool is_sacct(const table_text& text);

/// Adds the rows of jobs, and counts those of their steps. Throws `input_error`.
void add_sacct_rows(table_text text, trace_table& table);

}  // namespace allot::runtime
