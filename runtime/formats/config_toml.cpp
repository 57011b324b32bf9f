#include "formats/config_toml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <allot/runtime/detail/any_scheduler.hpp>
#include <charconv>

#include "formats/values.hpp"
#include "text/text.hpp"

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
  if (!path.starts_with('/') || !std::ranges::all_of(path, plain)) {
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
  read_command(service, "balancer_command", program.balancer_command);
  read_period(service, "balancer_every", program.balancer_every);
}

void read_capacity(toml_section& runtime, std::string_view key, std::optional<double>& amount) {
  if (runtime.read(key, amount) && amount && (*amount <= 0 || !detail::is_amount(*amount))) {
    throw runtime.error(key, std::string{key} + " must be above 0, and at most 1,000,000");
  }
}

void read_size(toml_section& section, std::string_view key, std::int64_t& bytes) {
  const toml::node* given = section.find(key);
  if (given == nullptr) return;
  try {
    const bool is_zero = given->value<std::int64_t>() == 0;
    if (!is_zero && !given->is_string()) throw value_error{R"(write a size such as "10G")"};
    bytes = is_zero ? 0 : parse_size(given->as_string()->get());
  } catch (const value_error& wrong) {
    throw section.error(key, fmt::format("{}: {}", key, wrong.what()));
  }
}

void read_runtime(toml_section runtime, serve_options& serving, option_lines& lines) {
  runtime.read("admins", serving.admins);
  if (runtime.read("gpus", serving.gpus) && serving.gpus.empty()) {
    throw runtime.error("gpus", "gpus lists no GPU; remove it to hand out all of them");
  }
  serving.metrics = read_metrics_port(runtime);
  read_period(runtime, "keep", serving.keep);
  read_period(runtime, "idle_after", serving.idle_after);
  read_capacity(runtime, "cpus", serving.cpus);
  read_capacity(runtime, "memory_gib", serving.memory_gib);
  runtime.read("isolate", serving.isolate);
  read_size(runtime, "max_log_size", serving.max_log_bytes);
  if (runtime.read("max_jobs_per_user", serving.max_jobs_per_user) &&
      serving.max_jobs_per_user < 0) {
    throw runtime.error("max_jobs_per_user", "max_jobs_per_user is a count, or 0 for no limit");
  }
  runtime.read("default_account", serving.default_account);
  read_command(runtime, "on_event", serving.on_event);
  read_period(runtime, "on_event_timeout", serving.on_event_timeout);
  runtime.finish();
  runtime.record_lines("runtime", lines);
}

void read_nodes(toml_section section, cluster& machines) {
  node next;
  int count = 1;
  section.read("count", count);
  section.read("gpus", next.gpus);
  section.read("model", next.model);
  section.read("group", next.group);
  section.read("name", next.name);
  section.read("cost", next.cost);
  section.read("nvlink", next.nvlink);
  section.read("numa", next.numa);
  section.read("cpus", next.cpus);
  section.read("memory_gib", next.memory_gib);
  section.finish({"gpus"});
  if (count < 1)
    throw section.error("count", "count must be at least 1; remove the section for none");
  if (std::int64_t{count} * next.gpus > max_cluster_gpus && next.gpus <= max_node_gpus) {
    throw section.error("count", "a cluster has at most 1,000,000 GPUs");
  }
  try {
    for (int added = 0; added < count; ++added) machines.add(next);
  } catch (const config_error& wrong) {
    throw section.error(wrong.subject(), wrong.what());
  }
}

share read_share(toml_section& section, std::string_view key) {
  const toml::node* node = section.find(key);
  double weight = 1;
  if (node == nullptr || node->is_number()) return section.read(key, weight) ? weight : 1;
  const std::string_view text = node->is_string() ? trimmed(node->as_string()->get()) : "";
  try {
    if (!text.ends_with('%'))
      throw value_error{"it must be a percentage in quotes or a bare number"};
    return percent{parse_number(trimmed(text.substr(0, text.size() - 1)), decimal_mark::unknown)};
  } catch (const value_error& wrong) {
    throw section.error(key, fmt::format("{}: {}; write a share like \"35%\", or a weight like 2",
                                         in_quotes(key), wrong.what()));
  }
}

/// In the order of the file, since ties in rank go to the account listed first.
std::vector<budget> read_budgets(toml_section section, option_lines& lines,
                                 serve_options& serving) {
  section.record_lines("budgets", lines);
  std::vector<budget> all;
  for (const auto& [key, value] : section.table()) {
    budget& line = all.emplace_back(budget{.account = std::string{key.str()}});
    if (!value.is_table()) {
      line.share = read_share(section, key.str());
      continue;
    }
    toml_section details{*value.as_table(), section.file(), "the budget " + in_quotes(key.str())};
    line.share = read_share(details, "share");
    details.read("cap_gpu_hours", line.cap_gpu_hours);
    details.read("max_time_limit", line.max_time_limit);
    read_members(details, line.account, serving);
    details.finish();
  }
  std::ranges::stable_sort(all, {},
                           [&](const budget& of) { return lines["budgets." + of.account]; });
  return all;
}

