#pragma once

#include <string>

#include "report/comparison.hpp"

namespace allot::runtime {

/// The figures side by side.
[[nodiscard]] std::string figures_table(const comparison& done);

/// A row for each account and column.
[[nodiscard]] std::string accounts_table(const comparison& done);

/// The comparison's caveats as wrapped paragraphs, each after an empty line.
[[nodiscard]] std::string notes_text(const comparison& done);

/// One column's figures as a JSON object.
[[nodiscard]] std::string result_json(const column_result& only);

/// An object with each column's figures under its name.
[[nodiscard]] std::string comparison_json(const comparison& done);

}  // namespace allot::runtime
