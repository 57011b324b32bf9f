#include "slurm/replicas.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "control/access.hpp"
#include "slurm/notation.hpp"

namespace allot::runtime::slurm {

launch submit_replica(const serve_config& config, std::size_t service, const replica_job& wanted) {
  const auto filled_in = [&](std::string_view text) {
    return fmt::format("{}", fmt::join(split(text, "{port}"), std::to_string(wanted.port)));
  };
  service_program program = config.options.services.at(service);
  for (std::string& variable : program.env) variable = filled_in(variable);
  const identity user = user_of(program);

  launch what{
      .command = {"sbatch", "--parsable", "--no-requeue", "--partition=" + wanted.partition,
                  "--job-name=" + program.name, "--comment=" + std::string{replica_comment},
                  "--chdir=" + config.folder(), fmt::format("--gpus={}", wanted.gpus),
                  fmt::format("--nodes={}", wanted.nodes.size()),
                  fmt::format("--nodelist={}", fmt::join(wanted.nodes, ",")), wanted.script_file},
      .environment = environment_of(program, user),
      .user = user};
  for (const std::string& word : program.command) what.command.push_back(filled_in(word));

  // Slurm fails a job whose output it cannot open, and the config's folder is seldom writable.
  const std::string output = ::access(user.home.c_str(), F_OK) == 0 ? user.home + "/allot-%x-%j.out"
                                                                    : std::string{"/dev/null"};
  const std::string slurm_conf = environment_value("SLURM_CONF");
  for (const auto& [name, value] :
       {std::pair{"SBATCH_OUTPUT", output}, {"SLURM_CONF", slurm_conf}}) {
    const std::string start = std::string{name} + "=";
    const auto is_it = [&](const std::string& variable) { return variable.starts_with(start); };
    if (value.empty() || std::any_of(what.environment.begin(), what.environment.end(), is_it))
      continue;
    what.environment.push_back(start + value);
  }
  return what;
}

}  // namespace allot::runtime::slurm
