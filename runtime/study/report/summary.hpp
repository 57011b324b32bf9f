#pragma once

#include "study/report/comparison.hpp"

/// A comparison in words.
namespace allot::runtime {

/// The column's policy and settings, with no section before a key that needs none.
[[nodiscard]] std::string short_name(const column_result& column);

/// The column to set against the first: the other end of a sweep, what really happened,
/// `fair-tree`, `backfill` as what most sites run, or else the second. 0 if there is no other.
[[nodiscard]] std::size_t counterpart(const comparison& done);

/// A sentence for each other column on how it and the first differ, for better and for worse, with
/// the `counterpart` first. If that is what really happened, the sentence on another replay joins
/// it. A lone column is described instead.
[[nodiscard]] std::vector<std::string> differences(const comparison& done);

/// What the figures rest on: the comparison's notes, and which jobs were assumed to be resumable.
[[nodiscard]] std::vector<std::string> caveats(const comparison& done);

}  // namespace allot::runtime
