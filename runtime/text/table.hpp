#pragma once

#include <optional>
#include <string>
#include <vector>

namespace allot::runtime {

/// Rows of text in aligned columns: the first `left_columns` to the left, the others to the right.
[[nodiscard]] std::string aligned(std::vector<std::vector<std::string>> rows,
                                  std::size_t left_columns = 1);

/// Such as `1 job` or `1,200 jobs`.
[[nodiscard]] std::string so_many(std::size_t count, std::string_view noun);

// Figures for people. Each gives "-" for a figure that does not exist.

[[nodiscard]] std::string as_count(std::optional<double> value);
[[nodiscard]] std::string as_amount(std::optional<double> value);
[[nodiscard]] std::string as_percent(std::optional<double> fraction);
[[nodiscard]] std::string as_multiple(std::optional<double> factor);
[[nodiscard]] std::string as_wait(std::optional<double> seconds);

}  // namespace allot::runtime
