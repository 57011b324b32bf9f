#pragma once

#include <allot/core/ids.hpp>
#include <allot/core/time.hpp>
#include <string>
#include <vector>

namespace allot {

/// Whole nodes, set aside for a time.
struct booking {
  booking_id id = 0;
  /// The nodes are clear by then.
  instant at{};
  duration length{};
  std::vector<node_id> nodes{};
  /// Only its jobs, and those of accounts below it, start there. Empty for maintenance.
  std::string account{};
  /// Another system has made it, so it is a fact: no cap or promise can refuse it.
  bool external = false;

  friend bool operator==(const booking&, const booking&) = default;
};

}  // namespace allot
