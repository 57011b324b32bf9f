#pragma once

#include <allot/policy/horizon.hpp>
#include <allot/presets/options.hpp>
#include <string>

namespace allot::runtime {

/// That of a program's own scheduler if it has one, else `fair-share`.
[[nodiscard]] std::string_view default_policy();

/// A cluster and how to schedule it.
struct config {
  std::string policy{default_policy()};
  cluster machines{};
  presets::options options{};
  horizon<> planner{};
};

}  // namespace allot::runtime
