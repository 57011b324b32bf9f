#include "replay/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <allot/sim/synthetic.hpp>

#include "formats/input_error.hpp"
#include "formats/scenario.hpp"
#include "formats/schedule_csv.hpp"
#include "formats/text.hpp"
#include "formats/text_file.hpp"
#include "replay/ask_why.hpp"
#include "report/results.hpp"
#include "report/table.hpp"

namespace allot::runtime {
namespace {

struct replay_options {
  std::string scenario{};
  std::optional<std::string> policy{};
  std::vector<std::string> policies{};
  std::optional<std::string> jobs{};
  std::optional<std::string> schedule{};
  std::optional<std::string> why{};
  std::optional<std::string> at{};
  std::uint64_t seed = 1;
  bool json = false;
};

scenario open_scenario(const std::string& path, const std::optional<std::string>& jobs) {
  scenario opened = read_scenario(path, jobs);
  for (const std::string& note : opened.notes) tell(note);
  return opened;
}

void tell_rejections(const scenario& given, const result& run) {
  constexpr std::size_t shown = 10;
  const std::vector<sim::rejection>& all = run.schedule.rejections;
  for (const sim::rejection& refused : std::span{all}.first(std::min(all.size(), shown))) {
    tell(fmt::format("{}:{}: {} rejects {}: {}", given.jobs_file, given.job_lines[refused.job],
                     run.policy, in_quotes(given.load.jobs[refused.job].name),
                     refused.reason.message));
  }
  if (all.size() > shown) {
    tell(fmt::format("{} rejects {} more; --schedule lists them", run.policy, all.size() - shown));
  }
}

std::string tables(const scenario& given, std::span<const result> results) {
  return fmt::format("{} jobs on {} GPUs\n\n{}\n{}",
                     as_count(static_cast<double>(given.load.jobs.size())),
                     as_count(given.setup.machines.gpus()),
                     figures_table(results, !given.load.services.empty()), accounts_table(results));
}

/// The list as given, less repeats; or else `first` and the three baselines.
std::vector<std::string> chosen_policies(std::vector<std::string> given, const std::string& first) {
  if (given.empty()) given = {first, "fair-share", "fifo", "backfill", "priority"};
  std::vector<std::string> chosen;
  for (const std::string& name : given) {
    const std::string_view policy = trimmed(name);
    if (std::count(chosen.begin(), chosen.end(), policy) == 0) chosen.emplace_back(policy);
  }
  return chosen;
}

void check_not_an_input(const std::string& output, const scenario& given) {
  for (const std::filesystem::path& input : given.files) {
    if (std::error_code ignored; std::filesystem::equivalent(output, input, ignored)) {
      throw input_error{output, 0, "the scenario reads this file; write the schedule elsewhere"};
    }
  }
}

std::string simulate(const replay_options& options) {
  const scenario given = open_scenario(options.scenario, options.jobs);
  const std::string policy = options.policy.value_or(given.setup.policy);
  if (options.why) {
    const why_report report = ask_why(given, policy, *options.why, options.at);
    return options.json ? why_json(report) : why_text(report);
  }
  if (options.schedule) {
    check_writable(*options.schedule);
    check_not_an_input(*options.schedule, given);
  }
  const std::vector<result> results = run_policies({policy}, given.setup, given.load);
  if (options.schedule) {
    write_text(*options.schedule,
               schedule_csv(given.setup.machines, given.load, results[0].schedule));
  }
  tell_rejections(given, results[0]);
  return options.json ? result_json(results[0]) : tables(given, results);
}

std::string compare(const replay_options& options) {
  const scenario given = open_scenario(options.scenario, options.jobs);
  const std::vector<result> results =
      run_policies(chosen_policies(options.policies, given.setup.policy), given.setup, given.load);
  for (const result& run : results) tell_rejections(given, run);
  return options.json ? comparison_json(results) : tables(given, results);
}

std::string demo(const replay_options& options) {
  const sim::lab_options size{.seed = options.seed};
  const sim::lab lab = sim::synthetic_lab<fields>(size);
  config setup{.machines = cluster::uniform(size.gpus / 8, 8, "H100")};
  setup.options.budgets.lines = lab.budgets;
  setup.options.time_slice.lend_idle = true;
  setup.options.realtime.services = lab.services;
  const std::vector<result> results =
      run_policies(chosen_policies(options.policies, setup.policy), setup, lab.load);
  const std::string about = fmt::format(
      "A synthetic workload (seed {}): {} GPUs, {} researchers in {} teams, {} jobs in {} days.",
      options.seed, as_count(size.gpus), size.teams * size.researchers_per_team, size.teams,
      as_count(static_cast<double>(lab.load.jobs.size())), to_hours(size.length) / 24);
  if (options.json) {
    tell(about);
    return comparison_json(results);
  }
  return fmt::format(
      "{}\nThey ask for about {} times the cluster, and one service follows a daily curve.\n\n{}\n"
      "fair-share is allot's own policy; fifo, backfill and priority are the usual ones.\n"
      "A team is owed its share of GPU time while it has jobs that ask for it.\n",
      about, size.demand, figures_table(results, true));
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
  const option json = json_flag(given->json);
  commands.push_back({"demo",
                      "Compare the policies on a built-in workload",
                      {"allot demo --seed 7"},
                      {{"--seed", "N", "Generate another workload", &given->seed}, policies, json},
                      printing(demo)});
  commands.push_back({"simulate",
                      "Replay a workload through one policy",
                      {"allot simulate examples/squatting --schedule runs.csv",
                       "allot simulate examples/squatting --why train-3 --at 90m"},
                      {scenario,
                       jobs,
                       {"--policy", "NAME", "One of " + names, &given->policy},
                       {"--schedule", "FILE", "Write every run to this CSV file", &given->schedule},
                       {.names = "--why",
                        .value_name = "JOB",
                        .help = "Explain this job instead of the figures",
                        .target = &given->why,
                        .excludes = "--schedule"},
                       {.names = "--at",
                        .value_name = "TIME",
                        .help = "When to explain it; by default, at submission",
                        .target = &given->at,
                        .needs = "--why"},
                       json},
                      printing(simulate)});
  commands.push_back({"compare",
                      "Replay a workload through several policies",
                      {"allot compare examples/squatting --policies priority,fair-share"},
                      {scenario, jobs, policies, json},
                      printing(compare)});
}

}  // namespace allot::runtime
