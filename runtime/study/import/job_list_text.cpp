#include <fmt/core.h>

#include <algorithm>

#include "formats/large_buffer.hpp"
#include "study/import/trace.hpp"

namespace allot::runtime {
namespace {

struct written_column {
  std::string_view name;
  bool (*has_value)(const trace_job&);
  std::string (*field)(const trace_job&);
};

constexpr auto always = [](const trace_job& /*job*/) { return true; };

template <std::string_view trace_job::*Name>
constexpr written_column name_column(std::string_view name) {
  return {name, [](const trace_job& job) { return !(job.*Name).empty(); },
          [](const trace_job& job) { return csv_field(job.*Name); }};
}

template <auto Time>
constexpr written_column time_column(std::string_view name) {
  return {name, [](const trace_job& job) { return std::optional{job.*Time}.has_value(); },
          [](const trace_job& job) {
            return csv_seconds(std::optional{job.*Time}.value_or(duration{}));
          }};
}

template <double trace_job::*Amount>
constexpr written_column amount_column(std::string_view name) {
  return {name, [](const trace_job& job) { return job.*Amount > 0; },
          [](const trace_job& job) { return fmt::format("{}", job.*Amount); }};
}

constexpr std::array<written_column, 17> written_columns{{
    name_column<&trace_job::id>("id"),
    time_column<&trace_job::submit>("submit"),
    time_column<&trace_job::length>("duration"),
    {"gpus", always, [](const trace_job& job) { return std::to_string(job.gpus); }},
    name_column<&trace_job::account>("account"),
    name_column<&trace_job::user>("user"),
    {"nodes", [](const trace_job& job) { return job.is_gang(); },
     [](const trace_job& job) { return std::to_string(job.nodes); }},
    name_column<&trace_job::model>("model"),
    {"priority", [](const trace_job& job) { return job.priority != 1; },
     [](const trace_job& job) { return fmt::format("{}", job.priority); }},
    time_column<&trace_job::min_runtime>("min_runtime"),
    time_column<&trace_job::estimate>("estimate"),
    {"resumable", [](const trace_job& job) { return job.resumable.has_value(); },
     [](const trace_job& job) { return fmt::format("{}", job.resumable == true); }},
    time_column<&trace_job::start>("observed_start"),
    time_column<&trace_job::time_limit>("time_limit"),
    amount_column<&trace_job::cpus>("cpus"),
    amount_column<&trace_job::memory_gib>("memory_gib"),
    {"observed_outcome", [](const trace_job& job) { return job.outcome != job_outcome::unknown; },
     [](const trace_job& job) { return std::string{outcome_names.at(index_of(job.outcome))}; }},
}};

}  // namespace

std::string job_list_text(std::span<const trace_job> jobs) {
  std::vector<written_column> used;
  std::string text;
  reserve_large(text, jobs.size() * 80);
  for (const written_column& column : written_columns) {
    if (std::ranges::none_of(jobs, column.has_value)) continue;
    text.append(used.empty() ? "" : ",").append(column.name);
    used.push_back(column);
  }
  text += '\n';
  for (const trace_job& job : jobs) {
    for (const written_column& column : used) {
      if (column.has_value(job)) text += column.field(job);
      text += ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace allot::runtime
