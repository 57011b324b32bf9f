#include "study/import/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/parts/account_tree.hpp>
#include <charconv>
#include <cmath>
#include <set>
#include <unordered_map>

#include "formats/large_buffer.hpp"
#include "formats/workload_csv.hpp"
#include "study/import/job_extras.hpp"
#include "study/import/trace_values.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr row_cause other_partition{"other_partition", "from other partitions"};
constexpr row_cause never_started{"never_started", "for jobs that never started"};
constexpr row_cause not_ended{"not_ended", "for jobs that had not ended"};
constexpr row_cause no_gpu{"no_gpu", "for jobs that had no GPU"};
constexpr row_cause no_time{"no_time", "for jobs that ran for 0 s"};
constexpr row_cause no_length{"no_duration", "with no duration"};
constexpr row_cause no_arrival{"no_submit", "with no time of submission"};
constexpr row_cause clocks_back{"ended_before_start",
                                "with an end before the start, as when clocks go back"};

constexpr row_cause row_of_sums{"sums", "of sums"};

constexpr row_cause over_limit{"over_time_limit",
                               "for jobs that ran past their time limit, which is raised to that"};
constexpr row_cause early_start{"started_before_arrival",
                                "with a start before the arrival, which is moved back to it"};
constexpr row_cause part_gpu{"part_of_gpu", "with a part of a GPU, which is rounded up"};
constexpr row_cause uneven_nodes{
    "uneven_nodes", "with GPUs that do not divide over the nodes, so any nodes will do"};
constexpr row_cause odd_account{"account_renamed",
                                "with a * or an empty part in the account, which is renamed"};

constexpr row_cause held_by_allot{
    "held_by_allot", "for jobs that allot held, whose arrival is moved to before that"};

constexpr std::size_t longest_name = 1024;
constexpr std::size_t most_accounts = 100'000;

/// Of the units other than seconds, the one that is nearest to so many of them.
std::string_view nearest_unit(double seconds) {
  return std::ranges::min(words_of("ns us ms m h"), {}, [seconds](std::string_view unit) {
    return std::abs(std::log(unit_seconds(unit).value_or(1) / seconds));
  });
}

/// When a job arrived and ran, as far as its row says.
struct job_times {
  std::optional<instant> submit{};
  std::optional<instant> start{};
  std::optional<instant> end{};
  std::optional<duration> length{};
};

/// Makes jobs of a table's rows.
class job_picker {
 public:
  job_picker(trace& found, const trace_options& options)
      : found_{found}, cells_{found.table.cells}, options_{options}, values_{found.table} {}

  void pick_all() {
    reserve_large(found_.jobs, cells_.rows());
    for (row_ = 0; row_ < cells_.rows(); ++row_) {
      if (const row_cause* cause = pick()) {
        found_.table.left_out.add(cells_.may_hold_sums(row_) ? row_of_sums : *cause,
                                  cells_.line(row_));
      } else {
        cells_.note_sums(row_, found_.table.notes);
      }
    }
    check_partitions();
    check_units();
    note_hidden_waits();
    note_single_account();
    extras_.add_notes(found_.table.notes);
    if (types_.size() > 1) {
      found_.gpu_types.assign(types_.begin(), types_.end());
      note(fmt::format("the jobs ran on GPUs of the types {}, which count alike", listed(types_)));
    }
    if (!other_gres_.empty()) {
      note(fmt::format("some jobs held {} and no gres/gpu, and count as having no GPU",
                       listed(other_gres_)));
    }
    if (!has_arrivals()) {
      note("each job arrives when it started; if a column has its submission, add " +
           found_.table.columns.flag(trace_role::submit));
    }
    arrange_jobs(found_);
    settle_calendar();
  }

 private:
  void settle_calendar() {
    const time_reader& times = values_.times();
    found_.has_zone = times.has_zone() || !times.has_dates();
    // Seconds since 1970 look like any others, but for their size.
    if (!found_.origin || times.has_dates() || *found_.origin >= std::chrono::years{30}) return;
    const std::optional<instant> stated = found_.table.stated_start;
    found_.origin = stated ? std::optional{*stated + *found_.origin} : std::nullopt;
  }

