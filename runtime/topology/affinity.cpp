#include "topology/affinity.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstddef>

namespace allot::runtime {
namespace {

/// The kernel's form for sets of CPUs and of NUMA nodes, at the most CPUs that it supports.
class kernel_mask {
 public:
  static constexpr std::size_t bits = 8192;

  kernel_mask() = default;
  explicit kernel_mask(const std::vector<int>& members) {
    for (const int member : members) {
      const auto bit = static_cast<std::size_t>(member);
      if (bit < bits) words_[bit / LONG_BIT] |= 1UL << bit % LONG_BIT;
    }
  }

  /// Returns whether any member is left.
  bool keep_only(const kernel_mask& other) {
    unsigned long left = 0;
    for (std::size_t at = 0; at < words_.size(); ++at) left |= words_[at] &= other.words_[at];
    return left != 0;
  }

  [[nodiscard]] unsigned long* data() { return words_.data(); }

 private:
  std::array<unsigned long, bits / LONG_BIT> words_{};
};

// From linux/mempolicy.h, which has the second only since Linux 5.15.
constexpr int prefer_one_node = 1;
constexpr int prefer_many_nodes = 5;

}  // namespace

// Failures pass in silence: a container may forbid both calls, and the job runs correctly unbound.
void bind_to(const affinity& near) noexcept {
  if (!near.cpus.empty()) {
    kernel_mask cpus{near.cpus};
    kernel_mask allowed;
    syscall(SYS_sched_getaffinity, 0, kernel_mask::bits / CHAR_BIT, allowed.data());
    if (cpus.keep_only(allowed)) {
      syscall(SYS_sched_setaffinity, 0, kernel_mask::bits / CHAR_BIT, cpus.data());
    }
  }
  // A preference, because a strict binding kills a job that outgrows its node while others are
  // free.
  if (!near.numa_nodes.empty()) {
    const int mode = near.numa_nodes.size() == 1 ? prefer_one_node : prefer_many_nodes;
    syscall(SYS_set_mempolicy, mode, kernel_mask{near.numa_nodes}.data(), kernel_mask::bits);
  }
}

}  // namespace allot::runtime
