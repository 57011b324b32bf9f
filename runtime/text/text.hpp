#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace allot::runtime {

constexpr bool is_ascii_digit(char next) { return next >= '0' && next <= '9'; }
constexpr bool is_ascii_letter(char next) { return (next | 0x20) >= 'a' && (next | 0x20) <= 'z'; }

constexpr bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_ascii_digit);
}

/// The parts of a list such as `h hr hour`, and whether `word` is one of them.
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view list);
[[nodiscard]] bool is_among(std::string_view word, std::string_view list);

/// Without spaces, tabs and no-break spaces at either end.
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// With ASCII letters in lower case.
[[nodiscard]] std::string lower_case(std::string_view text);

/// With control characters spelt out, so that a name cannot drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);

/// In quotes and cut to a sensible length, for a message.
[[nodiscard]] std::string in_quotes(std::string_view text);

/// The first dozen of `names`, with commas between.
[[nodiscard]] std::string name_list(std::span<const std::string> names);

/// With what `name_of` gives in place of each mention such as `job 12`, where `noun` is `job`.
[[nodiscard]] std::string with_names(std::string_view text, std::string_view noun,
                                     const std::function<std::string(std::uint64_t)>& name_of);

}  // namespace allot::runtime
