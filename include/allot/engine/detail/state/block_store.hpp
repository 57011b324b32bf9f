#pragma once

#include <allot/core/block.hpp>
#include <vector>

namespace allot::detail {

/// Passes the memory of wide blocks from records that end to those that begin.
class block_store {
 public:
  /// The first stock is for a cluster full of wide runs, each with a claim on it or two decisions.
  explicit block_store(std::size_t nodes) : first_stock_{3 * nodes / block::inline_nodes} {}

  void copy(const block& from, block& to) {
    if (from.nodes() > block::inline_nodes) {
      if (spare_.empty()) restock(from);
      to = std::move(spare_.back());
      spare_.pop_back();
    }
    to = from;
  }

  /// Leaves `done` empty if it was wide.
  void recycle(block& done) {
    if (done.nodes() > block::inline_nodes) spare_.push_back(std::move(done));
  }

 private:
  /// Doubles the stock, so that new peaks soon stop allocating.
  void restock(const block& sample) {
    const std::size_t more = std::max(made_ + 1, first_stock_);
    spare_.reserve(made_ += more);
    while (spare_.size() < more) spare_.emplace_back(sample);
  }

  std::vector<block> spare_;
  std::size_t first_stock_;
  std::size_t made_ = 0;
};

}  // namespace allot::detail
