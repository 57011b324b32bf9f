#pragma once

#include <allot/engine/detail/queue/backfill_pools.hpp>
#include <allot/engine/detail/queue/key_table.hpp>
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
  backfill_pools backfill{};
  scratch_pool pool{};
  /// For a job whose CPUs and memory count: the GPUs of `pool` that it could have, and the best.
  sparse_pool fitted{};
  sparse_pool preferred{};
  buffer<node_cost> costs{};
  block better{};
  gpu_pool wider{};
  buffer<gpu_mask> gathered{};
  search_trace trace{};
  block found{};
  allot::room room{};
  buffer<candidate> at_once{};
  buffer<candidate> later{};
  buffer<run_handle> runs{};
  buffer<claim_handle> claims{};
};

}  // namespace allot::detail
