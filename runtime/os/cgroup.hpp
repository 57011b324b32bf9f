#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace allot::runtime {

/// A control group of either version. What cannot be done throws `std::runtime_error`.
class cgroup {
 public:
  explicit cgroup(std::string folder) : folder_{std::move(folder)} {}

  /// This process's own: in version 1's hierarchy for `controller` if there is one, else in
  /// version 2's.
  [[nodiscard]] static cgroup own(std::string_view controller);

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] bool is_version_2() const { return has("cgroup.controllers"); }
  [[nodiscard]] cgroup child(const std::string& name) const { return cgroup{folder_ + "/" + name}; }

  /// It may be there already.
  void make() const;
  /// Does nothing if it is not there, or still has processes.
  void remove() const;
  /// Moves the calling process in.
  void enter() const { set("cgroup.procs", "0"); }

  /// Lets its children use a controller. Version 2 allows that only where there are no processes,
  /// so with `may_vacate` they are moved to a child.
  void pass_down(const std::string& controller, bool may_vacate) const;

  /// With no swap, which would only make a program that is too large crawl.
  void limit_memory(std::int64_t bytes) const;
  /// Whether the kernel has killed one of its processes for lack of memory.
  [[nodiscard]] bool ran_out_of_memory() const;

  void limit_cpus(const std::vector<int>& cpus) const;
  [[nodiscard]] std::vector<int> cpus() const;

  /// Denies the character devices of `major` with minors below `end`, but for those in `kept`.
  void deny_devices(int major, int end, const std::vector<int>& kept) const;

 private:
  [[nodiscard]] bool has(const std::string& file) const;
  [[nodiscard]] std::string get(const std::string& file) const;
  void set(const std::string& file, const std::string& value) const;

  std::string folder_;
};

}  // namespace allot::runtime
