#include "hosts/slurm/site_check.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "formats/text_file.hpp"
#include "os/command.hpp"
#include "os/console.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// What `job_submit.lua` must say of itself.
constexpr std::string_view plugin_version = "allot's plugin, version 2";

struct findings {
  std::vector<std::string> problems{};
  std::vector<std::string> warnings{};
};

/// The file is read rather than tried, since even a test job would take a job's id.
void check_plugin(const settings& site, const std::string& partition, findings& found) {
  if (!site.has_plugin) {
    found.problems.emplace_back(
        "slurm.conf lacks JobSubmitPlugins=lua, so new jobs would start before allot holds them");
    return;
  }
  const std::string file =
      std::filesystem::path{site["SLURM_CONF"]}.replace_filename("job_submit.lua");
  std::string text;
  try {
    text = read_text(file);
  } catch (const input_error& unread) {
    return found.warnings.push_back(
        fmt::format("{}; run this check on the controller's machine too", unread.what()));
  }
  constexpr std::string_view setting = "local partition = \"";
  if (text.find("allot") == std::string::npos || text.find(setting) == std::string::npos) {
    found.warnings.push_back(file + " is not allot's plugin; see that it calls allot's");
  } else if (text.find(fmt::format("{}{}\"", setting, partition)) == std::string::npos) {
    found.problems.push_back(file + " names another partition than " + partition);
  } else if (text.find(plugin_version) == std::string::npos) {
    found.warnings.push_back(file +
                             " is from an earlier allot; with it, no job can be expedited, "
                             "srun -I fails, and a new comment lifts a hold");
  }
}

void check_settings(const settings& site, findings& found) {
  const auto warn_if = [&](bool is_so, std::string_view text) {
    if (is_so) found.warnings.emplace_back(text);
  };
  if (!site.has("SelectType", "cons_tres")) {
    found.problems.push_back(fmt::format(
        "SelectType is {}, and allot needs select/cons_tres to share nodes", site["SelectType"]));
  }
  warn_if(!site.speaks.warning().empty(), site.speaks.warning());
  warn_if(site["TaskEpilog"].empty(),
          "there is no TaskEpilog; without allot-epilog, what depends on an interrupted job may "
          "start too early");
  warn_if(site["JobRequeue"] == "0",
          "with JobRequeue=0, a job is resumable only if it gives --requeue as well as --time-min");
  warn_if(!site.has_accounting() && !site.speaks.shows_submit_line(),
          "without slurmdbd, allot sees a job's --signal only in its script, and no past use");
  warn_if(site.has_accounting() && !site.has("AccountingStorageTRES", "gres/gpu"),
          "AccountingStorageTRES lacks gres/gpu, so allot cannot charge past use");
  warn_if(site.has("TopologyPlugin", "ring") || site.has("TopologyPlugin", "torus"),
          "allot does not know this TopologyPlugin, and may choose nodes that Slurm refuses");
  warn_if(site.has_blocks, "under topology/block, allot refuses a job that is wider than a block");
}

void check_partition(const snapshot& site, const std::string& name, const serve_config& config,
                     findings& found) {
  const partition_line& own = site.rules.partitions.at(name);
  const std::string_view preempts = site.settings["PreemptType"];
  if (!preempts.empty() && preempts != "preempt/none" && own.preempt_mode != "OFF") {
    found.problems.push_back(fmt::format(
        "with PreemptMode={}, Slurm would cut protected runs short; set it to OFF for {}",
        own.preempt_mode, name));
  }
  const time_slice& slices = config.setup.options.time_slice;
  if (own.max_time.value_or(forever) > slices.max_time_limit) {
    const bool by_default =
        own.default_time.value_or(own.max_time.value_or(forever)) > slices.max_time_limit;
    found.warnings.push_back(fmt::format(
        "the partition's MaxTime ({}) is above max_time_limit ({}), so a job that cannot "
        "checkpoint and asks for more{} could be ended after {}; lower the one or raise the other",
        own.max_time ? to_string(*own.max_time) : "none", to_string(slices.max_time_limit),
        by_default ? ", or gives no --time," : "", to_string(slices.max_min_runtime)));
  }
  for (const auto& [other, rules] : site.rules.partitions) {
    const std::vector<std::string> theirs = expand_hosts(rules.nodes);
    const auto is_shared = [&](const node_line& node) {
      return std::ranges::count(theirs, node.name) > 0;
    };
    if (other == name || std::ranges::none_of(site.nodes, is_shared)) continue;
    found.warnings.push_back(fmt::format(
        "the partition {} shares nodes with {}, and its jobs can delay a promised start", other,
        name));
  }
}

void check_budgets(const snapshot& site, const bridge_options& options, const serve_config& config,
                   findings& found) {
  request_maker requests{config};
  const std::unique_ptr<any_scheduler> trial = open_scheduler(config.setup.policy, config.setup);
  std::set<std::string> tried;
  for (const job_line& line : site.jobs) {
    if (line.partition != options.partition || !line.takes_gpus() || line.stage == stage::ended)
      continue;
    const std::string& account = requests.account_for(line.account, line.user);
    if (!tried.insert(account).second) continue;
    const status answer =
        trial->submit({}, {.id = line.number, .account = account, .user = line.user});
    if (!answer)
      found.problems.push_back(
          fmt::format("the jobs of {} would be refused: {}", line.user, answer.message));
  }
  if (!options.expedite_qos.empty() && !site.rules.qos.contains(options.expedite_qos))
    found.problems.push_back("Slurm has no QOS " + in_quotes(options.expedite_qos));
}

}  // namespace

int print_check(const snapshot& site, const bridge_options& options, const serve_config& config) {
  config.check_services();
  findings found;
  if (::geteuid() != 0) found.warnings.emplace_back("the daemon must run as root, and this is not");
  check_plugin(site.settings, options.partition, found);
  check_settings(site.settings, found);
  check_partition(site, options.partition, config, found);
  check_budgets(site, options, config, found);

  const cluster& machines = config.setup.machines;
  std::string text = fmt::format("Slurm {}: the partition {} has {} GPUs on {} nodes.\n",
                                 site.settings.speaks.version, options.partition, machines.gpus(),
                                 machines.size());
  for (const std::string& next : found.problems) text += "problem: " + printable(next) + "\n";
  for (const std::string& next : found.warnings) text += "warning: " + printable(next) + "\n";
  print(text + (found.problems.empty() ? "allot can schedule it.\n"
                                       : "Until each problem is mended, use only --shadow.\n"));
  return found.problems.empty() ? 0 : exit_failure;
}

}  // namespace allot::runtime::slurm
