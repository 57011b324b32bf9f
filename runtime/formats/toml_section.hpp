#pragma once

#include <toml++/toml.h>

#include <allot/core/time.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/text_file.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {

/// Where each option stands, by the name that a `config_error` gives it.
using option_lines = std::map<std::string, std::size_t>;

/// One table of a TOML file. It remembers which keys were asked for, so that `finish` can refuse
/// the others and name the nearest. Every failure is an `input_error` with the line.
class toml_section {
 public:
  toml_section(const toml::table& table, std::string file, std::string name)
      : table_{&table}, file_{std::move(file)}, name_{std::move(name)} {}

  /// Leaves `value` alone if the key is absent, and returns whether it was there.
  template <class Value>
  bool read(std::string_view key, Value& value) {
    const toml::node* node = find(key);
    if (node != nullptr) convert(key, *node, value);
    return node != nullptr;
  }

  /// The position of the key's text among `choices`.
  [[nodiscard]] std::optional<std::size_t> choice(std::string_view key,
                                                  const std::vector<std::string_view>& choices);

  /// The key's text if it is a date, of TOML's own or in quotes.
  [[nodiscard]] std::optional<std::string> date_text(std::string_view key);

  /// `[key]`, empty if it is absent; and each `[[key]]`.
  [[nodiscard]] toml_section section(std::string_view key);
  [[nodiscard]] std::vector<toml_section> sections(std::string_view key);

  /// The value of any type, or null.
  [[nodiscard]] const toml::node* find(std::string_view key);
  [[nodiscard]] const toml::table& table() const { return *table_; }
  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] std::size_t line() const { return table_->source().begin.line; }

  /// Refuses keys that were never asked for, then insists on the `required` ones.
  void finish(const std::vector<std::string_view>& required = {}) const;

  /// Records the line of each key as `prefix.key`.
  void record_lines(const std::string& prefix, option_lines& lines) const;

  /// At the key's line, or at the section's if it is absent.
  [[nodiscard]] input_error error(std::string_view key, const std::string& message) const;

 private:
  void convert(std::string_view key, const toml::node& node, std::string& value) const;
  void convert(std::string_view key, const toml::node& node, bool& value) const;
  void convert(std::string_view key, const toml::node& node, int& value) const;
  void convert(std::string_view key, const toml::node& node, double& value) const;
  void convert(std::string_view key, const toml::node& node, duration& value) const;
  void convert(std::string_view key, const toml::node& node, std::vector<int>& value) const;
  void convert(std::string_view key, const toml::node& node, std::vector<std::string>& value) const;

  template <class Value>
  void convert(std::string_view key, const toml::node& node, std::optional<Value>& value) const {
    convert(key, node, value.emplace());
  }

  [[nodiscard]] input_error wrong_type(std::string_view key, std::string_view expected) const;

  const toml::table* table_;
  std::string file_;
  std::string name_;
  std::vector<std::string> known_;
};

/// Throws `toml::parse_error`.
[[nodiscard]] toml::table parse_toml_text(std::string_view text, std::string_view file = {});

/// Throws `input_error`.
[[nodiscard]] toml::table parse_toml(const input_file& file);

}  // namespace allot::runtime
