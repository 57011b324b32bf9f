#include "protocol/message.hpp"

#include <charconv>
#include <cstring>

#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

message& message::add(std::string_view name, std::string_view value) {
  bytes_.append(name).append("=").append(value.substr(0, value.find('\0'))).push_back('\0');
  return *this;
}

message& message::add(std::string_view name, std::int64_t value) {
  return add(name, std::to_string(value));
}

message& message::erase(std::string_view name) {
  const std::string start = std::string{name} + "=";
  std::string kept;
  const char* const end = bytes_.c_str() + bytes_.size();
  for (const char* entry = bytes_.c_str(); entry < end; entry += std::strlen(entry) + 1) {
    if (!std::string_view{entry}.starts_with(start)) kept.append(entry).push_back('\0');
  }
  bytes_ = std::move(kept);
  return *this;
}

std::vector<std::string> message::list(std::string_view name) const {
  std::vector<std::string> values;
  const std::string start = std::string{name} + "=";
  const char* const wanted = start.c_str();
  const std::size_t length = start.size();
  const char* const end = bytes_.c_str() + bytes_.size();
  for (const char* entry = bytes_.c_str(); entry < end; entry += std::strlen(entry) + 1) {
    if (std::strncmp(entry, wanted, length) == 0) values.emplace_back(entry + length);
  }
  return values;
}

bool message::has(std::string_view name) const { return !list(name).empty(); }

std::string message::text(std::string_view name) const {
  const std::vector<std::string> values = list(name);
  return values.empty() ? "" : values.front();
}

std::optional<std::int64_t> message::number(std::string_view name) const {
  const std::vector<std::string> values = list(name);
  if (values.empty()) return std::nullopt;
  if (const auto value = whole_number(values.front())) return value;
  throw input_error{std::string{name} + " must be a whole number, not " +
                    in_quotes(values.front())};
}

std::optional<duration> message::time(std::string_view name) const {
  return std::optional<duration>{number(name)};
}

}  // namespace allot::runtime
