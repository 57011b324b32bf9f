#include "formats/serve_toml.hpp"

#include <algorithm>
#include <charconv>

#include "formats/text.hpp"

namespace allot::runtime {
namespace {

void read_command(toml_section& service, std::string_view key, std::vector<std::string>& command) {
  if (service.read(key, command) && (command.empty() || command.front().empty())) {
    throw service.error(key, std::string{key} + " must begin with a program");
  }
}

std::vector<std::string> read_variables(toml_section variables) {
  std::vector<std::string> all;
  for (const auto& [name, value] : variables.table()) {
    std::string text;
    if (value.is_integer()) {
      text = std::to_string(value.as_integer()->get());
    } else {
      variables.read(name.str(), text);
    }
    all.push_back(std::string{name.str()} + "=" + text);
    if (name.empty() || name.str().find('=') != std::string_view::npos ||
        all.back().find('\0') != std::string::npos) {
      throw variables.error(name.str(), in_quotes(name.str()) + " cannot be put in an environment");
    }
  }
  return all;
}

/// What follows `127.0.0.1:` or `localhost:` in an address or a URL; else all of it.
std::string_view after_loopback(std::string_view address) {
  for (const std::string_view host :
       {"127.0.0.1:", "localhost:", "http://127.0.0.1:", "http://localhost:"}) {
    if (address.starts_with(host)) return address.substr(host.size());
  }
  return address;
}

std::string read_health(toml_section& service) {
  std::string given;
  if (!service.read("health", given)) return given;
  std::string_view path = after_loopback(given);
  if (path.starts_with("{port}")) path = path == "{port}" ? "/" : path.substr(6);
  const auto plain = [](char letter) { return letter > ' ' && letter < '\x7F'; };
  if (!path.starts_with('/') || !std::all_of(path.begin(), path.end(), plain)) {
    throw service.error("health", R"(health is a path on the replica's port, such as "/health")");
  }
  return std::string{path};
}

std::optional<int> read_metrics_port(toml_section& runtime) {
  const toml::node* given = runtime.find("metrics");
  if (given == nullptr) return std::nullopt;
  int port = given->is_integer() ? given->value_or(0) : 0;
  if (given->is_string()) {
    const std::string_view digits = after_loopback(given->as_string()->get());
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, port).ptr != end) port = 0;
  }
  if (port >= 1 && port <= 65535) return port;
  throw runtime.error("metrics", "metrics is a port, such as 9464; it is served only on 127.0.0.1");
}

void read_period(toml_section& section, std::string_view key, duration& period) {
  if (section.read(key, period) && period < std::chrono::milliseconds{100}) {
    throw section.error(key, std::string{key} + " must be at least 100ms");
  }
}

}  // namespace

void read_members(toml_section& budget, const std::string& account, serve_options& serving) {
  budget_members members{.account = account};
  const bool has_users = budget.read("users", members.users);
  if (budget.read("groups", members.groups) || has_users) serving.members.push_back(members);
}

void read_program(toml_section& service, const std::string& name, serve_options& serving) {
  service_program& program = serving.services.emplace_back(service_program{.name = name});
  read_command(service, "command", program.command);
  service.read("user", program.user);
  program.env = read_variables(service.section("env"));
  program.health = read_health(service);
  read_command(service, "demand_command", program.demand_command);
  read_period(service, "demand_every", program.demand_every);
  service.read("curve", program.curve);
}

void read_runtime(toml_section runtime, serve_options& serving) {
  runtime.read("admins", serving.admins);
  if (runtime.read("gpus", serving.gpus) && serving.gpus.empty()) {
    throw runtime.error("gpus", "gpus lists no GPU; remove it to hand out all of them");
  }
  serving.metrics = read_metrics_port(runtime);
  read_period(runtime, "keep", serving.keep);
  read_period(runtime, "idle_after", serving.idle_after);
  runtime.finish();
}

}  // namespace allot::runtime
