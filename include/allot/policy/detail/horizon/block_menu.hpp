#pragma once

#include <allot/core/gpu_list.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <span>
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

  /// A node's part of some GPUs that are given a word each.
  [[nodiscard]] gpu_mask on(node_id node, std::span<const std::uint64_t> words) const {
    return (words[seats_[node].word] >> seats_[node].shift) & seats_[node].gpus;
  }

  /// Calls `visit` on each node's part of `piece`, where it has one.
  void each_slice(word_part piece, auto visit) const {
    for (node_id node = first_node_[piece.word];
         piece.bits != 0 && node < seats_.size() && seats_[node].word == piece.word; ++node) {
      const gpu_mask gpus = (piece.bits >> seats_[node].shift) & seats_[node].gpus;
      if (gpus != 0) visit(slice{node, gpus});
    }
  }

  void add_to(block& gpus, const word_part& piece) const {
    each_slice(piece, [&](const slice& part) { gpus.add(part); });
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
  /// Whether blocks may take nodes from here and there. No list could hold all of those.
  bool scatters = false;
  /// The fewest GPUs that a listed block has on a node.
  int least_part = max_node_gpus;

  void add(const word_layout& layout, const block& found) {
    for (const slice& part : found) least_part = std::min(least_part, std::popcount(part.gpus));
    const word_block gpus = layout.parts(found);
    const int first = std::countr_zero(gpus.front().bits);
    if (gpus.size() == 1 && std::countr_one(gpus.front().bits >> first) == size.gpus) {
      runs[gpus.front().word] |= gpu_run(first, 1);
    } else {
      others.push_back(gpus);
    }
  }
};

[[nodiscard]] inline bool has_gaps(const cluster& machines, const block& gpus) {
  const std::vector<int> numbers = gpu_numbers(machines, gpus);
  return numbers.back() - numbers.front() >= gpus.count();
}

/// Whether the placer would take some distant node in place of the second of its own choice.
[[nodiscard]] bool can_scatter(const auto& view, const footprint& size) {
  const cluster& machines = view.cluster();
  const gpu_pool all = gpu_pool::full(machines);
  block chosen;
  if (!view.place(all, size, chosen) || chosen.nodes() < 2) return false;
  gpu_pool pool{machines};
  for (const slice& part : chosen) pool.set(part.node, all[part.node]);
  pool.set(std::next(chosen.begin())->node, 0);
  block found;
  for (node_id node = 0; node < machines.size(); ++node) {
    if (chosen.on(node) != 0) continue;
    pool.set(node, all[node]);
    if (view.place(pool, size, found) && has_gaps(machines, found)) return true;
    pool.set(node, 0);
  }
  return false;
}

/// Offers the placer every run of consecutive GPUs, then tiles the cluster with its own choices,
/// which covers gangs and blocks that skip nodes.
[[nodiscard]] block_menu make_menu(const auto& view, const word_layout& layout,
                                   const footprint& size) {
  const cluster& machines = view.cluster();
  block_menu menu{size, std::vector<std::uint64_t>(layout.words()), {}, can_scatter(view, size)};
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
    if (view.place(pool, size, found)) menu.add(layout, found);
  }
  for (pool = gpu_pool::full(machines); view.place(pool, size, found); pool.remove(found)) {
    if (has_gaps(machines, found)) menu.add(layout, found);
  }
  return menu;
}

}  // namespace allot::detail
