#include "study/replay/parallel.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

namespace allot::runtime {

std::size_t usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return std::max(1U, std::thread::hardware_concurrency());
  }
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                 std::size_t at_once) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (std::size_t at = next++; at < count; at = next++) work(at);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t started = 1; started < std::min(count, at_once); ++started) {
    others.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

progress_line::progress_line(std::size_t replays, std::FILE* terminal,
                             std::chrono::milliseconds patience)
    : parts_(replays) {
  if (terminal == nullptr || isatty(fileno(terminal)) == 0) return;
  drawing_ = std::async(std::launch::async, &progress_line::draw_until, this, ended_.get_future(),
                        terminal, patience);
}

void progress_line::draw_until(const std::future<void>& ended, std::FILE* terminal,
                               std::chrono::milliseconds patience) const {
  constexpr std::size_t bar = 20;
  const auto put = [terminal](const std::string& line) {
    fmt::print(terminal, "\r{}\r", line);
    static_cast<void>(std::fflush(terminal));
  };
  std::string line;
  for (auto pause = patience; ended.wait_for(pause) == std::future_status::timeout;
       pause = std::chrono::milliseconds{200}) {
    double done = 0;
    std::size_t finished = 0;
    for (const std::atomic<double>& part : parts_) {
      done += part / static_cast<double>(parts_.size());
      finished += part >= 1 ? 1U : 0U;
    }
    line = fmt::format("Replaying [{:<{}}] {:3}%, {} of {} done",
                       std::string(static_cast<std::size_t>(done * bar), '#'), bar,
                       static_cast<int>(done * 100), finished, parts_.size());
    put(line);
  }
  if (!line.empty()) put(std::string(line.size(), ' '));
}

}  // namespace allot::runtime
