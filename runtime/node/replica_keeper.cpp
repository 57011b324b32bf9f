#include "node/replica_keeper.hpp"

#include <fmt/core.h>

#include "control/access.hpp"
#include "control/http.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "node/run_environment.hpp"

namespace allot::runtime {
namespace {

constexpr duration check_while_loading = std::chrono::milliseconds{250};
constexpr duration check_while_serving = std::chrono::seconds{2};
constexpr duration health_patience = std::chrono::seconds{10};
constexpr int allowed_misses = 3;
/// Beyond its warm-up, before a replica that has never answered is replaced.
constexpr duration loading_allowance = std::chrono::minutes{10};
/// One that does not answer has no requests to finish.
constexpr duration unhealthy_grace = std::chrono::seconds{10};
/// One that lasted this long beyond its warm-up was sound, whatever ended it.
constexpr duration sound_life = std::chrono::minutes{1};
constexpr duration longest_restart_delay = std::chrono::minutes{1};

void fill_in_port(std::vector<std::string>& words, int port) {
  constexpr std::string_view blank = "{port}";
  for (std::string& word : words) {
    for (std::size_t at = 0; (at = word.find(blank, at)) != std::string::npos;) {
      word.replace(at, blank.size(), std::to_string(port));
    }
  }
}

std::string replica_label(const stored_run& row) {
  return fmt::format("{}.{}", row.service, row.attempt);
}

}  // namespace

void replica_keeper::check(const serve_config& config) {
  for (const service_program& program : config.options.services) {
    if (program.command.empty()) {
      throw input_error{config.file, 0,
                        "the service " + in_quotes(program.name) +
                            R"( needs a command, such as ["./serve", "--port", "{port}"])"};
    }
    static_cast<void>(user_of(program));
  }
}

std::optional<std::size_t> replica_keeper::place_of(const std::string& service) const {
  const std::vector<service_program>& programs = parts_.base.config.options.services;
  for (std::size_t which = 0; which < programs.size(); ++which) {
    if (programs[which].name == service) return which;
  }
  return std::nullopt;
}

duration replica_keeper::restart_delay(const std::string& service) const {
  const auto found = failures_.find(service);
  if (found == failures_.end()) return {};
  return std::min(duration{250 << std::min(found->second.count - 1, 10)}, longest_restart_delay);
}

run_plan replica_keeper::plan(run_id name, stored_run& row) {
  const serve_config& config = parts_.base.config;
  service_program program = config.options.services.at(name.job - first_service_id);
  row.service = program.name;
  row.attempt = name.attempt;
  fill_in_port(program.command, row.port);
  fill_in_port(program.env, row.port);
  const identity user = user_of(program);
  launch what{program.command, environment_of(program, user), config.folder(), user};
  forget_outer_job(what.environment);
  return {.order = {.what = what, .delay = restart_delay(program.name)}};
}

std::optional<run_id> replica_keeper::adopt(live_run& run, const found_run& found) {
  if (const std::optional<std::size_t> which = place_of(run.row.service)) {
    const run_id name{first_service_id + *which, run.row.attempt};
    if (parts_.scheduler->adopt_replica(wall_time(), name, found)) return name;
  }
  tell("the replica " + replica_label(run.row) + " does not fit the config any more, so it stops");
  run.give_notice(to_string(cause::service), parts_.base.config.setup.options.time_slice.grace);
  return std::nullopt;
}

void replica_keeper::began(live_run& run) {
  if (!run.name) return;
  const service& options =
      parts_.base.config.setup.options.realtime.services.at(run.name->job - first_service_id);
  replica& one = replicas_[run.row.id];
  one = {&run, run.row.started + restart_delay(run.row.service) + options.warmup};
  one.check = parts_.base.loop.after({}, [this, &one] { check_health(one); });
}

void replica_keeper::check_health(replica& one) {
  const stored_run& row = one.run->row;
  const std::string& path =
      parts_.base.config.options.services[place_of(row.service).value()].health;
  if (one.run->has_notice) return;
  if (path.empty()) {
    one.check = parts_.base.loop.at(one.warm_at + sound_life,
                                    [this, service = row.service] { failures_.erase(service); });
    return;
  }
  one.check = probe_health(parts_.base.loop, row.port, path, health_patience,
                           [this, &one](bool healthy) { judge(one, healthy); });
}

void replica_keeper::judge(replica& one, bool healthy) {
  const instant now = wall_time();
  const bool excused = !one.has_answered && now < one.warm_at + loading_allowance;
  one.has_answered = one.has_answered || healthy;
  one.misses = healthy || excused ? 0 : one.misses + 1;
  if (healthy && now > one.warm_at + sound_life) failures_.erase(one.run->row.service);
  if (one.misses >= allowed_misses && !one.run->has_notice) {
    return one.run->give_notice(
        unhealthy_notice,
        std::min(unhealthy_grace, parts_.base.config.setup.options.time_slice.grace));
  }
  one.check = parts_.base.loop.after(one.has_answered ? check_while_serving : check_while_loading,
                                     [this, &one] { check_health(one); });
}

outcome replica_keeper::ended(const live_run& run, const run_report& report) {
  if (const auto gone = replicas_.extract(run.row.id)) {
    for (const std::shared_ptr<client>& reader : gone.mapped().readers) reader->finish();
  }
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

std::string replica_keeper::state_of(const replica& one) const {
  if (one.run->has_notice) return "leaving";
  const std::size_t which = place_of(one.run->row.service).value();
  const bool checked = !parts_.base.config.options.services[which].health.empty();
  return (checked ? one.has_answered : wall_time() >= one.warm_at) ? "serving" : "warming";
}

std::vector<job_entry> replica_keeper::entries() const {
  std::vector<job_entry> all;
  for (const auto& [id, one] : replicas_) {
    const stored_run& row = one.run->row;
    const std::size_t which = place_of(row.service).value();
    const std::string& user = parts_.base.config.options.services[which].user;
    all.push_back({.id = first_service_id + which,
                   .attempt = row.attempt,
                   .name = row.service,
                   .user = user.empty() ? own_identity().name : user,
                   .account = row.account.empty() ? "-" : row.account,
                   .gpus = row.width,
                   .state = state_of(one),
                   .note = one.misses > 0 ? "it missed its last health check" : "",
                   .port = row.port});
  }
  return all;
}

std::vector<std::string> replica_keeper::warnings() const {
  std::vector<std::string> all;
  for (const auto& failed : failures_) {
    const auto replaces = [&](const auto& one) {
      return one.second.run->row.service == failed.first;
    };
    if (std::any_of(replicas_.begin(), replicas_.end(), replaces))
      all.push_back(failed.second.last);
  }
  return all;
}

void replica_keeper::send_log(const request& asked) {
  const std::string label = asked.body.text("id");
  const std::size_t dot = place_of(label) ? std::string::npos : label.rfind('.');
  const std::string service = label.substr(0, dot);
  const std::optional<std::size_t> which = place_of(service);
  std::optional<std::int64_t> number;
  if (dot != std::string::npos) number = whole_number(label.substr(dot + 1)).value_or(-1);
  const std::optional<stored_run> row = parts_.store.replica(service, number);
  if (!which || !row) throw input_error{"there is no job or replica " + in_quotes(label)};

  const serve_options& options = parts_.base.config.options;
  const identity& who = asked.from->who();
  if (!is_admin(who, options) && who.name != options.services[*which].user) {
    throw std::runtime_error{"only its user and administrators may read a service's logs"};
  }
  asked.from->send({}, log_folder::open_to_read(parts_.logs.path_of(*row)));
  const auto live = replicas_.find(row->id);
  if (live == replicas_.end() || !asked.body.has("follow")) return asked.from->finish();
  std::erase_if(live->second.readers, [](const auto& reader) { return !reader->connected(); });
  live->second.readers.push_back(asked.from);
}

}  // namespace allot::runtime
