#include "control/serve_config.hpp"

#include <filesystem>

#include "cli/command.hpp"
#include "formats/config_toml.hpp"
#include "formats/demand_csv.hpp"

namespace allot::runtime {
namespace {

void parse_serve_config(const std::string& file, serve_config& made, option_lines& lines) {
  const toml::table document = parse_toml(file);
  toml_section top{document, file, "a config"};
  made.setup = read_config(top, lines, made.options);
  // These only matter to a replay, so one file can be simulated first and then served.
  for (const std::string_view key : {"until", "workload", "events"}) {
    static_cast<void>(top.find(key));
  }
  top.finish();
}

demand_curve read_curve(const serve_config& config, std::size_t which) {
  std::vector<service> services = config.setup.options.realtime.services;
  for (service& next : services) next.curve.points.clear();
  std::vector<std::string> notes;
  const std::filesystem::path file =
      std::filesystem::path{config.folder()} / config.options.services[which].curve;
  read_demand(file, {}, services, notes);
  for (const std::string& note : notes) tell(note);
  demand_curve curve = services[which].curve;
  if (curve.points.empty()) throw input_error{file, 0, "no row names " + services[which].name};
  if (curve.repeat == duration::zero()) {
    for (demand_point& point : curve.points) point.at += config.started;
  }
  return curve;
}

}  // namespace

serve_config read_serve_config(const std::optional<std::string>& file, const cluster& machines,
                               instant started) {
  serve_config made{.started = started};
  option_lines lines;
  if (file) {
    parse_serve_config(*file, made, lines);
    made.file = std::filesystem::absolute(*file);
  }
  if (machines.size() > 0) made.setup.machines = machines;
  std::vector<service>& services = made.setup.options.realtime.services;
  for (std::size_t which = 0; which < services.size(); ++which) {
    if (!made.options.services[which].curve.empty())
      services[which].curve = read_curve(made, which);
  }
  if (file && made.setup.machines.size() > 0) check_config(made.setup, *file, lines);
  return made;
}

serve_options read_serve_options(const std::optional<std::string>& file) {
  serve_config made;
  option_lines lines;
  if (file) parse_serve_config(*file, made, lines);
  return made.options;
}

}  // namespace allot::runtime
