#include "hosts/node/gpu_watch.hpp"

#include <fmt/format.h>

#include "hosts/node/process_tree.hpp"

namespace allot::runtime {
namespace {

using std::chrono::milliseconds;

/// A GPU that ran kernels for less of the time than this is idle.
constexpr int busy_percent = 5;
/// A GPU that is occupied or in doubt is read again soon, since that may be just ending, and then
/// less often. A doubt costs a start of CUDA each time.
constexpr duration first_recheck = milliseconds{50};
constexpr duration last_recheck_of_processes = milliseconds{5000};
constexpr duration last_recheck_of_doubts = milliseconds{30'000};

/// GPUs of which there is the same to say.
using gpus_by_text = std::map<std::string, std::vector<std::size_t>>;

std::string gpus_are(const std::vector<std::size_t>& gpus) {
  return fmt::format(fmt::runtime(gpus.size() == 1 ? "GPU {} is" : "GPUs {} are"),
                     fmt::join(gpus, ", "));
}

std::string doubt_message(const std::vector<std::size_t>& gpus, const std::string& doubt) {
  return gpus_are(gpus) + " in doubt, so nothing starts there: " + doubt;
}

}  // namespace

gpu_watch::gpu_watch(node_state& node, const run_manager& runs)
    : node_{node},
      runs_{runs},
      gpus_(node.machine.gpus.size()),
      monitor_{node.base.loop, node.machine, [this](const gpu_news& news) { hear(news); }},
      recheck_{first_recheck} {
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    node_.store.tables().run("SELECT reason, failed FROM gpus_out WHERE gpu = ?",
                             {node_.machine.gpus[gpu].identity()}, [&](const sql_row& row) {
                               gpus_[gpu] = {row.text("reason"), row.number("failed") != 0};
                             });
    gpus_[gpu].seen.doubt = node_.machine.gpus[gpu].absent;
  }
}

const live_run* gpu_watch::holder_of(std::size_t gpu) const {
  for (const std::shared_ptr<live_run>& run : runs_.all()) {
    if (run->link && (run->gpus >> gpu & 1U) != 0) return run.get();
  }
  return nullptr;
}

std::string gpu_watch::doubt_of(std::size_t gpu) const {
  if (!gpus_[gpu].reason.empty()) return {};
  return monitor_.trouble().empty() ? gpus_[gpu].seen.doubt : monitor_.trouble();
}

bool gpu_watch::are_clear(gpu_mask gpus) const {
  return std::ranges::all_of(gpus_of(gpus), [this](std::size_t gpu) {
    return gpus_[gpu].reason.empty() && !gpus_[gpu].occupied && doubt_of(gpu).empty();
  });
}

bool gpu_watch::all_in_doubt() const {
  bool any_held = false;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const bool held = holder_of(gpu) != nullptr;
    // A job on a GPU that is out must still be told to leave.
    if (gpus_[gpu].reason.empty() ? doubt_of(gpu).empty() : held) return false;
    any_held = any_held || held;
  }
  return any_held;
}

void gpu_watch::update_scheduler() {
  any_scheduler& scheduler = *node_.scheduler;
  const instant now = wall_time();
  std::set<std::size_t> at_rest;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    gpu_state& state = gpus_[gpu];
    const live_run* holder = holder_of(gpu);
    if (holder == nullptr && !state.reason.empty()) at_rest.insert(gpu);
    // A drain would move a job on, so a doubt becomes one only when the GPU is empty.
    const bool blocked =
        holder != nullptr ? !holder->name : state.occupied || !doubt_of(gpu).empty();
    standing wanted = blocked || !state.reason.empty() ? standing::held_back : standing::in_use;
    if (state.failed) wanted = standing::failed;
    const standing before = std::exchange(state.told, wanted);
    if (wanted == before) continue;
    const gpu_mask one = gpu_mask{1} << gpu;
    if (before != standing::in_use) deliver(scheduler.restore(now, this_node, one));
    if (wanted == standing::held_back) deliver(scheduler.drain(now, this_node, one));
    if (wanted == standing::failed) deliver(scheduler.fail(now, this_node, one));
  }
  monitor_.leave_alone(at_rest);
  plan_reading();
}

void gpu_watch::plan_reading() {
  if (!node_.machine.watched || !monitor_.trouble().empty()) return;
  const duration sampling = std::clamp<duration>(node_.base.config.options.idle_after / 20,
                                                 milliseconds{20}, milliseconds{30'000});
  duration wait = runs_.all().empty() ? forever : sampling;
  bool doubts = false;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    if (gpus_[gpu].occupied) wait = std::min({wait, recheck_, last_recheck_of_processes});
    doubts = doubts || !doubt_of(gpu).empty();
  }
  if (doubts) wait = std::min(wait, recheck_);
  if (wait == forever || wall_time() + wait >= reading_due_) return;
  reading_due_ = wall_time() + wait;
  next_reading_ = node_.base.loop.after(wait, [this, doubts] {
    const auto done = [this] {
      reading_due_ = never;
      recheck_ = std::min(2 * recheck_, last_recheck_of_doubts);
    };
    doubts ? before_start(done) : after_reading(done);
  });
}

void gpu_watch::hear(const gpu_news& news) {
  for (const std::string& note : news.notes) {
    if (notes_.insert(note).second) tell(note);
  }
  for (const gpu_fault& fault : news.faults) take_out(fault);
  for (const std::vector<gpu_reading>& readings : news.answers) {
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) see(gpu, readings.at(gpu));
    for (const std::shared_ptr<live_run>& run : runs_.all()) see_work(*run);
  }
  log_doubts();
  node_.wake();
}

