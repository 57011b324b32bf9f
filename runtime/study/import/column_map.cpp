#include "study/import/column_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/detail/text.hpp>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <set>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

using holds = column_role::holds;
using column_source = column_map::source;

/// What a bare number counts under this unit.
std::optional<double> unit_for(holds kind, std::string_view unit) {
  if (kind == holds::time) return unit_seconds(unit);
  if (kind == holds::size) return unit_bytes(unit);
  if (kind != holds::count) return std::nullopt;
  if (unit == "%") return 0.01;
  return lower_case(unit) == "milli" ? std::optional{0.001} : std::nullopt;
}

/// The reverse. A time in seconds needs none.
std::string unit_suffix(holds kind, std::optional<double> unit) {
  for (const std::string_view name : words_of("B KiB MiB GiB TiB % milli ns us ms m h d w")) {
    if (unit && unit_for(kind, name) == unit) return ":" + std::string{name};
  }
  return "";
}

/// A header, and the unit that it may end in, as `runtime_ms` and `Memory (GB)` do.
struct measured_name {
  std::string key;
  std::string stem{};
  std::string last_word{};
  /// `cpu_s` has the key of `cpus`, as `CPU(s)` has, but counts seconds.
  bool is_in_seconds = false;

  /// A header in `%` is more likely of use than of hundredths.
  [[nodiscard]] std::optional<double> unit(holds kind) const {
    return last_word == "%" ? std::nullopt : unit_for(kind, last_word);
  }
};

measured_name measured(std::string_view name) {
  const std::string_view bare = name.substr(0, name.find_last_not_of(")] ") + 1);
  const std::size_t last_word = bare.find_last_of(" _-([") + 1;
  return {column_key(name), column_key(bare.substr(0, last_word)),
          std::string{bare.substr(last_word)}, boost::iends_with(bare, "_s")};
}

