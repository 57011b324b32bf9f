#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace allot::sim::detail {

/// The nearest-rank percentile.
[[nodiscard]] inline std::optional<double> percentile(std::vector<double>& values, double part) {
  if (values.empty()) return std::nullopt;
  const double rank = std::ceil(part * static_cast<double>(values.size()));
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

}  // namespace allot::sim::detail
