#include "hosts/node/gpu_watch.hpp"

#include <fmt/format.h>

#include "hosts/node/process_tree.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

using std::chrono::milliseconds;

/// A GPU that ran kernels for less of the time than this is idle.
constexpr int busy_percent = 5;
constexpr duration driver_patience = milliseconds{5000};
/// An occupied GPU is read again soon, since a process may be just leaving, and then less often.
constexpr duration first_recheck = milliseconds{50};
constexpr duration last_recheck = milliseconds{5000};

}  // namespace

std::vector<std::size_t> gpus_called(const std::vector<std::string>& names,
                                     const topology& machine) {
  const auto is_called = [&](std::size_t gpu, const std::string& name) {
    return name == std::to_string(gpu) || name == machine.gpus[gpu].identity();
  };
  std::set<std::size_t> found;
  for (const std::string& name : names) {
    std::size_t gpu = 0;
    while (gpu < machine.gpus.size() && !is_called(gpu, name)) ++gpu;
    if (gpu == machine.gpus.size()) {
      throw input_error{fmt::format("there is no GPU {}; give a UUID, or an index from 0 to {}",
                                    in_quotes(name), machine.gpus.size() - 1)};
    }
    found.insert(gpu);
  }
  for (std::size_t gpu = 0; names.empty() && gpu < machine.gpus.size(); ++gpu) found.insert(gpu);
  return {found.begin(), found.end()};
}

gpu_watch::gpu_watch(node_state& node, const run_manager& runs, gpu_monitor* monitor)
    : node_{node}, runs_{runs}, monitor_{monitor}, gpus_(node.machine.gpus.size()) {
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    node_.store.tables().run("SELECT reason, failed FROM gpus_out WHERE gpu = ?",
                             {node_.machine.gpus[gpu].identity()}, [&](const sql_row& row) {
                               gpus_[gpu] = {row.text("reason"), row.number("failed") != 0};
                             });
  }
  if (monitor_ == nullptr) return;
  listening_ = node_.base.loop.when_ready(monitor_->descriptor(), [this] { hear(); });
  after_reading({});
}

const live_run* gpu_watch::holder_of(std::size_t gpu) const {
  for (const std::shared_ptr<live_run>& run : runs_.all()) {
    if (run->link && (run->gpus >> gpu & 1U) != 0) return run.get();
  }
  return nullptr;
}

void gpu_watch::update_scheduler() {
  any_scheduler& scheduler = *node_.scheduler;
  const instant now = wall_time();
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    gpu_state& state = gpus_[gpu];
    const live_run* holder = holder_of(gpu);
    const bool out =
        !state.reason.empty() || occupied_[gpu] || (holder != nullptr && !holder->name);
    standing wanted = out ? standing::held_back : standing::in_use;
    if (state.failed) wanted = standing::failed;
    const standing before = std::exchange(state.told, wanted);
    if (wanted == before) continue;
    const gpu_mask one = gpu_mask{1} << gpu;
    if (before != standing::in_use) deliver(scheduler.restore(now, this_node, one));
    if (wanted == standing::held_back) deliver(scheduler.drain(now, this_node, one));
    if (wanted == standing::failed) deliver(scheduler.fail(now, this_node, one));
  }
  plan_reading();
}

void gpu_watch::plan_reading() {
  if (monitor_ == nullptr || !requests_.empty()) return;
  const duration sampling = std::clamp<duration>(node_.base.config.options.idle_after / 20,
                                                 milliseconds{20}, milliseconds{30'000});
  duration wait = runs_.all().empty() ? forever : sampling;
  if (occupied_.any()) wait = std::min(wait, recheck_);
  if (wait == forever || wall_time() + wait >= reading_due_) return;
  reading_due_ = wall_time() + wait;
  next_reading_ = node_.base.loop.after(wait, [this] {
    reading_due_ = never;
    after_reading({});
  });
}

void gpu_watch::after_reading(std::function<void()> then) {
  if (monitor_ == nullptr || stalled_) return then ? then() : void();
  monitor_->request_readings();
  open_request& request = requests_.emplace_back(open_request{std::move(then)});
  request.patience = node_.base.loop.after(driver_patience, [this, &request] {
    if (!std::exchange(stalled_, true)) tell("the GPU driver does not answer");
    if (request.then) std::exchange(request.then, {})();
  });
}

void gpu_watch::hear() {
  const gpu_news news = monitor_->news();
  for (const std::string& note : news.notes) tell(note);
  for (const gpu_fault& fault : news.faults) take_out(fault);
  const auto answer_next = [this] {
    const std::function<void()> then = std::move(requests_.front().then);
    requests_.pop_front();
    if (then) then();
  };
  for (const std::vector<gpu_reading>& readings : news.answers) {
    stalled_ = false;
    recheck_ = occupied_.none() ? first_recheck : std::min(2 * recheck_, last_recheck);
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) see_processes(gpu, readings.at(gpu));
    for (const std::shared_ptr<live_run>& run : runs_.all()) see_work(*run, readings);
    if (!requests_.empty()) answer_next();
  }
  if (news.ended) {
    tell("the GPUs can no longer be watched, so faults, idle jobs and other processes go unseen");
    monitor_ = nullptr;
    listening_.reset();
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) see_processes(gpu, {});
    while (!requests_.empty()) answer_next();
  }
  node_.wake();
}

