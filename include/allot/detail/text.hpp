#pragma once

#include <algorithm>
#include <allot/core/error.hpp>
#include <allot/detail/buffer.hpp>
#include <array>
#include <cctype>
#include <charconv>
#include <string>
#include <string_view>

namespace allot::detail {

/// Messages are built by this one call: chains of `+` take long to compile.
[[nodiscard]] std::string join(std::initializer_list<std::string_view> parts);
[[nodiscard]] std::string quote(std::string_view text);

/// Throws `config_error`.
[[noreturn]] void reject(std::string_view subject, std::initializer_list<std::string_view> message);

/// Up to six significant digits, whatever the locale.
[[nodiscard]] std::string number(double value);
[[nodiscard]] std::string counted(long long count, std::string_view noun);

/// Removes and returns the text before the first `separator`.
[[nodiscard]] inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

/// Levenshtein distance, ignoring case.
[[nodiscard]] std::size_t edit_distance(std::string_view from, std::string_view to);

/// Whether `wrong`, at that distance from `name`, could be a slip for it or a part of it.
[[nodiscard]] bool is_near(std::string_view wrong, std::string_view name, std::size_t distance);

/// The end of a message that names the nearest valid spelling; empty if none is near.
[[nodiscard]] std::string did_you_mean(std::string_view wrong, const auto& names) {
  std::string_view nearest;
  std::size_t least = std::string_view::npos;
  for (const std::string_view name : names) {
    const std::size_t distance = edit_distance(wrong.substr(0, 256), name);
    if (distance < least && is_near(wrong, name, distance)) {
      least = distance;
      nearest = name;
    }
  }
  return nearest.empty() ? "" : join({"; did you mean ", quote(nearest), "?"});
}

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE std::string join(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) text.append(part);
  return text;
}

ALLOT_RARE std::string quote(std::string_view text) { return join({"\"", text, "\""}); }

ALLOT_RARE void reject(std::string_view subject, std::initializer_list<std::string_view> message) {
  throw config_error{std::string{subject}, join(message)};
}

ALLOT_RARE std::string number(double value) {
  std::array<char, 32> text{};
  const auto written =
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::general, 6);
  return {text.data(), written.ptr};
}

ALLOT_RARE std::string counted(long long count, std::string_view noun) {
  return join({std::to_string(count), " ", noun, count == 1 ? "" : "s"});
}

ALLOT_RARE std::size_t edit_distance(std::string_view from, std::string_view to) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  buffer<std::size_t> row;
  while (row.size() <= to.size()) row.push_back(row.size());
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replace = diagonal + (lower(letter) == lower(to[at - 1]) ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replace, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

ALLOT_RARE bool is_near(std::string_view wrong, std::string_view name, std::size_t distance) {
  const std::size_t longer = std::max(wrong.size(), name.size());
  const bool swapped =
      distance == 2 && std::is_permutation(wrong.begin(), wrong.end(), name.begin(), name.end());
  const bool part = wrong.size() >= 3 && name.find(wrong) != std::string_view::npos;
  const bool longer_form = name.size() >= 3 && wrong.starts_with(name);
  return swapped || part || longer_form || distance <= (longer == 2 ? 1 : longer / 3);
}
#endif

}  // namespace allot::detail
