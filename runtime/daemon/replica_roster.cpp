#include "daemon/replica_roster.hpp"

#include <fmt/core.h>

#include "daemon/event_log.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// With no health check, only time shows that a command does not fail at once.
constexpr duration unchecked_trial = std::chrono::seconds{2};

std::string user_name(const service_program& program) {
  static const std::string own = own_identity().name;
  return program.user.empty() ? own : program.user;
}

/// A replica is outdated when this has changed. It is stored, so its form must stay.
std::string launch_terms(const service_program& program) {
  return message{}
      .add("command", program.command)
      .add("env", program.env)
      .add("user", user_name(program))
      .bytes();
}

std::string address_of(const replica_sight& replica) {
  const bool is_ipv6 = replica.machine.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + replica.machine + "]" : replica.machine,
                     replica.port);
}

}  // namespace

std::string replica_label(const std::string& service, std::uint32_t number) {
  return fmt::format("{}.{}", service, number);
}

replica_roster::replica_roster(const serve_config& config, database& store)
    : config_{config}, store_{store} {
  store_.migrate("replicas",
                 {"CREATE TABLE replicas (port INTEGER PRIMARY KEY, service TEXT, number INTEGER,"
                  " program TEXT, user TEXT, health TEXT, reached INTEGER, is_rolling INTEGER,"
                  " cancelled_by TEXT)"});
  store_.run("SELECT * FROM replicas", {}, [this](const sql_row& row) {
    if (!config_.find_service(row.text("service"))) return;
    records_[row.number<int>("port")] = {.service = row.text("service"),
                                         .number = row.number<std::uint32_t>("number"),
                                         .program = row.text("program"),
                                         .user = row.text("user"),
                                         .health = row.text("health"),
                                         .reached = static_cast<progress>(row.number("reached")),
                                         .is_rolling = row.number("is_rolling") != 0,
                                         .cancelled_by = row.text("cancelled_by")};
  });
}

void replica_roster::save() {
  store_.transaction([this] {
    store_.run("DELETE FROM replicas");
    for (const auto& [port, one] : records_) {
      store_.run("INSERT INTO replicas VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 {port, one.service, one.number, one.program, one.user, one.health,
                  static_cast<int>(one.reached), one.is_rolling, one.cancelled_by});
    }
  });
  is_unsaved_ = false;
}

/// Services go on while the disk is full.
void replica_roster::try_to_save() {
  try {
    save();
  } catch (const storage_error&) {
    is_unsaved_ = true;
  }
}

const service_program& replica_roster::program_of(const std::string& service) const {
  return config_.options.services[config_.find_service(service).value()];
}

bool replica_roster::has_balancer(const std::string& service) const {
  return !program_of(service).balancer_command.empty();
}

replica_roster::record replica_roster::current(const std::string& service,
                                               std::uint32_t number) const {
  const service_program& program = program_of(service);
  return {.service = service,
          .number = number,
          .program = launch_terms(program),
          .user = user_name(program),
          .health = program.health};
}

void replica_roster::launching(const std::string& service, std::uint32_t number, int port) {
  (records_[port] = current(service, number)).listed = listing::off;
  try_to_save();
}

/// An older allot kept no records, so its replicas are taken to be as the config says.
replica_roster::record& replica_roster::record_of(const replica_sight& replica) {
  record& one = records_[replica.port];
  if (one.service != replica.service || one.number != replica.number) {
    (one = current(replica.service, replica.number)).is_unknown = true;
    is_unsaved_ = true;
  }
  one.address = address_of(replica);
  return one;
}

bool replica_roster::is_outdated(int port) const {
  const auto found = records_.find(port);
  return found != records_.end() &&
         found->second.program != launch_terms(program_of(found->second.service));
}

const std::string& replica_roster::health_path(const std::string& service, int port) const {
  if (is_outdated(port)) return records_.at(port).health;
  return program_of(service).health;
}

instant replica_roster::review(instant now, any_scheduler& scheduler,
                               const std::vector<replica_sight>& live) {
  instant next = never;
  for (const replica_sight& replica : live) {
    record& one = record_of(replica);
    next = std::min(next, follow(now, replica, one));
    report(now, scheduler, replica.port, one);
  }
  const auto has_gone = [&](const std::pair<const int, record>& entry) {
    if (std::ranges::count(live, entry.first, &replica_sight::port) > 0) return false;
    // One that has yet to start is known only to the scheduler.
    const run_id id = id_of(entry.second);
    bool is_to_start = false;
    if (entry.second.address.empty())
      scheduler.view().each_run([&](const run_record& run) { is_to_start |= run.id == id; });
    return !is_to_start;
  };
  if (std::erase_if(records_, has_gone) > 0 || is_unsaved_) try_to_save();
  has_reviewed_ = true;
  on_change();
  return next;
}

