#include "formats/toml_section.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <cmath>

#include "formats/text.hpp"
#include "formats/text_file.hpp"
#include "formats/values.hpp"

namespace allot::runtime {

toml::table parse_toml(const std::string& file) {
  const std::string text = read_text(file);
  try {
    return toml::parse(text, std::string_view{file});
  } catch (const toml::parse_error& wrong) {
    throw input_error{file, wrong.source().begin.line,
                      fmt::format("this is not valid TOML ({}); text, durations, percentages and "
                                  "names with / need straight quotes, as in \"15m\"",
                                  wrong.description())};
  }
}

const toml::node* toml_section::find(std::string_view key) {
  known_.emplace_back(key);
  return table_->get(key);
}

bool toml_section::read(std::string_view key, std::string& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return false;
  if (!node->is_string()) throw wrong_type(key, "text in quotes");
  value = node->as_string()->get();
  return true;
}

bool toml_section::read(std::string_view key, bool& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return false;
  if (!node->is_boolean()) throw wrong_type(key, "true or false, with no quotes");
  value = node->as_boolean()->get();
  return true;
}

bool toml_section::read(std::string_view key, double& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return false;
  if (node->is_integer()) {
    value = static_cast<double>(node->as_integer()->get());
  } else if (node->is_floating_point() && std::isfinite(node->as_floating_point()->get())) {
    value = node->as_floating_point()->get();
  } else {
    throw wrong_type(key, "a number, with no quotes");
  }
  return true;
}

bool toml_section::read(std::string_view key, int& value) {
  double number = 0;
  if (!read(key, number)) return false;
  if (number != std::floor(number) || number < 0 || number > 1e9) {
    throw wrong_type(key, "a whole number from 0 to 1,000,000,000");
  }
  value = static_cast<int>(number);
  return true;
}

bool toml_section::read(std::string_view key, duration& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return false;
  if (!node->is_string() && !node->is_number()) {
    throw wrong_type(key, "seconds, or text in quotes such as \"15m\"");
  }
  try {
    double seconds = 0;
    value = node->is_number() && read(key, seconds)
                ? from_seconds(seconds)
                : parse_duration(trimmed(node->as_string()->get()), decimal_mark::unknown);
  } catch (const value_error& wrong) {
    throw error(key, fmt::format("{}: {}", key, wrong.what()));
  }
  return true;
}

bool toml_section::read(std::string_view key, std::vector<int>& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return false;
  const std::string_view expected = "a list of whole numbers, such as [0, 0, 1, 1]";
  if (!node->is_array()) throw wrong_type(key, expected);
  for (const toml::node& item : *node->as_array()) {
    const std::optional<int> number = item.is_integer() ? item.value<int>() : std::nullopt;
    if (!number) throw wrong_type(key, expected);
    value.push_back(*number);
  }
  return true;
}

bool toml_section::read(std::string_view key, std::vector<std::string>& value) {
  const toml::node* node = find(key);
  if (node == nullptr) return false;
  const std::string_view expected = R"(a list of words, each in quotes, such as ["one", "two"])";
  if (!node->is_array()) throw wrong_type(key, expected);
  for (const toml::node& item : *node->as_array()) {
    if (!item.is_string() && !item.is_integer()) throw wrong_type(key, expected);
    value.push_back(item.is_string() ? item.as_string()->get()
                                     : std::to_string(item.as_integer()->get()));
    if (value.back().find('\0') != std::string::npos) throw wrong_type(key, "free of \\u0000");
  }
  return true;
}

std::optional<std::size_t> toml_section::choice(std::string_view key,
                                                const std::vector<std::string_view>& choices) {
  std::string text;
  if (!read(key, text)) return std::nullopt;
  const auto found = std::find(choices.begin(), choices.end(), text);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  throw error(key, fmt::format("{} is {}, but must be one of \"{}\"{}", key, in_quotes(text),
                               fmt::join(choices, "\", \""), detail::did_you_mean(text, choices)));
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
    if (std::count(known_.begin(), known_.end(), key.str()) > 0) continue;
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