  /// Adds the current row's job, or returns why not.
  const row_cause* pick() {
    const std::string_view partition = cells_.cell(row_, trace_role::partition);
    if (!is_selected(partition)) {
      other_partitions_.insert(partition);
      return &other_partition;
    }
    job_times times = read_times();
    const held_gpus held = values_.resources(row_);
    const bool ran = times.length > duration::zero();
    if (cells_.has(trace_role::start) && !times.start && !ran) return &never_started;
    if (values_.under_way(row_) || (cells_.has(trace_role::end) && !times.end)) return &not_ended;
    if (held.gpus == 0) {
      if (!held.other_gres.empty()) other_gres_.insert(held.other_gres);
      return &no_gpu;
    }
    if (!times.length) return &no_length;
    if (times.length < duration::zero()) return &clocks_back;
    if (!ran) return &no_time;
    if (!has_arrivals()) times.submit = std::exchange(times.start, std::nullopt);
    if (!times.submit) return &no_arrival;

    if (held.unrounded < held.gpus) change(part_gpu);
    if (times.start && times.start < times.submit) {
      times.submit = times.start;
      change(early_start);
    }
    kept_partitions_.insert(partition);
    if (!held.type.empty()) types_.insert(held.type);
    add_job(times, held);
    return nullptr;
  }

  job_times read_times() {
    job_times times{values_.time(row_, trace_role::eligible), values_.time(row_, trace_role::start),
                    values_.time(row_, trace_role::end),
                    values_.length(row_, trace_role::duration)};
    if (times.submit.value_or(instant{}) == instant{}) {
      const std::optional<instant> submit = values_.time(row_, trace_role::submit);
      if (submit) times.submit = submit;
    } else {
      undo_holds(times);
    }
    // A count of seconds is 0 for a time that never came.
    for (std::optional<instant>* time : {&times.start, &times.end}) {
      if (*time == instant{} && times.submit > instant{}) time->reset();
    }
    if (const auto wait = values_.length(row_, trace_role::wait); wait && times.submit) {
      times.start = times.start.value_or(*times.submit + *wait);
    }
    if (!times.length && times.start && times.end) times.length = *times.end - *times.start;
    if (times.length && times.length < -std::chrono::hours{1}) {
      throw cells_.error(row_, "the job ends " + to_string(-*times.length) + " before it starts");
    }
    if (!cells_.has(trace_role::start) && !times.start && times.end && times.length) {
      times.start = *times.end - *times.length;
    }
    return times;
  }

  /// Slurm takes a job to become eligible when allot releases it. allot's mark says how long it had
  /// waited by then; that of allot 0.1.0 does not.
  void undo_holds(job_times& times) {
    const std::string_view mark = cells_.cell(row_, trace_role::admin_comment);
    const bool is_marked = mark.starts_with("allot:");
    if (!is_marked && cells_.has(trace_role::admin_comment)) return;
    const std::optional<instant> submit = values_.time(row_, trace_role::submit);
    const instant eligible = times.submit.value();
    if (!is_marked) {
      if (!submit || !times.start) return;
      const bool began_at_once = *times.start - eligible < std::chrono::minutes{1};
      hidden_waits_ += !began_at_once ? -1 : eligible - *submit > std::chrono::minutes{1} ? 1 : 0;
      return;
    }
    constexpr std::string_view key = " waited=";
    instant arrival = submit.value_or(eligible);
    if (const std::size_t at = mark.find(key); at != std::string_view::npos) {
      std::uint32_t waited = 0;
      std::from_chars(mark.data() + at + key.size(), mark.data() + mark.size(), waited);
      arrival = std::max(eligible - std::chrono::seconds{waited}, submit.value_or(instant{}));
    }
    if (arrival < eligible) change(held_by_allot);
    times.submit = arrival;
  }

