#pragma once

#include <allot/presets/fair_share.hpp>

#include "site.hpp"

/// The part of a workflow that travels with its job, and is saved with it.
struct label {
  /// A new field raises the version.
  static constexpr allot::snapshot_section section{"label", 1};

  std::string id{};

  void persist(auto& archive) { archive(id); }
};

inline allot::node our_node(const std::string& name) {
  return {.gpus = 8, .model = "H100", .name = name, .cpus = 96};
}

inline auto make_our_scheduler() {
  using namespace allot::literals;
  return allot::make_scheduler<label>(
      allot::cluster{{our_node("gpu-a"), our_node("gpu-b")}},
      allot::budgets{{"language", 60_percent}, {"vision", 40_percent}}, allot::fair_share{},
      allot::time_slice{}, allot::contiguous{});
}

/// A cluster manager that leaves its decisions to allot. It saves before it answers an event and
/// before it sends an order, so a crash at any point loses neither.
class manager {
 public:
  manager(agents& fleet, saved_state& disk) : fleet_{fleet}, disk_{disk} {}

  /// Goes on from what was saved, and sends again the orders that may not have arrived.
  void recover(minute now) {
    const allot::status loaded = scheduler_.load(disk_.snapshot);
    if (!loaded) throw std::runtime_error{loaded.message};
    const auto view = scheduler_.view();
    view.each_job([&](const allot::job_record& job) { numbers_[view.data(job).id] = job.id; });
    send(now);
  }

  void submit(minute now, const workflow& wanted) {
    answer(now, "submit " + wanted.id, scheduler_.submit(now, request_for(wanted)));
  }

  void amend(minute now, const workflow& wanted) {
    answer(now, "amend " + wanted.id, scheduler_.amend(now, request_for(wanted)));
  }

  /// For work that an agent was running before allot came.
  void found_running(minute now, const workflow& found, const allot::block& gpus, minute since) {
    const allot::job_past past{
        .since = since, .attempts = 1, .run = allot::found_run{gpus, since, since}};
    answer(now, "adopt " + found.id, scheduler_.adopt(now, request_for(found), past));
    fleet_.tasks[found.id] = {.workflow = found.id, .run = {number_of(found.id), 1}};
  }

  /// An agent reports an exit with its last order, and at least once. A repeat names a run that is
  /// over, so it cannot end a later one.
  void exited(minute now, const order& task) {
    const std::string& id = task.workflow;
    const auto how = task.stops ? allot::outcome::preempted : allot::outcome::completed;
    answer(now, id + (task.stops ? " has saved" : " is done"),
           scheduler_.released(now, task.run, how));
    if (scheduler_.view().find(task.run.job) == nullptr) numbers_.erase(id);
  }

  void node_joined(minute now, const std::string& name) {
    answer(now, "add " + name, scheduler_.add_node(now, our_node(name)));
  }

  /// A node goes once it is empty.
  void retire(minute now, allot::node_id node) {
    answer(now, "drain " + scheduler_.view().cluster()[node].name, scheduler_.drain(now, node));
  }

  void remove(minute now, allot::node_id node) {
    answer(now, "remove " + scheduler_.view().cluster()[node].name,
           scheduler_.remove_node(now, node));
  }

  /// Carries out every decision that is due before `time`. Nothing polls: a real host would sleep
  /// until `next_wakeup`, or until an event comes.
  void run_until(minute time) {
    for (allot::instant now = scheduler_.next_wakeup(); now < time;
         now = scheduler_.next_wakeup()) {
      decide_and_save(now);
      send(now);
    }
  }

  /// The snapshot and the orders go in one write.
  void decide_and_save(allot::instant now) {
    std::vector<order> orders = disk_.orders;
    for (const allot::decision& next : scheduler_.decide(now)) {
      if (next.what != allot::action::fund) orders.push_back(order_for(next));
    }
    disk_ = {scheduler_.snapshot(), disk_.last_number, std::move(orders)};
  }

  [[nodiscard]] std::string why(const std::string& id) const {
    return scheduler_.explain(numbers_.at(id)).value().summary;
  }

 private:
  void send(allot::instant now) {
    for (const order& next : disk_.orders) fleet_.receive(now, next);
    disk_.orders.clear();
  }

  void answer(allot::instant now, const std::string& event, const allot::status& result) {
    if (result) disk_.snapshot = scheduler_.snapshot();
    std::cout << allot::to_string(now) << ": " << event
              << (result ? "" : ", ignored: " + result.message) << '\n';
  }

  /// allot's ids are numbers. None is used twice, so that a late event cannot hit another job.
  allot::job_id number_of(const std::string& id) {
    if (!numbers_.contains(id)) numbers_[id] = ++disk_.last_number;
    return numbers_[id];
  }

  allot::job<label> request_for(const workflow& wanted) {
    return {.id = number_of(wanted.id),
            .account = wanted.team,
            .gpus = wanted.gpus,
            .min_runtime = wanted.safe_for,
            .data = {wanted.id},
            .cpus = wanted.cpus};
  }

  [[nodiscard]] order order_for(const allot::decision& next) const {
    const auto view = scheduler_.view();
    const auto id_of = [&](allot::job_id job) { return view.data(*view.find(job)).id; };
    order made{next.sequence, id_of(next.run.job), next.run, next.what == allot::action::preempt,
               " on"};
    for (const allot::slice& part : next.gpus) made.details += " " + view.cluster()[part.node].name;
    if (made.stops)
      made.details +=
          " for " + (next.for_job ? id_of(*next.for_job) : std::string{to_string(next.why)});
    return made;
  }

  agents& fleet_;
  saved_state& disk_;
  std::map<std::string, allot::job_id> numbers_;
  decltype(make_our_scheduler()) scheduler_ = make_our_scheduler();
};
