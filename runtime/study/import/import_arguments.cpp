#include "study/import/import_arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/core/cluster.hpp>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::vector<std::string_view> role_names(bool of_jobs, bool of_rates) {
  std::vector<std::string_view> names;
  if (of_jobs) std::ranges::transform(trace_roles, std::back_inserter(names), &column_role::name);
  if (of_rates) std::ranges::transform(rate_roles, std::back_inserter(names), &column_role::name);
  return names;
}

std::string role_called(std::string_view name) {
  if (name == "observed_start") return "start";
  if (name == "observed_outcome") return "state";
  return name == "memory" ? "memory_gib" : std::string{name};
}

bool begins_with_role(std::string_view word) {
  const std::size_t equals = word.find('=');
  return equals != std::string_view::npos &&
         std::ranges::count(role_names(true, true), role_called(word.substr(0, equals))) > 0;
}

/// A column's name may hold commas, so only one that a role follows begins another pair.
void add_choices(std::string_view pairs, const std::vector<std::string_view>& roles,
                 std::vector<column_choice>& choices) {
  std::size_t end = pairs.find(',');
  while (end != std::string_view::npos && !begins_with_role(pairs.substr(end + 1))) {
    end = pairs.find(',', end + 1);
  }
  std::string_view column = pairs.substr(0, end);
  const bool is_pair = column.find('=') != std::string_view::npos;
  const std::string role = role_called(lower_case(trimmed(detail::take_until(column, '='))));
  if (!is_pair || std::ranges::count(roles, role) == 0) {
    throw input_error{
        fmt::format("--map {}: write it like gpus=COLUMN, with one of these first: {}",
                    in_quotes(pairs.substr(0, end)), fmt::join(roles, " "))};
  }
  choices.push_back({role, std::string{trimmed(column)}});
  if (end != std::string_view::npos) add_choices(pairs.substr(end + 1), roles, choices);
}

conventions given_style(const import_arguments& given) {
  conventions style{.from_flags = true};
  if (given.decimal == ".") style.decimal = decimal_mark::point;
  if (given.decimal == ",") style.decimal = decimal_mark::comma;
  if (given.decimal && style.decimal == decimal_mark::unknown) {
    throw input_error{"--decimal is . or , and not " + in_quotes(*given.decimal)};
  }
  if (given.date_order == "dmy") style.dates = date_order::day_first;
  if (given.date_order == "mdy") style.dates = date_order::month_first;
  if (given.date_order && style.dates == date_order::unknown) {
    throw input_error{"--date-order is dmy or mdy, and not " + in_quotes(*given.date_order)};
  }
  return style;
}

template <class Parse>
auto positive(std::string_view flag, const std::string& text, Parse parse) {
  try {
    const auto value = parse(text, decimal_mark::unknown);
    if (value > decltype(value){}) return value;
    throw value_error{"it must be above 0"};
  } catch (const value_error& wrong) {
    throw input_error{fmt::format("{}: {}", flag, wrong.what())};
  }
}

}  // namespace

import_plan plan_import(const import_arguments& given) {
  // `--map a=b c=d` leaves its later pairs among the files.
  std::vector<std::string> files;
  std::vector<std::string> maps = given.maps;
  for (const std::string& word : given.words) {
    (!given.maps.empty() && begins_with_role(word) ? maps : files).push_back(word);
  }
  if (files.size() != 1) {
    throw input_error{"import reads one FILE; to join several, run: cat A B | allot import -"};
  }
  import_plan plan{.options = {.style = given_style(given), .partitions = given.partitions}};
  (given.replica_rate && !given.demand ? plan.rates_file : plan.jobs_file) = files[0];
  if (given.demand) plan.rates_file = given.demand;
  if (given.demand && !given.scenario) {
    throw input_error{"--demand makes two files, so it needs --scenario DIR"};
  }
  if (!plan.jobs_file && (given.shares || given.max_min_runtime || !given.partitions.empty())) {
    throw input_error{
        "with --replica-rate, FILE holds request rates; to import jobs too, give them as FILE and "
        "the rates as --demand"};
  }
  const auto roles = role_names(plan.jobs_file.has_value(), plan.rates_file.has_value());
  for (const std::string& pairs : maps) add_choices(pairs, roles, plan.options.choices);
  if (given.max_min_runtime) {
    plan.options.max_min_runtime =
        positive("--max-min-runtime", *given.max_min_runtime, parse_duration);
  }
  if (given.replica_rate) {
    plan.replica = {positive("--replica-rate", *given.replica_rate, parse_number),
                    given.gpus_per_replica.value_or(1)};
  }
  if (plan.replica.gpus < 1 || plan.replica.gpus > max_node_gpus) {
    throw input_error{"--gpus-per-replica is from 1 to 64"};
  }
  if (given.service && trimmed(*given.service).empty()) throw input_error{"--service is empty"};
  return plan;
}

}  // namespace allot::runtime
