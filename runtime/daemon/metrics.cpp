#include <fmt/core.h>

#include "daemon/answers.hpp"
#include "text/json.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Names come from users, and one bad byte would make Prometheus refuse the whole page.
/// Without control characters, its strings are written as JSON's are.
std::string label_value(std::string_view text) {
  return json(printable(text)).dump(-1, ' ', false, json::error_handler_t::replace);
}

void add_gpu_metrics(const facts& known, std::vector<metric>& all) {
  int held = 0;
  int idle = 0;
  known.each_run([&](const run_record& run) {
    held += run.width;
    idle += run.idle ? run.width : 0;
  });
  for (const auto& [state, gpus] :
       {std::pair{"free", known.free_gpus()}, std::pair{"held", held},
        std::pair{"out", known.cluster().gpus() - known.free_gpus() - held}}) {
    all.push_back({"allot_gpus", "GPUs by state.", static_cast<double>(gpus), {{"state", state}}});
  }
  all.push_back(
      {"allot_idle_gpus", "GPUs held by jobs that leave them idle.", static_cast<double>(idle)});
}

void add_account_metrics(const std::vector<account_usage>& accounts, std::vector<metric>& all) {
  const auto add = [&](const std::string& name, const char* help, auto figure) {
    for (const account_usage& next : accounts) {
      if (const std::optional<double> value = next.*figure) {
        all.push_back({"allot_account_" + name, help, *value, {{"account", next.account}}});
      }
    }
  };
  add("share", "The account's share of the cluster.", &account_usage::share);
  add("used_gpu_hours", "Funded time within the window.", &account_usage::used_gpu_hours);
  add("promised_gpu_hours", "Protection still owed.", &account_usage::promised_gpu_hours);
  add("cap_gpu_hours", "The hard cap for a window.", &account_usage::cap_gpu_hours);
  add("running_gpus", "GPUs that its runs hold.", &account_usage::running_gpus);
  add("waiting_gpus", "GPUs that its waiting jobs ask for.", &account_usage::waiting_gpus);
  add("waiting_jobs", "Its waiting jobs.", &account_usage::waiting_jobs);
}

void add_service_metrics(const daemon_view& daemon, const facts& known, std::vector<metric>& all) {
  std::vector<int> held(daemon.demand.size());
  known.each_run([&](const run_record& run) {
    if (run.is_replica()) held.at(run.id.job - first_service_id) += run.width;
  });
  const auto add = [&](const char* name, const char* help, const std::vector<int>& gpus) {
    for (std::size_t which = 0; which < gpus.size(); ++which) {
      const std::string& service = daemon.config.options.services[which].name;
      all.push_back({name, help, static_cast<double>(gpus[which]), {{"service", service}}});
    }
  };
  add("allot_service_demand_gpus", "GPUs that the service's requests need.", daemon.demand);
  add("allot_service_gpus", "GPUs that its replicas hold.", held);
}

}  // namespace

std::string metrics_page(const daemon_view& daemon) {
  const any_scheduler& scheduler = daemon.served.scheduler();
  std::vector<metric> all = daemon.served.metrics();
  add_gpu_metrics(scheduler.view(), all);
  add_account_metrics(scheduler.usage(), all);
  add_service_metrics(daemon, scheduler.view(), all);
  all.push_back({"allot_warnings", "Warnings that the queue shows.",
                 static_cast<double>(daemon.warnings.size())});

  std::string page;
  std::string_view last;
  for (const metric& next : all) {
    if (std::exchange(last, next.name) != next.name) {
      page += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", next.name, next.help,
                          next.name.ends_with("_total") ? "counter" : "gauge");
    }
    std::string labels;
    for (const auto& [name, value] : next.labels) {
      labels += fmt::format("{}{}={}", labels.empty() ? "{" : ",", name, label_value(value));
    }
    page += fmt::format("{}{}{} {}\n", next.name, labels, labels.empty() ? "" : "}", next.value);
  }
  return page;
}

}  // namespace allot::runtime
