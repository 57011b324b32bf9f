#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace allot::runtime {

/// A file's text as UTF-8 with `\n` line ends. It may be saved as UTF-8, UTF-16 or Windows-1252,
/// with or without a byte-order mark. Throws `input_error`.
[[nodiscard]] std::string read_text(const std::filesystem::path& file);

/// What `read_text` makes of a file's bytes. Throws `input_error`.
[[nodiscard]] std::string decode_text(std::string bytes, const std::string& file);

/// Writes the whole file or, on any failure, leaves what was there.
void write_text(const std::filesystem::path& file, std::string_view text);

/// Throws `input_error` if `write_text` clearly could not, so that no long run is wasted.
void check_writable(const std::filesystem::path& file);

}  // namespace allot::runtime
