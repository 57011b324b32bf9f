#pragma once

#include <allot/core/resources.hpp>
#include <allot/detail/buffer.hpp>

namespace allot::detail {

/// What the searches for one job came across. If they fail, this says which of the jobs that differ
/// from it only in CPUs and memory would fail too.
class search_trace {
 public:
  void clear() {
    had_gpus_ = had_block_ = false;
    offers_.clear();
  }

  /// A placer found a block among the GPUs, and then among those with the CPUs and memory.
  void note_gpus() { had_gpus_ = true; }
  void note_block() { had_block_ = true; }

  /// A node had so much for each of the fewest GPUs that the job could use there.
  void note_offer(const resources& per_gpu) {
    if (is_offered(per_gpu)) return;
    for (std::size_t at = offers_.size(); at-- > 0;) {
      if (fits_in(offers_[at], per_gpu)) offers_.erase(&offers_[at]);
    }
    offers_.push_back(per_gpu);
  }

  [[nodiscard]] bool had_gpus() const { return had_gpus_; }

  /// Whether a job that needs `other` with each GPU is sure to fail, as this one did with `own`.
  [[nodiscard]] bool rules_out(const resources& other, const resources& own) const {
    if (had_block_) return other == own;
    return !had_gpus_ || fits_in(own, other) || !is_offered(other);
  }

 private:
  [[nodiscard]] bool is_offered(const resources& per_gpu) const {
    return std::ranges::any_of(offers_,
                               [&](const resources& offer) { return fits_in(per_gpu, offer); });
  }

  bool had_gpus_ = false;
  bool had_block_ = false;
  buffer<resources> offers_;
};

}  // namespace allot::detail
