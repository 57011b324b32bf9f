#pragma once

#include <allot/core/cluster.hpp>
#include <allot/detail/bits.hpp>
#include <array>
#include <span>
#include <vector>

namespace allot {

/// A set of a cluster's GPUs, indexed so that the best fit is found without visiting every node.
class gpu_pool {
 public:
  gpu_pool() = default;

  /// An empty pool.
  explicit gpu_pool(const cluster& machines)
      : masks_(machines.size()), words_{detail::words_for(machines.size())} {
    int largest = 0;
    for (node_id node = 0; node < machines.size(); ++node) {
      sizes_.push_back(static_cast<std::uint8_t>(machines[node].gpus));
      largest = std::max(largest, machines[node].gpus);
    }
    rows_.resize(words_ * static_cast<std::size_t>(largest));
  }

  [[nodiscard]] static gpu_pool full(const cluster& machines) {
    gpu_pool pool{machines};
    for (node_id node = 0; node < machines.size(); ++node) {
      pool.set(node, machines.layout_of(node).gpus);
    }
    return pool;
  }

  /// Makes `gpus`, which must exist, the pool's GPUs on `node`.
  void set(node_id node, gpu_mask gpus) {
    gpu_mask& held = masks_[node];
    if (held == gpus) return;
    index(node, held, -1);
    index(node, gpus, +1);
    held = gpus;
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
  [[nodiscard]] int whole_gpus() const { return whole_gpus_; }

  /// Bit `n` is set if a node that is partly in the pool has a run of exactly `n` GPUs there.
  [[nodiscard]] std::uint64_t run_lengths() const { return lengths_; }
  [[nodiscard]] int longest_partial_run() const { return 63 - std::countl_zero(lengths_ | 1U); }

  /// The nodes with such a run, as a bit set.
  [[nodiscard]] std::span<const std::uint64_t> nodes_with_run(unsigned length) const {
    return row(length);
  }

 private:
  [[nodiscard]] std::span<const std::uint64_t> row(std::size_t number) const {
    return {rows_.data() + number * words_, words_};
  }

  void index(node_id node, gpu_mask gpus, int sign) {
    const auto mark = [&](std::size_t number) {
      detail::set_bit({rows_.data() + number * words_, words_}, node, sign > 0);
    };
    while (gpus != 0) {
      const int length = detail::take_stretch(gpus).length;
      count_ += sign * length;
      if (length == sizes_[node]) {
        whole_gpus_ += sign * length;
        mark(0);
        return;
      }
      const auto number = static_cast<std::size_t>(length);
      mark(number);
      runs_[number] += sign;
      const std::uint64_t bit = std::uint64_t{1} << number;
      lengths_ = runs_[number] > 0 ? lengths_ | bit : lengths_ & ~bit;
    }
  }

  std::vector<gpu_mask> masks_;
  std::vector<std::uint8_t> sizes_;
  std::vector<std::uint64_t> rows_;
  std::array<int, max_node_gpus> runs_{};
  std::size_t words_ = 0;
  std::uint64_t lengths_ = 0;
  int count_ = 0;
  int whole_gpus_ = 0;
};

}  // namespace allot
