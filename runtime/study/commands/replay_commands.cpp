#include "study/commands/replay_commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/runtime/detail/any_scheduler.hpp>
#include <allot/sim/synthetic.hpp>

#include "formats/scenario.hpp"
#include "formats/text_file.hpp"
#include "os/console.hpp"
#include "study/replay/study.hpp"
#include "study/report/results.hpp"
#include "text/input_error.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct replay_options {
  std::string scenario{};
  std::optional<std::string> policy{};
  std::vector<std::string> policies{};
  std::optional<std::string> jobs{};
  std::optional<std::string> schedule{};
  std::optional<std::string> report{};
  std::vector<std::string> settings{};
  std::optional<std::string> why{};
  std::optional<std::string> at{};
  std::uint64_t seed = 1;
  bool json = false;
};

scenario open_scenario(const replay_options& options, std::span<const setting> settings = {}) {
  scenario opened = read_scenario(options.scenario, options.jobs, settings);
  for (const std::string& note : opened.notes) tell(note);
  return opened;
}

/// Less repeats. By default the scenario's policy, the program's own, `fair-share` and the four
/// baselines.
std::vector<std::string> chosen_policies(const replay_options& options, const scenario& given) {
  const std::vector<std::string> usual{given.setup.policy,
                                       std::string{default_policy()},
                                       "fair-share",
                                       "fair-tree",
                                       "fifo",
                                       "backfill",
                                       "priority"};
  std::vector<std::string> chosen;
  for (const std::string& name : options.policies.empty() ? usual : options.policies) {
    if (std::ranges::count(chosen, trimmed(name)) == 0) chosen.emplace_back(trimmed(name));
  }
  return chosen;
}

void check_output(const std::optional<std::string>& output, const scenario& given) {
  if (!output) return;
  check_writable(*output);
  for (const std::filesystem::path& input : given.files) {
    if (std::error_code ignored; std::filesystem::equivalent(*output, input, ignored)) {
      throw input_error{*output, 0, "the scenario reads this file; write elsewhere"};
    }
  }
}

/// Such as `46,921 jobs on 432 GPUs`.
std::string size_text(const comparison& done, std::span<const setting> fixed = {}) {
  const auto [least, most] = std::ranges::minmax_element(done.columns, {}, &column_result::gpus);
  return fmt::format("{} on {}{} GPU{}{}{}", so_many(done.work.jobs, "job"),
                     least->gpus < most->gpus ? as_count(least->gpus) + " to " : "",
                     as_count(most->gpus), most->gpus == 1 ? "" : "s",
                     fixed.empty() ? "" : ", with ", printable(settings_text(fixed)));
}

/// The name of the scenario's folder, or of its file where that has a name of its own.
std::string title_of(const scenario& given) {
  const std::filesystem::path file = std::filesystem::absolute(given.files[0]).lexically_normal();
  return file.stem() == "scenario" ? file.parent_path().filename() : file.stem();
}

/// Runs the study, and writes the report if one is wanted. `about` heads a built-in workload's.
comparison run_and_report(study plan, const scenario& given, const replay_options& options,
                          const std::optional<page_heading>& about = {}) {
  check_output(options.report, given);
  plan.with_charts = options.report.has_value();
  plan.progress = stderr;
  comparison done = run_study(plan, given);
  for (const column_result& column : done.columns) {
    for (const std::string& line : column.warnings) tell(line);
  }
  if (options.report) {
    const page_heading heading =
        about ? *about : page_heading{title_of(given), size_text(done, plan.settings.fixed)};
    write_text(*options.report, report_page(heading, given.load, done));
    tell("the report is in " + *options.report);
  }
  return done;
}

std::string tables(const comparison& done, std::span<const setting> fixed = {}) {
  return size_text(done, fixed) + "\n\n" + comparison_text(done);
}

std::string simulate(const replay_options& options) {
  const scenario given = open_scenario(options);
  const std::string policy = options.policy.value_or(given.setup.policy);
  if (options.why) {
    const why_report report = ask_why(given, policy, *options.why, options.at);
    return options.json ? why_json(report) : why_text(report);
  }
  study plan{.policies = {policy}};
  if (options.schedule) {
    check_output(options.schedule, given);
    const auto place = [](const std::string& file) {
      return std::filesystem::weakly_canonical(std::filesystem::absolute(file));
    };
    if (options.report && place(*options.report) == place(*options.schedule)) {
      throw input_error{*options.report, 0, "--schedule and --report need a file each"};
    }
    plan.on_schedule = [&](const sim::schedule& done) {
      write_text(*options.schedule, schedule_csv(given.setup.machines, given.load, done));
    };
  }
  const comparison done = run_and_report(plan, given, options);
  return options.json ? json_text(column_json(done.columns[0])) : tables(done);
}

