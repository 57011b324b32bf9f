#pragma once

#include <span>
#include <string>

namespace allot::runtime {

/// A value for one key of a scenario, such as `time_slice.grace` and `2m`.
struct setting {
  std::string key{};
  std::string value{};
};

/// Such as `time_slice.grace=2m nodes.count=4`.
[[nodiscard]] inline std::string settings_text(std::span<const setting> settings) {
  std::string text;
  for (const setting& next : settings) {
    text.append(text.empty() ? "" : " ").append(next.key).append("=").append(next.value);
  }
  return text;
}

}  // namespace allot::runtime
