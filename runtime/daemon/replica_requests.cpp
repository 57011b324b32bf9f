#include "daemon/replica_requests.hpp"

#include <fmt/core.h>

#include "daemon/access.hpp"
#include "daemon/event_log.hpp"
#include "daemon/replica_roster.hpp"
#include "formats/why.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::string replica_doing(const daemon_view& daemon, const job_entry& replica) {
  if (replica.ended) return "has ended";
  const int port = replica.port.value_or(0);
  if (replica.state == "serving") return fmt::format("serves on port {}", port);
  if (replica.state == "leaving") return "is leaving";
  const std::string& health = daemon.served.roster().health_path(replica.name, port);
  if (health.empty()) return fmt::format("will serve on port {} after its warmup", port);
  return fmt::format("will serve once it answers {} on port {}", health, port);
}

}  // namespace

std::optional<replica_name> read_replica_name(const serve_config& config,
                                              const std::string& label) {
  if (config.find_service(label)) return replica_name{label};
  const std::size_t dot = label.rfind('.');
  if (dot == std::string::npos) return std::nullopt;
  replica_name name{label.substr(0, dot), whole_number(label.substr(dot + 1))};
  if (!name.number || !config.find_service(name.service)) return std::nullopt;
  return name;
}

std::optional<job_entry> find_replica(host& served, const serve_config& config,
                                      const std::string& label) {
  const std::optional<replica_name> name = read_replica_name(config, label);
  if (!name) return std::nullopt;
  std::optional<job_entry> found;
  for (const job_entry& next : served.jobs(false)) {
    if (next.id < first_service_id || next.name != name->service) continue;
    if (name->number ? next.attempt == *name->number : !found || next.attempt > found->attempt)
      found = next;
  }
  return found ? found : served.ended_replica(name->service, name->number);
}

std::string why_replica(const daemon_view& daemon, const job_entry& replica, bool as_json) {
  why_report report{.job = replica_label(replica.name, replica.attempt),
                    .at = wall_time(),
                    .state = replica.state,
                    .account = replica.account};
  report.clock = clock_time;
  report.details.gpus = replica.gpus;
  const int demand = daemon.demand.at(daemon.config.find_service(replica.name).value());
  report.details.summary =
      fmt::format("This replica {}{}{}. The service {} has a demand of {} GPU{}.",
                  replica_doing(daemon, replica), replica.note.empty() ? "" : "; ", replica.note,
                  in_quotes(replica.name), demand, demand == 1 ? "" : "s");
  return as_json ? why_json(report) : why_text(report);
}

void cancel_replicas(host& served, const serve_config& config, const request& asked) {
  const identity& who = asked.from->who();
  std::vector<job_entry> chosen;
  for (const std::string& label : asked.body.list("replica")) {
    const std::optional<job_entry> replica = find_replica(served, config, label);
    if (!replica) throw input_error{"there is no replica " + in_quotes(label)};
    if (replica->user != who.name && !is_admin(who, config.options)) {
      throw std::runtime_error{"only its user and administrators may cancel " + in_quotes(label) +
                               "; nothing is changed"};
    }
    chosen.push_back(*replica);
  }
  for (const job_entry& replica : chosen) {
    const std::string label = replica_label(replica.name, replica.attempt);
    if (replica.ended) {
      asked.from->say(label + " has ended already");
      continue;
    }
    served.roster().cancel(replica.port.value(), who.name);
    log_event(who.name + " cancelled the replica " + label);
    served.wake();
    const auto serves = [&](const job_entry& other) {
      return other.id == replica.id && other.state == "serving";
    };
    if (serves(replica) && std::ranges::none_of(served.jobs(false), serves))
      asked.from->say("no other replica of " + in_quotes(replica.name) + " serves for now");
  }
  asked.from->finish();
}

}  // namespace allot::runtime
