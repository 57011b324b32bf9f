#include "topology/gpu_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>

#include "topology/nvml_library.hpp"

namespace allot::runtime {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_reading, utilization, processes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_fault, gpu, fatal, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_news, faults, answers, notes)

namespace {

struct known_xid {
  int number;
  bool fatal;
  std::string_view meaning;
};

constexpr int xid_off_the_bus = 79;

/// Any other Xid is reported and takes nothing out, because jobs can raise many of them at will.
constexpr std::array<known_xid, 12> known_xids{{
    {13, false, "an exception in a job's kernel"},
    {31, false, "a bad memory access by a job"},
    {43, false, "a job's fault stopped its work"},
    {63, false, "a memory row was marked for remapping"},
    {94, false, "a contained memory error"},
    {48, true, "a double-bit memory error"},
    {64, true, "a memory row could not be remapped"},
    {74, true, "an NVLink error"},
    {xid_off_the_bus, true, "fallen off the bus"},
    {95, true, "an uncontained memory error"},
    {119, true, "its system processor timed out"},
    {120, true, "its system processor failed"},
}};

gpu_fault fault_of(std::size_t gpu, int xid) {
  const auto* known = std::ranges::find(known_xids, xid, &known_xid::number);
  if (known == known_xids.end()) return {static_cast<int>(gpu), false, fmt::format("Xid {}", xid)};
  return {static_cast<int>(gpu), known->fatal, fmt::format("Xid {} ({})", xid, known->meaning)};
}

void send_news(const gpu_news& news) { probe_process::send(news); }

/// The monitor's side in the child process.
class nvml_watch {
 public:
  explicit nvml_watch(const topology& machine) : cards_(machine.gpus.size()) {
    std::map<std::string, std::vector<std::size_t>> unseen;
    const int no_events = driver_.nvmlEventSetCreate(&events_);
    for (std::size_t gpu = 0; gpu < cards_.size(); ++gpu) {
      const auto succeeds = [&](std::string_view subject, int status) {
        if (status == 0) return true;
        unseen[fmt::format("{}: {}", subject, driver_.explain(status))].push_back(gpu);
        return false;
      };
      nvml::device card = nullptr;
      const char* uuid = machine.gpus[gpu].uuid.c_str();
      if (!succeeds("anything", driver_.nvmlDeviceGetHandleByUUID(uuid, &card))) continue;
      cards_[gpu] = card;
      nvml::utilization_info rates;
      std::vector<int> processes;
      succeeds("idleness", driver_.nvmlDeviceGetUtilizationRates(card, &rates));
      succeeds("processes", list_processes(card, processes));
      watches_faults_ |= succeeds("faults", no_events != 0 ? no_events
                                                           : driver_.nvmlDeviceRegisterEvents(
                                                                 card, nvml::xid_events, events_));
    }
    for (const auto& [what, gpus] : unseen) {
      send_news(
          {.notes = {fmt::format("on GPU {}, allot cannot see {}", fmt::join(gpus, ", "), what)}});
    }
  }

  [[noreturn]] void serve() const {
    if (watches_faults_) std::thread{[this] { report_faults(); }}.detach();
    while (probe_process::await_request()) send_news(read_gpus());
    std::_Exit(0);  // The other thread still uses this object.
  }

 private:
  int list_processes(nvml::device card, std::vector<int>& processes) const {
    std::vector<nvml::process_info> listed;
    unsigned count = 0;
    int status = nvml::insufficient_size;
    // The list can grow between the call that measures it and the call that fetches it.
    for (int attempt = 0; attempt < 8 && status == nvml::insufficient_size; ++attempt) {
      count = 2 * count + 16;
      listed.resize(count);
      status = driver_.nvmlDeviceGetComputeRunningProcesses_v3(card, &count, listed.data());
    }
    listed.resize(status == 0 ? count : 0);
    for (const nvml::process_info& next : listed) processes.push_back(static_cast<int>(next.pid));
    return status;
  }

  [[nodiscard]] gpu_news read_gpus() const {
    gpu_news news;
    std::vector<gpu_reading>& readings = news.answers.emplace_back(cards_.size());
    for (std::size_t gpu = 0; gpu < cards_.size(); ++gpu) {
      if (cards_[gpu] == nullptr) continue;
      nvml::utilization_info rates;
      const int status = driver_.nvmlDeviceGetUtilizationRates(cards_[gpu], &rates);
      if (status == 0) readings[gpu].utilization = static_cast<int>(rates.gpu);
      if (status == nvml::gpu_is_lost) news.faults.push_back(fault_of(gpu, xid_off_the_bus));
      list_processes(cards_[gpu], readings[gpu].processes);
    }
    return news;
  }

  [[noreturn]] void report_faults() const {
    constexpr unsigned one_day_ms = 86'400'000;
    std::size_t lost = 0;
    while (true) {
      nvml::event_info event;
      const int status = driver_.nvmlEventSetWait_v2(events_, &event, one_day_ms);
      const auto source = std::ranges::find(cards_, event.source);
      if (status == 0 && event.type == nvml::xid_events && source != cards_.end()) {
        const auto gpu = static_cast<std::size_t>(source - cards_.begin());
        send_news({.faults = {fault_of(gpu, static_cast<int>(event.xid))}});
      } else if (status != 0 && status != nvml::timed_out) {
        // While a GPU is lost, every wait fails at once, and does not say which one it is.
        const std::vector<gpu_fault> faults = read_gpus().faults;
        if (faults.size() > lost) send_news({.faults = faults});
        lost = faults.size();
        std::this_thread::sleep_for(std::chrono::seconds{1});
      }
    }
  }

  nvml::library driver_;
  std::vector<nvml::device> cards_;
  nvml::event_set events_ = nullptr;
  bool watches_faults_ = false;
};

}  // namespace

gpu_monitor::gpu_monitor(const topology& machine)
    : child_{[&machine] {
        try {
          nvml_watch{machine}.serve();
        } catch (const probe_error& failure) {
          send_news({.notes = {fmt::format("the GPUs are not watched: {}", failure.what())}});
        }
      }} {}

gpu_news gpu_monitor::news(std::chrono::milliseconds patience) {
  gpu_news all;
  for (auto sent = child_.receive(patience); sent; sent = child_.receive({})) {
    const auto next = sent->get<gpu_news>();
    std::ranges::copy(next.faults, std::back_inserter(all.faults));
    std::ranges::copy(next.answers, std::back_inserter(all.answers));
    std::ranges::copy(next.notes, std::back_inserter(all.notes));
  }
  all.ended = child_.ended();
  return all;
}

}  // namespace allot::runtime
