#include "daemon/serve_config.hpp"

#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "daemon/access.hpp"
#include "formats/bookings_toml.hpp"
#include "formats/config_toml.hpp"
#include "formats/workload_csv.hpp"
#include "os/console.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

void parse_serve_config(const std::string& file, serve_config& made, option_lines& lines) {
  const toml::table document = parse_toml(file);
  toml_section top{document, file, "a config"};
  made.setup = read_config(top, lines, made.options);
  std::vector<toml_section> bookings = top.sections("bookings");
  made.options.bookings = read_dated_bookings(bookings);
  // These only matter to a replay, so one file can be simulated first and then served.
  for (const std::string_view key : {"until", "workload", "events", "changes"}) {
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

identity user_of(const service_program& program) {
  if (program.user.empty()) return own_identity();
  const std::optional<identity> user = find_user(program.user);
  if (user && (::geteuid() == 0 || ::geteuid() == user->uid)) return *user;
  throw input_error{"the service " + in_quotes(program.name) + " cannot run as " +
                    in_quotes(program.user) +
                    (user ? ", since the daemon is not root" : ": there is no such user")};
}

launch launch_of(const service_program& program, std::vector<std::string> command,
                 std::string folder) {
  const identity user = user_of(program);
  std::vector<std::string> all = own_environment();
  if (user.uid != ::geteuid()) {
    // Root's variables may hold secrets.
    std::erase_if(all, [](const std::string& next) {
      return !next.starts_with("PATH=") && !next.starts_with("LANG=") &&
             !next.starts_with("LD_LIBRARY_PATH=");
    });
    all.insert(all.end(), {"HOME=" + user.home, "USER=" + user.name, "LOGNAME=" + user.name});
  }
  for (const std::string_view next : program.env) {
    set_variable(all, next.substr(0, next.find('=')), next.substr(next.find('=') + 1));
  }
  return {std::move(command), std::move(all), std::move(folder), user};
}

void fill_in_port(std::vector<std::string>& words, int port) {
  for (std::string& word : words) boost::replace_all(word, "{port}", std::to_string(port));
}

}  // namespace

std::vector<std::string> serve_config::budget_names() const {
  std::vector<std::string> names;
  for (const budget& line : setup.options.budgets.lines) names.push_back(line.account);
  return names;
}

std::optional<std::size_t> serve_config::find_service(const std::string& name) const {
  for (std::size_t which = 0; which < options.services.size(); ++which) {
    if (options.services[which].name == name) return which;
  }
  return std::nullopt;
}

void serve_config::check_services() const {
  for (const service_program& program : options.services) {
    if (program.command.empty()) {
      throw input_error{file, 0,
                        "the service " + in_quotes(program.name) +
                            R"( needs a command, such as ["./serve", "--port", "{port}"])"};
    }
    static_cast<void>(user_of(program));
  }
}

launch serve_config::replica_command(std::size_t service, int port) const {
  service_program program = options.services.at(service);
  fill_in_port(program.command, port);
  fill_in_port(program.env, port);
  return launch_of(program, program.command, folder());
}

launch serve_config::demand_command(std::size_t service) const {
  const service_program& program = options.services.at(service);
  return launch_of(program, program.demand_command, folder());
}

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
    // Only the roster knows when requests can reach a replica.
    services[which].awaits_ready = true;
    if (!made.options.services[which].curve.empty())
      services[which].curve = read_curve(made, which);
  }
  if (file && made.setup.machines.size() > 0) check_config(made.setup, *file, lines);
  if (file) check_default_account(made, *file, lines["runtime.default_account"]);
  return made;
}

serve_options read_serve_options(const std::optional<std::string>& file) {
  serve_config made;
  option_lines lines;
  if (file) parse_serve_config(*file, made, lines);
  return made.options;
}

}  // namespace allot::runtime
