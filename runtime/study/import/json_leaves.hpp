#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace allot::runtime {

/// Sees JSON as it is read, so that no tree of a large file is built. A path is the keys that lead
/// to a value, each after a dot, with `[]` for a list: `.jobs[].time.start`.
struct json_visitor {
  std::function<void(std::string_view path, std::size_t line)> begin_object{};
  std::function<void(std::string_view path)> end_object{};
  /// A string, a number, `true` or `false`, as text. Null is empty.
  std::function<void(std::string_view path, std::string_view value)> value{};
};

/// Reads one document, or several in a row. Throws `input_error`, which calls the text `file`.
void visit_json(std::string_view text, const std::string& file, const json_visitor& visitor);

}  // namespace allot::runtime
