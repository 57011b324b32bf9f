#pragma once

#include <allot/core/decision.hpp>
#include <allot/engine/detail/state/block_store.hpp>
#include <allot/engine/records.hpp>
#include <span>

namespace allot::detail {

/// The decisions for the host.
class outbox {
 public:
  explicit outbox(std::size_t nodes) : blocks_{nodes} {}

  [[nodiscard]] std::span<const decision> all() const { return decisions_; }

  decision& add(action what, const run_record& run, instant until);

  /// Keeps the decisions for the next call, since a hook threw before the host had them.
  void hold_back(bool held = true) { undelivered_ = held && !decisions_.empty(); }

  /// Keeps only the decisions that were held back and are not stale. Returns whether any were.
  bool clear_delivered(auto is_stale) {
    if (std::exchange(undelivered_, false)) [[unlikely]] {
      std::erase_if(decisions_, is_stale);
      return true;
    }
    for (decision& done : decisions_) blocks_.recycle(done.gpus);
    decisions_.clear();
    return false;
  }

  /// Takes over the memory of the outbox that this is a copy of, which the host may be reading.
  void succeed(outbox& original) { decisions_.swap(original.decisions_); }

 private:
  friend class persistence;

  std::vector<decision> decisions_;
  block_store blocks_;
  std::uint64_t made_ = 0;
  bool undelivered_ = false;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON decision& outbox::add(action what, const run_record& run, instant until) {
  decisions_.push_back({what, run.id, {}, run.is_funded(), until, cause::none, ++made_});
  blocks_.copy(run.gpus, decisions_.back().gpus);
  return decisions_.back();
}

#endif

}  // namespace allot::detail
