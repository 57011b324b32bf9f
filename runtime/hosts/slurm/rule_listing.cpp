#include <charconv>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// Replaces those defaults that are given. `per_gpu` reads as `DefCpuPerGPU=4,DefMemPerGPU=7000`.
void take_defaults(std::string_view per_gpu, std::string_view memory_per_cpu, settings& site) {
  const auto take = [](std::string_view given, std::int64_t& value) {
    if (!given.empty()) value = leading_number(given);
  };
  take(value_of(per_gpu, "DefCpuPerGPU", ","), site.each_gpu.cpus);
  take(value_of(per_gpu, "DefMemPerGPU", ","), site.each_gpu.memory);
  take(memory_per_cpu, site.memory_each_cpu);
}

/// What stands in the brackets of `16(3)` or `root(1)`.
std::int64_t in_brackets(std::string_view text) {
  const std::size_t open = text.rfind('(');
  return open == std::string_view::npos ? 0 : leading_number(text.substr(open + 1));
}

/// A word reads `MaxJobs=5(0)` or `GrpTRES=cpu=N(0),gres/gpu=16(3)`, where `N` is no limit.
void read_limit(std::string_view word, limit_owner& owner) {
  const std::size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  const bool is_limit = name.starts_with("Grp") || name.starts_with("Max") || name == "MinTRESPJ";
  if (equals == std::string_view::npos || !is_limit) return;
  for (const std::string_view item : split(word.substr(equals + 1), ",")) {
    const std::size_t at = item.find('=');
    const std::string_view tres = at == std::string_view::npos ? "" : item.substr(0, at);
    const std::string_view value = item.substr(at + 1);
    if (value.empty() || !is_ascii_digit(value[0])) continue;
    const auto is_it = [&](const limit_line& old) { return old.name == name && old.tres == tres; };
    if (std::ranges::any_of(owner.limits, is_it)) continue;
    owner.limits.push_back({std::string{name}, std::string{tres},
                            amount_of(tres, value.substr(0, value.find('('))), in_brackets(value)});
  }
}

limit_owner read_owner(std::string title, std::string_view line) {
  limit_owner owner{.title = std::move(title)};
  // A QOS repeats its limits for each account and each user, as in `ann={MaxJobsPU=4(1) ...}`.
  for (const std::string_view word : split(line.substr(0, line.find(" Comment=")), " ")) {
    read_limit(word.substr(word.find('{') + 1), owner);
  }
  return owner;
}

}  // namespace

settings read_settings(std::string_view text) {
  settings site;
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view value = trimmed(line.substr(equals + 1));
    if (value != "(null)") site.all.emplace(trimmed(line.substr(0, equals)), value);
  }
  if (site["KillWait"].empty()) throw bad_answer{"scontrol show config gave no KillWait"};
  site.kill_wait = std::chrono::seconds{leading_number(site["KillWait"])};
  const auto tuned = [&](std::string_view key) {
    return leading_number(value_of(site["SchedulerParameters"], key, ","));
  };
  site.scheduling_delay = std::chrono::seconds{tuned("batch_sched_delay")} +
                          duration{tuned("sched_min_interval") / 1000};
  site.counts_memory = site.has("SelectTypeParameters", "MEMORY");
  site.has_plugin = site.has("JobSubmitPlugins", "lua");
  take_defaults(site["JobDefaults"], site["DefMemPerCPU"], site);
  return site;
}

void read_partition(std::string_view text, settings& site) {
  take_defaults(value_of(text, "JobDefaults"), value_of(text, "DefMemPerCPU"), site);
}

std::map<std::string, partition_line> read_partitions(std::string_view text) {
  std::map<std::string, partition_line> found;
  for (const std::string_view line : split(text, "\n")) {
    const auto value = [&](std::string_view key) {
      const std::string_view given = value_of(line, key);
      return std::string{is_among(given, "ALL N/A (null) UNLIMITED") ? "" : given};
    };
    const std::string_view name = value_of(line, "PartitionName");
    if (name.empty()) continue;
    partition_line& made = found[std::string{name}];
    made = {.qos = value("QoS"),
            .max_time = time_span(value("MaxTime")),
            .default_time = time_span(value("DefaultTime")),
            .min_nodes = leading_number(value("MinNodes")),
            .allowed_accounts = value("AllowAccounts"),
            .denied_accounts = value("DenyAccounts"),
            .allowed_qos = value("AllowQos"),
            .denied_qos = value("DenyQos"),
            .nodes = value("Nodes"),
            .preempt_mode = value("PreemptMode"),
            .listed = std::string{line}};
    if (!value("MaxNodes").empty()) made.max_nodes = leading_number(value("MaxNodes"));
  }
  return found;
}

void read_limits(std::string_view text, site_rules& rules) {
  rules.associations.clear();
  rules.qos.clear();
  std::map<std::string_view, std::int64_t> accounts;
  std::vector<std::pair<limit_owner*, std::string_view>> users;
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with("QOS=")) {
      const std::string name{line.substr(4, line.find('(') - 4)};
      limit_owner& qos = rules.qos[name] = read_owner("the QOS " + name, line);
      qos.priority = leading_number(value_of(line, "Priority"));
      qos.is_complete = line.find("{MaxJobsPU=") != std::string_view::npos;
    } else if (line.starts_with("ClusterName=")) {
      const std::string_view account = value_of(line, "Account");
      const std::string_view user = value_of(line, "UserName");
      const std::int64_t id = leading_number(value_of(line, "ID"));
      const std::string whose = user.empty() ? "" : std::string{split(user, "(")[0]} + " in ";
      limit_owner& made = rules.associations[id] =
          read_owner(whose + "the account " + std::string{account}, line);
      made.account = account;
      made.parent = in_brackets(value_of(line, "ParentAccount"));
      if (user.empty()) accounts[account] = id;
      if (!user.empty()) users.emplace_back(&made, account);
    }
  }
  for (const auto& [user, account] : users) user->parent = accounts[account];
}

std::map<std::string, qos_traits> read_qos_traits(std::string_view text) {
  std::map<std::string, qos_traits> found;
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> fields = split(line, "|");
    if (fields.size() != 3) continue;
    qos_traits& made = found[std::string{fields[0]}];
    made.flags = fields[1];
    std::from_chars(fields[2].data(), fields[2].data() + fields[2].size(), made.limit_factor);
    if (made.limit_factor <= 0) made.limit_factor = 1;
  }
  return found;
}

std::map<std::string, license_line> read_licenses(std::string_view text) {
  std::map<std::string, license_line> found;
  for (const std::string_view line : split(text, "\n")) {
    const auto number = [&](std::string_view key) { return leading_number(value_of(line, key)); };
    if (const std::string_view name = value_of(line, "LicenseName"); !name.empty())
      found[std::string{name}] = {number("Total"), number("Free"), number("Reserved")};
  }
  return found;
}

}  // namespace allot::runtime::slurm
