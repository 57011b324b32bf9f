#pragma once

#include <vector>

namespace allot::runtime {

/// CPUs and NUMA nodes, as the operating system numbers them. An empty list binds nothing.
struct affinity {
  std::vector<int> cpus{};
  std::vector<int> numa_nodes{};
};

/// The CPUs that the calling process may use.
[[nodiscard]] std::vector<int> allowed_cpus();
[[nodiscard]] double installed_memory_gib();

/// Keeps the calling process and its descendants to those of the CPUs that it may use, if there are
/// any, and makes it prefer that memory. It allocates nothing, so it is safe between fork and exec.
void bind_to(const affinity& near) noexcept;

}  // namespace allot::runtime
