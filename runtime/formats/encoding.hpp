#pragma once

#include <string>
#include <string_view>

namespace allot::runtime {

/// Throws `input_error` if a file that begins like this is no text, and says what it is.
void check_is_text(std::string_view first_bytes, const std::string& file);

/// What `read_text` makes of a file's bytes. Throws `input_error`.
[[nodiscard]] std::string decode_text(std::string bytes, const std::string& file);

}  // namespace allot::runtime
