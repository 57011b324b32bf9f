#pragma once

#include <string>
#include <string_view>

namespace allot::runtime {

/// Without spaces, tabs and no-break spaces at either end.
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// With ASCII letters in lower case.
[[nodiscard]] std::string lower_case(std::string_view text);

/// With control characters spelt out, so that a name cannot drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);

/// In quotes and cut to a sensible length, for a message.
[[nodiscard]] std::string in_quotes(std::string_view text);

}  // namespace allot::runtime
