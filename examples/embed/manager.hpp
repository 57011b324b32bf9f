#pragma once

#include <allot/presets/fair_share.hpp>
#include <iostream>
#include <map>

/// The host's own clock counts whole minutes.
using minute = std::chrono::minutes;

/// The host's own record of a job.
struct workflow {
  allot::job_id number = 0;
  std::string name{};
  std::string team{};
  int gpus = 1;
  minute safe_for{60};
};

/// The part of it that travels with the job, and is saved with it.
struct label {
  std::string name{};

  void persist(auto& archive) { archive(name); }
};

/// What the manager asks of the machines' agents.
struct agents {
  struct task {
    allot::run_id run{};
    bool saving = false;
  };

  /// By name. Agents outlive a restart of the manager.
  std::map<std::string, task> tasks{};
};

inline auto make_our_scheduler() {
  using namespace allot::literals;
  const allot::cluster machines{{{.gpus = 8, .model = "H100", .name = "gpu-a"},
                                 {.gpus = 8, .model = "H100", .name = "gpu-b"}}};
  return allot::make_scheduler<label>(
      machines, allot::budgets{{"language", 60_percent}, {"vision", 40_percent}},
      allot::fair_share{}, allot::time_slice{}, allot::contiguous{});
}

/// A cluster manager that leaves its decisions to allot.
class manager {
 public:
  explicit manager(agents& fleet) : fleet_{fleet} {}

  void submit(minute now, const workflow& wanted) {
    report(now, "submit " + wanted.name, scheduler_.submit(now, request_for(wanted)));
  }

  /// For work that an agent was running before allot came.
  void found_running(minute now, const workflow& found, const allot::block& gpus, minute since) {
    const allot::job_past past{
        .since = since, .attempts = 1, .run = allot::found_run{gpus, since, since}};
    report(now, "adopt " + found.name, scheduler_.adopt(now, request_for(found), past));
    fleet_.tasks[found.name] = {{found.number, 1}};
  }

  /// Agents report at least once, so the same exit may come again.
  void exited(minute now, const std::string& name) {
    const agents::task& task = fleet_.tasks.at(name);
    const auto how = task.saving ? allot::outcome::preempted : allot::outcome::completed;
    report(now, name + (task.saving ? " has saved" : " is done"),
           scheduler_.released(now, task.run, how));
  }

  void node_joined(minute now, const std::string& name) {
    report(now, "add " + name,
           scheduler_.add_node(now, {.gpus = 8, .model = "H100", .name = name}));
  }

  /// A node goes once it is empty.
  void retire(minute now, allot::node_id node) {
    report(now, "drain " + scheduler_.view().cluster()[node].name, scheduler_.drain(now, node));
  }

  void remove(minute now, allot::node_id node) {
    report(now, "remove " + scheduler_.view().cluster()[node].name,
           scheduler_.remove_node(now, node));
  }

  /// Carries out every decision that is due before `time`. Nothing polls: a real host would sleep
  /// until `next_wakeup`, or until an event comes.
  void run_until(minute time) {
    for (allot::instant now = scheduler_.next_wakeup(); now < time;
         now = scheduler_.next_wakeup()) {
      for (const allot::decision& next : scheduler_.decide(now)) obey(now, next);
    }
  }

  [[nodiscard]] std::string why(allot::job_id number) const {
    return scheduler_.explain(number).value().summary;
  }

  [[nodiscard]] std::string save() const { return scheduler_.snapshot(); }

  void resume(minute now, std::string_view saved) {
    report(now, "load the snapshot", scheduler_.load(saved));
  }

 private:
  static allot::job<label> request_for(const workflow& wanted) {
    return {.id = wanted.number,
            .account = wanted.team,
            .gpus = wanted.gpus,
            .min_runtime = wanted.safe_for,
            .data = {wanted.name}};
  }

  static void report(allot::instant now, const std::string& event, const allot::status& answer) {
    std::cout << allot::to_string(now) << ": " << event
              << (answer ? "" : ", ignored: " + answer.message) << '\n';
  }

  void obey(allot::instant now, const allot::decision& next) {
    if (next.what == allot::action::fund) return;
    const auto view = scheduler_.view();
    const std::string& name = view.data(*view.find(next.run.job)).name;
    const bool stops = next.what == allot::action::preempt;
    fleet_.tasks[name] = {next.run, stops};
    std::cout << allot::to_string(now) << ": -> " << (stops ? "stop " : "start ") << name << " on";
    for (const allot::slice& part : next.gpus) std::cout << ' ' << view.cluster()[part.node].name;
    std::cout << (stops ? " for " + std::string{to_string(next.why)} : "") << '\n';
  }

  agents& fleet_;
  decltype(make_our_scheduler()) scheduler_ = make_our_scheduler();
};