bool means(const measured_name& name, const column_role& role, std::string_view synonym) {
  if (name.is_in_seconds && role.kind == holds::count) return false;
  return name.key == synonym || (name.stem == synonym && name.unit(role.kind));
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

column_source source_at(const table_text& text, std::size_t at, holds kind) {
  return {at, at == no_column ? std::nullopt : measured(text.names[at]).unit(kind)};
}

/// Reads `COLUMN` or `COLUMN:UNIT`. Throws `input_error`.
column_source named_source(const table_text& text, std::string_view written,
                           const column_role& role) {
  const auto position_of = [&](std::string_view name) {
    const auto exact = std::ranges::find(text.names, name);
    return exact != text.names.end() ? static_cast<std::size_t>(exact - text.names.begin())
                                     : text.find(column_key(name));
  };
  const std::size_t colon = written.rfind(':');
  const std::size_t measured_at =
      colon == std::string::npos ? no_column : position_of(written.substr(0, colon));
  if (measured_at == no_column || std::ranges::count(text.names, written) > 0) {
    const std::size_t at = written.empty() ? no_column : position_of(written);
    if (at != no_column) return source_at(text, at, role.kind);
    text.check_header("add one");
    throw text.error(fmt::format("--map {}: there is no column {} among {}{}", role.name,
                                 in_quotes(written), name_list(text.names),
                                 detail::did_you_mean(written, text.names)));
  }
  const std::string_view unit = written.substr(colon + 1);
  if (const std::optional<double> worth = unit_for(role.kind, unit)) return {measured_at, worth};
  throw input_error{
      fmt::format("--map {}: {} is not a unit for it; times take ns, us, ms, s, m, h or d, gpus "
                  "and cpus take % or milli, and memory_gib takes B, KiB, MiB, GiB or TiB",
                  role.name, in_quotes(unit))};
}

/// Reads `A*B`, where each is a column or a number. Throws `input_error`.
column_source product_source(const table_text& text, std::string_view written,
                             const column_role& role) {
  const auto wrong = [&](std::string_view cause) {
    return input_error{fmt::format("--map {}: {} {}", role.name, in_quotes(written), cause)};
  };
  if (role.kind != holds::count && role.kind != holds::size) {
    throw wrong("is a product, which only gpus, cpus and memory_gib take");
  }
  std::vector<std::string> parts;
  boost::split(parts, written, boost::is_any_of("*"));
  column_source made;
  for (const std::string& padded : parts) {
    const std::string_view part = trimmed(padded);
    if (part.empty()) throw wrong("lacks a factor; write it like gpus=per_worker*workers");
    double number = 0;
    if (std::from_chars(part.begin(), part.end(), number).ptr == part.end()) {
      if (!(number > 0 && number < 1e15)) throw wrong("has a number that is not above 0");
      made.scale *= number;
      continue;
    }
    const column_source next = named_source(text, part, role);
    if (made.position == no_column) {
      made.position = next.position;
    } else {
      made.factors.push_back(next.position);
    }
    if (next.unit) made.unit = made.unit.value_or(1) * *next.unit;
  }
  if (made.position == no_column) throw wrong("names no column");
  return made;
}

column_source chosen_source(const table_text& text, const std::string& written,
                            const column_role& role) {
  const bool is_product =
      written.find('*') != std::string::npos && std::ranges::count(text.names, written) == 0;
  column_source made;
  if (!written.empty()) made = (is_product ? product_source : named_source)(text, written, role);
  made.chosen = true;
  return made;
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
    for (std::string_view rest = choice.column; !rest.empty();) {
      const std::string_view part = detail::take_until(rest, '*');
      keys.insert(column_key(part));
      keys.insert(column_key(part.substr(0, part.rfind(':'))));
    }
  }
  keys.erase("");
  return find_table(text, file, [&](std::string_view name) {
    const measured_name found = measured(name);
    return keys.contains(found.key) ||
           (keys.contains(found.stem) && (found.unit(holds::time) || found.unit(holds::size)));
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
    sources_.push_back(choice == choices.rend()
                           ? source_at(text, position_by_name(names, role), role.kind)
                           : chosen_source(text, choice->column, role));
  }
}

std::vector<csv_column> column_map::table_columns() const {
  std::vector<csv_column> columns;
  const auto add = [&](const column_role& role, std::size_t at) {
    columns.push_back({.name = at == no_column ? "" : names_[at],
                       .numeric = role.kind != holds::text && !role.is_extra,
                       .position = at});
  };
  for (std::size_t role = 0; role < roles_.size(); ++role)
    add(roles_[role], sources_[role].position);
  for (std::size_t role = 0; role < roles_.size(); ++role) {
    for (const std::size_t at : sources_[role].factors) add(roles_[role], at);
  }
  return columns;
}

std::size_t column_map::first_factor(std::size_t role) const {
  std::size_t at = roles_.size();
  for (const source& before : std::span{sources_}.first(role)) at += before.factors.size();
  return at;
}

bool column_map::is_read(std::size_t position) const {
  return std::ranges::any_of(sources_, [position](const source& read) {
    return read.position == position || std::ranges::count(read.factors, position) > 0;
  });
}

std::vector<std::size_t> column_map::unread() const {
  std::vector<std::size_t> positions;
  for (std::size_t at = 0; at < names_.size(); ++at) {
    if (!names_[at].empty() && !is_read(at)) positions.push_back(at);
  }
  return positions;
}

void column_map::review_unread(const table_text& text, std::vector<std::string>& notes) const {
  std::vector<std::string> names;
  for (const std::size_t at : unread()) {
    for (std::size_t role = 0; role < roles_.size(); ++role) {
      if (!has(role) || roles_[role].is_extra) continue;
      if (names_[sources_[role].position] != names_[at]) continue;
      throw text.error("the column " + in_quotes(names_[at]) + " is there twice; remove one");
    }
    names.push_back(names_[at]);
  }
  if (!names.empty()) notes.push_back("columns not read: " + name_list(names));
}

std::string column_map::described(std::size_t role) const {
  const source& read = sources_[role];
  std::string text = fmt::format("{}={}{}", roles_[role].name, names_[read.position],
                                 unit_suffix(roles_[role].kind, read.unit));
  for (const std::size_t at : read.factors) text += "*" + names_[at];
  return read.scale == 1 ? text : fmt::format("{}*{}", text, read.scale);
}

std::string column_map::described() const {
  std::string text;
  for (std::size_t role = 0; role < roles_.size(); ++role) {
    if (has(role)) text += (text.empty() ? "" : ", ") + described(role);
  }
  return text;
}

std::string column_map::product_flag(std::size_t role, std::string_view factor) const {
  const std::string first =
      has(role) ? described(role) : fmt::format("{}={}", roles_[role].name, guess(role));
  return "--map " + shell_argument(fmt::format("{}*{}", first, factor));
}

std::string column_map::guess(std::size_t role) const {
  for (const std::string_view hint : words_of(roles_[role].hints)) {
    for (const std::size_t at : unread()) {
      const std::string key = column_key(names_[at]);
      if (roles_[role].kind == holds::count && is_other_quantity(key)) continue;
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

std::string shell_argument(std::string_view word) {
  const bool is_plain = boost::all(word, boost::is_alnum() || boost::is_any_of("_-./:=%+,"));
  if (is_plain) return std::string{word};
  return "'" + boost::replace_all_copy(std::string{word}, "'", R"('\'')") + "'";
}

}  // namespace allot::runtime
