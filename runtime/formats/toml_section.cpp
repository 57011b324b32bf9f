#include "formats/toml_section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <cmath>
#include <sstream>

#include "formats/text_file.hpp"
#include "formats/values.hpp"
#include "text/text.hpp"

namespace allot::runtime {

toml::table parse_toml_text(std::string_view text, std::string_view file) {
  // toml++ limits how deep values nest, but would overflow the stack on a long dotted key.
  constexpr int most_dots = 1000;
  toml::source_position place{1, 1};
  int dots = 0;
  for (const char next : text) {
    if (next == '\n') ++place.line;
    if (next == '\n' || next == ',') dots = 0;
    if (next == '.' && ++dots > most_dots)
      throw toml::parse_error{"a key has over 1,000 parts", place};
  }
  return toml::parse(text, file);
}

toml::table parse_toml(const input_file& file) {
  const std::string text = read_text(file);
  try {
    return parse_toml_text(text, file.path.native());
  } catch (const toml::parse_error& wrong) {
    throw input_error{file.path, wrong.source().begin.line,
                      fmt::format("this is not valid TOML ({}); text, durations, percentages and "
                                  "names with / need straight quotes, as in \"15m\"",
                                  wrong.description())};
  }
}

const toml::node* toml_section::find(std::string_view key) {
  known_.emplace_back(key);
  return table_->get(key);
}

void toml_section::convert(std::string_view key, const toml::node& node, std::string& value) const {
  if (!node.is_string()) throw wrong_type(key, "text in quotes");
  value = node.ref<std::string>();
}

void toml_section::convert(std::string_view key, const toml::node& node, bool& value) const {
  if (!node.is_boolean()) throw wrong_type(key, "true or false, with no quotes");
  value = node.ref<bool>();
}

void toml_section::convert(std::string_view key, const toml::node& node, double& value) const {
  value =
      node.is_integer() ? static_cast<double>(node.ref<std::int64_t>()) : node.value_or(HUGE_VAL);
  if (!std::isfinite(value)) throw wrong_type(key, "a number, with no quotes");
}

void toml_section::convert(std::string_view key, const toml::node& node, int& value) const {
  double number = 0;
  convert(key, node, number);
  if (number != std::floor(number) || number < 0 || number > 1e9) {
    throw wrong_type(key, "a whole number from 0 to 1,000,000,000");
  }
  value = static_cast<int>(number);
}

void toml_section::convert(std::string_view key, const toml::node& node, duration& value) const {
  if (!node.is_string() && !node.is_number()) {
    throw wrong_type(key, "seconds, or text in quotes such as \"15m\"");
  }
  double seconds = 0;
  if (node.is_number()) convert(key, node, seconds);
  try {
    value = node.is_number()
                ? from_seconds(seconds)
                : parse_duration(trimmed(node.ref<std::string>()), decimal_mark::unknown);
  } catch (const value_error& wrong) {
    throw error(key, fmt::format("{}: {}", key, wrong.what()));
  }
}

void toml_section::convert(std::string_view key, const toml::node& node,
                           std::vector<int>& value) const {
  const std::string_view expected = "a list of whole numbers, such as [0, 0, 1, 1]";
  if (!node.is_array()) throw wrong_type(key, expected);
  for (const toml::node& item : *node.as_array()) {
    const std::optional<int> number = item.is_integer() ? item.value<int>() : std::nullopt;
    if (!number) throw wrong_type(key, expected);
    value.push_back(*number);
  }
}

void toml_section::convert(std::string_view key, const toml::node& node,
                           std::vector<std::string>& value) const {
  const std::string_view expected = R"(a list of words, each in quotes, such as ["one", "two"])";
  if (!node.is_array()) throw wrong_type(key, expected);
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string() && !item.is_integer()) throw wrong_type(key, expected);
    value.push_back(item.is_string() ? item.ref<std::string>()
                                     : std::to_string(item.ref<std::int64_t>()));
    if (value.back().find('\0') != std::string::npos) throw wrong_type(key, "free of \\u0000");
  }
}

std::optional<std::size_t> toml_section::choice(std::string_view key,
                                                const std::vector<std::string_view>& choices) {
  std::string text;
  if (!read(key, text)) return std::nullopt;
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  throw error(key, fmt::format("{} is {}, but must be one of \"{}\"{}", key, in_quotes(text),
                               fmt::join(choices, "\", \""), detail::did_you_mean(text, choices)));
}

std::optional<std::string> toml_section::date_text(std::string_view key) {
  const toml::node* at = find(key);
  if (at == nullptr) return std::nullopt;
  std::ostringstream text;
  if (at->is_string()) text << trimmed(at->ref<std::string>());
  if (at->is_date()) text << at->ref<toml::date>();
  if (at->is_date_time()) text << at->ref<toml::date_time>();
  if (!at->is_date() && !at->is_date_time() && !looks_like_date(text.str())) return std::nullopt;
  return text.str();
}

toml_section toml_section::section(std::string_view key) {
  static const toml::table empty;
  const toml::node* node = find(key);
  if (node != nullptr && !node->is_table())
    throw wrong_type(key, fmt::format("a section, [{}]", key));
  return {node != nullptr ? *node->as_table() : empty, file_, fmt::format("[{}]", key)};
}

std::vector<toml_section> toml_section::sections(std::string_view key) {
  std::vector<toml_section> found;
  const toml::node* node = find(key);
  if (node == nullptr) return found;
  const std::string name = fmt::format("[[{}]]", key);
  if (!node->is_array()) throw wrong_type(key, "written with two brackets, " + name);
  for (const toml::node& item : *node->as_array()) {
    if (!item.is_table()) throw wrong_type(key, "a list of sections, " + name);
    found.emplace_back(*item.as_table(), file_, name);
  }
  return found;
}

void toml_section::finish(const std::vector<std::string_view>& required) const {
  for (const auto& [key, value] : *table_) {
    if (std::ranges::count(known_, key.str()) > 0) continue;
    const bool belongs_on_top = key.str() == "policy" || key.str() == "until";
    throw error(key.str(), fmt::format("{} has no key {}{}", name_, in_quotes(key.str()),
                                       belongs_on_top ? "; move it above the first section"
                                                      : detail::did_you_mean(key.str(), known_)));
  }
  for (const std::string_view key : required) {
    if (!table_->contains(key)) throw error(key, fmt::format("{} needs {}; add it", name_, key));
  }
}

void toml_section::record_lines(const std::string& prefix, option_lines& lines) const {
  lines[prefix] = table_->source().begin.line;
  for (const auto& [key, value] : *table_) {
    lines[fmt::format("{}.{}", prefix, key.str())] = key.source().begin.line;
  }
}

input_error toml_section::error(std::string_view key, const std::string& message) const {
  const auto found = table_->find(key);
  return {file_, (found != table_->end() ? found->first.source() : table_->source()).begin.line,
          message};
}

input_error toml_section::wrong_type(std::string_view key, std::string_view expected) const {
  return error(key, fmt::format("{} must be {}", key, expected));
}

}  // namespace allot::runtime
