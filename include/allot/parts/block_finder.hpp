#pragma once

#include <allot/core/cluster.hpp>
#include <allot/detail/areas.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <climits>
#include <vector>

namespace allot {

/// Finds the best contiguous block for a job in a pool of GPUs. It changes nothing.
///
/// It prefers the job's best model, then the deepest group, then the fewest NVLink and NUMA
/// boundaries crossed, then the tightest fit, then the lowest numbers.
class block_finder {
 public:
  block_finder() = default;

  /// With `adjacent_nodes`, a job that spans nodes takes one unbroken run of the cluster.
  explicit block_finder(const cluster& machines, bool adjacent_nodes = false);

  /// No block in `pool` is wider than this.
  [[nodiscard]] static int widest(const gpu_pool& pool) {
    return pool.whole_gpus() + pool.longest_partial_run();
  }

  /// No block for this size has fewer GPUs than this on any of its nodes.
  [[nodiscard]] int least_part(const footprint& size) const {
    if (size.nodes > 0 || size.gpus <= smallest_) return size.piece();
    return smallest_ == largest_ ? (size.gpus - 1) % largest_ + 1 : 1;
  }

  /// Writes the best block to `found` and returns true, if `pool` has one.
  [[nodiscard]] bool find(const gpu_pool& pool, const footprint& size, block& found) const;

  /// Moves a block of one node to the partly used node of least `cost`, among those of its model on
  /// which it crosses no more boundaries.
  void refit(const gpu_pool& pool, block& found, auto cost) const {
    const slice given = *found.begin();
    const int length = found.count();
    if (std::popcount(given.gpus) != length || length >= largest_) return;
    const node_set alike = of_model_[index_of(nodes_[given.node].model)];
    slice where = given;
    // A whole node is broken only if that crosses fewer boundaries.
    int least = 2 * crossings(given) + (pool[given.node] == nodes_[given.node].gpus ? 1 : 0);
    auto cheapest = cost(given.node);
    for (std::uint64_t lengths = pool.run_lengths() >> length << length; lengths != 0;) {
      each_run(pool, alike, detail::take_bit(lengths), [&](node_id node, detail::stretch run) {
        const fit next = fit_in(node, run, length, run.length);
        if (2 * next.crossings > least) return false;
        if (const auto price = cost(node); 2 * next.crossings < least || price < cheapest) {
          least = 2 * next.crossings;
          cheapest = price;
          where = next.where;
        }
        return false;
      });
    }
    found.clear();
    found.add(where);
  }

 private:
  using node_set = std::span<const std::uint64_t>;

  /// Lower is better.
  struct fit {
    int crossings = INT_MAX;
    int room = 0;
    slice where{};
  };

  bool find_of(model_id model, const gpu_pool& pool, const footprint& size, block& found) const {
    found.clear();
    if (size.nodes <= 1 && size.gpus <= largest_) {
      found.add(best_run(pool, of_model_[index_of(model)], size.gpus, found));
      if (!found.empty()) return true;
    }
    if (size.nodes == 1) return false;
    for (std::size_t first = 0, end = 0; first < areas_.size(); first = end) {
      while (end < areas_.size() && areas_[end].depth == areas_[first].depth) ++end;
      const detail::area* best = nullptr;
      int least_room = INT_MAX;
      for (const detail::area& area : std::span{areas_}.subspan(first, end - first)) {
        if ((model != model_id::none && area.model != model) || !has_nodes(pool, area, size))
          continue;
        if (end - first == 1) {
          best = &area;
        } else if (const int room = whole_gpus(pool, area);
                   room < least_room && span(pool, area, size, found)) {
          best = &area;
          least_room = room;
        }
      }
      if (best != nullptr && span(pool, *best, size, found)) return true;
    }
    return false;
  }

