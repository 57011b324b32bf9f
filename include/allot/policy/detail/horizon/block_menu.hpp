#pragma once

#include <allot/core/gpu_list.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <vector>

namespace allot::detail {

/// Some GPUs of one 64-bit word of the planning grid.
struct word_part {
  std::size_t word = 0;
  std::uint64_t bits = 0;
};

using word_block = std::vector<word_part>;

/// Lays a cluster's GPUs out in words, in order, with no node across two.
class word_layout {
 public:
  word_layout() = default;

  explicit word_layout(const cluster& machines) {
    int used = max_node_gpus;
    for (node_id node = 0; node < machines.size(); ++node) {
      if (used + machines[node].gpus > max_node_gpus) {
        first_node_.push_back(node);
        used = 0;
      }
      seats_.push_back({first_node_.size() - 1, used, machines.layout_of(node).gpus});
      used += machines[node].gpus;
    }
  }

  [[nodiscard]] std::size_t words() const { return first_node_.size(); }

  [[nodiscard]] word_part part(const slice& gpus) const {
    const seat& place = seats_[gpus.node];
    return {place.word, (gpus.gpus & place.gpus) << place.shift};
  }

  [[nodiscard]] word_block parts(const block& gpus) const {
    word_block all;
    for (const slice& next : gpus) {
      const word_part piece = part(next);
      if (all.empty() || all.back().word != piece.word) all.push_back({piece.word, 0});
      all.back().bits |= piece.bits;
    }
    return all;
  }

  void add_to(block& gpus, const word_part& piece) const {
    for (node_id node = first_node_[piece.word];
         node < seats_.size() && seats_[node].word == piece.word; ++node) {
      gpus.add({node, (piece.bits >> seats_[node].shift) & seats_[node].gpus});
    }
  }

 private:
  struct seat {
    std::size_t word = 0;
    int shift = 0;
    gpu_mask gpus = 0;
  };

  std::vector<seat> seats_;
  std::vector<node_id> first_node_;
};

/// Legal blocks for one size of job. The placer has approved each, so the search need not ask it.
struct block_menu {
  footprint size{};
  /// For each word, the bits at which a legal run of the job's width begins.
  std::vector<std::uint64_t> runs{};
  /// Blocks that are no single run within a word.
  std::vector<word_block> others{};

  void add(const word_block& gpus) {
    const int first = std::countr_zero(gpus.front().bits);
    if (gpus.size() == 1 && std::countr_one(gpus.front().bits >> first) == size.gpus) {
      runs[gpus.front().word] |= gpu_run(first, 1);
    } else {
      others.push_back(gpus);
    }
  }
};

/// Offers the placer every run of consecutive GPUs, then tiles the cluster with its own choices,
/// which covers gangs and blocks that skip nodes.
[[nodiscard]] block_menu make_menu(const auto& view, const word_layout& layout,
                                   const footprint& size) {
  const cluster& machines = view.cluster();
  block_menu menu{size, std::vector<std::uint64_t>(layout.words()), {}};
  std::vector<slice> gpus;
  for (node_id node = 0; node < machines.size(); ++node) {
    for (int gpu = 0; machines.has(node) && gpu < machines[node].gpus; ++gpu)
      gpus.push_back({node, gpu_run(gpu, 1)});
  }
  gpu_pool pool{machines};
  block found;
  const auto width = static_cast<std::size_t>(size.gpus);
  for (std::size_t last = 0; last < gpus.size(); ++last) {
    pool.add({gpus[last]});
    if (last >= width) pool.remove({gpus[last - width]});
    if (view.place(pool, size, found)) menu.add(layout.parts(found));
  }
  for (pool = gpu_pool::full(machines); view.place(pool, size, found); pool.remove(found)) {
    const std::vector<int> numbers = gpu_numbers(machines, found);
    if (numbers.back() - numbers.front() >= size.gpus) menu.add(layout.parts(found));
  }
  return menu;
}

}  // namespace allot::detail
