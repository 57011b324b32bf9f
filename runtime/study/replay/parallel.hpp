#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <future>
#include <vector>

namespace allot::runtime {

/// The cores that this process may use.
[[nodiscard]] std::size_t usable_cores();

/// Calls `work` with each number below `count`, at most `at_once` at a time. An exception keeps
/// further calls from starting, and is thrown when those under way have ended.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                 std::size_t at_once = usable_cores());

/// A line that shows how far some replays are, and is wiped when they end. It appears only on a
/// terminal, and only once they have taken `patience`.
class progress_line {
 public:
  progress_line(std::size_t replays, std::FILE* terminal,
                std::chrono::milliseconds patience = std::chrono::seconds{1});
  ~progress_line() { ended_.set_value(); }

  /// From 0 to 1, for any thread to set.
  [[nodiscard]] std::atomic<double>& part_done(std::size_t replay) { return parts_[replay]; }

 private:
  void draw_until(const std::future<void>& ended, std::FILE* terminal,
                  std::chrono::milliseconds patience) const;

  std::vector<std::atomic<double>> parts_;
  std::promise<void> ended_;
  std::future<void> drawing_;
};

}  // namespace allot::runtime
