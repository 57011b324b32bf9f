#pragma once

#include <atomic>
#include <map>

#include "topology/gpu_monitor.hpp"
#include "topology/nvml_library.hpp"

namespace allot::runtime {

/// Holds GPUs open in NVML, for the rest of a monitor's process.
class nvml_watch {
 public:
  /// From here on, a thread passes faults to `report`. Throws `probe_error`.
  nvml_watch(const std::vector<gpu_device>& gpus, const std::set<std::size_t>& left_alone,
             void (*report)(const gpu_news&));

  /// One answer, with the faults that show without an event. A failed call is a doubt.
  [[nodiscard]] gpu_news read();

  /// All the GPUs that the driver has.
  [[nodiscard]] std::size_t count() const;

 private:
  struct card {
    std::string uuid{};
    std::string pci{};
    bool wanted = false;
    /// Null until it has been opened.
    std::atomic<nvml::device> handle = nullptr;
  };

  using blind_spots = std::map<std::string, std::vector<std::size_t>>;

  [[nodiscard]] std::string open(std::size_t gpu, blind_spots& unseen);
  [[nodiscard]] gpu_reading read_card(std::size_t gpu, std::vector<gpu_fault>& faults) const;
  [[nodiscard]] std::string fabric_doubt(nvml::device handle) const;
  [[nodiscard]] std::optional<unsigned> recovery_action(nvml::device handle) const;
  int list_processes(nvml::device handle, std::vector<int>& processes) const;
  [[nodiscard]] std::vector<gpu_fault> standing_faults() const;
  [[noreturn]] void report_faults();

  nvml::library driver_;
  std::vector<card> cards_;
  void (*report_)(const gpu_news&);
  nvml::event_set events_ = nullptr;
  int no_events_ = driver_.nvmlEventSetCreate(&events_);
  bool listening_ = false;
  /// How the wait for events fails, while it does.
  std::atomic<int> deaf_ = 0;
};

}  // namespace allot::runtime
