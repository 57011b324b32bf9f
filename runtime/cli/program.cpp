#include <allot/runtime/detail/program.hpp>

#include "cli/parser.hpp"
#include "control/commands.hpp"
#include "formats/input_error.hpp"
#include "import/command.hpp"
#include "node/serve.hpp"
#include "node/supervisor.hpp"
#include "replay/commands.hpp"
#include "slurm/serve.hpp"
#include "topology/commands.hpp"

namespace allot::runtime {

int run_program(int count, char** arguments) {
  try {
    if (count == 2 && arguments[1] == supervise_argument) return supervise();
    std::vector<command> commands;
    add_replay_commands(commands);
    add_import_command(commands);
    add_topology_commands(commands);
    add_serve_command(commands);
    add_client_commands(commands);
    add_slurm_commands(commands);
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