void read_time_slice(toml_section section, time_slice& options, option_lines& lines) {
  const bool has_default = section.read("default_min_runtime", options.default_min_runtime);
  section.read("max_min_runtime", options.max_min_runtime);
  section.read("grace", options.grace);
  section.read("lend_idle", options.lend_idle);
  section.read("rotate", options.rotate);
  section.read("max_time_limit", options.max_time_limit);
  section.read("time_limit_cost", options.time_limit_cost);
  section.finish();
  section.record_lines("time_slice", lines);
  if (has_default && options.default_min_runtime > options.max_min_runtime) {
    throw section.error("default_min_runtime",
                        "default_min_runtime is above max_min_runtime, which is " +
                            to_string(options.max_min_runtime) + "; lower it, or raise that");
  }
}

void read_horizon(toml_section section, horizon<>& options, option_lines& lines) {
  section.read("length", options.length);
  section.read("step", options.step);
  section.read("effort", options.effort);
  section.read("depth", options.depth);
  section.read("patience", options.patience);
  section.finish();
  section.record_lines("horizon", lines);
}

service read_service(toml_section section, option_lines& lines, serve_options& serving) {
  service made;
  section.read("name", made.name);
  section.read("min_gpus", made.min_gpus);
  section.read("max_gpus", made.max_gpus);
  section.read("gpus_per_replica", made.gpus_per_replica);
  section.read("warmup", made.warmup);
  section.read("scale_down_delay", made.scale_down_delay);
  section.read("headroom", made.headroom);
  section.read("max_swaps", made.max_swaps);
  section.read("priority", made.priority);
  section.read("account", made.account);
  section.read("repeat", made.curve.repeat);
  made.forecast =
      static_cast<forecast>(section.choice("forecast", {"history", "exact", "peak"}).value_or(0));
  read_program(section, made.name, serving);
  section.finish({"name"});
  section.record_lines("services." + made.name, lines);
  return made;
}

/// A service's account must have a share, or it would rank its whole branch last.
void check_service_accounts(const presets::options& options) {
  account_tree tree;
  const share_table table{options.budgets.lines, tree};
  std::vector<std::string_view> names;
  for (std::size_t at = 1; at < tree.size(); ++at)
    names.emplace_back(tree.name(static_cast<account_id>(at)));
  for (const service& next : options.realtime.services) {
    if (table.open() || next.account.empty() || tree.find(next.account)) continue;
    throw config_error{"services." + next.name + ".account",
                       "the account " + in_quotes(next.account) + " is not under [budgets]" +
                           detail::did_you_mean(next.account, names)};
  }
}

}  // namespace

config read_config(toml_section& top, option_lines& lines, serve_options& serving) {
  config made;
  presets::options& options = made.options;
  const std::vector<std::string_view> policies = policy_names();
  if (const auto chosen = top.choice("policy", policies)) made.policy = policies[*chosen];
  for (const toml_section& nodes : top.sections("nodes")) read_nodes(nodes, made.machines);
  options.budgets.lines = read_budgets(top.section("budgets"), lines, serving);

  toml_section fair = top.section("fair_share");
  fair.read("window", options.ledger.window);
  fair.read("tick", options.fair_share.tick);
  fair.read("patience", options.fair_share.patience);
  fair.finish();
  fair.record_lines("fair_share", lines);

  toml_section placement = top.section("placement");
  placement.read("adjacent_nodes", options.placement.adjacent_nodes);
  placement.finish();

  read_time_slice(top.section("time_slice"), options.time_slice, lines);
  read_horizon(top.section("horizon"), made.planner, lines);
  options.realtime.step = made.planner.step;
  options.realtime.grace = options.time_slice.grace;
  for (const toml_section& service : top.sections("services")) {
    options.realtime.services.push_back(read_service(service, lines, serving));
  }
  read_runtime(top.section("runtime"), serving, lines);
  return made;
}

void check_config(const config& given, const std::string& file, const option_lines& lines) {
  if (given.machines.size() == 0) {
    throw input_error{file, 1, "there are no nodes; add a [[nodes]] section with, say, gpus = 8"};
  }
  try {
    // Between them, these two read every option.
    for (const std::string_view policy : {"fair-share", "horizon"}) {
      static_cast<void>(open_scheduler(policy, given));
    }
    check_service_accounts(given.options);
  } catch (const config_error& wrong) {
    // An option that was left at its default is reported at its section.
    std::string subject = wrong.subject();
    auto found = lines.find(subject);
    if (found == lines.end()) found = lines.lower_bound(subject.append("/"));
    if (found == lines.end() || !found->first.starts_with(subject)) {
      found = lines.find(wrong.subject().substr(0, wrong.subject().rfind('.')));
    }
    throw input_error{file, found != lines.end() ? found->second : 0, wrong.what()};
  }
}

}  // namespace allot::runtime
