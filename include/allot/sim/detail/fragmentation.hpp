#pragma once

#include <allot/parts/block_finder.hpp>
#include <allot/sim/detail/taps.hpp>
#include <allot/sim/schedule.hpp>
#include <allot/sim/workload.hpp>
#include <span>
#include <tuple>
#include <vector>

namespace allot::sim::detail {

/// Adds up the GPU-hours that were free while a waiting job needed no more GPUs than were free,
/// but had no block among them.
class fragmentation_meter {
 public:
  fragmentation_meter(const cluster& machines, bool adjacent_nodes, const schedule& done)
      : machines_{machines}, done_{done}, finder_{machines, adjacent_nodes} {}

  void add_wait(const footprint& size, instant from, instant until) {
    if (from >= until) return;
    const auto known = std::find_if(waiting_.begin(), waiting_.end(),
                                    [&](const queue& next) { return next.size == size; });
    const auto which = static_cast<std::size_t>(known - waiting_.begin());
    if (known == waiting_.end()) waiting_.push_back({size, 0});
    changes_.push_back({from, kind::wait, which});
    changes_.push_back({until, kind::stop_waiting, which});
  }

  [[nodiscard]] double gpu_hours(std::span<const node_event> events, const taps::stretch& tap) {
    for (const std::vector<row>* list : {&done_.runs, &done_.service_rows}) {
      for (const row& held : *list) {
        if (held.start >= held.end) continue;
        changes_.push_back({held.start, kind::hold, rows_.size()});
        changes_.push_back({held.end, kind::release, rows_.size()});
        rows_.push_back(&held);
      }
    }
    for (std::size_t which = 0; which < events.size(); ++which) {
      changes_.push_back({std::min(events[which].at, done_.end), kind::node, which});
    }
    std::sort(changes_.begin(), changes_.end(), [](const change& left, const change& right) {
      return std::tie(left.at, left.what, left.which) < std::tie(right.at, right.what, right.which);
    });
    return sweep(events, tap);
  }

 private:
  enum class kind : std::uint8_t { release, hold, node, wait, stop_waiting };

  struct change {
    instant at{};
    kind what = kind::hold;
    std::size_t which = 0;
  };

  struct queue {
    footprint size{};
    int jobs = 0;
  };

  [[nodiscard]] double sweep(std::span<const node_event> events, const taps::stretch& tap) {
    gpu_pool free = gpu_pool::full(machines_);
    gpu_pool unheld = free;
    std::vector<bool> out(machines_.size());
    const auto refresh = [&](node_id node) { free.set(node, out[node] ? 0 : unheld[node]); };
    double total = 0;
    instant since{};
    for (const change& next : changes_) {
      if (next.at > since && is_fragmented(free)) {
        total += free.count() * to_hours(next.at - since);
        if (tap) tap(since, next.at, free.count());
      }
      since = next.at;
      if (next.what == kind::node) {
        out[events[next.which].node] = events[next.which].action != node_action::restore;
        refresh(events[next.which].node);
      } else if (next.what == kind::wait || next.what == kind::stop_waiting) {
        waiting_[next.which].jobs += next.what == kind::wait ? 1 : -1;
      } else {
        const row& held = *rows_[next.which];
        for (const slice& part : std::span{done_.slices}.subspan(held.first_slice, held.slices)) {
          const gpu_mask others = unheld[part.node] & ~part.gpus;
          unheld.set(part.node, others | (next.what == kind::release ? part.gpus : 0));
          refresh(part.node);
        }
      }
    }
    return total;
  }

  [[nodiscard]] bool is_fragmented(const gpu_pool& free) {
    return std::any_of(waiting_.begin(), waiting_.end(), [&](const queue& next) {
      return next.jobs > 0 && next.size.gpus <= free.count() &&
             !finder_.find(free, next.size, found_);
    });
  }

  const cluster& machines_;
  const schedule& done_;
  block_finder finder_;
  block found_;
  std::vector<change> changes_;
  std::vector<const row*> rows_;
  std::vector<queue> waiting_;
};

}  // namespace allot::sim::detail
