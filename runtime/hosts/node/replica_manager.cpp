#include "hosts/node/replica_manager.hpp"

#include <fmt/core.h>

#include "daemon/access.hpp"
#include "hosts/node/run_environment.hpp"
#include "os/http.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// One that does not answer has no requests to finish.
constexpr duration unhealthy_grace = std::chrono::seconds{10};
/// One that lasted this long beyond its warm-up was sound, whatever ended it.
constexpr duration sound_life = std::chrono::minutes{1};
constexpr duration longest_restart_delay = std::chrono::minutes{1};

std::string replica_label(const stored_run& row) {
  return fmt::format("{}.{}", row.service, row.attempt);
}

}  // namespace

const service_program& replica_manager::program_of(const stored_run& row) const {
  return config_.options.services[config_.find_service(row.service).value()];
}

duration replica_manager::restart_delay(const std::string& service) const {
  const auto found = failures_.find(service);
  if (found == failures_.end()) return {};
  return std::min(duration{250 << std::min(found->second.count - 1, 10)}, longest_restart_delay);
}

run_plan replica_manager::plan(run_id name, stored_run& row) {
  const std::size_t which = name.job - first_service_id;
  row.service = config_.options.services.at(which).name;
  row.attempt = name.attempt;
  launch what = config_.replica_command(which, row.port);
  forget_outer_job(what.environment);
  return {.order = {.what = what, .delay = restart_delay(row.service)}};
}

std::optional<run_id> replica_manager::adopt(live_run& run, const found_run& found) {
  if (const std::optional<std::size_t> which = config_.find_service(run.row.service)) {
    const run_id name{first_service_id + *which, run.row.attempt};
    if (node_.scheduler->adopt_replica(wall_time(), name, found)) return name;
  }
  tell("the replica " + replica_label(run.row) + " does not fit the config any more, so it stops");
  run.give_notice(to_string(cause::service), node_.grace());
  return std::nullopt;
}

void replica_manager::began(live_run& run) {
  if (!run.name) return;
  const service& options =
      config_.setup.options.realtime.services.at(run.name->job - first_service_id);
  replica& one = replicas_[run.row.id];
  one = {&run, run.row.started + restart_delay(run.row.service) + options.warmup};
  one.check = node_.base.loop.after({}, [this, &one] { check_health(one); });
}

void replica_manager::check_health(replica& one) {
  const stored_run& row = one.run->row;
  const std::string& path = program_of(row).health;
  if (one.run->has_notice) return;
  if (path.empty()) {
    one.check = node_.base.loop.at(one.warm_at + sound_life,
                                   [this, service = row.service] { failures_.erase(service); });
    return;
  }
  one.check = probe_health(node_.base.loop, "127.0.0.1", row.port, path, health_patience,
                           [this, &one](bool healthy) { judge(one, healthy); });
}

void replica_manager::judge(replica& one, bool healthy) {
  const instant now = wall_time();
  one.health.note(now, healthy, one.warm_at);
  if (healthy && now > one.warm_at + sound_life) failures_.erase(one.run->row.service);
  if (one.health.has_failed() && !one.run->has_notice) {
    return one.run->give_notice(unhealthy_notice, std::min(unhealthy_grace, node_.grace()));
  }
  one.check = node_.base.loop.at(one.health.next_check(), [this, &one] { check_health(one); });
}

outcome replica_manager::ended(const live_run& run, const run_report& report) {
  if (const auto gone = replicas_.extract(run.row.id)) gone.mapped().readers.answer();
  if (!report.started) return outcome::never_started;
  if (report.why() != cause::none) return outcome::preempted;
  std::string what = fmt::format("exited with {}", report.exit_code);
  if (!report.trouble.empty()) what = "failed: " + report.trouble;
  if (report.notice == unhealthy_notice) what = "failed its health check";
  if (!report.ended) what = "was lost";
  failures& failed = failures_[run.row.service];
  failed = {failed.count + 1, "the replica " + replica_label(run.row) + " " + what};
  tell(failed.last);
  return outcome::lost;
}

std::string replica_manager::state_of(const replica& one) const {
  if (one.run->has_notice) return "leaving";
  const bool checked = !program_of(one.run->row).health.empty();
  return (checked ? one.health.has_answered() : wall_time() >= one.warm_at) ? "serving" : "warming";
}

std::vector<job_entry> replica_manager::entries() const {
  std::vector<job_entry> all;
  for (const auto& [id, one] : replicas_) {
    const stored_run& row = one.run->row;
    const std::string& user = program_of(row).user;
    all.push_back({.id = one.run->name.value().job,
                   .attempt = row.attempt,
                   .name = row.service,
                   .user = user.empty() ? own_identity().name : user,
                   .account = row.account.empty() ? "-" : row.account,
                   .gpus = row.width,
                   .state = state_of(one),
                   .note = one.health.has_missed() ? "it missed its last health check" : "",
                   .port = row.port});
  }
  return all;
}

std::vector<std::string> replica_manager::warnings() const {
  std::vector<std::string> all;
  for (const auto& failed : failures_) {
    const auto replaces = [&](const auto& one) {
      return one.second.run->row.service == failed.first;
    };
    if (std::ranges::any_of(replicas_, replaces)) all.push_back(failed.second.last);
  }
  return all;
}

void replica_manager::send_log(const request& asked) {
  const std::string label = asked.body.text("id");
  const std::size_t dot = config_.find_service(label) ? std::string::npos : label.rfind('.');
  const std::string service = label.substr(0, dot);
  std::optional<std::int64_t> number;
  if (dot != std::string::npos) number = whole_number(label.substr(dot + 1)).value_or(-1);
  const std::optional<stored_run> row = node_.store.replica(service, number);
  if (!config_.find_service(service) || !row)
    throw input_error{"there is no job or replica " + in_quotes(label)};

  const identity& who = asked.from->who();
  if (!is_admin(who, config_.options) && who.name != program_of(*row).user) {
    throw std::runtime_error{"only its user and administrators may read a service's logs"};
  }
  asked.from->send({}, log_folder::open_to_read(node_.logs.path_of(*row)));
  const auto live = replicas_.find(row->id);
  if (live == replicas_.end() || !asked.body.has("follow")) return asked.from->finish();
  live->second.readers.add(asked.from, [&peer = *asked.from] { peer.finish(); });
}

}  // namespace allot::runtime
