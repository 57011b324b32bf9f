#include "import/job_list_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "formats/large_buffer.hpp"

namespace allot::runtime {
namespace {

void append_whole(std::string& text, std::int64_t value) {
  std::array<char, 24> digits{};
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

struct written_column {
  std::string_view name;
  bool (*has_value)(const trace_job&);
  void (*append)(std::string&, const trace_job&);
};

constexpr auto always = [](const trace_job& /*job*/) { return true; };

template <std::string_view trace_job::*Name>
constexpr written_column name_column(std::string_view name) {
  return {name, [](const trace_job& job) { return !(job.*Name).empty(); },
          [](std::string& text, const trace_job& job) { text += csv_field(job.*Name); }};
}

template <auto Time>
constexpr written_column time_column(std::string_view name) {
  return {name, [](const trace_job& job) { return std::optional{job.*Time}.has_value(); },
          [](std::string& text, const trace_job& job) {
            append_seconds(text, std::optional{job.*Time}.value_or(duration{}));
          }};
}

constexpr std::array<written_column, 13> written_columns{{
    name_column<&trace_job::id>("id"),
    time_column<&trace_job::submit>("submit"),
    time_column<&trace_job::length>("duration"),
    {"gpus", always, [](std::string& text, const trace_job& job) { append_whole(text, job.gpus); }},
    name_column<&trace_job::account>("account"),
    name_column<&trace_job::user>("user"),
    {"nodes", [](const trace_job& job) { return job.is_gang(); },
     [](std::string& text, const trace_job& job) { append_whole(text, job.nodes); }},
    name_column<&trace_job::model>("model"),
    {"priority", [](const trace_job& job) { return job.priority != 1; },
     [](std::string& text, const trace_job& job) { text += fmt::format("{}", job.priority); }},
    time_column<&trace_job::min_runtime>("min_runtime"),
    time_column<&trace_job::estimate>("estimate"),
    {"resumable", [](const trace_job& job) { return job.resumable.has_value(); },
     [](std::string& text, const trace_job& job) {
       text += job.resumable == true ? "true" : "false";
     }},
    time_column<&trace_job::start>("observed_start"),
}};

}  // namespace

void append_seconds(std::string& text, duration time) {
  append_whole(text, time.count() / 1000);
  if (const std::int64_t rest = time.count() % 1000; rest != 0) text += fmt::format(".{:03}", rest);
}

std::string job_list_text(std::span<const trace_job> jobs) {
  std::vector<written_column> used;
  std::string text;
  reserve_large(text, jobs.size() * 80);
  for (const written_column& column : written_columns) {
    if (std::none_of(jobs.begin(), jobs.end(), column.has_value)) continue;
    text.append(used.empty() ? "" : ",").append(column.name);
    used.push_back(column);
  }
  text += '\n';
  for (const trace_job& job : jobs) {
    for (const written_column& column : used) {
      if (column.has_value(job)) column.append(text, job);
      text += ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace allot::runtime
