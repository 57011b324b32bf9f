#pragma once

#include <functional>

#include "hosts/node/run_order.hpp"
#include "os/cgroup.hpp"
#include "topology/topology.hpp"

namespace allot::runtime {

/// Holds runs to their memory, their CPUs and their GPUs, as far as this machine allows.
///
/// A run gets only the cgroups that it needs, so most start without any. Its supervisor stays
/// outside them, where the run's lack of memory cannot kill it.
class containment {
 public:
  /// Tries each limit, and tells which will not hold. The cgroups go below the daemon's own, or in
  /// version 2 below `parent`. `state` is a folder that no other daemon has.
  containment(const topology& machine, bool isolate, const std::optional<std::string>& parent,
              const std::string& state);

  [[nodiscard]] bool isolates() const { return devices_.has_value(); }
  /// Set if isolation was asked for, and does not hold.
  [[nodiscard]] const std::string& warning() const { return warning_; }

  /// Makes a run's cgroups, and names them in its order. Throws `std::runtime_error`.
  void confine(std::int64_t run, const std::vector<std::size_t>& gpus, run_order& order) const;
  /// Removes any that its supervisor has not.
  void release(std::int64_t run) const;

 private:
  [[nodiscard]] cgroup group_of(std::int64_t run, const cgroup& parent) const;
  [[nodiscard]] std::vector<int> minors_of(const std::vector<std::size_t>& gpus) const;

  const topology& machine_;
  std::string prefix_;
  /// Where each kind of limit is set. Empty if it does not work here.
  std::optional<cgroup> memory_;
  std::optional<cgroup> cpus_;
  std::optional<cgroup> devices_;
  std::string warning_;
};

}  // namespace allot::runtime
