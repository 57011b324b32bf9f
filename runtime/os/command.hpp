#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

/// Commands describe themselves in plain data, so that only one file compiles the parser.
namespace allot::runtime {

inline constexpr int exit_failure = 1;
inline constexpr int exit_bad_input = 2;

struct option {
  /// Such as `--jobs` or `-f,--follow`. One in capitals is positional; `COMMAND` ends all flags.
  std::string names{};
  /// What the help shows for its value, such as `FILE`.
  std::string value_name{};
  std::string help{};
  /// A list takes one value each time that a flag is given, or all remaining positional ones.
  std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<int>*,
               std::uint64_t*, std::vector<std::string>*>
      target{};
  bool required = false;
  /// If not 0, splits each value of a list.
  char delimiter = 0;
  /// The names of other options.
  std::string needs{};
  std::string excludes{};
};

[[nodiscard]] inline option needing(std::string other, option dependent) {
  dependent.needs = std::move(other);
  return dependent;
}

[[nodiscard]] inline option excluding(std::string other, option rival) {
  rival.excludes = std::move(other);
  return rival;
}

struct command {
  std::string name{};
  std::string summary{};
  /// Whole command lines, for the help.
  std::vector<std::string> examples{};
  std::vector<option> options{};
  /// Returns the exit code, and owns what the options point at. An `input_error` exits 2, and any
  /// other exception 1.
  std::function<int()> run{};
};

[[nodiscard]] inline option json_flag(bool& json) { return {"--json", "", "Print JSON", &json}; }

}  // namespace allot::runtime
