#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace allot::runtime {

/// Something that the user gave is wrong. The program exits with 2.
class input_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  input_error(const std::string& file, std::size_t line, const std::string& message)
      : std::runtime_error{file + (line > 0 ? ":" + std::to_string(line) : "") + ": " + message} {}
};

/// A value cannot be read. Whoever knows its file and line turns this into an `input_error`.
class value_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace allot::runtime
