#pragma once

#include <algorithm>
#include <allot/core/ids.hpp>
#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace allot {

/// GPUs of one node: bit `i` is its GPU `i`, in topology order.
using gpu_mask = std::uint64_t;

inline constexpr int max_node_gpus = 64;
inline constexpr gpu_mask all_gpus = ~gpu_mask{0};

/// `count` consecutive GPUs, starting at `first`.
[[nodiscard]] constexpr gpu_mask gpu_run(int first, int count) {
  return count <= 0 ? 0 : (all_gpus >> (max_node_gpus - count)) << first;
}

/// The part of a block that lies on one node.
struct slice {
  node_id node = 0;
  gpu_mask gpus = 0;

  friend bool operator==(const slice&, const slice&) = default;
};

/// A set of GPUs, as slices in node order. Blocks of up to eight nodes never allocate.
class block {
 public:
  static constexpr std::size_t inline_nodes = 8;

  block() = default;
  block(std::initializer_list<slice> parts) {
    for (const slice& part : parts) add(part);
  }

  // Copies touch only the slices in use. A move leaves an empty block.
  block(const block& other) { *this = other; }
  block(block&& other) noexcept { *this = std::move(other); }
  ~block() = default;

  block& operator=(const block& other);

  block& operator=(block&& other) noexcept {
    if (this == &other) return *this;
    spilled_.swap(other.spilled_);
    copy_inline(other);
    other.clear();
    return *this;
  }

  void add(slice part);

  void clear() { size_ = 0; }

  [[nodiscard]] const slice* begin() const {
    return size_ <= inline_.size() ? inline_.data() : spilled_.data();
  }
  [[nodiscard]] const slice* end() const { return begin() + size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// The number of nodes, and of GPUs.
  [[nodiscard]] std::size_t nodes() const { return size_; }
  [[nodiscard]] int count() const;

  /// This block's GPUs on `node`.
  [[nodiscard]] gpu_mask on(node_id node) const {
    if (size_ == 1) return inline_[0].node == node ? inline_[0].gpus : 0;
    return search(node);
  }

  [[nodiscard]] bool overlaps(const block& other) const {
    return std::ranges::any_of(
        *this, [&](const slice& part) { return (part.gpus & other.on(part.node)) != 0; });
  }

  friend bool operator==(const block& left, const block& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  [[nodiscard]] gpu_mask search(node_id node) const;

  void copy_inline(const block& other) {
    size_ = other.size_;
    for (std::size_t at = 0; size_ <= inline_.size() && at < size_; ++at)
      inline_[at] = other.inline_[at];
  }

  [[nodiscard]] slice* data() { return size_ <= inline_.size() ? inline_.data() : spilled_.data(); }

  std::size_t size_ = 0;
  std::array<slice, inline_nodes> inline_{};
  std::vector<slice> spilled_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON block& block::operator=(const block& other) {
  if (this == &other) return *this;
  if (other.size_ > inline_.size()) spilled_ = other.spilled_;
  copy_inline(other);
  return *this;
}

ALLOT_COMMON void block::add(slice part) {
  if (part.gpus == 0) return;
  std::size_t at = size_;
  while (at > 0 && data()[at - 1].node > part.node) --at;
  if (at > 0 && data()[at - 1].node == part.node) {
    data()[at - 1].gpus |= part.gpus;
    return;
  }
  if (size_ == inline_.size()) spilled_.assign(inline_.begin(), inline_.end());
  if (size_ >= inline_.size()) spilled_.emplace_back();
  ++size_;
  for (std::size_t moved = size_ - 1; moved > at; --moved) data()[moved] = data()[moved - 1];
  data()[at] = part;
}

ALLOT_COMMON int block::count() const {
  int total = 0;
  for (const slice& part : *this) total += std::popcount(part.gpus);
  return total;
}

ALLOT_COMMON gpu_mask block::search(node_id node) const {
  const slice* found =
      std::partition_point(begin(), end(), [node](const slice& part) { return part.node < node; });
  return found != end() && found->node == node ? found->gpus : 0;
}
#endif

}  // namespace allot
