#pragma once

#include "report/comparison.hpp"

/// A comparison in words.
namespace allot::runtime {

/// Such as `1 job` or `1,200 jobs`.
[[nodiscard]] std::string jobs_text(std::size_t count);

/// The column's policy and settings, with no section before a key that needs none.
[[nodiscard]] std::string short_name(const column_result& column);

/// A sentence for each other column on how the first differs from it, for better and for worse.
/// What really happened comes first. A lone column is described instead.
[[nodiscard]] std::vector<std::string> differences(const comparison& done);

/// What the figures rest on: the comparison's notes, and which jobs were assumed to be resumable.
[[nodiscard]] std::vector<std::string> caveats(const comparison& done);

}  // namespace allot::runtime
