#pragma once

#include "study/report/comparison.hpp"

/// A comparison in words.
namespace allot::runtime {

/// The column's name, with no section before a key that needs none.
[[nodiscard]] std::string short_name(const column_result& column);

struct summary {
  /// The best column that is no baseline, for better and for worse, against the strongest baseline,
  /// its own weakest setting and what really happened. A column with no rival is described instead.
  std::vector<std::string> headline{};
  /// The positions of the columns that the headline sets side by side.
  std::vector<std::size_t> featured{};
  /// A sentence for each other ranked column.
  std::vector<std::string> others{};
  /// Why some columns are not ranked, and how to compare them fairly.
  std::vector<std::string> unranked{};
};

[[nodiscard]] summary summary_of(const comparison& done);

/// What the figures rest on: what an import inferred, the comparison's notes, and which jobs were
/// assumed to be resumable.
[[nodiscard]] std::vector<std::string> caveats(const comparison& done);

}  // namespace allot::runtime