/// Returns when time alone changes something.
instant replica_roster::follow(instant now, const replica_sight& replica, record& one) {
  const std::string health = health_path(one.service, replica.port);
  const bool is_checked = !health.empty();
  const bool awaits_check = is_checked && !replica.health.was_checked();
  const progress before = one.reached;
  one.is_unknown = one.is_unknown && awaits_check;
  one.is_leaving = one.is_leaving || replica.is_leaving || !one.cancelled_by.empty();
  // After a restart, one that served is trusted until its first check.
  one.answers = (before != progress::loading && (!is_checked || awaits_check)) ||
                (is_checked ? replica.health.is_well() : now >= replica.warm_at);
  if (one.answers && before == progress::loading) one.reached = progress::serves;
  const instant tried_at = is_checked ? instant{} : replica.warm_at + unchecked_trial;
  if (one.answers && now >= tried_at && (one.listed == listing::on || !has_balancer(one.service)))
    one.reached = progress::ready;
  is_unsaved_ = is_unsaved_ || one.reached != before || one.health != health;
  one.health = health;

  instant next = never;
  for (const instant time : {replica.warm_at, tried_at, one.notice_by}) {
    if (time > now) next = std::min(next, time);
  }
  return next;
}

run_id replica_roster::id_of(const record& one) const {
  return {first_service_id + config_.find_service(one.service).value(), one.number};
}

void replica_roster::report(instant now, any_scheduler& scheduler, int port, record& one) {
  if (one.is_leaving) return;
  const run_id id = id_of(one);
  const bool is_ready = one.reached == progress::ready;
  // One that has missed a check is the first to go when demand falls.
  const bool serves = is_ready && (one.answers || is_outdated(port));
  if (serves != one.told_ready && scheduler.set_ready(now, id, serves)) one.told_ready = serves;
  if (one.told_outdated || !is_outdated(port)) return;
  // The scheduler retires at once an outdated replica that is not ready, so that must be one with
  // no requests. A roll-out begins only while the balancer works, but goes on after a restart.
  const bool is_unused = one.reached == progress::loading && !one.is_unknown;
  const bool may_roll =
      one.is_rolling || one.listed != listing::perhaps || !has_balancer(one.service);
  if (!is_unused && !(is_ready && may_roll)) return;
  one.is_rolling = one.told_outdated = scheduler.set_outdated(now, id).ok();
  is_unsaved_ = true;
}

bool replica_roster::take_off(instant now, const replica_sight& replica, duration grace) {
  record& one = record_of(replica);
  one.notice_by = std::min(one.notice_by, now + grace / 2);
  if (!std::exchange(one.is_leaving, true)) on_change();
  if (!has_balancer(one.service) || one.listed == listing::off) return true;
  if (now < one.notice_by) return false;
  log_event(fmt::format("the replica {} gets notice, though {}",
                        replica_label(one.service, one.number),
                        one.listed == listing::draining ? "it still has requests"
                                                        : "it may be on its balancer's list"));
  one.listed = listing::off;
  return true;
}

void replica_roster::cancel(int port, const std::string& by) {
  if (!records_.contains(port)) throw std::runtime_error{"the daemon is starting; try again"};
  std::string& cancelled_by = records_[port].cancelled_by;
  if (!cancelled_by.empty()) return;
  cancelled_by = by;
  try {
    save();
    store_.flush();
  } catch (const storage_error&) {
    cancelled_by.clear();
    throw;
  }
}

bool replica_roster::is_cancelled(int port) const {
  const auto found = records_.find(port);
  return found != records_.end() && !found->second.cancelled_by.empty();
}

/// One that has missed a check stays only if no other answers, since all may just be busy.
bool replica_roster::belongs_on_list(const record& one) const {
  if (one.is_leaving || one.reached == progress::loading || one.address.empty()) return false;
  return one.answers || std::ranges::none_of(records_, [&](const auto& other) {
           return other.second.service == one.service && other.second.answers &&
                  !other.second.is_leaving;
         });
}

