#pragma once

#include <allot/engine/detail/queue/failure.hpp>
#include <allot/engine/detail/queue/key_table.hpp>
#include <allot/engine/detail/queue/pool_caches.hpp>
#include <allot/engine/detail/search/clearing_order.hpp>
#include <allot/engine/detail/search/scratch_pool.hpp>
#include <allot/engine/detail/search/search_trace.hpp>

namespace allot::detail {

/// A run that a search for room may use.
struct candidate {
  instant clears{};
  std::uint64_t sequence = 0;
  run_handle run = run_handle::none;
  /// Its row in the workspace's `victim_keys`.
  std::uint32_t row = 0;
};

/// How many more GPUs a job would strand on a node.
struct node_cost {
  node_id node = 0;
  int stranded = 0;
};

/// Memory that every decision reuses, so that none allocates. It holds no facts.
struct workspace {
  key_table victim_keys;
  application form{};
  std::array<backfill_pool, span_bands> backfill{};
  /// The bands whose pools know of shapes that have no block.
  std::uint64_t bands_with_unfit = 0;
  vacant_pool vacant{};
  clearing_order clearing{};
  /// Those of the current pass over the queue.
  buffer<failure> failures{};
  scratch_pool pool{};
  /// For a job whose CPUs and memory count: the GPUs of `pool` that it could have, and the best.
  sparse_pool fitted{};
  sparse_pool preferred{};
  buffer<node_cost> costs{};
  block better{};
  gpu_pool served{};
  buffer<gpu_mask> gathered{};
  search_trace trace{};
  /// A count of the searches, and the last that was offered each run.
  std::uint64_t searches = 0;
  table<run_handle, std::uint64_t> last_offered{};
  /// For each node, the last that weighed it.
  buffer<std::uint64_t> last_weighed{};
  block found{};
  allot::room room{};
  buffer<candidate> at_once{};
  buffer<candidate> later{};
  buffer<candidate> on_node{};
  buffer<run_handle> runs{};
  buffer<claim_handle> claims{};
  buffer<account_id> accounts{};
  buffer<node_id> nodes{};
  buffer<slice> slices{};
};

}  // namespace allot::detail
