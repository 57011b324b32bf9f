#pragma once

#include <algorithm>
#include <allot/core/ids.hpp>
#include <allot/core/resources.hpp>
#include <allot/core/time.hpp>
#include <array>
#include <span>

namespace allot::detail {

/// What the searches for one job came across. If they fail, this says which of the jobs that differ
/// from it only in span, CPUs, memory or the nodes that they may use would fail too.
class search_trace {
 public:
  /// The nodes that a filter kept the job off, while they are few.
  struct denials {
    std::array<node_id, 8> kept{};
    std::size_t count = 0;

    [[nodiscard]] bool are_all_kept() const { return count <= kept.size(); }
    [[nodiscard]] std::span<const node_id> nodes() const {
      return {kept.data(), std::min(count, kept.size())};
    }
  };

  void clear() {
    had_gpus_ = had_block_ = false;
    slack_ = margin_ = forever;
    denied_.count = 0;
    offer_count_ = 0;
  }

  /// A placer found a block among the GPUs, and then among those with the CPUs and memory.
  void note_gpus() { had_gpus_ = true; }
  void note_block() { had_block_ = true; }

  /// The search asked whether a claim that begins at `from` comes before `needed_until`.
  void note_claim(instant from, instant needed_until) {
    if (from < needed_until) {
      slack_ = std::min(slack_, needed_until - from);
    } else {
      margin_ = std::min(margin_, from - needed_until);
    }
  }

  /// Something else depended on the job's exact span.
  void note_span() {
    slack_ = duration{1};
    margin_ = {};
  }

  void note_denial(node_id node) {
    if (std::ranges::count(denied_.nodes(), node) > 0) return;
    if (denied_.count < denied_.kept.size()) denied_.kept[denied_.count] = node;
    ++denied_.count;
  }

  /// A node had so much for each of the fewest GPUs that the job could use there.
  void note_offer(const resources& per_gpu) {
    if (is_offered(per_gpu)) return;
    const auto is_less = [&](const resources& offer) { return fits_in(offer, per_gpu); };
    offer_count_ = static_cast<std::size_t>(
        std::remove_if(offers_.begin(), offers_.begin() + offer_count_, is_less) - offers_.begin());
    if (offer_count_ < offers_.size()) offers_[offer_count_++] = {};
    // With no room for another, the last stands for both.
    resources& last = offers_[offer_count_ - 1];
    last = {std::max(last.cpus, per_gpu.cpus), std::max(last.memory, per_gpu.memory)};
  }

  [[nodiscard]] bool had_block() const { return had_block_; }
  [[nodiscard]] const denials& denied() const { return denied_; }

  /// The same claims bar a span that is shorter by less than the slack, or longer by up to the
  /// margin.
  [[nodiscard]] duration slack() const { return slack_; }
  [[nodiscard]] duration margin() const { return margin_; }

  /// Whether a job that needs `other` with each GPU is sure to fail, as this one did with `own`.
  [[nodiscard]] bool rules_out(const resources& other, const resources& own) const {
    if (had_block_) return other == own;
    return !had_gpus_ || fits_in(own, other) || !is_offered(other);
  }

 private:
  [[nodiscard]] bool is_offered(const resources& per_gpu) const {
    return std::ranges::any_of(std::span{offers_}.first(offer_count_),
                               [&](const resources& offer) { return fits_in(per_gpu, offer); });
  }

  bool had_gpus_ = false;
  bool had_block_ = false;
  duration slack_ = forever;
  duration margin_ = forever;
  denials denied_;
  std::array<resources, 3> offers_{};
  std::size_t offer_count_ = 0;
};

}  // namespace allot::detail
