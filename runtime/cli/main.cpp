#include <CLI/CLI.hpp>
#include <allot/detail/text.hpp>
#include <cstdio>
#include <functional>
#include <system_error>

#include "cli/commands.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace allot::runtime {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;
constexpr const char* policy_list = "fair-share, horizon, fifo, backfill, priority";

struct command_line {
  simulate_options simulate;
  compare_options compare;
  demo_options demo;
  std::function<std::string()> chosen;
};

void add_optional(CLI::App& command, const std::string& flag, const std::string& type,
                  std::optional<std::string>& value, const std::string& help) {
  const auto store = [&value](const std::string& given) { value = given; };
  command.add_option_function<std::string>(flag, store, help)->type_name(type);
}

void add_scenario(CLI::App& command, std::string& scenario, std::optional<std::string>& jobs) {
  command.add_option("SCENARIO", scenario, "A scenario file, or a folder with a scenario.toml")
      ->required()
      ->type_name("");
  add_optional(command, "--jobs", "FILE", jobs, "Replay this job list instead of the scenario's");
}

void add_policies(CLI::App& command, std::vector<std::string>& policies) {
  command.add_option("--policies", policies, std::string{"Any of "} + policy_list)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
}

void add_demo(CLI::App& app, command_line& line) {
  CLI::App& command = *app.add_subcommand("demo", "Compare the policies on a built-in workload");
  command.add_option("--seed", line.demo.seed, "Generate another workload")->type_name("N");
  add_policies(command, line.demo.policies);
  command.add_flag("--json", line.demo.json, "Print JSON");
  command.footer("Example:\n  allot demo --seed 7");
  command.callback([&line] { line.chosen = [&line] { return demo(line.demo); }; });
}

void add_simulate(CLI::App& app, command_line& line) {
  CLI::App& command = *app.add_subcommand("simulate", "Replay a workload through one policy");
  simulate_options& options = line.simulate;
  add_scenario(command, options.scenario, options.jobs);
  add_optional(command, "--policy", "NAME", options.policy, std::string{"One of "} + policy_list);
  add_optional(command, "--schedule", "FILE", options.schedule, "Write every run to this CSV file");
  add_optional(command, "--why", "JOB", options.why, "Explain this job instead of the figures");
  add_optional(command, "--at", "TIME", options.at,
               "When to explain it; by default, at submission");
  command.get_option("--at")->needs("--why");
  command.get_option("--why")->excludes("--schedule");
  command.add_flag("--json", options.json, "Print JSON");
  command.footer(
      "Examples:\n  allot simulate examples/squatting --schedule runs.csv\n"
      "  allot simulate examples/squatting --why train-3 --at 90m");
  command.callback([&line] { line.chosen = [&line] { return simulate(line.simulate); }; });
}

void add_compare(CLI::App& app, command_line& line) {
  CLI::App& command = *app.add_subcommand("compare", "Replay a workload through several policies");
  add_scenario(command, line.compare.scenario, line.compare.jobs);
  add_policies(command, line.compare.policies);
  command.add_flag("--json", line.compare.json, "Print JSON");
  command.footer("Example:\n  allot compare examples/squatting --policies priority,fair-share");
  command.callback([&line] { line.chosen = [&line] { return compare(line.compare); }; });
}

void check_command_name(CLI::App& app, std::string_view word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  if (word.starts_with('-') || std::count(names.begin(), names.end(), word) > 0) return;
  throw input_error{"there is no command " + in_quotes(word) + detail::did_you_mean(word, names)};
}

int run(int count, char** arguments) {
  CLI::App app{"allot decides which job gets which GPUs, and when.", "allot"};
  command_line line;
  app.set_version_flag("--version", "allot " ALLOT_VERSION);
  app.require_subcommand(1);
  app.footer("Start with:\n  allot demo");
  add_demo(app, line);
  add_simulate(app, line);
  add_compare(app, line);
  if (count < 2) {
    static_cast<void>(std::fputs(app.help().c_str(), stderr));
    return exit_bad_input;
  }
  check_command_name(app, arguments[1]);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& wrong) {
    return app.exit(wrong) == 0 ? 0 : exit_bad_input;
  }
  const std::string result = line.chosen();
  if (std::fwrite(result.data(), 1, result.size(), stdout) != result.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot write the result"};
  }
  return 0;
}

}  // namespace
}  // namespace allot::runtime

int main(int count, char** arguments) {
  try {
    return allot::runtime::run(count, arguments);
  } catch (const allot::runtime::input_error& wrong) {
    allot::runtime::tell(wrong.what());
    return allot::runtime::exit_bad_input;
  } catch (const std::exception& failure) {
    allot::runtime::tell(failure.what());
    return allot::runtime::exit_failure;
  }
}
