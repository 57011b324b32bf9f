#include "topology/nvml_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

namespace allot::runtime {
namespace {

/// This driver or this container never answers that, so waiting would not help.
bool is_withheld(int status) {
  return status == call_missing || status == nvml::not_supported || status == nvml::no_permission;
}

}  // namespace

nvml_watch::nvml_watch(const std::vector<gpu_device>& gpus, const std::set<std::size_t>& left_alone,
                       void (*report)(const gpu_news&))
    : driver_{!left_alone.empty()}, cards_(gpus.size()), report_{report} {
  if (!is_withheld(no_events_)) driver_.require(no_events_);
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    cards_[gpu].uuid = gpus[gpu].uuid;
    cards_[gpu].pci = gpus[gpu].pci;
    cards_[gpu].wanted = !left_alone.contains(gpu);
  }
  // A fault may have come while nobody listened.
  gpu_news first = read();
  first.answers.clear();
  if (!first.faults.empty() || !first.notes.empty()) report_(first);
}

std::size_t nvml_watch::count() const {
  unsigned all = 0;
  driver_.nvmlDeviceGetCount_v2(&all);
  return all;
}

/// Returns why it cannot be opened. It goes by address, since a search by UUID opens other GPUs.
std::string nvml_watch::open(std::size_t gpu, blind_spots& unseen) {
  card& one = cards_[gpu];
  nvml::device handle = nullptr;
  driver_text uuid{};
  int status = driver_.nvmlDeviceGetHandleByPciBusId_v2(one.pci.c_str(), &handle);
  if (status == 0) status = driver_.nvmlDeviceGetUUID(handle, uuid.data(), driver_text_size);
  if (status != 0) return "the driver does not offer it: " + driver_.explain(status);
  if (text_in(uuid) != one.uuid) return "it is another card than at the start; restart the daemon";

  status = no_events_ != 0 ? no_events_
                           : driver_.nvmlDeviceRegisterEvents(handle, nvml::xid_events, events_);
  if (status != 0 && !is_withheld(status)) {
    return "its faults cannot be watched: " + driver_.explain(status);
  }
  one.handle = handle;
  if (status == 0 && !std::exchange(listening_, true)) {
    std::thread{[this] { report_faults(); }}.detach();
  }
  nvml::utilization_info rates;
  std::vector<int> processes;
  for (const auto& [subject, answer] :
       {std::pair{"faults", status}, std::pair{"processes", list_processes(handle, processes)},
        std::pair{"idleness", driver_.nvmlDeviceGetUtilizationRates(handle, &rates)}}) {
    if (!is_withheld(answer)) continue;
    unseen[fmt::format("{}: {}", subject, driver_.explain(answer))].push_back(gpu);
  }
  return {};
}

gpu_news nvml_watch::read() {
  gpu_news news;
  blind_spots unseen;
  std::vector<gpu_reading>& readings = news.answers.emplace_back(cards_.size());
  for (std::size_t gpu = 0; gpu < cards_.size(); ++gpu) {
    if (!cards_[gpu].wanted) continue;
    if (cards_[gpu].handle == nullptr) readings[gpu].doubt = open(gpu, unseen);
    if (cards_[gpu].handle != nullptr) readings[gpu] = read_card(gpu, news.faults);
  }
  for (const auto& [what, gpus] : unseen) {
    news.notes.push_back(
        fmt::format("on GPU {}, allot cannot see {}", fmt::join(gpus, ", "), what));
  }
  return news;
}

