#include "hosts/node/node_host.hpp"

#include "daemon/event_log.hpp"
#include "hosts/node/job_details.hpp"
#include "hosts/node/lost_records.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {

node_host::node_host(daemon_base& base, topology& machine, const containment& fences)
    : node_{base, machine, fences, open_scheduler(base.config.setup.policy, base.config.setup),
            [this] { wake(); }} {}

void node_host::recover() {
  mend_lost_records(node_);
  jobs_.load();
  runs_.recover();
  jobs_.queue_all();
  node_.logs.prune();
  wake();
}

void node_host::wind_down() {
  winding_down_ = true;
  jobs_.events().let_commands_finish();
}

/// Events that come together are all delivered before the scheduler decides.
void node_host::wake() {
  if (!std::exchange(awake_, true)) node_.base.loop.post([this] { decide(); });
}

void node_host::decide() {
  awake_ = false;
  try {
    node_.store.catch_up();
  } catch (const storage_error& failure) {
    runs_.back_off(failure.what());
  }
  gpus_.update_scheduler();
  if (winding_down_) return;
  replicas_.review();
  // No job should lose its GPUs to one that cannot start.
  if (!runs_.trouble().empty() || gpus_.all_in_doubt()) return attached_.explain_waits(*this);

  const std::span<const decision> made = scheduler().decide(wall_time());
  for (const decision& next : std::vector<decision>{made.begin(), made.end()}) carry_out(next);
  attached_.explain_waits(*this);
  alarm_ = node_.base.loop.at(scheduler().next_wakeup(), [this] { wake(); });
}

void node_host::carry_out(const decision& next) {
  switch (next.what) {
    case action::start:
      return gpus_.before_start([this, reserved = runs_.accept(next)] {
        const std::shared_ptr<live_run> run = reserved.lock();
        if (run) gpus_.are_clear(run->gpus) ? runs_.launch(*run) : runs_.abandon(*run);
      });
    case action::fund: runs_.fund(next); break;
    case action::preempt: runs_.give_notice(next); break;
  }
  attached_.hear(next);
}

void node_host::handle(request& asked) {
  const std::string command = asked.body.text("command");
  if (command == "submit") return requests_.submit(asked);
  if (command == "run") return attached_.attach(asked);
  if (command == "wait") return requests_.wait(asked);
  if (command == "rerun") return requests_.rerun(asked);
  if (command == "cancel") return changes_.cancel(asked);
  if (command == "update") return changes_.update(asked);
  if (command == "hold") return changes_.hold(asked);
  if (command == "release") return changes_.release(asked);
  if (command == "show") return show_job(node_, requests_, asked);
  if (command == "history") return show_history(node_, jobs_, asked);
  if (command == "signal") return requests_.signal(asked);
  if (command == "logs") {
    return id_of(asked.body.text("id")) ? requests_.send_log(asked) : replicas_.send_log(asked);
  }
  if (command != "drain" && command != "restore") {
    throw input_error{"this daemon has no command " + in_quotes(command)};
  }
  const std::vector<std::size_t> chosen = gpus_called(asked.body.list("gpu"), node_.machine);
  command == "drain" ? gpus_.drain(chosen, asked.from->who().name) : gpus_.restore(chosen);
  log_event(asked.from->who().name + (command == "drain" ? " drained" : " restored") + " GPU " +
            detail::fold_numbers(chosen, ','));
  asked.from->finish();
}

void node_host::check(const serve_config& next) const {
  const auto require_same = [&](const std::string& key, auto serve_options::*value) {
    if (next.options.*value == node_.base.config.options.*value) return;
    throw input_error{next.file, 0,
                      "a change of " + key + " needs a restart of the daemon; jobs go on"};
  };
  require_same("gpus", &serve_options::gpus);
  require_same("isolate", &serve_options::isolate);
  require_same("cpus", &serve_options::cpus);
  require_same("memory_gib", &serve_options::memory_gib);
}

void node_host::reloaded() {
  replicas_.reloaded();
  jobs_.queue_all();
  node_.logs.prune();
}

std::vector<job_entry> node_host::jobs(bool ended) {
  std::vector<job_entry> all = jobs_.entries(ended);
  for (const job_entry& replica : replicas_.entries()) all.push_back(replica);
  return all;
}

std::vector<std::string> node_host::warnings() const {
  std::vector<std::string> all = gpus_.warnings();
  for (const std::string& more : replicas_.warnings()) all.push_back(more);
  if (!runs_.trouble().empty()) all.push_back(runs_.trouble());
  return all;
}

std::vector<metric> node_host::metrics() const {
  std::vector<metric> all;
  for (const auto& [state, count] : jobs_.ends()) {
    all.push_back({"allot_jobs_ended_total",
                   "Jobs that have ended since the daemon started.",
                   static_cast<double>(count),
                   {{"state", state}}});
  }
  return all;
}

}  // namespace allot::runtime
