#pragma once

#include <vector>

#include "formats/setting.hpp"

namespace allot::runtime {

/// What the `--set` flags ask for.
struct sweep {
  /// The keys that were given one value.
  std::vector<setting> fixed{};
  /// Each combination of the other keys' values, the last key changing fastest. Never empty.
  std::vector<std::vector<setting>> variants{1};

  /// A variant's settings with the fixed ones.
  [[nodiscard]] std::vector<setting> settings_of(std::size_t variant) const;
};

/// Reads flags such as `time_slice.grace=1m,5m`. Throws `input_error`.
[[nodiscard]] sweep parse_sweep(const std::vector<std::string>& flags);

}  // namespace allot::runtime
