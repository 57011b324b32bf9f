#pragma once

#include <allot/core/time.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace allot::runtime {

/// Named values in order, kept as `name=value` and a zero byte each. Unlike JSON, this carries
/// any argument or environment variable unchanged. A name may repeat.
class message {
 public:
  message() = default;
  explicit message(std::string bytes) : bytes_{std::move(bytes)} {}

  /// A value ends at its first zero byte.
  message& add(std::string_view name, std::string_view value);
  message& add(std::string_view name, std::int64_t value);
  message& add(std::string_view name, duration value) { return add(name, value.count()); }
  message& add_flag(std::string_view name, bool set) { return set ? add(name, "") : *this; }

  template <class Value>
  message& add(std::string_view name, const std::optional<Value>& value) {
    return value ? add(name, *value) : *this;
  }

  template <class Value>
  message& add(std::string_view name, const std::vector<Value>& values) {
    for (const Value& value : values) add(name, value);
    return *this;
  }

  /// Removes all values of that name.
  message& erase(std::string_view name);

  [[nodiscard]] bool has(std::string_view name) const;
  /// The first value, or an empty one.
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
  /// Both throw `input_error` for a value that is not a whole number.
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view name) const;
  [[nodiscard]] std::optional<duration> time(std::string_view name) const;

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] std::string take_bytes() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Empty unless all of `text` is a whole number.
[[nodiscard]] std::optional<std::int64_t> whole_number(std::string_view text);

}  // namespace allot::runtime
