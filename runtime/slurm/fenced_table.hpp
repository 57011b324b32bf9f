#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace allot::runtime::slurm {

using column_names = std::span<const std::string_view>;

/// A `--Format` that prints each column in full, and then the fence.
[[nodiscard]] std::string fenced_format(column_names columns, const std::string& fence);

/// One record of such a listing.
struct fenced_row {
  column_names columns{};
  std::vector<std::string_view> fields{};

  /// Empty where Slurm prints `(null)` or `N/A`.
  [[nodiscard]] std::string_view operator[](std::string_view column) const;
};

/// Throws `bad_answer` unless the text is whole rows.
[[nodiscard]] std::vector<fenced_row> fenced_rows(std::string_view text, column_names columns,
                                                  const std::string& fence);

}  // namespace allot::runtime::slurm
