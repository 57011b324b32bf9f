#pragma once

#include <concepts>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace allot::runtime {

/// A file to read, or text that stands in for one.
struct input_file {
  // NOLINTNEXTLINE(google-explicit-constructor): most are just a path
  input_file(std::convertible_to<std::filesystem::path> auto name,
             std::optional<std::string_view> content = {})
      : path{std::move(name)}, text{content} {}

  std::filesystem::path path;
  std::optional<std::string_view> text;
};

[[nodiscard]] bool is_utf8(std::string_view bytes);

/// A file's text as UTF-8 with `\n` line ends. It may be saved as UTF-8, UTF-16 or Windows-1252,
/// with or without a byte-order mark. Throws `input_error`.
[[nodiscard]] std::string read_text(const input_file& file);

/// What `read_text` makes of a file's bytes. Throws `input_error`.
[[nodiscard]] std::string decode_text(std::string bytes, const std::string& file);

/// Writes the whole file or, on any failure, leaves what was there.
void write_text(const std::filesystem::path& file, std::string_view text);

/// Throws `input_error` if `write_text` clearly could not, so that no long run is wasted.
void check_writable(const std::filesystem::path& file);

}  // namespace allot::runtime