  void note_hidden_waits() {
    if (hidden_waits_ < 2 || found_.table.format != trace_format::sacct) return;
    note(
        "most jobs that waited became eligible only as they started; if allot held them, export "
        "AdminComment too, or add --map eligible=");
  }

  void add_job(const job_times& times, const held_gpus& held) {
    trace_job job{.id = name(trace_role::id),
                  .account = account(),
                  .user = name(trace_role::user),
                  .model = name(trace_role::model),
                  .submit = *times.submit,
                  .start = times.start,
                  .length = *times.length,
                  .min_runtime = values_.length(row_, trace_role::min_runtime),
                  .estimate = values_.length(row_, trace_role::estimate),
                  .priority = priority(),
                  .unrounded_gpus = held.unrounded,
                  .gpus = held.gpus,
                  .nodes = held.nodes > 0 ? held.nodes : values_.nodes(row_),
                  .line = static_cast<std::uint32_t>(cells_.line(row_)),
                  .resumable = values_.read(row_, trace_role::resumable, parse_flag)};
    if (values_.read(row_, trace_role::kind, is_interactive) == true) job.resumable = false;
    if (const std::optional<duration> limit = values_.time_limit(row_)) {
      if (!job.min_runtime) job.min_runtime = limit;
      if (limit != forever) job.time_limit = limit;
      if (!job.estimate) job.estimate = job.time_limit;
      if (job.length / 2 > *limit) ++far_over_limit_;
      // The site let it run so long. With the lower limit, a replay could kill it near its end.
      if (job.length > *limit) {
        job.time_limit = job.length;
        change(over_limit);
      }
    }
    extras_.read(row_, job);
    if (job.min_runtime) job.min_runtime = std::min(*job.min_runtime, options_.max_min_runtime);
    if (times.start && times.end && times.end > times.start) {
      const double ratio = to_seconds(*times.end - *times.start) / to_seconds(job.length);
      if (ratio > 30 || ratio < 1.0 / 30) odd_ratios_.push_back(ratio);
    }
    if (job.nodes > 1 && !job.is_gang()) change(uneven_nodes);
    found_.jobs.push_back(job);
  }

  std::string_view name(std::size_t role) {
    const std::string_view text = cells_.cell(row_, role);
    if (text.size() > longest_name) {
      throw cells_.error(row_, role, value_error{in_quotes(text) + " is over 1,024 bytes long"});
    }
    const auto is_plain = [](char next) { return next >= ' ' && next <= '~'; };
    return std::ranges::all_of(text, is_plain) ? text : found_.keep(printable(text));
  }

  std::string_view account() {
    const std::string_view written = cells_.cell(row_, trace_role::account);
    const auto [known, fresh] = accounts_.try_emplace(written);
    if (fresh) {
      known->second = found_.keep(account_path(name(trace_role::account)));
      const status checked = account_tree::check(known->second);
      if (!checked) throw cells_.error(row_, checked.message);
      if (accounts_.size() > most_accounts) {
        throw cells_.error(row_, "there are over 100,000 accounts");
      }
    }
    if (!written.empty() && known->second != written) change(odd_account);
    return known->second;
  }

  [[nodiscard]] double priority() const {
    const auto parse = [&](std::string_view text) {
      const double value = parse_number(text, cells_.style().decimal);
      if (value > 0 && value < 1e15) return value;
      throw value_error{in_quotes(text) +
                        " is not above 0 and below 1e15; --map priority= skips it"};
    };
    return values_.read(row_, trace_role::priority, parse).value_or(1);
  }

  [[nodiscard]] bool is_selected(std::string_view partition) const {
    const std::vector<std::string>& wanted = options_.partitions;
    return wanted.empty() || std::ranges::count(wanted, partition) > 0;
  }

