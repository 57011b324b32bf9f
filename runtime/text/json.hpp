#pragma once

#include <allot/core/time.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace allot::runtime {

using json = nlohmann::ordered_json;

/// Rounded to six decimals, an integer if it is whole, and null if there is none.
[[nodiscard]] inline json json_number(std::optional<double> value) {
  if (!value) return nullptr;
  if (std::abs(*value) > 1e15) return *value;
  const double rounded = std::round(*value * 1e6) / 1e6;
  if (rounded == std::floor(rounded)) return std::llround(rounded);
  return rounded;
}

[[nodiscard]] inline json seconds_or_null(std::optional<instant> time) {
  return time && *time != never ? json_number(to_seconds(*time)) : json{};
}

[[nodiscard]] inline json text_or_null(const std::string& text) {
  return text.empty() ? json{} : json(text);
}

[[nodiscard]] inline std::string json_text(const json& value) {
  return value.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace allot::runtime
