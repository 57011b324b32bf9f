#pragma once

#include <allot/core/cluster.hpp>
#include <allot/detail/bits.hpp>
#include <array>
#include <span>

namespace allot {

/// A set of a cluster's GPUs, indexed so that the best fit is found without visiting every node.
class gpu_pool {
 public:
  gpu_pool() = default;

  /// An empty pool.
  explicit gpu_pool(const cluster& machines);
  [[nodiscard]] static gpu_pool full(const cluster& machines);

  /// Makes `gpus`, which must exist, the pool's GPUs on `node`.
  void set(node_id node, gpu_mask gpus) {
    if (masks_[node] != gpus) change(node, gpus);
  }

  void add(const block& gpus) {
    for (const slice& part : gpus) set(part.node, masks_[part.node] | part.gpus);
  }

  void remove(const block& gpus) {
    for (const slice& part : gpus) set(part.node, masks_[part.node] & ~part.gpus);
  }

  [[nodiscard]] gpu_mask operator[](node_id node) const { return masks_[node]; }
  [[nodiscard]] node_id nodes() const { return static_cast<node_id>(masks_.size()); }
  [[nodiscard]] int count() const { return count_; }

  /// The nodes that are wholly in the pool, as a bit set, and the number of their GPUs.
  [[nodiscard]] std::span<const std::uint64_t> whole_nodes() const { return row(0); }
  [[nodiscard]] int whole_gpus() const { return members_[0]; }

  /// Bit `n` is set if a node that is partly in the pool has a run of exactly `n` GPUs there.
  [[nodiscard]] std::uint64_t run_lengths() const { return lengths_ & ~std::uint64_t{1}; }
  [[nodiscard]] int longest_partial_run() const { return 63 - std::countl_zero(lengths_ | 1U); }

  /// The nodes with such a run, as a bit set.
  [[nodiscard]] std::span<const std::uint64_t> nodes_with_run(unsigned length) const {
    return row(length);
  }

  /// One word of the bit set of the nodes that have any GPU in the pool.
  [[nodiscard]] std::uint64_t nodes_in(std::size_t word) const {
    std::uint64_t nodes = rows_[word];
    for (std::uint64_t left = run_lengths(); left != 0;) nodes |= row(detail::take_bit(left))[word];
    return nodes;
  }

  /// Calls `visit` once on each node that has any GPU in the pool, lowest first.
  void each_node(auto visit) const {
    for (std::size_t word = 0; word < words_; ++word) {
      for (std::uint64_t nodes = nodes_in(word); nodes != 0;)
        visit(static_cast<node_id>(word * 64 + detail::take_bit(nodes)));
    }
  }

 private:
  void change(node_id node, gpu_mask gpus);

  [[nodiscard]] std::span<const std::uint64_t> row(std::size_t number) const {
    return {rows_.begin() + number * words_, words_};
  }

  /// The rows that list a node with these GPUs: row 0 if it is whole, else one for each run's
  /// length.
  [[nodiscard]] std::uint64_t rows_for(node_id node, gpu_mask gpus) const {
    if (std::popcount(gpus) == sizes_[node]) return 1;
    std::uint64_t rows = 0;
    while (gpus != 0) rows |= std::uint64_t{1} << (detail::take_stretch(gpus).length % 64);
    return rows;
  }

  detail::buffer<gpu_mask> masks_;
  detail::buffer<std::uint8_t> sizes_;
  detail::buffer<std::uint64_t> rows_;
  /// The nodes in each row; for row 0, their GPUs.
  std::array<int, max_node_gpus> members_{};
  std::size_t words_ = 0;
  std::uint64_t lengths_ = 0;
  int count_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE gpu_pool::gpu_pool(const cluster& machines)
    : words_{detail::words_for(machines.size())} {
  masks_.resize(machines.size());
  sizes_.resize(machines.size());
  for (node_id node = 0; node < machines.size(); ++node) {
    sizes_[node] = static_cast<std::uint8_t>(machines[node].gpus);
  }
  rows_.resize(words_ * static_cast<std::size_t>(machines.largest_node()));
}

ALLOT_RARE gpu_pool gpu_pool::full(const cluster& machines) {
  gpu_pool pool{machines};
  for (node_id node = 0; node < machines.size(); ++node) {
    pool.set(node, machines.layout_of(node).gpus);
  }
  return pool;
}

ALLOT_COMMON void gpu_pool::change(node_id node, gpu_mask gpus) {
  gpu_mask& held = masks_[node];
  count_ += std::popcount(gpus) - std::popcount(held);
  const std::uint64_t rows = rows_for(node, gpus);
  for (std::uint64_t changed = rows ^ rows_for(node, held); changed != 0;) {
    const unsigned number = detail::take_bit(changed);
    const int step = ((rows >> number) & 1U) != 0 ? 1 : -1;
    rows_[number * words_ + node / 64] ^= std::uint64_t{1} << (node % 64);
    members_[number] += number == 0 ? step * sizes_[node] : step;
    const std::uint64_t bit = std::uint64_t{1} << number;
    lengths_ = members_[number] > 0 ? lengths_ | bit : lengths_ & ~bit;
  }
  held = gpus;
}
#endif

}  // namespace allot
