#include "topology/gpu_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>

#include "topology/nvml_library.hpp"
#include "topology/probe_process.hpp"

namespace allot::runtime {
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
  gpu_fault fault{.gpu = static_cast<int>(gpu), .xid = xid, .text = fmt::format("Xid {}", xid)};
  for (const known_xid& known : known_xids) {
    if (known.number != xid) continue;
    fault.fatal = known.fatal;
    fault.text += fmt::format(" ({})", known.meaning);
  }
  return fault;
}

void send_news(const gpu_news& news) { probe_process::send(pack_value(news)); }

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
      std::vector<gpu_process> processes;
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
  int list_processes(nvml::device card, std::vector<gpu_process>& processes) const {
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
    for (const nvml::process_info& next : listed) {
      processes.push_back({.pid = static_cast<int>(next.pid)});
      if (next.memory == nvml::not_available) continue;
      processes.back().memory_mib = static_cast<std::int64_t>(next.memory >> 20U);
    }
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
      const auto source = std::find(cards_.begin(), cards_.end(), event.source);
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

template <class Item>
void append_to(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

gpu_monitor::gpu_monitor(const topology& machine)
    : child_{std::make_unique<probe_process>([&machine] {
        try {
          nvml_watch{machine}.serve();
        } catch (const probe_error& failure) {
          send_news({.notes = {fmt::format("the GPUs are not watched: {}", failure.what())}});
        }
      })} {}

gpu_monitor::~gpu_monitor() = default;

int gpu_monitor::descriptor() const { return child_->descriptor(); }

void gpu_monitor::request_readings() { child_->request(); }

gpu_news gpu_monitor::news(std::chrono::milliseconds patience) {
  gpu_news all;
  for (auto message = child_->receive(patience); message; message = child_->receive({})) {
    const auto next = unpack_value<gpu_news>(*message);
    append_to(all.faults, next.faults);
    append_to(all.answers, next.answers);
    append_to(all.notes, next.notes);
  }
  all.ended = child_->ended();
  return all;
}

}  // namespace allot::runtime
