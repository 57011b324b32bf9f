#include "study/import/column_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <boost/algorithm/string.hpp>
#include <set>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// A header, and the unit that it may end in, as `runtime_ms` and `Duration (hours)` do.
struct measured_name {
  std::string key;
  std::string stem{};
  std::optional<double> unit{};
};

measured_name measured(std::string_view name) {
  measured_name found{column_key(name)};
  const std::string_view bare = name.substr(0, name.find_last_not_of(")] ") + 1);
  const std::size_t last_word = bare.find_last_of(" _-([") + 1;
  found.unit = unit_seconds(bare.substr(last_word));
  if (found.unit) found.stem = column_key(bare.substr(0, last_word));
  return found;
}

bool means(const measured_name& name, const column_role& role, std::string_view synonym) {
  return name.key == synonym || (role.kind == column_role::holds::time && name.stem == synonym);
}

std::size_t position_by_name(const std::vector<measured_name>& names, const column_role& role) {
  for (const std::string_view synonym : words_of(role.synonyms)) {
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (means(names[at], role, synonym)) return at;
    }
  }
  return no_column;
}

/// Such as `gpu_time` and `gpu_type`, which name GPUs and count none.
bool is_other_quantity(std::string_view key) {
  return std::ranges::any_of(words_of("time hour sec mem util type model spec"),
                             [key](std::string_view part) { return boost::contains(key, part); });
}

}  // namespace

table_text find_mapped_table(std::string_view text, const std::string& file,
                             std::span<const column_role> roles,
                             std::span<const column_choice> choices) {
  if (text.find_first_not_of(" \t\n") == std::string_view::npos) {
    throw input_error{file, 0, "it is empty"};
  }
  std::set<std::string> keys;
  for (const column_role& role : roles) {
    for (const std::string_view synonym : words_of(role.synonyms)) keys.emplace(synonym);
  }
  for (const column_choice& choice : choices) {
    keys.insert(column_key(choice.column));
    keys.insert(column_key(choice.column.substr(0, choice.column.rfind(':'))));
  }
  keys.erase("");
  return find_table(text, file, [&](std::string_view name) {
    const measured_name found = measured(name);
    return keys.contains(found.key) || keys.contains(found.stem);
  });
}

column_map::column_map(const table_text& text, std::span<const column_role> roles,
                       std::span<const column_choice> choices)
    : names_{text.names}, roles_{roles} {
  std::vector<measured_name> names;
  std::ranges::transform(names_, std::back_inserter(names), measured);
  for (const column_role& role : roles) {
    const auto choice = std::find_if(choices.rbegin(), choices.rend(),
                                     [&](const auto& next) { return next.role == role.name; });
    source found = choice == choices.rend() ? source{position_by_name(names, role)}
                                            : chosen_source(text, *choice, role.kind);
    if (found.position != no_column && !found.unit && role.kind == column_role::holds::time) {
      found.unit = names[found.position].unit;
    }
    sources_.push_back(found);
  }
}

column_map::source column_map::chosen_source(const table_text& text, const column_choice& choice,
                                             column_role::holds kind) const {
  const auto position_of = [&](std::string_view name) {
    const auto exact = std::ranges::find(names_, name);
    return exact != names_.end() ? static_cast<std::size_t>(exact - names_.begin())
                                 : text.find(column_key(name));
  };
  if (choice.column.empty()) return {.chosen = true};
  const std::size_t colon = choice.column.rfind(':');
  const std::size_t measured_at =
      colon == std::string::npos ? no_column : position_of(choice.column.substr(0, colon));
  if (measured_at == no_column || std::ranges::count(names_, choice.column) > 0) {
    if (const std::size_t at = position_of(choice.column); at != no_column) return {at, {}, true};
    throw text.error(fmt::format("--map {}: there is no column {} among {}{}", choice.role,
                                 in_quotes(choice.column), name_list(names_),
                                 detail::did_you_mean(choice.column, names_)));
  }
  const std::string unit = choice.column.substr(colon + 1);
  if (kind == column_role::holds::time && unit_seconds(unit)) {
    return {measured_at, unit_seconds(unit), true};
  }
  if (choice.role == "gpus" && unit == "%") return {measured_at, 0.01, true};
  throw input_error{fmt::format(
      "--map {}: {} is not a unit for it; times take ms, s, m, h or d, and gpus takes %",
      choice.role, in_quotes(unit))};
}

std::vector<csv_column> column_map::table_columns() const {
  std::vector<csv_column> columns;
  for (std::size_t role = 0; role < roles_.size(); ++role) {
    const std::size_t at = sources_[role].position;
    const bool numeric = roles_[role].kind != column_role::holds::text;
    columns.push_back({.name = has(role) ? names_[at] : "", .numeric = numeric, .position = at});
  }
  return columns;
}

std::vector<std::size_t> column_map::unread() const {
  std::vector<std::size_t> positions;
  for (std::size_t at = 0; at < names_.size(); ++at) {
    if (!names_[at].empty() && std::ranges::count(sources_, at, &source::position) == 0) {
      positions.push_back(at);
    }
  }
  return positions;
}

void column_map::review_unread(const table_text& text, std::vector<std::string>& notes) const {
  std::vector<std::string> names;
  for (const std::size_t at : unread()) {
    for (const source& read : sources_) {
      if (read.position == no_column || names_[read.position] != names_[at]) continue;
      throw text.error("the column " + in_quotes(names_[at]) + " is there twice; remove one");
    }
    names.push_back(names_[at]);
  }
  if (!names.empty()) notes.push_back("columns not read: " + name_list(names));
}

std::string column_map::described() const {
  std::string text;
  for (std::size_t role = 0; role < roles_.size(); ++role) {
    if (!has(role)) continue;
    const source& read = sources_[role];
    text +=
        fmt::format("{}{}={}", text.empty() ? "" : ", ", roles_[role].name, names_[read.position]);
    if (read.unit && roles_[role].kind == column_role::holds::time && read.unit != 1.0) {
      const std::string unit = to_string(from_seconds(*read.unit));
      text += ":" + unit.substr(unit.starts_with('1') ? 1 : 0);
    }
  }
  return text;
}

std::string column_map::guess(std::size_t role) const {
  for (const std::string_view hint : words_of(roles_[role].hints)) {
    for (const std::size_t at : unread()) {
      const std::string key = column_key(names_[at]);
      if (roles_[role].kind == column_role::holds::number && is_other_quantity(key)) continue;
      // A short hint, such as `time`, is part of too many other words.
      if (hint.ends_with('$') ? key + '$' == hint : boost::contains(key, hint)) return names_[at];
    }
  }
  return "";
}

std::string column_map::flag(std::size_t role, std::string_view unit) const {
  const std::string name = has(role) ? names_[sources_[role].position] : guess(role);
  return "--map " + shell_argument(fmt::format("{}={}{}{}", roles_[role].name,
                                               name.empty() && !has(role) ? "COLUMN" : name,
                                               unit.empty() ? "" : ":", unit));
}

std::string name_list(std::span<const std::string> names) {
  constexpr std::size_t shown = 12;
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), shown))) {
    text += (text.empty() ? "" : ", ") + in_quotes(name);
  }
  return names.size() > shown ? fmt::format("{} and {} more", text, names.size() - shown) : text;
}

std::string shell_argument(std::string_view word) {
  const bool is_plain = boost::all(word, boost::is_alnum() || boost::is_any_of("_-./:=%+,"));
  if (is_plain) return std::string{word};
  return "'" + boost::replace_all_copy(std::string{word}, "'", R"('\'')") + "'";
}

}  // namespace allot::runtime