void gpu_watch::take_out(const gpu_fault& fault) {
  const auto gpu = static_cast<std::size_t>(fault.gpu);
  gpu_state& state = gpus_.at(gpu);
  if (state.failed || state.reason == fault.text) return;
  const std::string report = fmt::format("GPU {} reports {}", gpu, fault.text);
  if (fault.effect == fault_effect::none) return tell(report);
  state.reason = fault.text;
  state.failed = fault.effect == fault_effect::fail;
  tell(report + (state.failed ? ", and is taken out" : ", and is drained"));
  node_.store.later([this, gpu] { store(gpu, gpus_[gpu].reason, gpus_[gpu].failed); });
}

void gpu_watch::see(std::size_t gpu, const gpu_reading& reading) {
  gpu_state& state = gpus_[gpu];
  const bool was_clear = state.seen.doubt.empty() && !state.occupied;
  state.seen = reading;
  if (reading.doubt.empty()) {
    if (gpu_device& device = node_.machine.gpus[gpu]; state.reason.empty()) {
      device.absent.clear();
      device.cuda_index = reading.cuda_index;
      device.minor = reading.minor;
    }
    const live_run* holder = holder_of(gpu);
    std::erase_if(state.tolerated,
                  [&](int pid) { return std::ranges::count(reading.processes, pid) == 0; });
    state.foreign = reading.processes;
    std::erase_if(state.foreign, [&](int pid) { return state.tolerated.contains(pid); });
    if (holder != nullptr && holder->link && !state.foreign.empty()) {
      drop_own_processes(state.foreign, holder->link->report().value_or(run_report{}).supervisor,
                         holder->link->mark());
    }
    state.occupied = holder == nullptr && !state.foreign.empty();
  }
  if (was_clear && (state.occupied || !reading.doubt.empty())) recheck_ = first_recheck;
}

void gpu_watch::see_work(live_run& run) const {
  if (run.row.job == 0 || !run.name) return;
  const instant now = wall_time();
  for (const std::size_t gpu : gpus_of(run.gpus)) {
    if (gpus_[gpu].seen.utilization.value_or(busy_percent) >= busy_percent) run.busy_at = now;
  }
  const bool idle = now - run.busy_at >= node_.base.config.options.idle_after;
  if (std::exchange(run.idle, idle) != idle)
    deliver(node_.scheduler->set_idle(now, *run.name, idle));
}

void gpu_watch::log_doubts() {
  gpus_by_text changed;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const std::string doubt = doubt_of(gpu);
    if (std::exchange(gpus_[gpu].logged_doubt, doubt) != doubt && gpus_[gpu].reason.empty()) {
      changed[doubt].push_back(gpu);
    }
  }
  for (const auto& [doubt, gpus] : changed) {
    tell(doubt.empty() ? gpus_are(gpus) + " no longer in doubt" : doubt_message(gpus, doubt));
  }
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
  recheck_ = first_recheck;
  for (const std::size_t gpu : gpus) {
    gpu_state& state = gpus_[gpu];
    if (!doubt_of(gpu).empty()) monitor_.distrust();
    if (!std::exchange(state.occupied, false)) continue;
    state.tolerated.insert(state.foreign.begin(), state.foreign.end());
    state.foreign.clear();
  }
  update_scheduler();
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
    gpu_entry entry{.uuid = node_.machine.gpus[gpu].uuid,
                    .state = "free",
                    .foreign_pids = state.foreign,
                    .reason = state.reason.empty() ? doubt_of(gpu) : state.reason};
    if (monitor_.trouble().empty()) {
      entry.utilization = state.seen.utilization;
      entry.used_mib = state.seen.used_mib;
    }
    const live_run* holder = holder_of(gpu);
    if (holder != nullptr) entry.run = holder->name;
    if (!state.reason.empty()) {
      entry.state = state.failed ? "failed" : "drained";
    } else if (holder != nullptr) {
      entry.state = "busy";
    } else if (!entry.reason.empty()) {
      entry.state = "unknown";
    } else if (state.occupied) {
      entry.state = "occupied";
      entry.reason = fmt::format("used by process {}", fmt::join(state.foreign, ", "));
    }
    all.push_back(std::move(entry));
  }
  return all;
}

std::vector<std::string> gpu_watch::warnings() const {
  std::vector<std::string> all;
  gpus_by_text out;
  gpus_by_text doubted;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const gpu_state& state = gpus_[gpu];
    if (!state.reason.empty()) out[state.reason].push_back(gpu);
    if (const std::string doubt = doubt_of(gpu); !doubt.empty()) doubted[doubt].push_back(gpu);
    if (state.foreign.empty()) continue;
    all.push_back(fmt::format("GPU {} is used by process {}, which allot did not start there{}",
                              gpu, fmt::join(state.foreign, ", "),
                              state.occupied ? "; it takes no job until that ends" : ""));
  }
  for (const auto& [reason, gpus] : out) {
    all.push_back(gpus_are(gpus) + " out until `allot restore`: " + reason);
  }
  for (const auto& [doubt, gpus] : doubted) all.push_back(doubt_message(gpus, doubt));
  if (node_.machine.real && !node_.machine.watched) {
    all.emplace_back("there is no NVML, so faults, idle jobs and other processes go unseen");
  }
  if (!node_.fences.warning().empty()) all.push_back(node_.fences.warning());
  return all;
}

}  // namespace allot::runtime
