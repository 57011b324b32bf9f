#include "hosts/node/serve.hpp"

#include <fmt/core.h>

#include "hosts/node/node_host.hpp"
#include "topology/placement.hpp"

namespace allot::runtime {

int serve_node(const serve_arguments& given, const std::optional<std::string>& cgroup) {
  const serve_options options = read_serve_options(given.config);
  topology found = given.virtual_gpus ? virtual_topology(*given.virtual_gpus)
                   : given.xml        ? read_topology(*given.xml)
                                      : detect_topology();
  const std::string roster = state_folder{given.state}.path() + "/gpus.json";
  topology machine = gpus_to_serve(found, options.gpus, roster);
  node here = as_node(machine);
  here.cpus = options.cpus.value_or(static_cast<double>(allowed_cpus().size()));
  here.memory_gib = options.memory_gib.value_or(installed_memory_gib());
  daemon_base base{given.state, read_serve_config(given.config, cluster{{here}}, wall_time())};
  remember_gpus(found, roster);
  const containment fences{machine, options.isolate, cgroup, base.folder.path()};
  node_host served{base, machine, fences};
  command_handler commands{base, served};
  served.recover();
  commands.make_bookings();
  tell(fmt::format("serving {} {}{}GPU{} under {}, with state in {}", here.gpus, here.model,
                   here.model.empty() ? "" : " ", here.gpus == 1 ? "" : "s",
                   base.config.setup.policy, base.folder.path()));
  base.loop.run();
  served.wind_down();
  tell("stopped; running jobs go on, and the next daemon adopts them");
  return 0;
}

}  // namespace allot::runtime
