#include "formats/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/runtime/detail/any_scheduler.hpp>

#include "formats/bookings_toml.hpp"
#include "formats/changes_toml.hpp"
#include "formats/config_toml.hpp"
#include "formats/workload_csv.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

namespace fs = std::filesystem;

sim::node_event read_event(toml_section section, const cluster& machines) {
  sim::node_event event;
  int node = 0;
  section.read("at", event.at);
  section.read("node", node);
  const auto action = section.choice("action", {"drain", "fail", "restore"});
  section.finish({"at", "node", "action"});
  event.node = static_cast<node_id>(node);
  event.action = static_cast<sim::node_action>(action.value_or(0));
  if (event.node >= machines.size()) {
    throw section.error("node", fmt::format("there is no node {}; nodes are numbered from 0 to {}",
                                            node, std::int64_t{machines.size()} - 1));
  }
  return event;
}

std::optional<fs::path> read_path(toml_section& section, std::string_view key) {
  std::string name;
  if (!section.read(key, name)) return std::nullopt;
  if (name.empty())
    throw section.error(key, fmt::format("{} is empty; give the name of a file", key));
  return fs::path{section.file()}.parent_path() / name;
}

const fs::path& existing(const fs::path& file, const toml_section& section, std::string_view key) {
  if (std::error_code ignored; fs::exists(file, ignored)) return file;
  throw section.error(key, fmt::format("there is no file {}; paths are relative to the scenario",
                                       in_quotes(file.string())));
}

/// What a scenario says about the job list.
struct job_source {
  std::optional<fs::path> file{};
  conventions style{};
  bool exact_estimates = false;
  bool cap_min_runtime = false;
  bool resumable = true;
  std::vector<listed_change> changes{};
};

/// A node that gives none has no limit, which is easily taken for the jobs' requests at work.
void note_uncounted(scenario& made, std::string_view key, double job<fields>::*asked,
                    std::optional<double> node::*given) {
  const cluster& machines = made.setup.machines;
  const auto asks = [asked](const task& job) { return job.request.*asked > 0; };
  if (std::ranges::none_of(made.load.jobs, asks)) return;
  for (node_id id = 0; id < machines.size(); ++id) {
    if (machines[id].*given) return;
  }
  made.notes.push_back(fmt::format(
      "{0}: jobs ask for {1}, but no node gives any, so there is no limit; add {1} under [[nodes]]",
      made.jobs_file, key));
}

void add_jobs(scenario& made, const input_file& file, const job_source& source) {
  job_list list = read_jobs(file, source.style, made.notes,
                            has_own_scheduler() ? other_columns::kept : other_columns::noted);
  made.jobs_file = made.files.emplace_back(file.path);
  made.job_lines = std::move(list.lines);
  made.observed_starts = std::move(list.observed_starts);
  made.observed_outcomes = std::move(list.observed_outcomes);
  if (list.start) made.start = list.start;
  made.load.jobs = std::move(list.jobs);
  const duration longest = made.setup.options.time_slice.max_min_runtime;
  std::size_t late = 0;
  for (std::size_t at = 0; at < made.load.jobs.size(); ++at) {
    task& job = made.load.jobs[at];
    if (source.exact_estimates) job.request.estimate = job.length;
    if (source.cap_min_runtime && job.request.min_runtime > longest)
      job.request.min_runtime = longest;
    const bool unstated = job.request.resumable && !list.resumable_stated[at];
    if (unstated) job.request.resumable = source.resumable;
    made.resumable_unstated.push_back(unstated);
    if (job.submit >= made.load.until.value_or(never)) ++late;
    for (const service& other : made.setup.options.realtime.services) {
      if (other.name != job.name) continue;
      throw input_error{file.path, made.job_lines[at],
                        "the id " + in_quotes(job.name) + " is also a service's name; change one"};
    }
  }
  if (late > 0) {
    made.notes.push_back(fmt::format("{}: {} of {} jobs come too late for the scenario's until",
                                     made.jobs_file, late, made.load.jobs.size()));
  }
  note_uncounted(made, "cpus", &job<fields>::cpus, &node::cpus);
  note_uncounted(made, "memory_gib", &job<fields>::memory_gib, &node::memory_gib);
}

