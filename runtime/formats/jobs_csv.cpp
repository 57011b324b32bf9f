#include <fmt/format.h>

#include <algorithm>
#include <allot/engine/detail/events/check_request.hpp>
#include <array>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "formats/large_buffer.hpp"
#include "formats/time_reader.hpp"
#include "formats/workload_csv.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

namespace job_column {
enum : std::size_t {
  id,
  submit,
  duration,
  gpus,
  account,
  priority,
  user,
  nodes,
  min_runtime,
  resumable,
  estimate,
  model,
  observed_start,
  kind,
  time_limit,
  cpus,
  memory_gib,
  observed_outcome,
};
}  // namespace job_column

const std::array<csv_column, 18> job_columns{{
    {"id", true},
    {"submit", true, true},
    {"duration", true, true},
    {"gpus", true, true},
    {"account"},
    {"priority", false, true},
    {"user"},
    {"nodes", false, true},
    {"min_runtime", false, true},
    {"resumable"},
    {"estimate", false, true},
    {"model"},
    {"observed_start", false, true},
    {"kind"},
    {.name = "time_limit", .also_other = true},
    {.name = "cpus", .also_other = true},
    {.name = "memory_gib", .also_other = true},
    {.name = "observed_outcome", .also_other = true},
}};

task read_job(const csv_table& table, std::size_t row, time_reader& times) {
  const decimal_mark mark = table.style().decimal;
  const auto length = [mark](std::string_view text) { return parse_duration(text, mark); };
  const auto count = [mark](std::string_view text) { return parse_count(text, mark); };
  const auto number = [mark](std::string_view text) { return parse_number(text, mark); };
  const auto words = [](std::string_view text) { return std::string{text}; };

  task task{.name = table.read(row, job_column::id, words).value_or(""),
            .submit = table.read(row, job_column::submit, std::ref(times)).value_or(instant{}),
            .length = table.read(row, job_column::duration, length).value_or(duration{})};
  job<fields>& request = task.request;
  request.gpus = table.read(row, job_column::gpus, count).value_or(0);
  request.nodes = table.read(row, job_column::nodes, count).value_or(0);
  request.account = table.read(row, job_column::account, words).value_or("default");
  request.user = table.cell(row, job_column::user);
  request.model = table.cell(row, job_column::model);
  request.priority = table.read(row, job_column::priority, number).value_or(1);
  request.min_runtime = table.read(row, job_column::min_runtime, length);
  request.estimate = table.read(row, job_column::estimate, length);
  request.resumable = table.read(row, job_column::resumable, parse_flag).value_or(true);
  if (table.read(row, job_column::kind, is_interactive).value_or(false)) request.resumable = false;
  for (std::size_t at = job_columns.size(); at < table.columns().size(); ++at) {
    const std::string_view text = table.cell(row, at);
    if (!text.empty()) request.data.values.emplace_back(table.columns()[at].name, text);
  }
  if (const status checked = detail::check_request(request); !checked) {
    throw table.error(row, checked.message);
  }
  return task;
}

/// Valid, but more likely a slip than meant.
void note_oddities(const std::string& file, const job_list& list, bool has_dates,
                   std::vector<std::string>& notes) {
  if (list.jobs.empty()) notes.push_back(file + ": there are no jobs below the header");
  if (!has_dates && like_day_numbers(list.jobs, &task::submit)) {
    notes.push_back(file +
                    ": submit is read as seconds; if these are a spreadsheet's day numbers, format "
                    "the column as dates");
  }
  const auto since_1970 = [](const task& job) { return job.submit > std::chrono::years{30}; };
  if (!list.jobs.empty() && std::ranges::all_of(list.jobs, since_1970)) {
    notes.push_back(file +
                    ": the first job comes after 30 years; if submit counts from 1970, pass the "
                    "file through allot import");
  }
  std::unordered_set<std::string_view> accounts;
  std::unordered_map<std::string, std::string_view> spelling;
  for (std::size_t at = 0; at < list.jobs.size(); ++at) {
    const std::string& account = list.jobs[at].request.account;
    if (!accounts.insert(account).second) continue;
    if (const auto [first, fresh] = spelling.emplace(lower_case(account), account); !fresh) {
      notes.push_back(fmt::format("{}:{}: {} and {} are different accounts", file, list.lines[at],
                                  in_quotes(account), in_quotes(first->second)));
    }
  }
}

