#pragma once

#include <allot/detail/min_tree.hpp>
#include <allot/policy/detail/last_resort.hpp>

namespace allot::detail {

/// The healthy GPUs that a job could wait for, with and without those that services hold or have
/// claimed. Bringing it up to date costs what has changed.
class service_ground {
 public:
  /// A GPU is within reach soon if it can be clear within `soon`, with no kill.
  void catch_up(const facts& view, duration soon);

  [[nodiscard]] const gpu_pool& soon() const { return soon_; }
  [[nodiscard]] const gpu_pool& soon_beside_services() const { return soon_beside_; }
  [[nodiscard]] const gpu_pool& beside_services() const { return beside_; }

 private:
  void refresh(const facts& view, node_id node);

  gpu_pool soon_;
  gpu_pool soon_beside_;
  gpu_pool beside_;
  /// When one more of a node's runs comes within reach.
  min_tree good_until_;
  duration reach_{};
  std::uint64_t seen_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void service_ground::catch_up(const facts& view, duration soon) {
  if (std::exchange(reach_, soon) != soon || soon_.nodes() != view.cluster().size()) {
    soon_ = soon_beside_ = beside_ = gpu_pool{view.cluster()};
    good_until_.reset(view.cluster().size());
    seen_ = 0;
  }
  state_behind(view).nodes().each_changed(seen_, [&](node_id node) { refresh(view, node); });
  while (good_until_.least() <= view.now().count()) refresh(view, good_until_.first());
}

ALLOT_COMMON void service_ground::refresh(const facts& view, node_id node) {
  gpu_mask soon = view.healthy_on(node);
  gpu_mask beside = soon;
  std::int64_t until = min_tree::none;
  state_behind(view).held.each_on({node, all_gpus}, [&](const run_record& run) {
    if (run.is_replica()) {
      if (run.state == run_state::safe) beside &= ~run.gpus.on(node);
      return;
    }
    const instant clears = view.clears_at(run);
    const bool is_far = clears > view.now() + reach_;
    if (is_far || needs_kill(view, run)) soon &= ~run.gpus.on(node);
    if (is_far) until = std::min(until, (clears - reach_).count());
  });
  for (const timeline::entry& next : view.timeline().on(node)) {
    if (next.claim != claim_handle::booking && next.until >= never &&
        view[view[next.claim].job].is_service())
      beside &= ~next.gpus;
  }
  soon_.set(node, soon);
  soon_beside_.set(node, soon & beside);
  beside_.set(node, beside);
  good_until_.set(node, until);
}
#endif

}  // namespace allot::detail