  /// Whether the area has as many nodes as the job could need, each with enough GPUs in a row.
  [[nodiscard]] bool has_nodes(const gpu_pool& pool, const detail::area& area,
                               const footprint& size) const {
    const bool is_gang = size.nodes > 0;
    const std::uint64_t lengths =
        is_gang && size.piece() < 64 ? pool.run_lengths() >> size.piece() << size.piece() : 0;
    int left = is_gang ? size.nodes : size.gpus / largest_;
    for (std::size_t word = area.first_word; word < area.end_word && left > 0; ++word) {
      std::uint64_t nodes = pool.whole_nodes()[word];
      for (std::uint64_t rows = lengths; rows != 0;)
        nodes |= pool.nodes_with_run(detail::take_bit(rows))[word];
      left -= std::popcount(nodes & area.nodes[word]);
    }
    return left <= 0;
  }

  [[nodiscard]] int whole_gpus(const gpu_pool& pool, const detail::area& area) const {
    int total = 0;
    detail::any_node(pool.whole_nodes(), area.nodes, [&](node_id node) {
      total += nodes_[node].size;
      return false;
    });
    return total;
  }

  bool span(const gpu_pool& pool, const detail::area& area, const footprint& size,
            block& found) const;

  bool gang(const gpu_pool& pool, const detail::area& area, const footprint& size,
            block& found) const {
    for (int taken = 0; taken < size.nodes; ++taken) {
      const slice piece = best_run(pool, area.nodes, size.piece(), found);
      if (piece.gpus == 0) return false;
      found.add(piece);
    }
    return true;
  }

  /// The shortest stretch of whole nodes that holds the job, with its remainder on either side.
  bool unbroken(const gpu_pool& pool, const detail::area& area, int gpus, block& found) const {
    const auto inside = [&](node_id node) {
      return node < nodes_.size() && detail::has_bit(area.nodes, node);
    };
    const auto whole = [&](node_id node) {
      return inside(node) && pool[node] == nodes_[node].gpus;
    };
    int least_room = INT_MAX;
    for (node_id first = 0, end = 1; first < pool.nodes(); first = end++) {
      if (!whole(first)) continue;
      while (whole(end)) ++end;
      const int room = static_cast<int>(nodes_[end - 1].first_gpu - nodes_[first].first_gpu) +
                       nodes_[end - 1].size;
      if (room >= least_room) continue;
      const int before =
          inside(first - 1) ? std::countl_one(pool[first - 1] << (64 - nodes_[first - 1].size)) : 0;
      const int after = inside(end) ? std::countr_one(pool[end]) : 0;
      if (room + std::max(before, after) < gpus) continue;
      least_room = room;
      found.clear();
      int left = gpus;
      node_id next = first;
      for (; next < end && nodes_[next].size <= left; ++next) {
        found.add({next, nodes_[next].gpus});
        left -= nodes_[next].size;
      }
      if (left > 0 && left <= before) {
        found.add({first - 1, gpu_run(nodes_[first - 1].size - left, left)});
      } else {
        found.add({next, gpu_run(0, left)});
      }
    }
    return least_room != INT_MAX;
  }

  /// Visits the runs of exactly `length` GPUs on partly used nodes, until `visit` returns true.
  static void each_run(const gpu_pool& pool, node_set within, unsigned length, auto visit) {
    detail::any_node(pool.nodes_with_run(length), within, [&](node_id node) {
      for (gpu_mask left = pool[node]; left != 0;) {
        const detail::stretch run = detail::take_stretch(left);
        if (run.length == static_cast<int>(length) && visit(node, run)) return true;
      }
      return false;
    });
  }

  /// One NVLink boundary counts for more than any number of NUMA boundaries.
  [[nodiscard]] int crossings(slice part) const {
    const gpu_mask joints = part.gpus & (part.gpus - 1);
    return max_node_gpus * std::popcount(joints & nodes_[part.node].nvlink_breaks) +
           std::popcount(joints & nodes_[part.node].numa_breaks);
  }

