#include <allot/runtime/detail/program.hpp>
#include <atomic>
#include <memory>

#include "cli/manual.hpp"
#include "cli/parser.hpp"
#include "client/commands.hpp"
#include "hosts/node/serve.hpp"
#include "hosts/node/supervisor.hpp"
#include "hosts/slurm/serve.hpp"
#include "os/console.hpp"
#include "protocol/state_folder.hpp"
#include "study/commands/replay_commands.hpp"
#include "study/import/command.hpp"
#include "text/input_error.hpp"
#include "topology/commands.hpp"

namespace allot::runtime {
namespace {

void add_serve_command(std::vector<command>& commands) {
  const auto given = std::make_shared<serve_arguments>();
  const auto for_slurm = std::make_shared<slurm_arguments>();
  const auto cgroup = std::make_shared<std::optional<std::string>>();
  std::vector<option> options{
      {"--config", "FILE", "Budgets, services and other settings", &given->config},
      excluding("--slurm",
                {"--virtual-gpus", "N", "Hand out GPUs that do not exist", &given->virtual_gpus}),
      excluding("--virtual-gpus",
                {"--xml", "FILE", "Hand out the GPUs of an hwloc export", &given->xml}),
      excluding("--slurm",
                {"--cgroup", "DIR", "Make jobs' cgroups of version 2 in this one", cgroup.get()}),
      state_option(given->state)};
  add_slurm_options(options, *for_slurm);
  commands.push_back(
      {"serve",
       "Hand out the GPUs of this machine or of a Slurm partition, in the foreground",
       {"allot serve --config allot.toml", "allot serve --virtual-gpus 8",
        "allot serve --slurm gpu --shadow"},
       std::move(options),
       [given, for_slurm, cgroup] {
         fill_standard_streams();
         return for_slurm->partition ? serve_slurm(*given, *for_slurm, read_sacct_runs)
                                     : serve_node(*given, *cgroup);
       }});
}

}  // namespace

void tell_warnings_once(std::string_view policy, const std::vector<std::string>& warnings) {
  static std::atomic_flag told;
  if (told.test_and_set()) return;
  for (const std::string& warning : warnings) tell(std::string{policy} + ": " + warning);
}

int run_program(int count, char** arguments) {
  try {
    if (count == 2 && arguments[1] == supervise_argument) return supervise();
    std::vector<command> commands;
    add_replay_commands(commands);
    add_import_command(commands);
    add_topology_commands(commands);
    add_serve_command(commands);
    add_client_commands(commands);
    add_hand_back_command(commands);
    if (count == 3 && arguments[1] == manual_argument) {
      write_manual(commands, arguments[2]);
      return 0;
    }
    return run_command(commands, count, arguments);
  } catch (const input_error& wrong) {
    tell(wrong.what());
    return exit_bad_input;
  } catch (const std::exception& failure) {
    tell(failure.what());
    return exit_failure;
  }
}

}  // namespace allot::runtime