job_source read_workload(toml_section& section, scenario& made) {
  job_source jobs{.file = read_path(section, "jobs")};
  const std::optional<fs::path> demand = read_path(section, "demand");
  section.read("checkpoint", made.load.checkpoint);
  section.read("restart", made.load.restart);
  section.read("exact_estimates", jobs.exact_estimates);
  section.read("cap_min_runtime", jobs.cap_min_runtime);
  section.read("resumable", jobs.resumable);
  if (const auto mark = section.choice("decimal", {".", ","})) {
    jobs.style.decimal = *mark == 0 ? decimal_mark::point : decimal_mark::comma;
  }
  if (const auto order = section.choice("date_order", {"dmy", "mdy"})) {
    jobs.style.dates = *order == 0 ? date_order::day_first : date_order::month_first;
  }
  section.finish();

  presets::options& options = made.setup.options;
  if (time_slice& contract = options.time_slice; jobs.cap_min_runtime) {
    contract.default_min_runtime = std::min(contract.default_min_runtime, contract.max_min_runtime);
  }
  if (made.load.checkpoint > options.time_slice.grace) {
    throw section.error("checkpoint", "checkpoint is longer than the grace of " +
                                          to_string(options.time_slice.grace) +
                                          "; shorten it, or raise grace under [time_slice]");
  }
  if (demand) {
    made.files.push_back(*demand);
    read_demand(existing(*demand, section, "demand"), jobs.style, options.realtime.services,
                made.notes);
  }
  for (const service& next : options.realtime.services) {
    made.load.services.push_back({next.name, next.curve, next.max_gpus, next.warmup, next.account});
  }
  return jobs;
}

input_file scenario_file(const input_file& given) {
  if (given.text) return given;
  const fs::path& path = given.path;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return path / "scenario.toml";
  const std::string ending = lower_case(path.extension().string());
  if (ending == ".csv" || ending == ".txt" || ending == ".swf") {
    throw input_error{path, 0,
                      "a scenario is a TOML file; pass a job list with --jobs, or make a scenario "
                      "of it with allot import FILE --scenario DIR"};
  }
  return path;
}

/// Reads all but the job list into `made`, with `settings` written into `document` first.
job_source read_document(toml::table& document, const std::string& file,
                         std::span<const setting> settings, scenario& made) try {
  for (const setting& next : settings) apply_setting(next, document);
  toml_section top{document, file, "a scenario"};
  option_lines lines;
  serve_options unused;
  made = {.setup = read_config(top, lines, unused), .files = {file}};
  if (top.read("until", made.load.until) && made.load.until == duration::zero()) {
    throw top.error("until",
                    "until must be later than 0s; remove it to run until the last job ends");
  }
  toml_section replayed = top.section("workload");
  const std::vector<toml_section> events = top.sections("events");
  std::vector<toml_section> bookings = top.sections("bookings");
  const std::vector<toml_section> changes = top.sections("changes");
  if (top.find("imported") != nullptr) made.imported = read_provenance(top.section("imported"));
  top.finish();
  check_config(made.setup, file, lines);
  for (const toml_section& event : events) {
    made.load.events.push_back(read_event(event, made.setup.machines));
  }
  job_source jobs = read_workload(replayed, made);
  made.load.bookings = read_replay_bookings(bookings, made.setup);
  const duration longest =
      jobs.cap_min_runtime ? made.setup.options.time_slice.max_min_runtime : forever;
  for (const toml_section& change : changes) {
    jobs.changes.push_back(read_change(change, longest));
    made.change_lines.push_back(change.line());
  }
  return jobs;
} catch (const input_error& wrong) {
  if (settings.empty()) throw;
  throw input_error{fmt::format("with {}: {}", settings_text(settings), wrong.what())};
}

bool is_same_file(const fs::path& file, const std::optional<fs::path>& other) {
  std::error_code ignored;
  return other && fs::equivalent(file, *other, ignored);
}

/// What an import recorded of its jobs does not hold for others.
void take_from_import(scenario& made, bool has_other_jobs) {
  provenance& from = made.imported.value();
  if (has_other_jobs) {
    from.clusters.clear();
    from.partitions.clear();
    from.gpu_types.clear();
  } else {
    made.start = from.start;
  }
}

}  // namespace

scenario read_scenario(const input_file& given, const std::optional<input_file>& jobs,
                       std::span<const setting> settings) {
  const input_file input = scenario_file(given);
  const std::string file = input.path;
  toml::table document = parse_toml(input);
  scenario made;
  const job_source source = read_document(document, file, settings, made);
  const toml_section section = toml_section{document, file, "a scenario"}.section("workload");
  if (made.imported) take_from_import(made, jobs && !is_same_file(jobs->path, source.file));
  if (jobs || source.file) {
    add_jobs(made, jobs ? *jobs : existing(*source.file, section, "jobs"), source);
  } else if (!made.load.until) {
    throw input_error{
        file, std::max<std::size_t>(1, section.line()),
        "there are no jobs; add jobs = \"jobs.csv\" under [workload], pass --jobs, or "
        "set until to replay only services"};
  }
  made.load.changes = match_changes(source.changes, made.load.jobs);
  return made;
}

scenario read_without_jobs(const input_file& given, std::span<const setting> settings) {
  const input_file input = scenario_file(given);
  toml::table document = parse_toml(input);
  scenario made;
  read_document(document, input.path, settings, made);
  return made;
}

}  // namespace allot::runtime
