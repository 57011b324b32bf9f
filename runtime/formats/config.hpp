#pragma once

#include <allot/policy/horizon.hpp>
#include <allot/presets/options.hpp>
#include <string>

namespace allot::runtime {

/// A cluster and how to schedule it.
struct config {
  std::string policy = "fair-share";
  cluster machines{};
  presets::options options{};
  horizon<> planner{};
};

}  // namespace allot::runtime
