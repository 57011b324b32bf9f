#include "node/serve.hpp"

#include <fmt/core.h>

#include "node/node_host.hpp"
#include "slurm/serve.hpp"
#include "topology/placement.hpp"

namespace allot::runtime {
namespace {

struct serve_arguments {
  std::optional<std::string> state{};
  std::optional<std::string> config{};
  std::optional<int> virtual_gpus{};
  std::optional<std::string> xml{};
  slurm_arguments slurm{};
};

topology gpus_to_serve(const serve_arguments& given) {
  const std::vector<std::string> wanted = read_serve_options(given.config).gpus;
  topology machine;
  if (given.virtual_gpus) {
    machine = virtual_topology(*given.virtual_gpus);
  } else {
    machine = given.xml ? read_topology(*given.xml) : detect_topology();
  }
  for (const std::string& note : machine.notes) tell(note);
  if (machine.gpus.empty()) throw std::runtime_error{no_gpu_advice};
  std::vector<gpu_device> chosen;
  for (const std::size_t gpu : gpus_called(wanted, machine)) chosen.push_back(machine.gpus[gpu]);
  machine.gpus = chosen;
  return machine;
}

int serve_node(const serve_arguments& given) {
  const topology machine = gpus_to_serve(given);
  const std::unique_ptr<gpu_monitor> monitor =
      machine.real ? std::make_unique<gpu_monitor>(machine) : nullptr;
  const node here = as_node(machine);
  daemon_base base{given.state, read_serve_config(given.config, cluster{{here}}, wall_time())};
  node_host served{base, machine, monitor.get()};
  const front_desk desk{base, served};
  served.recover();
  tell(fmt::format("serving {} {}{}GPU{} under {}, with state in {}", here.gpus, here.model,
                   here.model.empty() ? "" : " ", here.gpus == 1 ? "" : "s",
                   base.config.setup.policy, base.folder.path()));
  base.loop.run();
  tell("stopped; running jobs go on, and the next daemon adopts them");
  return 0;
}

}  // namespace

void add_serve_command(std::vector<command>& commands) {
  const auto given = std::make_shared<serve_arguments>();
  commands.push_back(
      {"serve",
       "Hand out the GPUs of this machine or of a Slurm partition, in the foreground",
       {"allot serve --config allot.toml", "allot serve --virtual-gpus 8",
        "allot serve --slurm gpu --shadow"},
       {{"--config", "FILE", "Budgets, services and other settings", &given->config},
        {.names = "--virtual-gpus",
         .value_name = "N",
         .help = "Hand out GPUs that do not exist",
         .target = &given->virtual_gpus,
         .excludes = "--slurm"},
        {.names = "--xml",
         .value_name = "FILE",
         .help = "Hand out the GPUs of an hwloc export",
         .target = &given->xml,
         .excludes = "--virtual-gpus"},
        state_option(given->state)},
       [given] {
         fill_standard_streams();
         return given->slurm.partition ? serve_slurm(given->slurm, given->config, given->state)
                                       : serve_node(*given);
       }});
  for (const option& next : given->slurm.options()) commands.back().options.push_back(next);
}

}  // namespace allot::runtime
