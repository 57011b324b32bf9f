#include "hosts/node/serve.hpp"

#include <fmt/core.h>

#include "hosts/node/node_host.hpp"
#include "os/console.hpp"
#include "topology/placement.hpp"

namespace allot::runtime {
namespace {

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

}  // namespace

int serve_node(const serve_arguments& given) {
  const topology machine = gpus_to_serve(given);
  const std::unique_ptr<gpu_monitor> monitor =
      machine.real ? std::make_unique<gpu_monitor>(machine) : nullptr;
  const node here = as_node(machine);
  daemon_base base{given.state, read_serve_config(given.config, cluster{{here}}, wall_time())};
  node_host served{base, machine, monitor.get()};
  command_handler commands{base, served};
  served.recover();
  commands.make_bookings();
  tell(fmt::format("serving {} {}{}GPU{} under {}, with state in {}", here.gpus, here.model,
                   here.model.empty() ? "" : " ", here.gpus == 1 ? "" : "s",
                   base.config.setup.policy, base.folder.path()));
  base.loop.run();
  tell("stopped; running jobs go on, and the next daemon adopts them");
  return 0;
}

}  // namespace allot::runtime
