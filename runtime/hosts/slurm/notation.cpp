#include "hosts/slurm/notation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <charconv>
#include <cmath>

#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// The most tasks that an array can have.
constexpr std::size_t longest_list = 4'000'001;

/// Splits at each comma or blank outside brackets.
std::vector<std::string_view> outer_items(std::string_view list) {
  std::vector<std::string_view> items;
  int depth = 0;
  std::size_t from = 0;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const char next = at < list.size() ? list[at] : ',';
    if (next == '[') ++depth;
    if (next == ']') --depth;
    const bool parts = next == ',' || next == ' ' || next == '\t' || next == '\n';
    if (!parts || (depth > 0 && at < list.size())) continue;
    if (at > from) items.push_back(list.substr(from, at - from));
    from = at + 1;
  }
  return items;
}

void expand_pattern(const std::string& stem, std::string_view rest,
                    std::vector<std::string>& names) {
  const std::size_t open = rest.find('[');
  if (open == std::string_view::npos) return names.push_back(stem + std::string{rest});
  const std::size_t close = rest.find(']', open);
  if (close == std::string_view::npos) throw bad_answer{in_quotes(rest) + " has no closing ]"};
  for (const std::string_view range : split(rest.substr(open + 1, close - open - 1), ",")) {
    const std::size_t digits = std::min(range.find('-'), range.size());
    for (const std::uint32_t number : expand_numbers(range)) {
      if (names.size() > longest_list) throw bad_answer{"a list of nodes is too long"};
      expand_pattern(fmt::format("{}{}{:0{}}", stem, rest.substr(0, open), number, digits),
                     rest.substr(close + 1), names);
    }
  }
}

/// Reads up to the end or a closing bracket. Slurm gives `&` and `|` the same precedence.
bool meets_terms(std::string_view& rest, const std::vector<std::string>& features, bool any) {
  bool met = true;
  for (char joint = '&'; !rest.empty();) {
    bool term = false;
    if (const char first = rest.front(); first == '(' || first == '[') {
      rest.remove_prefix(1);
      // Square brackets share the job's nodes out among their terms.
      term = meets_terms(rest, features, first == '[');
    } else {
      term = std::ranges::count(features, rest.substr(0, rest.find_first_of("&,|*)]"))) > 0;
    }
    met = joint == '|' ? met || term : met && term;
    rest.remove_prefix(std::min(rest.find_first_of("&,|)]"), rest.size()));
    if (rest.empty()) break;
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == ')' || next == ']') break;
    joint = any ? '|' : next;
  }
  return met;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (std::size_t from = 0; !text.empty() && from <= text.size();) {
    const std::size_t end = std::min(text.find(separator, from), text.size());
    parts.push_back(text.substr(from, end - from));
    from = end + separator.size();
  }
  return parts;
}

bool is_listed(std::string_view list, std::string_view name) {
  return std::ranges::count(split(list, ","), name) > 0;
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::vector<std::uint32_t> expand_numbers(std::string_view list) {
  std::vector<std::uint32_t> numbers;
  for (const std::string_view item : split(list, ",")) {
    const auto read = [&](std::string_view text) {
      if (is_digits(text) && text.size() <= 9) return static_cast<unsigned>(leading_number(text));
      throw bad_answer{in_quotes(list) + " is not a list of numbers"};
    };
    const std::size_t colon = item.find(':');
    const std::string_view range = item.substr(0, colon);
    const std::size_t dash = range.find('-');
    const unsigned first = read(range.substr(0, dash));
    const unsigned last = dash == std::string_view::npos ? first : read(range.substr(dash + 1));
    const unsigned step = colon == std::string_view::npos ? 1 : read(item.substr(colon + 1));
    for (unsigned number = first; number <= last; number += std::max(step, 1U)) {
      if (numbers.size() == longest_list) throw bad_answer{in_quotes(list) + " is too long"};
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::string joined(std::span<const std::string> words, std::string_view separator) {
  return fmt::to_string(fmt::join(words, separator));
}

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view item : outer_items(list)) expand_pattern("", item, names);
  return names;
}

std::int64_t megabytes(std::string_view size) {
  double amount = 0;
  const char* end = size.data() + size.size();
  const char* unit = std::from_chars(size.data(), end, amount, std::chars_format::fixed).ptr;
  const std::size_t scale = unit == end ? 1 : std::string_view{"KMGTP"}.find(*unit);
  if (scale == std::string_view::npos) return 0;
  return std::llround(amount * std::pow(1024, static_cast<double>(scale) - 1));
}

std::optional<duration> time_span(std::string_view text) {
  if (text.find(':') == std::string_view::npos) return std::nullopt;
  std::chrono::hours days{};
  if (const std::size_t dash = text.find('-'); dash != std::string_view::npos) {
    days = std::chrono::hours{24 * leading_number(text)};
    text.remove_prefix(dash + 1);
  }
  std::int64_t seconds = 0;
  for (const std::string_view part : split(text, ":")) {
    seconds = 60 * seconds + leading_number(part);
  }
  return days + std::chrono::seconds{seconds};
}

std::string_view value_of(std::string_view pairs, std::string_view key,
                          std::string_view separator) {
  for (const std::string_view pair : split(pairs, separator)) {
    if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) {
      return pair.substr(key.size() + 1);
    }
  }
  return {};
}

gpu_resources gpus_in(std::string_view resources) {
  try {
    return read_tres(resources);
  } catch (const value_error&) {
    return {.gpus = max_cluster_gpus};
  }
}

bool meets_constraint(std::string_view constraint, const std::vector<std::string>& features) {
  return meets_terms(constraint, features, false);
}

std::vector<std::string> alternatives_of(std::string_view constraint) {
  const std::size_t open = constraint.find('[');
  const std::size_t close = constraint.find(']', open);
  if (close == std::string_view::npos || counts_kinds(constraint)) return {};
  std::vector<std::string> each;
  int depth = 0;
  for (std::size_t from = open + 1, at = from; at <= close; ++at) {
    depth += (constraint[at] == '(' ? 1 : 0) - (constraint[at] == ')' ? 1 : 0);
    if (at < close && (constraint[at] != '|' || depth > 0)) continue;
    each.push_back(fmt::format("{}({}){}", constraint.substr(0, open),
                               constraint.substr(from, at - from), constraint.substr(close + 1)));
    from = at + 1;
  }
  return each;
}

bool counts_kinds(std::string_view constraint) { return std::ranges::count(constraint, '*') > 1; }

}  // namespace allot::runtime::slurm
