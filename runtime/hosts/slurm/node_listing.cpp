#include <algorithm>
#include <array>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr auto node_columns =
    std::to_array<std::string_view>({"NodeList", "StateComplete", "Available", "Gres", "CPUsState",
                                     "Memory", "AllocMem", "Threads", "Features", "NodeAddr"});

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
                     .threads = std::max(static_cast<int>(leading_number(row["Threads"])), 1),
                     .address = std::string{row["NodeAddr"]}});
  }
  return nodes;
}

std::map<std::string, std::string> read_groups(std::string_view text) {
  // Every switch lists all the nodes below it. Of two at one level, a node takes the first. Blocks
  // have no switch above them, so a job stays inside one.
  std::map<std::string, std::map<std::int64_t, std::string_view, std::greater<>>> above;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view name =
        value_of(line, line.starts_with("BlockName=") ? "BlockName" : "SwitchName");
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
    const std::string_view accounts = value_of(line, "Accounts");
    const bool has_one_account = accounts != "(null)" && !accounts.starts_with('-') &&
                                 accounts.find(',') == std::string_view::npos;
    const std::string_view flags = value_of(line, "Flags");
    const auto has = [&](std::string_view flag) { return is_listed(flags, flag); };
    const auto drawn = [&](std::string_view key) {
      const std::string_view list = value_of(line, key);
      return std::string{has("MAGNETIC") && list != "(null)" ? list : ""};
    };
    const bool has_nodes = !nodes.empty() && nodes != "(null)";
    found.push_back({.name = std::string{name},
                     .start = std::chrono::seconds{leading_number(value_of(line, "StartTime"))},
                     .end = std::chrono::seconds{leading_number(value_of(line, "EndTime"))},
                     .nodes = expand_hosts(has_nodes ? nodes : ""),
                     .account = std::string{has_one_account ? accounts : ""},
                     .is_firm = !has("TIME_FLOAT") && !has("ANY_NODES"),
                     .cpus = leading_number(value_of(value_of(line, "TRES"), "cpu", ",")),
                     .is_loose = !has_nodes || has("ANY_NODES") || has("FLEX"),
                     .is_flexible = has("FLEX"),
                     .drawn_users = drawn("Users"),
                     .drawn_accounts = drawn("Accounts")});
  }
  return found;
}

}  // namespace allot::runtime::slurm