/// As Slurm, spreadsheets, databases and data frames write it.
bool says_no_limit(std::string_view text) {
  constexpr auto words = std::to_array<std::string_view>(
      {"unlimited", "infinite", "infinity", "inf", "partition_limit", "not_set", "none", "no limit",
       "null", "nan", "nat", "na", "n/a", "#n/a", "-", "-1"});
  return std::ranges::count(words, lower_case(text)) > 0;
}

/// Slurm's `2-12`.
bool is_days_and_hours(std::string_view text) {
  return text.find_first_not_of("0123456789-") == std::string_view::npos &&
         std::ranges::count(text, '-') == 1 && text[0] != '-' && text.back() != '-';
}

duration parse_time_limit(std::string_view text, const csv_table& table) {
  if (says_no_limit(text)) return {};
  if (is_days_and_hours(text)) return parse_duration(std::string{text} + ":00");
  table.check_decimal(text);
  return parse_duration(text, table.style().decimal);
}

/// A file may hold something of its own under the name of an `also_other` column, so a value that
/// cannot be read only gets a note, which says that the job `goes_without`.
void read_leniently(const csv_table& table, const std::function<void(std::size_t row)>& read_row,
                    std::string_view goes_without, std::vector<std::string>& notes) {
  std::string first_wrong;
  std::size_t wrong = 0;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    try {
      read_row(row);
    } catch (const input_error& error) {
      if (wrong++ == 0) first_wrong = error.what();
    }
  }
  if (wrong == 0) return;
  notes.push_back(fmt::format(
      "{}. The job {}{}", first_wrong, goes_without,
      wrong > 1 ? fmt::format(", nor do {} more whose value cannot be read", wrong - 1) : ""));
}

void read_time_limits(const csv_table& table, std::span<task> jobs,
                      std::vector<std::string>& notes) {
  const auto parse = [&table](std::string_view text) { return parse_time_limit(text, table); };
  std::size_t limited = 0;
  std::size_t far_over = 0;
  const auto read_row = [&](std::size_t row) {
    const duration limit = table.read(row, job_column::time_limit, parse).value_or(duration{});
    if (limit == duration::zero()) return;
    jobs[row].request.time_limit = limit;
    ++limited;
    far_over += jobs[row].length > 2 * limit ? 1U : 0U;
  };
  read_leniently(table, read_row, "gets no limit", notes);
  if (2 * far_over > limited) {
    notes.push_back(table.file() +
                    ": most jobs run for over twice their time_limit; a bare number is seconds, so "
                    "write minutes as in 90m");
  }
}

/// These two columns may be a file's own, so they settle the mark only for themselves.
decimal_mark mark_of_resources(const csv_table& table) {
  decimal_mark mark = table.style().decimal;
  for (const std::size_t column : {job_column::cpus, job_column::memory_gib}) {
    for (std::size_t row = 0; mark == decimal_mark::unknown && row < table.rows(); ++row) {
      mark = decimal_evidence(table.cell(row, column));
    }
  }
  return mark;
}

