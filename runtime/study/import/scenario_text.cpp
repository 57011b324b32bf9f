#include <date/date.h>
#include <fmt/format.h>

#include <cmath>
#include <iomanip>
#include <sstream>

#include "study/import/imported.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::string toml_string(std::string_view name) {
  return (std::ostringstream{} << std::quoted(printable(name))).str();
}

/// Nothing for an empty list.
std::string list_line(std::string_view key, const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += "  " + toml_string(item) + ",\n";
  return text.empty() ? "" : fmt::format("{} = [\n{}]\n", key, text);
}

std::string nodes_section(const node_guess& group) {
  std::string text = "\n";
  for (const std::string& reason : group.reasons) text += "# " + reason + "\n";
  text += fmt::format("[[nodes]]\ncount = {}\ngpus = {}\n", group.count, group.gpus);
  if (!group.model.empty()) text += "model = " + toml_string(group.model) + "\n";
  if (group.most_cpus == 0 && group.most_memory_gib == 0) return text;
  text += "# The most that a job had on one node. Give a node's real size to make these count.\n";
  for (const auto& [key, most] :
       {std::pair{"cpus", group.most_cpus}, {"memory_gib", group.most_memory_gib}}) {
    if (most > 0) text += fmt::format("# {} = {}\n", key, std::ceil(most - 1e-6));
  }
  return text;
}

std::string budgets_section(const budget_guess& budgets) {
  std::string text =
      budgets.from_sshare
          ? "\n# The weights of sshare, for the accounts and users that had jobs.\n"
          : "\n# Each weight is the account's percentage of the trace's GPU time: what it got, "
            "which\n"
            "# may not be what it was owed. allot import --shares reads Slurm's own.\n";
  text += "# Siblings split their parent by weight; \"35%\" would be a share of the cluster.\n";
  text += "[budgets]\n";
  for (const auto& [account, weight] : budgets.weights) {
    text += fmt::format("{} = {}\n", toml_string(account), weight);
  }
  return text;
}

std::string time_slice_section(duration max_min_runtime) {
  return fmt::format(R"(
[time_slice]
# A run is protected for its job's time limit, but for no longer than this, unless it cannot
# checkpoint and that limit is within max_time_limit.
max_min_runtime = "{}"
# GPUs that would idle are lent, free of charge, to jobs that can checkpoint.
lend_idle = true
)",
                     to_string(max_min_runtime));
}

std::string service_section(const service_demand& service, replica_size replica) {
  return fmt::format(R"(
[[services]]
name = {}
# One replica serves a rate of {}.
gpus_per_replica = {}
# Assumed: how long a replica takes to load.
warmup = "2m"
# The rates cover this long, and then begin again.
repeat = "{}"
)",
                     toml_string(service.name), replica.rate, replica.gpus,
                     to_string(service.curve.repeat));
}

constexpr std::string_view job_keys = R"(jobs = "jobs.csv"
# A trace does not say which jobs can checkpoint. Those with no `resumable` of their own are
# taken not to: each runs to its time_limit, and one that is interrupted is killed. allot compare
# also shows fair-share as if they all could.
resumable = false
# Assumed: the time to save on notice, and the time to load again.
checkpoint = "60s"
restart = "120s"
# A lower max_min_runtime shortens the jobs' own, and refuses none.
cap_min_runtime = true
)";

std::optional<timestamp> start_of(const imported& found) {
  if (!found.history) return found.rates ? found.rates->calendar_start() : std::nullopt;
  if (!found.history->origin) return std::nullopt;
  return timestamp{*found.history->origin, found.history->has_zone};
}

std::string imported_section(const imported& found) {
  std::string text =
      "\n# What the import found, for reports to state. It changes no replay. A size or shares "
      "that\n"
      "# you correct above are no longer called inferred.\n[imported]\n";
  if (const std::optional<timestamp> start = start_of(found)) {
    const bool is_whole = start->time % std::chrono::seconds{1} == duration::zero();
    const std::string time = date::format("%FT%T", date::sys_time<duration>{start->time});
    text += fmt::format("start = {}{}\n", is_whole ? time.substr(0, time.rfind('.')) : time,
                        start->has_zone ? "Z" : "");
  }
  std::vector<std::string> reasons;
  for (const node_guess& group : found.nodes) {
    reasons.push_back(fmt::format("{}{}{}", group.model, group.model.empty() ? "" : ": ",
                                  fmt::join(group.reasons, " ")));
  }
  text += fmt::format("gpus = {}\n", found.cluster_gpus()) + list_line("gpus_reasons", reasons);
  if (!found.history) return text;
  if (!found.budgets.from_sshare) {
    text += fmt::format("shares_from_use = \"{}\"  # a checksum of the weights\n",
                        weights_checksum(found.budgets.weights));
  }
  return text + list_line("clusters", found.history->table.clusters) +
         list_line("partitions", found.history->partitions) +
         list_line("gpu_types", found.history->gpu_types);
}

}  // namespace

std::string scenario_text(const imported& found) {
  std::string text =
      "# Written by allot import. The cluster and the shares are inferred, so correct them where\n"
      "# you know better. A replay knows no limits on users or partitions, so its jobs may\n"
      "# wait less than the real ones did. allot compare replays this folder.\n"
      "policy = \"fair-share\"\n";
  if (!found.history) {
    text += fmt::format("until = \"{}\"\n", to_string(found.services.front().curve.repeat));
  }
  for (const node_guess& group : found.nodes) text += nodes_section(group);
  if (found.history) {
    text += budgets_section(found.budgets) + time_slice_section(found.max_min_runtime);
  }
  for (const service_demand& service : found.services) {
    text += service_section(service, found.replica);
  }
  text += "\n[workload]\n";
  if (!found.services.empty()) text += "demand = \"demand.csv\"\n";
  if (found.history) text += job_keys;
  return text + imported_section(found);
}

}  // namespace allot::runtime
