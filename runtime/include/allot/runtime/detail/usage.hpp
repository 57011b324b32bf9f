#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>

namespace allot::runtime {

/// What a composition knows of its accounts. Any may be missing.
struct usage_sources {
  const share_table* shares = nullptr;
  const usage_ledger* books = nullptr;
  std::function<std::size_t(account_id)> rank_of{};
};

[[nodiscard]] std::vector<account_usage> list_usage(const facts& view, const usage_sources& from);

}  // namespace allot::runtime