std::optional<std::vector<std::string>> replica_roster::list_of(const std::string& service) const {
  if (!has_reviewed_) return std::nullopt;
  std::vector<std::string> addresses;
  for (const auto& [port, one] : records_) {
    if (one.service != service) continue;
    if (one.is_unknown && !one.is_leaving) return std::nullopt;
    if (belongs_on_list(one)) addresses.push_back(one.address);
  }
  return addresses;
}

void replica_roster::list_sent(const std::string& service) {
  for (auto& [port, one] : records_) {
    if (one.service != service) continue;
    one.is_in_last_list = belongs_on_list(one);
    if (one.is_in_last_list && one.listed != listing::on) one.listed = listing::perhaps;
  }
}

bool replica_roster::list_taken(const std::string& service, const std::vector<std::string>& busy) {
  bool any_drains = false;
  for (auto& [port, one] : records_) {
    if (one.service != service) continue;
    const bool is_busy = std::ranges::count(busy, one.address) > 0;
    one.listed = one.is_in_last_list ? listing::on : is_busy ? listing::draining : listing::off;
    any_drains = any_drains || one.listed == listing::draining;
  }
  return any_drains;
}

void replica_roster::list_refused(const std::string& service) {
  for (auto& [port, one] : records_) {
    if (one.service == service && one.listed == listing::on) one.listed = listing::perhaps;
  }
}

void replica_roster::describe(instant now, const replica_sight& replica, job_entry& entry) const {
  const auto found = records_.find(replica.port);
  const record one =
      found != records_.end() ? found->second : current(replica.service, replica.number);
  const bool is_checked = !health_path(replica.service, replica.port).empty();
  const bool serves = one.reached != progress::loading ||
                      (is_checked ? replica.health.has_answered() : now >= replica.warm_at);
  const bool leaves = replica.is_leaving || one.is_leaving || !one.cancelled_by.empty();
  entry.state = leaves ? "leaving" : serves ? "serving" : "warming";
  entry.user = one.user;
  entry.port = replica.port;

  const auto add = [&entry](const std::string& clause) {
    entry.note += (entry.note.empty() ? "" : "; ") + clause;
  };
  if (!one.cancelled_by.empty()) add("it was cancelled by " + one.cancelled_by);
  if (is_outdated(replica.port)) add("it is outdated");
  if (replica.health.has_missed()) add("it missed its last health check");
  if (!has_balancer(one.service)) return;
  if (one.listed == listing::draining) {
    add("it is finishing its requests");
  } else if (leaves && one.listed != listing::off) {
    add("it is being taken off the balancer");
  } else if (!leaves && serves && one.listed != listing::on) {
    add(one.listed == listing::off ? "it is off the balancer"
                                   : "the balancer has yet to confirm it");
  }
}

/// Empty if none is under way.
std::string replica_roster::roll_out_words(const std::string& service) const {
  int outdated = 0;
  std::string wait;
  for (const auto& [port, one] : records_) {
    if (one.service != service) continue;
    const std::string label = replica_label(service, one.number);
    if (one.is_leaving) {
      if (wait.empty()) wait = label + " to leave";
    } else if (one.told_outdated || is_outdated(port)) {
      ++outdated;
      if (wait.empty() && !one.told_outdated && has_balancer(service)) wait = "its balancer";
    } else if (one.reached != progress::ready) {
      const bool is_unlisted = one.answers && has_balancer(service) && one.listed != listing::on;
      wait = is_unlisted ? "its balancer to take " + label : label + " to serve";
    }
  }
  if (outdated == 0) return "";
  if (wait.empty()) {
    const std::size_t which = config_.find_service(service).value();
    wait = fmt::format("GPUs for a new one{}; `allot cancel` on an old one frees its own",
                       config_.setup.options.realtime.services[which].max_swaps
                           ? " that its max_swaps allows"
                           : "");
  }
  return fmt::format("{} has {} old replica{} to replace, and waits for {}", in_quotes(service),
                     outdated, outdated == 1 ? "" : "s", wait);
}

std::vector<std::string> replica_roster::warnings() const {
  std::vector<std::string> all;
  for (const service_program& program : config_.options.services) {
    if (std::string words = roll_out_words(program.name); !words.empty())
      all.push_back(std::move(words));
  }
  return all;
}

}  // namespace allot::runtime
