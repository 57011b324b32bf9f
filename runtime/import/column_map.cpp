#include "import/column_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <array>
#include <set>

#include "formats/text.hpp"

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
  for (std::string_view rest = role.synonyms; !rest.empty();) {
    const std::string_view synonym = detail::take_until(rest, ' ');
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (means(names[at], role, synonym)) return at;
    }
  }
  return no_column;
}

/// Such as `gpu_time` and `gpu_type`, which name GPUs and count none.
bool is_other_quantity(std::string_view key) {
  constexpr std::array parts{"time", "hour", "sec", "mem", "util", "type", "model", "spec"};
  return std::any_of(parts.begin(), parts.end(),
                     [&](const char* part) { return key.find(part) != std::string_view::npos; });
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
    for (std::string_view rest = role.synonyms; !rest.empty();) {
      keys.emplace(detail::take_until(rest, ' '));
    }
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
  std::transform(names_.begin(), names_.end(), std::back_inserter(names), measured);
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
    const auto exact = std::find(names_.begin(), names_.end(), name);
    return exact != names_.end() ? static_cast<std::size_t>(exact - names_.begin())
                                 : text.find(column_key(name));
  };
  if (choice.column.empty()) return {.chosen = true};
  const std::size_t colon = choice.column.rfind(':');
  const std::size_t measured_at =
      colon == std::string::npos ? no_column : position_of(choice.column.substr(0, colon));
  if (measured_at == no_column || std::count(names_.begin(), names_.end(), choice.column) > 0) {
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

std::vector<csv_table::column> column_map::table_columns() const {
  std::vector<csv_table::column> columns;
  for (std::size_t role = 0; role < roles_.size(); ++role) {
    const std::size_t at = sources_[role].position;
    columns.push_back({.name = has(role) ? names_[at] : "",
                       .position = at,
                       .numeric = roles_[role].kind != column_role::holds::text});
  }
  return columns;
}

std::vector<std::size_t> column_map::unread() const {
  std::vector<std::size_t> positions;
  for (std::size_t at = 0; at < names_.size(); ++at) {
    const auto reads = [at](const source& next) { return next.position == at; };
    if (!names_[at].empty() && std::none_of(sources_.begin(), sources_.end(), reads)) {
      positions.push_back(at);
    }
  }
  return positions;
}

void column_map::check_unique(const table_text& text) const {
  for (const std::size_t at : unread()) {
    for (const source& read : sources_) {
      if (read.position == no_column || names_[read.position] != names_[at]) continue;
      throw text.error("the column " + in_quotes(names_[at]) + " is there twice; remove one");
    }
  }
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

std::size_t column_map::guess(std::size_t role) const {
  const std::vector<std::size_t> candidates = unread();
  for (std::string_view rest = roles_[role].hints; !rest.empty();) {
    const std::string_view hint = detail::take_until(rest, ' ');
    for (const std::size_t at : candidates) {
      const std::string key = column_key(names_[at]);
      if (roles_[role].kind == column_role::holds::number && is_other_quantity(key)) continue;
      // A short hint, such as `time`, is part of too many other words.
      if (hint.ends_with('$') ? key == hint.substr(0, hint.size() - 1)
                              : key.find(hint) != std::string::npos) {
        return at;
      }
    }
  }
  return no_column;
}

std::string column_map::guessed_name(std::size_t role) const {
  const std::size_t at = guess(role);
  return at == no_column ? "" : names_[at];
}

std::string column_map::flag(std::size_t role, std::string_view unit) const {
  const std::size_t at = has(role) ? sources_[role].position : guess(role);
  return "--map " + shell_argument(fmt::format("{}={}{}{}", roles_[role].name,
                                               at == no_column ? "COLUMN" : names_[at],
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
  const auto is_plain = [](unsigned char next) {
    return std::isalnum(next) != 0 ||
           std::string_view{"_-./:=%+,"}.find(static_cast<char>(next)) != std::string_view::npos;
  };
  if (std::all_of(word.begin(), word.end(), is_plain)) return std::string{word};
  std::string quoted = "'";
  for (const char next : word) quoted += next == '\'' ? std::string{"'\\''"} : std::string{next};
  return quoted + "'";
}

}  // namespace allot::runtime
