#include <fmt/core.h>

#include <map>

#include "study/import/rates.hpp"
#include "study/import/trace_values.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

namespace rate_role {
enum : std::size_t { time, service, rate };
}  // namespace rate_role

constexpr std::string_view header_advice = "add one, such as time,rate";

/// Reads rates as Grafana formats them too, such as `1.2K req/s`. All must have one unit.
class rate_reader {
 public:
  explicit rate_reader(decimal_mark mark) : mark_{mark} {}

  double operator()(std::string_view text) {
    const std::size_t end = text.find_last_of("0123456789") + 1;
    std::string_view unit = end == 0 ? "" : trimmed(text.substr(end));
    double rate = parse_number(end == 0 ? text : text.substr(0, end), mark_);
    const std::string_view word = unit.substr(0, unit.find(' '));
    if (word == "K" || word == "k" || word == "M" || word == "Mil") {
      rate *= word[0] == 'M' ? 1e6 : 1e3;
      unit = trimmed(unit.substr(word.size()));
    }
    if (rate < 0) throw value_error{in_quotes(text) + " is negative"};
    if (rate == 0) return 0;
    if (!unit_) unit_ = unit;
    if (unit == *unit_) return rate;
    throw value_error{in_quotes(text) + " has another unit than the first; export plain numbers"};
  }

 private:
  decimal_mark mark_;
  std::optional<std::string_view> unit_;
};

/// The columns of the roles, and then one for each series if they stand side by side.
std::vector<csv_column> rate_columns(const table_text& text, column_map& map,
                                     std::vector<std::string>& notes) {
  const auto lacking = [&](std::size_t role) {
    text.check_header(header_advice);
    return text.error(
        fmt::format("no column is known for {}. The header has {}. Name it, as in: {}",
                    rate_roles.at(role).name, name_list(text.names), map.flag(role)));
  };
  if (!map.has(rate_role::time)) throw lacking(rate_role::time);
  const std::vector<std::size_t> others = map.unread();
  if (map.has(rate_role::service) && !map.has(rate_role::rate) && others.size() == 1) {
    map[rate_role::rate].position = others[0];
  }
  std::vector<csv_column> columns = map.table_columns();
  if (map.has(rate_role::rate)) {
    map.review_unread(text, notes);
  } else if (map.has(rate_role::service) || others.empty()) {
    throw lacking(rate_role::rate);
  } else {
    for (const std::size_t at : others)
      columns.push_back({.name = text.names[at], .numeric = true, .position = at});
  }
  return columns;
}

/// A row for each service and time.
void read_long(const csv_table& table, const std::vector<instant>& times, request_rates& rates) {
  rate_reader rate{table.style().decimal};
  std::map<std::string_view, std::vector<rate_sample>> by_name;
  std::size_t blank = 0;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string_view name = table.cell(row, rate_role::service);
    if (stands_for_nothing(table.cell(row, rate_role::rate))) {
      ++blank;
      continue;
    }
    by_name[name.empty() ? unnamed_service : name].push_back(
        {times[row], table.read(row, rate_role::rate, std::ref(rate)).value_or(0)});
  }
  for (auto& [name, samples] : by_name) {
    rates.series.push_back({std::string{name}, std::move(samples)});
  }
  if (blank > 0) {
    rates.notes.push_back(fmt::format("rows with no rate, where the one before holds: {}", blank));
  }
}

bool holds_only_words(const csv_table& table, std::size_t which) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.cell(row, which).find_first_of("0123456789+-.") == 0) return false;
  }
  return true;
}

/// A column for each service.
void read_wide(const csv_table& table, const std::vector<instant>& times, request_rates& rates) {
  rate_reader rate{table.style().decimal};
  rates.sampled_together = true;
  for (std::size_t which = rate_roles.size(); which < table.columns().size(); ++which) {
    const std::string& name = table.columns()[which].name;
    if (holds_only_words(table, which)) {
      rates.notes.push_back("the column " + in_quotes(name) + " holds no numbers, and is not read");
      continue;
    }
    rate_series& series = rates.series.emplace_back(rate_series{name});
    for (std::size_t row = 0; row < table.rows(); ++row) {
      if (stands_for_nothing(table.cell(row, which))) continue;
      series.samples.push_back({times[row], table.read(row, which, std::ref(rate)).value_or(0)});
    }
  }
}

}  // namespace

request_rates read_rates_csv(std::string_view text, const std::string& file,
                             std::span<const column_choice> choices, conventions style) {
  request_rates rates{file};
  const table_text found = find_mapped_table(text, file, rate_roles, choices);
  found.note_title(rates.notes);
  column_map map{found, rate_roles, choices};
  csv_table table{found, rate_columns(found, map, rates.notes), style};
  table.add_rows(found);
  table.check_style();

  time_reader reader{table.style()};
  const std::optional<double> unit = map[rate_role::time].unit;
  const auto parse = [&](std::string_view cell) { return reader(cell, unit); };
  std::vector<instant> times;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::optional<instant> time = table.read(row, rate_role::time, parse);
    if (!time) throw table.error(row, "the row has no time; fill it in, or remove the row");
    times.push_back(*time);
  }
  if (!unit && like_day_numbers(times, std::identity{})) {
    throw found.error(
        fmt::format("the times may be a spreadsheet's day numbers; add {} if so, or else {}",
                    map.flag(rate_role::time, "d"), map.flag(rate_role::time, "s")));
  }
  rates.has_local_dates = reader.has_dates() && !reader.has_zone();
  (map.has(rate_role::rate) ? read_long : read_wide)(table, times, rates);
  return rates;
}

}  // namespace allot::runtime
