#pragma once

#include <algorithm>
#include <allot/core/time.hpp>
#include <vector>

namespace allot::sim::detail {

/// Goes through a list of things that happen, in the order of their times and then of the list.
class script {
 public:
  template <class Item>
  script(const std::vector<Item>& items, instant Item::*time) {
    for (std::size_t at = 0; at < items.size(); ++at) order_.emplace_back(items[at].*time, at);
    std::sort(order_.begin(), order_.end());
  }

  [[nodiscard]] std::size_t played() const { return played_; }
  [[nodiscard]] bool is_over() const { return played_ == order_.size(); }
  [[nodiscard]] instant next() const { return is_over() ? never : order_[played_].first; }

  /// Calls `play` with the position of each item that is due by `now`.
  void play_to(instant now, auto play) {
    for (; !is_over() && next() <= now; ++played_) play(order_[played_].second);
  }

 private:
  std::vector<std::pair<instant, std::size_t>> order_;
  std::size_t played_ = 0;
};

}  // namespace allot::sim::detail
