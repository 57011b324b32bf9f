#pragma once

#include <algorithm>
#include <allot/engine/detail/search/resource_fit.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <vector>

namespace allot::detail {

/// The least that a job can be charged for each GPU. A block counts at its dearest node's cost.
class price_list {
 public:
  price_list() = default;

  explicit price_list(const cluster& machines) {
    for (node_id node = 0; node < machines.size(); ++node) {
      const std::int64_t rate = machines.layout_of(node).rate;
      const std::int64_t* place = std::lower_bound(rates_.begin(), rates_.end(), rate);
      if (machines.has(node) && (place == rates_.end() || *place != rate))
        rates_.insert(place, rate);
    }
    within_ = std::vector(rates_.size(), gpu_pool{machines});
    for (node_id node = 0; node < machines.size(); ++node) {
      const cluster::layout& layout = machines.layout_of(node);
      for (std::size_t at = 0; at < rates_.size(); ++at) {
        if (layout.rate <= rates_[at]) within_[at].set(node, layout.gpus);
      }
    }
  }

  [[nodiscard]] bool costs_differ() const { return rates_.size() > 1; }

  [[nodiscard]] std::int64_t cheapest() const { return rates_[0]; }

  [[nodiscard]] std::int64_t least_rate(const auto& view, const auto& job) const {
    for (std::size_t at = 0; at + 1 < rates_.size(); ++at) {
      if (could_place(view, within_[at], job)) return rates_[at];
    }
    return rates_[rates_.size() - 1];
  }

 private:
  /// In rising order, and for each the GPUs that cost no more.
  buffer<std::int64_t> rates_;
  std::vector<gpu_pool> within_;
};

}  // namespace allot::detail
