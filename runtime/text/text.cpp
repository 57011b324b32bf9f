#include "text/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <charconv>

namespace allot::runtime {

std::vector<std::string_view> words_of(std::string_view list) {
  std::vector<std::string_view> words;
  while (!list.empty()) words.push_back(detail::take_until(list, ' '));
  return words;
}

bool is_among(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    if (detail::take_until(list, ' ') == word) return true;
  }
  return false;
}

std::string_view trimmed(std::string_view text) {
  const auto is_visible = [](char next) { return next > ' ' && next <= '~'; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    if (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
    if (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
    if (text.starts_with(no_break_space)) text.remove_prefix(2);
    if (text.ends_with(no_break_space)) text.remove_suffix(2);
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char next) { return next >= ' ' && next <= '~'; }))
    return std::string{text};
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const auto next = static_cast<unsigned char>(at + 1 < text.size() ? text[at + 1] : '\0');
    if (byte == 0xC2 && next >= 0x80 && next < 0xA0) {
      safe += fmt::format("\\x{:02x}", next);
      ++at;
    } else if (byte < 0x20 || byte == 0x7F) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += text[at];
    }
  }
  return safe;
}

std::string in_quotes(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 80);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return fmt::format("\"{}{}\"", text.substr(0, length), length < text.size() ? "..." : "");
}

std::string name_list(std::span<const std::string> names) {
  constexpr std::size_t shown = 12;
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), shown))) {
    text += (text.empty() ? "" : ", ") + in_quotes(name);
  }
  return names.size() > shown ? fmt::format("{} and {} more", text, names.size() - shown) : text;
}

std::string with_names(std::string_view text, std::string_view noun,
                       const std::function<std::string(std::uint64_t)>& name_of) {
  const std::string opening = std::string{noun} + ' ';
  std::string named;
  for (std::size_t at = 0; (at = text.find(opening)) != std::string_view::npos;) {
    named += text.substr(0, at);
    text.remove_prefix(at + opening.size());
    std::uint64_t id = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
    named += error == std::errc{} ? name_of(id) : opening;
    if (error == std::errc{}) text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  }
  return named.append(text);
}

}  // namespace allot::runtime