gpu_reading nvml_watch::read_card(std::size_t gpu, std::vector<gpu_fault>& faults) const {
  const nvml::device handle = cards_[gpu].handle;
  gpu_reading reading;
  nvml::utilization_info rates;
  const int measured = driver_.nvmlDeviceGetUtilizationRates(handle, &rates);
  if (measured == 0) reading.utilization = static_cast<int>(rates.gpu);
  if (nvml::memory_info memory; driver_.nvmlDeviceGetMemoryInfo(handle, &memory) == 0) {
    reading.used_mib = static_cast<std::int64_t>(memory.used >> 20U);
  }
  if (unsigned minor = 0; driver_.nvmlDeviceGetMinorNumber(handle, &minor) == 0) {
    reading.minor = static_cast<int>(minor);
  }
  const int listed = list_processes(handle, reading.processes);
  const unsigned advice = recovery_action(handle).value_or(nvml::no_recovery);

  const auto says = [&](int status) { return measured == status || listed == status; };
  const int number = static_cast<int>(gpu);
  if (says(nvml::gpu_is_lost)) {
    reading.doubt = faults.emplace_back(fault_of_xid(number, xid_off_the_bus, false)).text;
  } else if (says(nvml::reset_required) || advice == nvml::reset_gpu ||
             advice == nvml::reboot_node) {
    reading.doubt =
        advice == nvml::reboot_node ? "a fault that needs a reboot" : "a fault that needs a reset";
    faults.push_back({number, fault_effect::fail, reading.doubt});
  } else if (advice != nvml::no_recovery) {
    faults.push_back({number, fault_effect::drain, "a fault that needs a reset once it is idle"});
    reading.doubt = faults.back().text;
  } else if (listed != 0 && !is_withheld(listed)) {
    reading.doubt = "its processes cannot be listed: " + driver_.explain(listed);
  } else if (const int status = deaf_; status != 0) {
    reading.doubt = "its faults cannot be watched: " + driver_.explain(status);
  } else {
    reading.doubt = fabric_doubt(handle);
  }
  return reading;
}

std::string nvml_watch::fabric_doubt(nvml::device handle) const {
  nvml::fabric_info fabric;
  if (driver_.nvmlDeviceGetGpuFabricInfoV(handle, &fabric) != 0) return {};
  // A board with no switches may stay at "not started" for good. CUDA tells the two apart.
  if (fabric.state == nvml::fabric_in_progress) {
    return "the NVLink fabric is not ready; check that nvidia-fabricmanager runs";
  }
  if (fabric.state != nvml::fabric_completed || fabric.status == 0 || is_withheld(fabric.status)) {
    return {};
  }
  return "it could not join the NVLink fabric: " + driver_.explain(fabric.status);
}

/// Empty from a driver that gives no such advice.
std::optional<unsigned> nvml_watch::recovery_action(nvml::device handle) const {
  nvml::field_value field{.id = nvml::recovery_action_field};
  const bool known = driver_.nvmlDeviceGetFieldValues(handle, 1, &field) == 0 && field.status == 0;
  return known ? std::optional{field.value} : std::nullopt;
}

int nvml_watch::list_processes(nvml::device handle, std::vector<int>& processes) const {
  std::vector<nvml::process_info> listed;
  unsigned size = 0;
  int status = nvml::insufficient_size;
  // The list can grow between the call that measures it and the call that fetches it.
  for (int attempt = 0; attempt < 8 && status == nvml::insufficient_size; ++attempt) {
    size = 2 * size + 16;
    listed.resize(size);
    status = driver_.nvmlDeviceGetComputeRunningProcesses_v3(handle, &size, listed.data());
  }
  listed.resize(status == 0 ? size : 0);
  for (const nvml::process_info& next : listed) processes.push_back(static_cast<int>(next.pid));
  return status;
}

std::vector<gpu_fault> nvml_watch::standing_faults() const {
  std::vector<gpu_fault> faults;
  for (std::size_t gpu = 0; gpu < cards_.size(); ++gpu) {
    if (cards_[gpu].handle != nullptr) static_cast<void>(read_card(gpu, faults));
  }
  return faults;
}

void nvml_watch::report_faults() {
  constexpr unsigned one_day_ms = 86'400'000;
  std::size_t reported = 0;
  while (true) {
    nvml::event_info event;
    const int status = driver_.nvmlEventSetWait_v2(events_, &event, deaf_ == 0 ? one_day_ms : 0);
    const bool failed = status != 0 && status != nvml::timed_out;
    // While a GPU is lost, every wait fails at once, and does not say which one it is.
    deaf_ = failed && status != nvml::gpu_is_lost && !is_withheld(status) ? status : 0;
    if (failed) {
      const std::vector<gpu_fault> faults = standing_faults();
      if (faults.size() > std::exchange(reported, faults.size())) report_({.faults = faults});
      std::this_thread::sleep_for(std::chrono::seconds{1});
    }
    const auto source =
        std::ranges::find_if(cards_, [&](const card& one) { return one.handle == event.source; });
    if (status != 0 || event.type != nvml::xid_events || source == cards_.end()) continue;
    const auto gpu = static_cast<std::size_t>(source - cards_.begin());
    std::vector<gpu_fault> faults{fault_of_xid(static_cast<int>(gpu), static_cast<int>(event.xid),
                                               recovery_action(event.source).has_value())};
    static_cast<void>(read_card(gpu, faults));
    report_({.faults = faults});
  }
}

}  // namespace allot::runtime