std::string compare(const replay_options& options) {
  study plan{.settings = parse_sweep(options.settings), .with_observed = true};
  const scenario given = open_scenario(options, plan.settings.settings_of(0));
  plan.policies = chosen_policies(options, given);
  const bool sets_resumable =
      std::ranges::count(plan.settings.fixed, "workload.resumable", &setting::key) > 0;
  if (given.imported && options.policies.empty() && plan.settings.variants.size() == 1 &&
      !sets_resumable) {
    plan.again_with_checkpoints = "fair-share";
  }
  if (plan.settings.variants.size() > 1) {
    if (options.policies.empty()) plan.policies.resize(1);
    for (const std::filesystem::path& file : given.files) {
      if (std::filesystem::is_regular_file(file)) continue;
      throw input_error{file, 0, "a sweep reads this once for each replay; save it as a file"};
    }
  }
  for (std::size_t variant = 1; variant < plan.settings.variants.size(); ++variant) {
    static_cast<void>(read_without_jobs(options.scenario, plan.settings.settings_of(variant)));
  }
  plan.read = [&options](std::span<const setting> settings) {
    return read_scenario(options.scenario, options.jobs, settings);
  };
  const comparison done = run_and_report(plan, given, options);
  if (!options.json) return tables(done, plan.settings.fixed);
  for (const std::string& note : done.notes) tell(note);
  return comparison_json(done);
}

std::string demo(const replay_options& options) {
  const sim::lab_options size{.seed = options.seed, .resumable = 0.5};
  const sim::lab lab = sim::synthetic_lab<fields>(size);
  scenario given{.setup = {.machines = cluster::uniform(size.gpus / 8, 8, "H100")},
                 .load = lab.load,
                 .job_lines = std::vector<std::size_t>(lab.load.jobs.size())};
  given.setup.options.budgets.lines = lab.budgets;
  given.setup.options.time_slice.lend_idle = true;
  given.setup.options.realtime.services = lab.services;
  const std::string about = fmt::format(
      "A synthetic workload (seed {}): {} GPUs, {} researchers in {} teams, {} jobs in {} days.",
      options.seed, as_count(size.gpus), size.teams * size.researchers_per_team, size.teams,
      as_count(static_cast<double>(lab.load.jobs.size())), to_hours(size.length) / 24);
  const comparison done = run_and_report({.policies = chosen_policies(options, given)}, given,
                                         options, page_heading{"demo", about});
  if (options.json) {
    tell(about);
    return comparison_json(done);
  }
  return fmt::format(
      "{}\nThey ask for about {} times the cluster, and one service follows a daily curve.\n"
      "Half of the jobs cannot checkpoint, and give a time limit.\n\n{}\n"
      "fair-share is allot's own policy, here with lend_idle = true. fair-tree is the nearest\n"
      "to a tuned Slurm; fifo, backfill and priority are simpler.\n"
      "A team is owed its share of GPU time while it has jobs that ask for it.\n",
      about, size.demand, figures_table(done));
}

}  // namespace

void add_replay_commands(std::vector<command>& commands) {
  const auto given = std::make_shared<replay_options>();
  const auto printing = [given](std::string (*result)(const replay_options&)) {
    return [given, result] { return print(result(*given)), 0; };
  };
  const std::string names = fmt::format("{}", fmt::join(policy_names(), ", "));
  const option scenario{"SCENARIO", "", "A scenario file, or a folder with a scenario.toml",
                        &given->scenario, true};
  const option jobs{"--jobs", "FILE", "Replay this job list instead of the scenario's",
                    &given->jobs};
  const option policies{"--policies", "A,B", "Any of " + names, &given->policies, false, ','};
  const option report{"--report", "FILE", "Write charts to this HTML file, which works offline",
                      &given->report};
  const option settings{
      "--set", "KEY=A,B",
      "Replay with each of these values for a key of the scenario; may be repeated",
      &given->settings};
  const option json = json_flag(given->json);
  commands.push_back(
      {"demo",
       "Compare the policies on a built-in workload",
       {"allot demo --seed 7 --report demo.html"},
       {{"--seed", "N", "Generate another workload", &given->seed}, policies, report, json},
       printing(demo)});
  commands.push_back(
      {"simulate",
       "Replay a workload through one policy",
       {"allot simulate examples/squatting --schedule runs.csv --report runs.html",
        "allot simulate examples/squatting --why tune-1 --at 3h"},
       {scenario,
        jobs,
        {"--policy", "NAME", "One of " + names, &given->policy},
        {"--schedule", "FILE", "Write every run to this CSV file", &given->schedule},
        excluding("--why", report),
        excluding("--schedule",
                  {"--why", "JOB", "Explain this job instead of the figures", &given->why}),
        needing("--why",
                {"--at", "TIME", "When to explain it; by default, at submission", &given->at}),
        json},
       printing(simulate)});
  commands.push_back(
      {"compare",
       "Replay a workload through several policies",
       {"allot compare examples/squatting --policies priority,fair-share --report squatting.html",
        "allot compare examples/squatting --set time_slice.grace=1m,5m,15m"},
       {scenario, jobs, policies, settings, report, json},
       printing(compare)});
}

}  // namespace allot::runtime
