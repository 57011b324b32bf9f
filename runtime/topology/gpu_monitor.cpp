#include "topology/gpu_monitor.hpp"

#include <algorithm>

#include "topology/nvml_watch.hpp"

namespace allot::runtime {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_reading, utilization, used_mib, processes, doubt, cuda_index,
                                   minor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_fault, gpu, effect, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(gpu_news, faults, answers, notes, failure)

namespace {

constexpr char plain_request = '?';
constexpr char cuda_request = 'c';

void send_news(const gpu_news& news) { probe_process::send(news); }

/// The monitor's side in the child process.
[[noreturn]] void answer_requests(std::vector<gpu_device> gpus,
                                  const std::set<std::size_t>& left_alone) {
  nvml_watch watch{gpus, left_alone, send_news};
  while (const std::optional<char> request = probe_process::await_request()) {
    gpu_news news = watch.read();
    std::vector<gpu_reading>& readings = news.answers.front();
    std::vector<gpu_device*> usable;
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
      if (!left_alone.contains(gpu) && readings[gpu].doubt.empty()) usable.push_back(&gpus[gpu]);
    }
    if (request == cuda_request) renumber_gpus(usable, watch.count());
    for (const gpu_device* gpu : usable) {
      gpu_reading& reading = readings[static_cast<std::size_t>(gpu - gpus.data())];
      reading.doubt = gpu->absent;
      reading.cuda_index = gpu->cuda_index;
    }
    send_news(news);
  }
  std::_Exit(0);  // The other thread still uses the watch.
}

}  // namespace

gpu_monitor::gpu_monitor(const topology& machine, const std::set<std::size_t>& left_alone)
    : child_{[&] {
        try {
          answer_requests(machine.gpus, left_alone);
        } catch (const probe_error& failure) {
          send_news({.failure = failure.what()});
        }
      }} {}

void gpu_monitor::request_readings(bool with_cuda) const {
  child_.request(with_cuda ? cuda_request : plain_request);
}

gpu_news gpu_monitor::news(std::chrono::milliseconds patience) {
  gpu_news all;
  for (auto sent = child_.receive(patience); sent; sent = child_.receive({})) {
    const auto next = sent->get<gpu_news>();
    std::ranges::copy(next.faults, std::back_inserter(all.faults));
    std::ranges::copy(next.answers, std::back_inserter(all.answers));
    std::ranges::copy(next.notes, std::back_inserter(all.notes));
    all.failure += next.failure;
  }
  all.ended = child_.ended();
  return all;
}

}  // namespace allot::runtime
