#pragma once

#include <allot/presets/fair_share.hpp>

#include "support/catch.hpp"

/// For tests that drive the fair-share scheduler by hand.
namespace allot::test {

inline auto on_nodes(int nodes, const presets::options& options = {}) {
  return make_scheduler(cluster::uniform(nodes, 8), presets::fair_share(options));
}

/// GPU-hours that are used and promised.
inline double standing_of(const auto& scheduler, const std::string& account) {
  const auto view = scheduler.view();
  return to_gpu_hours(ledger::standing(view, view.accounts().find(account).value()));
}

/// The message of an event that must be refused, and change nothing.
std::string refusal_of(auto& scheduler, auto event) {
  const std::string before = scheduler.snapshot();
  const status answer = event();
  CHECK(!answer.ok());
  CHECK((scheduler.snapshot() == before));
  return answer.message;
}

}  // namespace allot::test
