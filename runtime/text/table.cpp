#include "text/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::size_t width_of(const std::string& text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

}  // namespace

std::string aligned(std::vector<std::vector<std::string>> rows, std::size_t left_columns) {
  std::vector<std::size_t> widths;
  for (std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at) {
      row[at] = printable(row[at]);
      widths[at] = std::max(widths[at], width_of(row[at]));
    }
  }
  std::string text;
  std::string line;
  for (const std::vector<std::string>& row : rows) {
    line.clear();
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::size_t padding = widths[at] - width_of(row[at]);
      const std::size_t before = at < left_columns ? 0 : padding;
      line.append(before + (at == 0 ? 0 : 2), ' ').append(row[at]).append(padding - before, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string as_count(std::optional<double> value) {
  if (!value) return "-";
  std::string text = fmt::format("{:.0f}", *value);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string as_amount(std::optional<double> value) {
  return value && *value >= 0.05 && *value < 100 ? fmt::format("{:.1f}", *value) : as_count(value);
}

std::string as_percent(std::optional<double> fraction) {
  return fraction ? fmt::format("{:.1f}%", *fraction * 100) : "-";
}

std::string as_multiple(std::optional<double> factor) {
  return factor ? fmt::format("{:.1f}x", *factor) : "-";
}

std::string as_wait(std::optional<double> seconds) {
  if (!seconds) return "-";
  if (*seconds < 120) return fmt::format("{:.0f} s", *seconds);
  if (*seconds < 7200) return fmt::format("{:.0f} min", *seconds / 60);
  return fmt::format("{:.1f} h", *seconds / 3600);
}

std::string so_many(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", as_count(static_cast<double>(count)), noun, count == 1 ? "" : "s");
}

}  // namespace allot::runtime