void gpu_watch::take_out(const gpu_fault& fault) {
  const auto gpu = static_cast<std::size_t>(fault.gpu);
  if (gpus_.at(gpu).failed) return;
  tell(
      fmt::format("GPU {} reports {}{}", gpu, fault.text, fault.fatal ? ", and is taken out" : ""));
  if (!fault.fatal) return;
  gpus_[gpu].reason = fault.text;
  gpus_[gpu].failed = true;
  node_.store.later([this, gpu] { store(gpu, gpus_[gpu].reason, gpus_[gpu].failed); });
}

void gpu_watch::see_processes(std::size_t gpu, const gpu_reading& reading) {
  gpu_state& state = gpus_[gpu];
  const live_run* holder = holder_of(gpu);
  const pid_t supervisor = holder != nullptr && !reading.processes.empty()
                               ? holder->link->report().value_or(run_report{}).supervisor
                               : 0;
  std::set<int> tolerated;
  state.foreign.clear();
  for (const int pid : reading.processes) {
    if (state.tolerated.contains(pid)) {
      tolerated.insert(pid);
    } else if (supervisor == 0 || !descends_from(pid, supervisor)) {
      state.foreign.push_back(pid);
    }
  }
  state.tolerated = tolerated;
  occupied_[gpu] = holder == nullptr && !state.foreign.empty();
}

void gpu_watch::see_work(live_run& run, const std::vector<gpu_reading>& readings) const {
  if (run.row.job == 0 || !run.name) return;
  const instant now = wall_time();
  for (const std::size_t gpu : gpus_of(run.gpus)) {
    if (readings.at(gpu).utilization.value_or(busy_percent) >= busy_percent) run.busy_at = now;
  }
  const bool idle = now - run.busy_at >= node_.base.config.options.idle_after;
  if (std::exchange(run.idle, idle) != idle)
    deliver(node_.scheduler->set_idle(now, *run.name, idle));
}

void gpu_watch::store(std::size_t gpu, const std::string& reason, bool failed) {
  node_.store.tables().run("INSERT OR REPLACE INTO gpus_out VALUES (?, ?, ?)",
                           {node_.machine.gpus[gpu].identity(), failed, reason});
}

void gpu_watch::drain(std::vector<std::size_t> gpus, const std::string& by) {
  std::erase_if(gpus, [this](std::size_t gpu) { return gpus_[gpu].failed; });
  set_reason(gpus, "drained by " + by);
}

void gpu_watch::restore(const std::vector<std::size_t>& gpus) {
  set_reason(gpus, "");
  for (const std::size_t gpu : gpus) {
    gpu_state& state = gpus_[gpu];
    if (!occupied_[gpu]) continue;
    occupied_.reset(gpu);
    state.tolerated.insert(state.foreign.begin(), state.foreign.end());
    state.foreign.clear();
  }
}

void gpu_watch::set_reason(const std::vector<std::size_t>& gpus, const std::string& reason) {
  node_.store.tables().transaction([&] {
    for (const std::size_t gpu : gpus) store(gpu, reason, false);
  });
  for (const std::size_t gpu : gpus) {
    gpus_[gpu].reason = reason;
    gpus_[gpu].failed = false;
  }
  node_.wake();
  node_.store.tables().flush();
}

std::vector<gpu_entry> gpu_watch::entries() const {
  std::vector<gpu_entry> all;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const gpu_state& state = gpus_[gpu];
    const live_run* holder = holder_of(gpu);
    gpu_entry& entry = all.emplace_back(gpu_entry{node_.machine.gpus[gpu].uuid, "free"});
    if (holder != nullptr) entry = {entry.uuid, "busy", holder->name};
    if (occupied_[gpu]) entry.state = "occupied";
    if (!state.reason.empty()) entry.state = state.failed ? "failed" : "drained";
    entry.foreign_pids = state.foreign;
  }
  return all;
}

std::vector<std::string> gpu_watch::warnings() const {
  std::vector<std::string> all;
  std::map<std::string, std::vector<std::size_t>> out;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const gpu_state& state = gpus_[gpu];
    if (!state.reason.empty()) out[state.reason].push_back(gpu);
    if (state.foreign.empty()) continue;
    all.push_back(fmt::format("GPU {} is used by process {}, which allot did not start there{}",
                              gpu, fmt::join(state.foreign, ", "),
                              occupied_[gpu] ? "; it takes no job until that ends" : ""));
  }
  for (const auto& [reason, gpus] : out) {
    all.push_back(fmt::format("GPU{} {} {} out until `allot restore`: {}",
                              gpus.size() == 1 ? "" : "s", fmt::join(gpus, ", "),
                              gpus.size() == 1 ? "is" : "are", reason));
  }
  if (stalled_) all.emplace_back("the GPU driver does not answer");
  return all;
}

}  // namespace allot::runtime
