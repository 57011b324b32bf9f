#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace allot::runtime {

/// A job's own values, by name: the extra columns of a job list, or each `--field` of `submit`.
struct fields {
  std::vector<std::pair<std::string, std::string>> values{};

  /// Empty if the job has no such field.
  [[nodiscard]] std::string_view text(std::string_view name) const {
    for (const auto& [key, value] : values) {
      if (key == name) return value;
    }
    return {};
  }

  /// Empty if the job has no such field, or if it is not a number.
  [[nodiscard]] std::optional<double> number(std::string_view name) const {
    const std::string_view given = text(name);
    double value = 0;
    const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
    if (error != std::errc{} || end != given.data() + given.size()) return std::nullopt;
    return value;
  }

  void persist(auto& archive) { archive(values); }
};

}  // namespace allot::runtime
