#include <algorithm>
#include <array>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr auto node_columns =
    std::to_array<std::string_view>({"NodeList", "StateComplete", "Available", "Gres", "CPUsState",
                                     "Memory", "AllocMem", "Threads", "Features"});

/// From a state and its flags, such as `mixed+drain`.
node_health health_of(std::string_view state, bool partition_is_up) {
  const std::vector<std::string_view> words = split(state, "+");
  const auto has = [&](std::initializer_list<std::string_view> wanted) {
    return std::find_first_of(words.begin(), words.end(), wanted.begin(), wanted.end()) !=
           words.end();
  };
  if (has({"down", "future"})) return node_health::down;
  if (has({"drain", "fail", "invalid_reg"})) return node_health::drained;
  const bool answers = !has({"unknown", "not_responding", "reboot_issued", "powering_down"});
  return answers && partition_is_up ? node_health::up : node_health::closed;
}

/// Replaces those defaults that are given. `per_gpu` reads as `DefCpuPerGPU=4,DefMemPerGPU=7000`.
void take_defaults(std::string_view per_gpu, std::string_view memory_per_cpu, settings& site) {
  const auto take = [](std::string_view given, std::int64_t& value) {
    if (!given.empty()) value = leading_number(given);
  };
  take(value_of(per_gpu, "DefCpuPerGPU", ","), site.each_gpu.cpus);
  take(value_of(per_gpu, "DefMemPerGPU", ","), site.each_gpu.memory);
  take(memory_per_cpu, site.memory_each_cpu);
}

}  // namespace

std::string node_format(const std::string& fence) { return fenced_format(node_columns, fence); }

std::vector<node_line> read_nodes(std::string_view text, const std::string& fence) {
  std::vector<node_line> nodes;
  for (const fenced_row& row : fenced_rows(text, node_columns, fence)) {
    const gpu_resources found = gpus_in(row["Gres"]);
    if (found.gpus == 0) continue;
    // Allocated, idle, other and total.
    const std::vector<std::string_view> cpus = split(row["CPUsState"], "/");
    if (cpus.size() != 4) throw bad_answer{"sinfo gave the CPUs as " + in_quotes(row["CPUsState"])};
    const std::vector<std::string_view> features = split(row["Features"], ",");
    // A partition that drains takes no new jobs, but runs those that it has.
    const bool partition_is_up = row["Available"] == "up" || row["Available"] == "drain";
    nodes.push_back({.name = std::string{row["NodeList"]},
                     .gpus = found.gpus,
                     .model = std::string{found.type},
                     .health = health_of(row["StateComplete"], partition_is_up),
                     .state = std::string{row["StateComplete"]},
                     .features = {features.begin(), features.end()},
                     .total = {leading_number(cpus[3]), leading_number(row["Memory"])},
                     .allocated = {leading_number(cpus[0]), leading_number(row["AllocMem"])},
                     .threads = std::max(static_cast<int>(leading_number(row["Threads"])), 1)});
  }
  return nodes;
}

std::map<std::string, std::string> read_groups(std::string_view text) {
  // Every switch lists all the nodes below it. Of two at one level, a node takes the first.
  std::map<std::string, std::map<std::int64_t, std::string_view, std::greater<>>> above;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view name = value_of(line, "SwitchName");
    if (name.empty()) continue;
    for (const std::string& node : expand_hosts(value_of(line, "Nodes"))) {
      above[node].emplace(leading_number(value_of(line, "Level")), name);
    }
  }
  std::map<std::string, std::string> groups;
  for (const auto& [node, switches] : above) {
    std::string& path = groups[node];
    for (const auto& [level, name] : switches) path.append(path.empty() ? "" : "/").append(name);
  }
  return groups;
}

std::vector<reservation_line> read_reservations(std::string_view text) {
  std::vector<reservation_line> found;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view name = value_of(line, "ReservationName");
    const std::string_view nodes = value_of(line, "Nodes");
    if (name.empty()) continue;
    found.push_back({.name = std::string{name},
                     .start = std::chrono::seconds{leading_number(value_of(line, "StartTime"))},
                     .end = std::chrono::seconds{leading_number(value_of(line, "EndTime"))},
                     .nodes = expand_hosts(nodes == "(null)" ? "" : nodes)});
  }
  return found;
}

settings read_settings(std::string_view text) {
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    values[trimmed(line.substr(0, equals))] = trimmed(line.substr(equals + 1));
  }
  if (!values.contains("KillWait")) throw bad_answer{"scontrol show config gave no KillWait"};
  const auto has = [&](std::string_view key, std::string_view word) {
    return values[key].find(word) != std::string_view::npos;
  };
  settings site{.kill_wait = std::chrono::seconds{leading_number(values["KillWait"])},
                .counts_memory = has("SelectTypeParameters", "MEMORY"),
                .has_plugin = has("JobSubmitPlugins", "lua")};
  take_defaults(values["JobDefaults"], values["DefMemPerCPU"], site);
  return site;
}

void read_partition(std::string_view text, settings& site) {
  take_defaults(value_of(text, "JobDefaults"), value_of(text, "DefMemPerCPU"), site);
}

}  // namespace allot::runtime::slurm
