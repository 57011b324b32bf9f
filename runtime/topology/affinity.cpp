#include "topology/affinity.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace allot::runtime {
namespace {

/// The kernel's form for sets of CPUs and of NUMA nodes, at the most CPUs that it supports.
using kernel_mask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

kernel_mask mask_of(const std::vector<int>& members) {
  kernel_mask mask{};
  for (const int member : members)
    CPU_SET_S(static_cast<std::size_t>(member), sizeof mask, mask.data());
  return mask;
}

// From linux/mempolicy.h, which has the second only since Linux 5.15.
constexpr int prefer_one_node = 1;
constexpr int prefer_many_nodes = 5;

}  // namespace

std::vector<int> allowed_cpus() {
  kernel_mask allowed{};
  sched_getaffinity(0, sizeof allowed, allowed.data());
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < sizeof allowed * CHAR_BIT; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof allowed, allowed.data())) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

double installed_memory_gib() {
  return static_cast<double>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)) / (1 << 30);
}

// Failures pass in silence: a container may forbid both calls, and the job runs correctly unbound.
void bind_to(const affinity& near) noexcept {
  if (!near.cpus.empty()) {
    kernel_mask cpus = mask_of(near.cpus);
    kernel_mask allowed{};
    sched_getaffinity(0, sizeof allowed, allowed.data());
    CPU_AND_S(sizeof cpus, cpus.data(), cpus.data(), allowed.data());
    if (CPU_COUNT_S(sizeof cpus, cpus.data()) > 0) sched_setaffinity(0, sizeof cpus, cpus.data());
  }
  // A preference, because a strict binding kills a job that outgrows its node while others are
  // free.
  if (!near.numa_nodes.empty()) {
    const int mode = near.numa_nodes.size() == 1 ? prefer_one_node : prefer_many_nodes;
    syscall(SYS_set_mempolicy, mode, mask_of(near.numa_nodes).data(),
            sizeof(kernel_mask) * CHAR_BIT);
  }
}

}  // namespace allot::runtime
