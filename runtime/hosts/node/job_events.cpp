#include "hosts/node/job_events.hpp"

#include <fmt/core.h>

#include <allot/core/gpu_list.hpp>

#include "daemon/event_log.hpp"
#include "hosts/node/run_order.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Enough to send a message, and well within the time that clients wait for a restart.
constexpr duration time_to_finish_commands = std::chrono::seconds{5};

std::string event_name(job_event what) {
  return what == job_event::start ? "start" : what == job_event::notice ? "notice" : "end";
}

std::string event_text(job_event what, const job_entry& job) {
  if (what == job_event::notice) return "has notice";
  if (what == job_event::end) return "ends as " + job.state;
  return fmt::format("starts on GPU {} for {}, attempt {}", job.where, job.account, job.attempt);
}

/// All are always set, so that none is left over from the environment that they go into.
std::vector<std::string> event_facts(job_event what, const job_entry& job,
                                     const std::string& reason) {
  const auto text = [](std::optional<int> number) { return number ? std::to_string(*number) : ""; };
  return {"ALLOT_EVENT=" + event_name(what),
          "ALLOT_JOB_ID=" + std::to_string(job.id),
          "ALLOT_JOB_NAME=" + job.name,
          "ALLOT_JOB_USER=" + job.user,
          "ALLOT_JOB_ACCOUNT=" + job.account,
          "ALLOT_JOB_STATE=" + job.state,
          "ALLOT_JOB_GPUS=" + std::to_string(job.gpus),
          "ALLOT_JOB_ON=" + job.where,
          "ALLOT_ATTEMPT=" + std::to_string(job.attempt),
          "ALLOT_ARRAY_INDEX=" + text(job.array_index),
          "ALLOT_EXIT_CODE=" + text(job.exit_code),
          "ALLOT_REASON=" + reason};
}

launch with_facts(launch what, const std::vector<std::string>& facts) {
  for (const std::string_view next : facts) {
    set_variable(what.environment, next.substr(0, next.find('=')), next.substr(next.find('=') + 1));
  }
  return what;
}

}  // namespace

std::string jobs_in_words(std::vector<job_id> ids) {
  std::ranges::sort(ids);
  return (ids.size() == 1 ? "job " : "jobs ") + detail::fold_numbers(ids, ',');
}

void job_events::announce(job_event what, const job_entry& job, const submission& terms,
                          const std::string& reason) {
  log_event(fmt::format("job {} ({}, {}) {}: {}", job.id, in_quotes(job.name), job.user,
                        event_text(what, job), reason));
  const bool for_site = !node_.base.config.options.on_event.empty();
  if (!for_site && terms.on_event.empty()) return;
  const std::vector<std::string> facts = event_facts(what, job, reason);
  if (for_site) run_for_site(event_name(what), job.id, facts);
  if (!terms.on_event.empty()) run_for_owner(event_name(what), job.id, facts, terms);
}

void job_events::let_commands_finish() {
  node_.base.loop.run_on(time_to_finish_commands, [this] {
    return site_.is_idle() &&
           std::ranges::all_of(owners_, [](const auto& owner) { return owner.second.is_idle(); });
  });
  site_.abandon();
  for (auto& [owner, commands] : owners_) commands.abandon();
}

void job_events::run_for_site(const std::string& event, job_id job,
                              const std::vector<std::string>& facts) {
  const serve_config& config = node_.base.config;
  const auto make = [command = config.options.on_event, folder = config.folder(), facts] {
    return with_facts({.command = command, .folder = folder}, facts);
  };
  const auto failed = [event, job](const std::string& how) {
    log_event(fmt::format("on_event failed at the {} of job {}: {}", event, job, how));
  };
  site_.add({job, make, config.options.on_event_timeout, failed});
}

void job_events::run_for_owner(const std::string& event, job_id job,
                               const std::vector<std::string>& facts, const submission& terms) {
  const auto make = [this, origin = terms.row.origin, script = terms.on_event, facts] {
    const message stored = node_.store.order_of(origin);
    if (stored.bytes().empty()) throw std::runtime_error{"its job is no longer kept"};
    run_order order = run_order::decode(stored);
    order.what.command = {"/bin/sh", "-c", fmt::format("umask {:o}; {}", order.umask, script)};
    // The GPUs may be another job's by now.
    set_variable(order.what.environment, "CUDA_VISIBLE_DEVICES", "");
    return with_facts(order.what, facts);
  };
  // What it printed is for its owner's eyes, and not for the daemon's log.
  const auto failed = [this, event, job, owner = terms.row.uid](const std::string& how) {
    if (!node_.store.job(job)) return;
    write_all(log_folder::open_to_append(node_.logs.path_of(job), owner).get(),
              fmt::format("allot: --on-event failed at the {}: {}\n", event, printable(how)));
  };
  owners_.try_emplace(terms.row.uid, node_.base.loop)
      .first->second.add({job, make, node_.base.config.options.on_event_timeout, failed});
}

}  // namespace allot::runtime
