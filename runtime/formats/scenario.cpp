#include "formats/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/config_toml.hpp"
#include "formats/demand_csv.hpp"
#include "formats/jobs_csv.hpp"
#include "formats/text.hpp"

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
  return fs::path{section.file()}.parent_path() / name;
}

const fs::path& existing(const fs::path& file, const toml_section& section, std::string_view key) {
  if (std::error_code ignored; fs::exists(file, ignored)) return file;
  throw section.error(key, fmt::format("there is no file {}; paths are relative to the scenario",
                                       in_quotes(file.string())));
}

void add_jobs(scenario& made, const fs::path& file, conventions style, bool exact_estimates) {
  job_list list = read_jobs(file, style, made.notes);
  made.jobs_file = made.files.emplace_back(file);
  made.job_lines = std::move(list.lines);
  made.load.jobs = std::move(list.jobs);
  std::size_t late = 0;
  for (std::size_t at = 0; at < made.load.jobs.size(); ++at) {
    task& job = made.load.jobs[at];
    if (exact_estimates) job.request.estimate = job.length;
    if (job.submit >= made.load.until.value_or(never)) ++late;
    for (const service& other : made.setup.options.realtime.services) {
      if (other.name != job.name) continue;
      throw input_error{file, made.job_lines[at],
                        "the id " + in_quotes(job.name) + " is also a service's name; change one"};
    }
  }
  if (late > 0) {
    made.notes.push_back(fmt::format("{}: {} of {} jobs come too late for the scenario's until",
                                     made.jobs_file, late, made.load.jobs.size()));
  }
}

void read_workload(toml_section section, scenario& made,
                   const std::optional<fs::path>& other_jobs) {
  const std::optional<fs::path> jobs = read_path(section, "jobs");
  const std::optional<fs::path> demand = read_path(section, "demand");
  bool exact_estimates = false;
  section.read("checkpoint", made.load.checkpoint);
  section.read("restart", made.load.restart);
  section.read("exact_estimates", exact_estimates);
  conventions style;
  if (const auto mark = section.choice("decimal", {".", ","})) {
    style.decimal = *mark == 0 ? decimal_mark::point : decimal_mark::comma;
  }
  if (const auto order = section.choice("date_order", {"dmy", "mdy"})) {
    style.dates = *order == 0 ? date_order::day_first : date_order::month_first;
  }
  section.finish();

  presets::options& options = made.setup.options;
  if (made.load.checkpoint > options.time_slice.grace) {
    throw section.error("checkpoint", "checkpoint is longer than the grace of " +
                                          to_string(options.time_slice.grace) +
                                          "; shorten it, or raise grace under [time_slice]");
  }
  if (demand) {
    made.files.push_back(*demand);
    read_demand(existing(*demand, section, "demand"), style, options.realtime.services, made.notes);
  }
  if (other_jobs || jobs) {
    add_jobs(made, other_jobs ? *other_jobs : existing(*jobs, section, "jobs"), style,
             exact_estimates);
  } else if (!made.load.until) {
    throw input_error{
        section.file(), std::max<std::size_t>(1, section.table().source().begin.line),
        "there are no jobs; add jobs = \"jobs.csv\" under [workload], pass --jobs, or "
        "set until to replay only services"};
  }
}

}  // namespace

scenario read_scenario(const fs::path& path, const std::optional<fs::path>& jobs) {
  std::error_code ignored;
  const std::string file = fs::is_directory(path, ignored) ? path / "scenario.toml" : path;
  if (lower_case(path.extension().string()) == ".csv") {
    throw input_error{file, 0, "a scenario is a TOML file; pass a job list with --jobs"};
  }
  const toml::table document = parse_toml(file);
  toml_section top{document, file, "a scenario"};
  option_lines lines;
  scenario made{.setup = read_config(top, lines), .files = {file}};
  if (top.read("until", made.load.until) && made.load.until == duration::zero()) {
    throw top.error("until",
                    "until must be later than 0s; remove it to run until the last job ends");
  }
  const toml_section replayed = top.section("workload");
  const std::vector<toml_section> events = top.sections("events");
  top.finish();
  check_config(made.setup, file, lines);
  for (const toml_section& event : events) {
    made.load.events.push_back(read_event(event, made.setup.machines));
  }
  read_workload(replayed, made, jobs);
  for (const service& next : made.setup.options.realtime.services) {
    made.load.services.push_back({next.name, next.curve, next.max_gpus, next.warmup, next.account});
  }
  return made;
}

}  // namespace allot::runtime
