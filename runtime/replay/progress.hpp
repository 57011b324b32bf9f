#pragma once

#include <atomic>
#include <chrono>
#include <cstdio>
#include <future>
#include <vector>

namespace allot::runtime {

/// A line that shows how far some replays are, and is wiped when they end. It appears only on a
/// terminal, and only once they have taken `patience`.
class progress_line {
 public:
  explicit progress_line(std::size_t replays, std::FILE* terminal = stderr,
                         std::chrono::milliseconds patience = std::chrono::seconds{1});
  progress_line(const progress_line&) = delete;
  progress_line(progress_line&&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  progress_line& operator=(progress_line&&) = delete;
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
