#pragma once

#include <allot/core/block.hpp>
#include <vector>

namespace allot::detail {

/// Passes the memory of wide blocks from records that end to those that begin.
class block_store {
 public:
  [[gnu::noinline]] void copy(const block& from, block& to) {
    if (from.nodes() > block::inline_nodes && !spare_.empty()) {
      to = std::move(spare_.back());
      spare_.pop_back();
    }
    to = from;
  }

  /// Leaves `done` empty if it was wide.
  void recycle(block& done) {
    if (done.nodes() > block::inline_nodes) keep(done);
  }

 private:
  [[gnu::noinline]] void keep(block& done) { spare_.push_back(std::move(done)); }

  std::vector<block> spare_;
};

}  // namespace allot::detail