  /// The best `length` consecutive GPUs on one node outside `taken`; no GPUs if there are none.
  [[nodiscard]] slice best_run(const gpu_pool& pool, node_set within, int length,
                               const block& taken) const {
    if (length > largest_) return {};
    fit best;
    // Whole nodes count as roomier than any partial run, so that they are broken last.
    const auto offer = [&](node_id node, detail::stretch run, int room) {
      if (run.length < length || taken.on(node) != 0) return;
      const fit next = fit_in(node, run, length, room);
      if (next.crossings != best.crossings ? next.crossings < best.crossings
                                           : next.room < best.room)
        best = next;
    };
    std::uint64_t lengths = length < 64 ? pool.run_lengths() >> length << length : 0;
    while (lengths != 0 && best.crossings > 0) {
      each_run(pool, within, detail::take_bit(lengths), [&](node_id node, detail::stretch run) {
        offer(node, run, run.length);
        return best.crossings == 0;
      });
    }
    if (best.crossings > 0 && pool.whole_gpus() >= length) {
      const int tightest = max_node_gpus + std::max(length, smallest_);
      detail::any_node(pool.whole_nodes(), within, [&](node_id node) {
        offer(node, {0, nodes_[node].size}, max_node_gpus + nodes_[node].size);
        return best.crossings == 0 && best.room <= tightest;
      });
    }
    return best.where;
  }

  /// Where in a free run to put the job: across the fewest boundaries, and at an end if possible.
  [[nodiscard]] fit fit_in(node_id node, detail::stretch run, int length, int room) const;

  detail::buffer<cluster::layout> nodes_;
  std::vector<detail::area> areas_;
  /// The nodes of each model; entry 0 has them all.
  std::vector<detail::node_bits> of_model_;
  int smallest_ = max_node_gpus;
  int largest_ = 0;
  bool adjacent_ = false;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE block_finder::block_finder(const cluster& machines, bool adjacent_nodes)
    : areas_{detail::list_areas(machines)},
      of_model_(static_cast<std::size_t>(machines.models()) + 1),
      adjacent_{adjacent_nodes} {
  for (node_id node = 0; node < machines.size(); ++node) {
    const cluster::layout& layout = machines.layout_of(node);
    nodes_.push_back(layout);
    if (machines.has(node)) {
      smallest_ = std::min(smallest_, layout.size);
      largest_ = std::max(largest_, layout.size);
    }
    for (const std::size_t model : {std::size_t{0}, index_of(layout.model)}) {
      of_model_[model].resize(detail::words_for(machines.size()));
      detail::set_bit(of_model_[model], node, true);
    }
  }
}

ALLOT_COMMON bool block_finder::find(const gpu_pool& pool, const footprint& size,
                                     block& found) const {
  if (size.gpus > pool.count() || size.piece() > widest(pool)) return false;
  if (size.any_model()) return find_of(model_id::none, pool, size, found);
  for (const model_id model : size.models) {
    if (model != model_id::none && find_of(model, pool, size, found)) return true;
  }
  return false;
}

ALLOT_COMMON bool block_finder::span(const gpu_pool& pool, const detail::area& area,
                                     const footprint& size, block& found) const {
  found.clear();
  if (size.nodes > 0) return gang(pool, area, size, found);
  if (size.gpus <= area.largest_node) return false;
  if (adjacent_) return unbroken(pool, area, size.gpus, found);
  int left = size.gpus;
  detail::any_node(pool.whole_nodes(), area.nodes, [&](node_id node) {
    if (nodes_[node].size > left) return true;
    found.add({node, nodes_[node].gpus});
    left -= nodes_[node].size;
    return left == 0;
  });
  if (left == 0) return true;
  const slice remainder = best_run(pool, area.nodes, left, found);
  found.add(remainder);
  return remainder.gpus != 0;
}

ALLOT_COMMON block_finder::fit block_finder::fit_in(node_id node, detail::stretch run, int length,
                                                    int room) const {
  const cluster::layout& layout = nodes_[node];
  fit best{INT_MAX, room, {}};
  const auto consider = [&](int first) {
    const slice part{node, gpu_run(first, length)};
    if (const int crossed = crossings(part); crossed < best.crossings) best = {crossed, room, part};
  };
  if ((layout.nvlink_breaks | layout.numa_breaks) == 0) {
    return {0, room, {node, gpu_run(run.first, length)}};
  }
  const int last = run.first + run.length - length;
  consider(run.first);
  consider(last);
  for (int first = run.first + 1; first < last; ++first) consider(first);
  return best;
}
#endif

}  // namespace allot
