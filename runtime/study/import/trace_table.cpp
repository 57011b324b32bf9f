#include "study/import/trace_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Elsewhere than in allot's own job lists and histories, these names mostly mean other things:
/// `model` a neural network, and `priority` a scheduler's score.
void drop_false_friends(const table_text& text, column_map& map) {
  if (text.count_of("id submit duration gpus") == 4) return;
  if (text.count_of("id fundedgpuhours unfundedgpuhours") == 3) return;
  for (const std::size_t role : {trace_role::priority, trace_role::model, trace_role::kind}) {
    if (!map[role].chosen) map[role] = {};
  }
}

/// All the moments of a job are on one clock.
void share_unit_of_times(column_map& map) {
  for (const std::size_t role : {trace_role::eligible, trace_role::start, trace_role::end}) {
    if (!map[role].unit) map[role].unit = map[trace_role::submit].unit;
  }
}

std::vector<std::size_t> missing_roles(const column_map& map) {
  std::vector<std::size_t> missing;
  const bool has_start = map.has(trace_role::start);
  if (!has_start && !map.has(trace_role::submit) && !map.has(trace_role::eligible)) {
    missing.push_back(trace_role::submit);
  }
  if (!map.has(trace_role::duration) && !(has_start && map.has(trace_role::end))) {
    const auto at_hand = [&](std::size_t role) {
      return map.has(role) || !map.guess(role).empty();
    };
    const bool by_ends =
        !at_hand(trace_role::duration) && at_hand(trace_role::start) && at_hand(trace_role::end);
    if (!by_ends) missing.push_back(trace_role::duration);
    if (by_ends && !has_start) missing.push_back(trace_role::start);
    if (by_ends && !map.has(trace_role::end)) missing.push_back(trace_role::end);
  }
  if (!map.has(trace_role::gpus)) missing.push_back(trace_role::gpus);
  return missing;
}

void check_roles(const table_text& text, const column_map& map, trace_format format) {
  const std::vector<std::size_t> missing = missing_roles(map);
  if (missing.empty()) return;
  text.check_header("add one, such as submit,duration,gpus, or run sacct without -n or --noheader");
  if (text.find("rawshares") != no_column) {
    throw text.error("this is the output of sshare; import the jobs, and pass it with --shares");
  }
  const bool guesses_gpus = format == trace_format::csv && !map.has(trace_role::gpus);
  const std::string workers = guesses_gpus ? multiplier_of_gpus(text, map) : "";
  std::string roles;
  std::string flags;
  for (const std::size_t role : missing) {
    roles += fmt::format("{}{}", roles.empty() ? "" : ", ", trace_roles.at(role).name);
    const bool multiplies = role == trace_role::gpus && !workers.empty();
    flags += " " + (multiplies ? map.product_flag(role, workers) : map.flag(role));
  }
  if (format == trace_format::sacct) {
    throw text.error(fmt::format(
        "this output of sacct has no column for {}. Name another with{}, or export it with: {}",
        roles, flags, sacct_command));
  }
  if (!map.has(trace_role::account) && !map.guess(trace_role::account).empty()) {
    flags += " " + map.flag(trace_role::account);
  }
  if (!workers.empty()) {
    flags += fmt::format(" (or {}, if that counts all of a job's)", map.flag(trace_role::gpus));
  } else if (!map.has(trace_role::gpus) && map.guess(trace_role::gpus).empty()) {
    flags += " (or, if these are request rates, add --replica-rate N)";
  }
  throw text.error(
      fmt::format("no column is known for {}. The header has {}. Name the right ones, as in:{}",
                  roles, name_list(text.names), flags));
}

}  // namespace

bool looks_like_json(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  if (first == std::string_view::npos || (text[first] != '{' && text[first] != '[')) return false;
  const std::size_t second = text.find_first_not_of(" \t\n", first + 1);
  return second == std::string_view::npos ||
         std::string_view{"\"{[]}"}.find(text[second]) != std::string_view::npos;
}

trace_table read_trace_table(std::string_view text, const std::string& file,
                             std::span<const column_choice> choices, conventions style) {
  if (looks_like_json(text)) return read_sacct_json(text, file, choices);
  if (looks_like_swf(text, file)) return read_swf(text, file, choices);

  table_text found = find_mapped_table(text, file, trace_roles, choices);
  const trace_format format = is_sacct(found) ? trace_format::sacct : trace_format::csv;
  column_map map{found, trace_roles, choices};
  drop_false_friends(found, map);
  check_roles(found, map, format);
  share_unit_of_times(map);
  trace_table table{format, found, map, style};
  found.note_title(table.notes);
  if (format == trace_format::sacct) {
    add_sacct_rows(std::move(found), table);
  } else {
    map.review_unread(found, table.notes);
    table.cells.add_rows(found);
    review_products(found, table);
  }
  table.cells.check_style();
  return table;
}

}  // namespace allot::runtime