  void check_partitions() {
    if (kept_partitions_.size() > 1) {
      found_.partitions.assign(kept_partitions_.begin(), kept_partitions_.end());
    }
    if (options_.partitions.empty() && kept_partitions_.size() > 1) {
      note(fmt::format("the partitions {} count as one cluster; --partition selects among them",
                       listed(kept_partitions_)));
    }
    for (const std::string& wanted : options_.partitions) {
      if (kept_partitions_.contains(wanted)) continue;
      other_partitions_.insert(kept_partitions_.begin(), kept_partitions_.end());
      throw input_error{cells_.file(), 0,
                        cells_.has(trace_role::partition)
                            ? fmt::format("the partition {} has no job to keep; the others are {}",
                                          in_quotes(wanted), listed(other_partitions_))
                            : "--partition needs a column; add " +
                                  found_.table.columns.flag(trace_role::partition)};
    }
  }

  /// There would be nothing for fair share to compare.
  void note_single_account() {
    const column_map& map = found_.table.columns;
    if (accounts_.size() != 1 || found_.jobs.size() < 2 || map[trace_role::account].chosen) return;
    const std::string all_in_one = "all jobs are in one account; to divide them, try ";
    if (!map.has(trace_role::account) && !map.guess(trace_role::account).empty()) {
      note(all_in_one + map.flag(trace_role::account));
    } else if (map.has(trace_role::user)) {
      note(all_in_one + "--map " +
           shell_argument("account=" + cells_.columns()[trace_role::user].name));
    }
  }

  /// A bare number is seconds, unless the trace itself speaks against that.
  void check_units() const {
    const column_map& map = found_.table.columns;
    const std::vector<trace_job>& jobs = found_.jobs;
    const auto doubt = [&](std::string_view what, std::size_t role, std::string_view unit) {
      return input_error{cells_.file(), 0,
                         fmt::format("{}; add {} if so, or else {}", what, map.flag(role, unit),
                                     map.flag(role, "s"))};
    };
    if (!map[trace_role::submit].unit && like_day_numbers(jobs, &trace_job::submit)) {
      throw doubt("the times may be a spreadsheet's day numbers", trace_role::submit, "d");
    }
    if (!map[trace_role::duration].unit && odd_ratios_.size() * 2 > jobs.size()) {
      throw doubt("most durations are far from end less start, and may have another unit",
                  trace_role::duration, nearest_unit(odd_ratios_[0]));
    }
    if (!map[trace_role::time_limit].unit && far_over_limit_ * 2 > jobs.size()) {
      throw doubt("most jobs ran far beyond their time limit, which may count minutes",
                  trace_role::time_limit, "m");
    }
  }

  [[nodiscard]] bool has_arrivals() const {
    return cells_.has(trace_role::submit) || cells_.has(trace_role::eligible);
  }
  void change(const row_cause& cause) { found_.changed.add(cause, cells_.line(row_)); }
  void note(std::string text) { found_.table.notes.push_back(std::move(text)); }

  static std::string listed(const std::set<std::string_view>& names) {
    return names.empty() ? "none" : name_list(std::vector<std::string>{names.begin(), names.end()});
  }

  trace& found_;
  const csv_table& cells_;
  const trace_options& options_;
  trace_values values_;
  job_extras extras_{found_.table, values_};
  std::size_t row_ = 0;
  std::unordered_map<std::string_view, std::string_view> accounts_;
  std::set<std::string_view> kept_partitions_;
  std::set<std::string_view> other_partitions_;
  std::set<std::string_view> types_;
  std::set<std::string_view> other_gres_;
  /// The jobs that waited only before they were eligible, less those that waited after.
  std::ptrdiff_t hidden_waits_ = 0;
  std::size_t far_over_limit_ = 0;
  std::vector<double> odd_ratios_;
};

}  // namespace

trace read_trace(std::string_view text, const std::string& file, const trace_options& options) {
  trace found{read_trace_table(text, file, options.choices, options.style)};
  job_picker{found, options}.pick_all();
  return found;
}

std::string account_path(std::string_view name) {
  std::string path;
  while (!name.empty()) {
    const std::string_view part = trimmed(detail::take_until(name, '/'));
    if (!part.empty()) path.append(path.empty() ? "" : "/").append(printable(part));
  }
  std::ranges::replace(path, '*', '_');
  return path.empty() ? "default" : path;
}

}  // namespace allot::runtime
