#include "study/import/trace_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/core/cluster.hpp>
#include <cmath>
#include <functional>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> lower_words) {
  if (text.empty() || is_ascii_digit(text[0])) return false;
  return std::ranges::any_of(lower_words, [&](std::string_view word) {
    return word.size() == text.size() && (word[0] | 0x20) == (text[0] | 0x20) &&
           word == lower_case(text);
  });
}

bool is_resource_list(std::string_view text) {
  return text.find('=') != std::string_view::npos || text.find(':') != std::string_view::npos ||
         text == "gpu";
}

/// Databases write the zero of their clock, in some zone, for a time that never came.
bool is_zero_date(std::string_view text) {
  return !text.starts_with('2') &&
         (text.starts_with("1970-01-01") || text.starts_with("1969-12-31") ||
          text.starts_with("0000-00-00") || text.starts_with("0001-01-01"));
}

/// Rounded to a millionth.
double plausible_amount(double value, std::string_view text) {
  if (!(value < 1e9)) throw value_error{in_quotes(text) + " is too large"};
  return std::round(value * 1e6) / 1e6;
}

}  // namespace

bool stands_for_nothing(std::string_view text) {
  return text.empty() || is_one_of(text, {"unknown", "none", "invalid", "null", "(null)", "n/a",
                                          "na", "nat", "undefined", "no data", "-", "\\n"});
}

double trace_values::amount(std::string_view text) const {
  table_.cells.check_decimal(text);
  const double value =
      text.ends_with('K') ? resource_count(text) : parse_number(text, table_.cells.style().decimal);
  if (value < 0) throw value_error{in_quotes(text) + " is negative"};
  return value;
}

double trace_values::factor(std::size_t row, std::size_t role) const {
  const column_map::source& from = table_.columns[role];
  double product = from.scale;
  for (std::size_t at = 0; at < from.factors.size(); ++at) {
    const std::size_t column = table_.columns.first_factor(role) + at;
    product *= read(row, column, std::bind_front(&trace_values::amount, this)).value_or(1);
  }
  return product;
}

held_gpus trace_values::resources(std::size_t row) const {
  const auto parse = [&](std::string_view text) {
    const bool listed = is_resource_list(text);
    held_gpus held{listed ? read_tres(text) : gpu_resources{}};
    double count =
        listed ? held.gpus : amount(text) * table_.columns[trace_role::gpus].unit.value_or(1);
    count *= table_.gpus_per_node ? std::max(1, nodes(row)) : factor(row, trace_role::gpus);
    if (!(count <= max_cluster_gpus)) {
      throw value_error{in_quotes(text) + " makes over a million GPUs"};
    }
    held.gpus = static_cast<int>(std::ceil(count - 1e-9));
    held.unrounded = held.gpus - count > 1e-9 ? count : held.gpus;
    return held;
  };
  return read(row, trace_role::gpus, parse).value_or(held_gpus{});
}

std::string_view trace_values::amount_text(std::size_t row, std::size_t role,
                                           std::string_view resource) const {
  const bool chosen = table_.columns[role].chosen;
  const std::string_view listed =
      tres_amount(table_.cells.cell(row, chosen ? role : trace_role::gpus), resource);
  const std::string_view text = listed.empty() ? table_.cells.cell(row, role) : listed;
  return stands_for_nothing(text) ? "" : text;
}

double trace_values::cpus(std::size_t row) const {
  const std::string_view text = amount_text(row, trace_role::cpus, "cpu");
  if (text.empty()) return 0;
  // Kubernetes counts thousandths so.
  const double count = text.ends_with('m')
                           ? amount(text.substr(0, text.size() - 1)) / 1000
                           : amount(text) * table_.columns[trace_role::cpus].unit.value_or(1);
  return plausible_amount(count * factor(row, trace_role::cpus), text);
}

double trace_values::memory_gib(std::size_t row, double cpus) const {
  std::string_view text = amount_text(row, trace_role::memory, "mem");
  if (text.empty() || text == "0?") return 0;
  // Before Slurm 21.08, ReqMem counts for each node or CPU, as in 4Gn and 500Mc.
  double times = factor(row, trace_role::memory);
  if (text.ends_with('n') || text.ends_with('c')) {
    times *= text.ends_with('c') ? cpus : std::max(1, nodes(row));
    text.remove_suffix(1);
  }
  const std::size_t unit_at = text.find_last_of("0123456789") + 1;
  const double count = amount(trimmed(text.substr(0, unit_at)));
  const std::optional<double> unit = unit_at == text.size()
                                         ? table_.columns[trace_role::memory].unit
                                         : unit_bytes(trimmed(text.substr(unit_at)));
  if (unit || count == 0) return plausible_amount(count * unit.value_or(0) * times / 0x1p30, text);
  throw value_error{fmt::format("{} has no unit; add {}, or B, KiB or GiB", in_quotes(text),
                                table_.columns.flag(trace_role::memory, "MiB"))};
}

int trace_values::nodes(std::size_t row) const {
  const auto parse = [&](std::string_view text) {
    return text.ends_with('K') ? resource_count(text)
                               : parse_count(text, table_.cells.style().decimal);
  };
  return read(row, trace_role::nodes, parse).value_or(0);
}

std::optional<instant> trace_values::time(std::size_t row, std::size_t role) {
  const std::string_view cell = table_.cells.cell(row, role);
  if (is_zero_date(cell) && role != trace_role::submit &&
      !table_.cells.cell(row, trace_role::submit).starts_with("1970")) {
    return std::nullopt;
  }
  return read(row, role, [&](std::string_view text) {
    try {
      return times_(text, table_.columns[role].unit);
    } catch (const ambiguous_value&) {
      throw;
    } catch (const value_error& wrong) {
      const bool may_be_time = text.find_first_of("0123456789") != std::string_view::npos;
      if (table_.format != trace_format::sacct || !may_be_time) throw;
      throw value_error{std::string{wrong.what()} + ". Unset SLURM_TIME_FORMAT, and export again"};
    }
  });
}

std::optional<duration> trace_values::length(std::size_t row, std::size_t role) const {
  return read(row, role, [&](std::string_view text) {
    std::optional<double> unit = table_.columns[role].unit;
    if (!unit && std::ranges::count(text, ':') == 1 && text.find('-') == std::string_view::npos) {
      if (table_.format != trace_format::sacct) {
        throw value_error{in_quotes(text) + " could begin with hours or minutes; add " +
                          table_.columns.flag(role, "h") + " or " + table_.columns.flag(role, "m")};
      }
      unit = 60;
    }
    return parse_length(text, table_.cells.style().decimal, unit);
  });
}

std::optional<duration> trace_values::time_limit(std::size_t row) const {
  const std::string_view text = table_.cells.cell(row, trace_role::time_limit);
  // Slurm's database holds these numbers for the same.
  if (is_one_of(text, {"unlimited", "infinite", "partition_limit"}) || text == "4294967295" ||
      text == "4294967294" || text == "2147483647") {
    return forever;
  }
  const std::optional<duration> limit = length(row, trace_role::time_limit);
  return limit == duration::zero() ? std::nullopt : limit;
}

bool trace_values::under_way(std::size_t row) const {
  return is_one_of(table_.cells.cell(row, trace_role::state),
                   {"running", "pending", "suspended", "queued", "r", "pd"});
}

}  // namespace allot::runtime
