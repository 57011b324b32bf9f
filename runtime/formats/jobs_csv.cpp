#include "formats/jobs_csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/engine/detail/check_request.hpp>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "formats/text.hpp"

namespace allot::runtime {
namespace {

namespace column {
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
};
}  // namespace column

constexpr std::array<csv_column, 14> columns{{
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
}};

/// Reads times that are all durations, or all dates.
class time_reader {
 public:
  explicit time_reader(conventions style) : style_{style} {}

  instant operator()(std::string_view text) {
    if (!looks_like_date(text)) {
      expect(form::offset, text);
      try {
        return parse_duration(text, style_.decimal);
      } catch (const value_error& wrong) {
        throw value_error{fmt::format("{}; or a date such as 2026-03-04 15:30:00", wrong.what())};
      }
    }
    const timestamp found = parse_date(text, style_.dates);
    expect(found.has_zone ? form::zoned_date : form::date, text);
    return found.time;
  }

  [[nodiscard]] bool has_dates() const { return seen_.value_or(form::offset) != form::offset; }

 private:
  enum class form { offset, date, zoned_date };

  void expect(form found, std::string_view text) {
    constexpr std::array names{"a time from the start", "a date with no zone",
                               "a date with a zone"};
    if (!seen_) seen_ = found;
    if (found == *seen_) return;
    throw value_error{fmt::format("{} is {}, but the first row has {}; write them all alike",
                                  in_quotes(text), names.at(index_of(found)),
                                  names.at(index_of(*seen_)))};
  }

  conventions style_;
  std::optional<form> seen_;
};

bool is_interactive(std::string_view text) {
  constexpr std::array<std::string_view, 4> kinds{"training", "batch_inference", "quantization",
                                                  "interactive"};
  std::string kind = lower_case(text);
  std::replace(kind.begin(), kind.end(), ' ', '_');
  if (std::count(kinds.begin(), kinds.end(), kind) == 0) {
    throw value_error{in_quotes(text) +
                      " is not training, batch_inference, quantization or interactive" +
                      detail::did_you_mean(kind, kinds)};
  }
  return kind == "interactive";
}

task read_job(const csv_table& table, std::size_t row, time_reader& times) {
  const decimal_mark mark = table.style().decimal;
  const auto length = [mark](std::string_view text) { return parse_duration(text, mark); };
  const auto count = [mark](std::string_view text) { return parse_count(text, mark); };
  const auto number = [mark](std::string_view text) { return parse_number(text, mark); };
  const auto words = [](std::string_view text) { return std::string{text}; };

  task task{.name = table.read(row, column::id, words).value_or(""),
            .submit = table.read(row, column::submit, std::ref(times)).value_or(instant{}),
            .length = table.read(row, column::duration, length).value_or(duration{})};
  job<fields>& request = task.request;
  request.gpus = table.read(row, column::gpus, count).value_or(0);
  request.nodes = table.read(row, column::nodes, count).value_or(0);
  request.account = table.read(row, column::account, words).value_or("default");
  request.user = table.cell(row, column::user);
  request.model = table.cell(row, column::model);
  request.priority = table.read(row, column::priority, number).value_or(1);
  request.min_runtime = table.read(row, column::min_runtime, length);
  request.estimate = table.read(row, column::estimate, length);
  request.resumable = table.read(row, column::resumable, parse_flag).value_or(true);
  if (table.read(row, column::kind, is_interactive).value_or(false)) request.resumable = false;
  for (std::size_t at = 0; at < table.other_names().size(); ++at) {
    const std::string_view text = table.cell(row, columns.size() + at);
    if (!text.empty()) request.data.values.emplace_back(table.other_names()[at], text);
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
  // A spreadsheet counts the days from 2000 to 2100 like this.
  const auto like_day = [](const task& job) {
    return job.submit.count() > 36'526'000 && job.submit.count() < 73'051'000;
  };
  const auto has_fraction = [](const task& job) { return job.submit.count() % 1000 != 0; };
  if (!has_dates && std::all_of(list.jobs.begin(), list.jobs.end(), like_day) &&
      std::any_of(list.jobs.begin(), list.jobs.end(), has_fraction)) {
    notes.push_back(file +
                    ": submit is read as seconds; if these are a spreadsheet's day numbers, format "
                    "the column as dates");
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

}  // namespace

job_list read_jobs(const std::filesystem::path& file, conventions given,
                   std::vector<std::string>& notes, other_columns others) {
  const csv_table table{file, columns, given, notes, others};
  time_reader times{table.style()};
  job_list list;
  list.jobs.reserve(table.rows());
  std::unordered_map<std::string_view, std::size_t> line_of_id(table.rows());
  instant earliest = never;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const task& task = list.jobs.emplace_back(read_job(table, row, times));
    list.lines.push_back(table.line(row));
    const auto start = table.read(row, column::observed_start, std::ref(times));
    if (start.value_or(never) < task.submit) {
      throw table.error(row, "observed_start: it is before submit; correct it, or leave it empty");
    }
    list.observed_starts.push_back(start);
    list.resumable_stated.push_back(!task.request.resumable ||
                                    !table.cell(row, column::resumable).empty());
    earliest = std::min(earliest, task.submit);
    const auto [first, fresh] = line_of_id.emplace(table.cell(row, column::id), table.line(row));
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
  note_oddities(file, list, times.has_dates(), notes);
  return list;
}

}  // namespace allot::runtime
