#include "hosts/node/replica_manager.hpp"

#include <fmt/core.h>

#include "daemon/access.hpp"
#include "daemon/replica_requests.hpp"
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

constexpr const char* replica_machine = "127.0.0.1";

}  // namespace

replica_sight replica_manager::replica::sight() const {
  return {.service = run->row.service,
          .number = run->row.attempt,
          .port = run->row.port,
          .machine = replica_machine,
          .warm_at = warm_at,
          .health = health,
          .is_leaving = is_leaving()};
}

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
  roster_.launching(row.service, row.attempt, row.port);
  return {.order = {.what = what, .delay = restart_delay(row.service)}};
}

std::optional<run_id> replica_manager::adopt(live_run& run, const found_run& found) {
  if (const std::optional<std::size_t> which = config_.find_service(run.row.service)) {
    const run_id name{first_service_id + *which, run.row.attempt};
    if (node_.scheduler->adopt_replica(wall_time(), name, found)) return name;
  }
  tell("the replica " + replica_label(run.row.service, run.row.attempt) +
       " does not fit the config any more, so it stops");
  return std::nullopt;
}

void replica_manager::began(live_run& run) {
  if (const std::optional<std::size_t> which = config_.find_service(run.row.service)) {
    const duration warmup = config_.setup.options.realtime.services[*which].warmup;
    replica& one = replicas_[run.row.id];
    one = {&run, run.row.started + restart_delay(run.row.service) + warmup};
    one.check = node_.base.loop.after({}, [this, &one] { check_health(one); });
  }
  if (!run.name) give_notice(run, to_string(cause::service), wall_time() + node_.grace());
  node_.wake();
}

void replica_manager::give_notice(live_run& run, std::string_view why, instant until) {
  const auto found = replicas_.find(run.row.id);
  if (found == replicas_.end() || run.has_notice) return run_owner::give_notice(run, why, until);
  replica& one = found->second;
  if (one.notice.empty()) one.notice = why;
  one.deadline = std::min(one.deadline, until);
  if (!try_notice(one)) node_.wake();
}

/// The wait for the balancer comes out of the grace, since others count on the deadline.
bool replica_manager::try_notice(replica& one) {
  const instant now = wall_time();
  if (!roster_.take_off(now, one.sight(), one.deadline - now)) return false;
  one.run->give_notice(one.notice, one.deadline - now);
  return true;
}

void replica_manager::review() {
  const instant now = wall_time();
  std::vector<replica_sight> live;
  for (auto& [id, one] : replicas_) {
    if (!one.is_leaving() && roster_.is_cancelled(one.run->row.port)) {
      give_notice(*one.run, to_string(cause::cancelled), now + node_.grace());
    } else if (one.is_leaving() && !one.run->has_notice) {
      try_notice(one);
    }
    live.push_back(one.sight());
  }
  next_review_ = node_.base.loop.at(roster_.review(now, *node_.scheduler, live), node_.wake);
}

/// An outdated replica says nothing about the command that is failing.
void replica_manager::count_as_sound(const replica& one) {
  if (!roster_.is_outdated(one.run->row.port)) failures_.erase(one.run->row.service);
}

void replica_manager::check_health(replica& one) {
  const stored_run& row = one.run->row;
  const std::string& path = roster_.health_path(row.service, row.port);
  if (one.is_leaving()) return;
  if (path.empty()) {
    one.check = node_.base.loop.at(one.warm_at + sound_life, [this, &one] { count_as_sound(one); });
    return;
  }
  one.check = probe_health(node_.base.loop, replica_machine, row.port, path, health_patience,
                           [this, &one](bool healthy) { judge(one, healthy); });
}

void replica_manager::judge(replica& one, bool healthy) {
  const instant now = wall_time();
  if (!one.health.was_checked() || one.health.is_well() != healthy) node_.wake();
  one.health.note(now, healthy, one.warm_at);
  if (healthy && now > one.warm_at + sound_life) count_as_sound(one);
  if (one.health.has_failed() && !one.is_leaving()) {
    return give_notice(*one.run, unhealthy_notice, now + std::min(unhealthy_grace, node_.grace()));
  }
  one.check = node_.base.loop.at(one.health.next_check(), [this, &one] { check_health(one); });
}

void replica_manager::reloaded() {
  for (auto& [id, one] : replicas_) check_health(one);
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
  failed = {failed.count + 1,
            "the replica " + replica_label(run.row.service, run.row.attempt) + " " + what};
  tell(failed.last);
  return outcome::lost;
}

job_entry replica_manager::entry_of(const stored_run& row) const {
  const std::string& user = program_of(row).user;
  return {.id = first_service_id + config_.find_service(row.service).value(),
          .attempt = row.attempt,
          .name = row.service,
          .user = user.empty() ? own_identity().name : user,
          .account = row.account.empty() ? "-" : row.account,
          .gpus = row.width};
}

std::vector<job_entry> replica_manager::entries() const {
  std::vector<job_entry> all;
  for (const auto& [id, one] : replicas_) {
    if (!one.run->name) continue;
    roster_.describe(wall_time(), one.sight(), all.emplace_back(entry_of(one.run->row)));
  }
  return all;
}

std::optional<job_entry> replica_manager::ended_entry(const std::string& service,
                                                      std::optional<std::int64_t> number) const {
  const std::optional<stored_run> row = node_.store.replica(service, number);
  if (!row) return std::nullopt;
  job_entry entry = entry_of(*row);
  entry.state = "ended";
  entry.note = row->note == notice_reason(cause::service)
                   ? "it was replaced, or not needed, or another service took its GPUs"
                   : row->note;
  entry.ended = row->ended.value_or(wall_time());
  return entry;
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
  const std::optional<replica_name> name = read_replica_name(config_, label);
  const std::optional<stored_run> row =
      name ? node_.store.replica(name->service, name->number) : std::nullopt;
  if (!row) throw input_error{"there is no job or replica " + in_quotes(label)};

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