void read_resources(const csv_table& table, std::span<task> jobs, std::vector<std::string>& notes) {
  if (!table.has(job_column::cpus) && !table.has(job_column::memory_gib)) return;
  const decimal_mark mark = mark_of_resources(table);
  const auto read_column = [&](std::size_t column, double job<fields>::*amount) {
    const auto read_row = [&](std::size_t row) {
      job<fields>& request = jobs[row].request;
      const auto parse = [&](std::string_view text) {
        if (says_no_limit(text)) return 0.0;
        if (mark == decimal_mark::unknown) table.check_decimal(text);
        const double value = parse_number(text, mark);
        if (detail::is_amount(value / request.gpus)) return value;
        throw value_error{in_quotes(text) + (value < 0 ? " is negative" : " is too large")};
      };
      request.*amount = table.read(row, column, parse).value_or(0);
    };
    read_leniently(table, read_row, "gets none", notes);
  };
  read_column(job_column::cpus, &job<fields>::cpus);
  read_column(job_column::memory_gib, &job<fields>::memory_gib);
}

void read_outcomes(const csv_table& table, job_list& list, std::vector<std::string>& notes) {
  list.observed_outcomes.resize(table.rows());
  if (!table.has(job_column::observed_outcome)) return;
  const auto parse = [](std::string_view text) {
    const job_outcome outcome = outcome_named(text);
    if (outcome != job_outcome::unknown || text == outcome_names[0]) return outcome;
    throw value_error{
        fmt::format("{} is none of {}", in_quotes(text), fmt::join(outcome_names, ", "))};
  };
  const auto read_row = [&](std::size_t row) {
    list.observed_outcomes[row] =
        table.read(row, job_column::observed_outcome, parse).value_or(job_outcome::unknown);
  };
  read_leniently(table, read_row, "gets no outcome", notes);
}

}  // namespace

bool is_interactive(std::string_view text) {
  constexpr std::array<std::string_view, 4> kinds{"training", "batch_inference", "quantization",
                                                  "interactive"};
  std::string kind = lower_case(text);
  std::ranges::replace(kind, ' ', '_');
  if (std::ranges::count(kinds, kind) == 0) {
    throw value_error{in_quotes(text) +
                      " is not training, batch_inference, quantization or interactive" +
                      detail::did_you_mean(kind, kinds)};
  }
  return kind == "interactive";
}

job_list read_jobs(const input_file& file, conventions given, std::vector<std::string>& notes,
                   other_columns others) {
  const csv_table table = read_csv(file, job_columns, given, notes, others);
  time_reader times{table.style()};
  job_list list;
  reserve_large(list.jobs, table.rows());
  std::unordered_map<std::string_view, std::size_t> line_of_id(table.rows());
  instant earliest = never;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const task& task = list.jobs.emplace_back(read_job(table, row, times));
    list.lines.push_back(table.line(row));
    const auto start = table.read(row, job_column::observed_start, std::ref(times));
    if (start.value_or(never) < task.submit) {
      throw table.error(row, "observed_start: it is before submit; correct it, or leave it empty");
    }
    list.observed_starts.push_back(start);
    list.resumable_stated.push_back(!task.request.resumable ||
                                    !table.cell(row, job_column::resumable).empty());
    earliest = std::min(earliest, task.submit);
    const auto [first, fresh] =
        line_of_id.emplace(table.cell(row, job_column::id), table.line(row));
    if (!fresh) {
      throw table.error(row, fmt::format("the id {} is also on line {}; give each job its own",
                                         in_quotes(task.name), first->second));
    }
  }
  for (std::size_t row = 0; times.has_dates() && row < table.rows(); ++row) {
    list.jobs[row].submit -= earliest;
    if (std::optional<instant>& start = list.observed_starts[row]) *start -= earliest;
    if (list.jobs[row].submit > std::chrono::hours{100 * 365 * 24}) {
      throw table.error(row, "submit: it is over 100 years after the earliest job; check the year");
    }
  }
  if (times.has_dates()) list.start = {earliest, times.has_zone()};
  read_outcomes(table, list, notes);
  read_time_limits(table, list.jobs, notes);
  read_resources(table, list.jobs, notes);
  note_oddities(file.path, list, times.has_dates(), notes);
  return list;
}

}  // namespace allot::runtime
