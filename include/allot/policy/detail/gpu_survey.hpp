#pragma once

#include <allot/policy.hpp>
#include <allot/policy/detail/last_resort.hpp>

namespace allot::detail {

/// Who holds and who has claimed each GPU, as that bears on a replica. Bringing it up to date costs
/// what has changed.
class gpu_survey {
 public:
  struct gpu {
    /// It can be clear one `grace` after this, or after now.
    instant notice_at{};
    duration grace{};
    /// By a job.
    instant claimed_until{};
    /// When a service's claim on it begins.
    instant wanted_from = never;
    job_handle wanted_by = job_handle::none;
    /// The service whose replica has it, with no notice.
    job_handle held_by = job_handle::none;
    int harm = 0;
    int funded_width = 0;
    bool kills = false;
    /// A replica is about to launch there.
    bool is_awaited = false;

    [[nodiscard]] instant ready(instant now) const { return std::max(now, notice_at) + grace; }
  };

  /// What spares a search from looking at a node's GPUs.
  struct summary {
    /// No GPU there that is not awaited is clear sooner, unless a replica is retired.
    instant ready = never;
    /// The same for those that no service has claimed, and the start of the latest claim.
    instant unclaimed_ready = never;
    instant last_wanted_from{};
  };

  /// Those of removed nodes count too.
  [[nodiscard]] static std::size_t numbers_in(const cluster& machines) {
    const node_id last = machines.size() - 1;
    return machines.layout_of(last).first_gpu + static_cast<std::size_t>(machines[last].gpus);
  }

  /// Takes every GPU to be healthy and free, until the next `catch_up`.
  void clear(const cluster& machines);
  void catch_up(const facts& view);

  /// By its number in the cluster.
  [[nodiscard]] const gpu& operator[](std::size_t number) const { return gpus_[number]; }
  [[nodiscard]] const summary& of_node(node_id node) const { return nodes_[node]; }

 private:
  void refresh(const facts& view, node_id node);
  void note_run(const facts& view, const run_record& run, std::span<gpu> gpus, gpu_mask held);

  buffer<gpu> gpus_;
  buffer<summary> nodes_;
  std::uint64_t seen_ = 0;
  /// A run that nothing interrupts is taken to end later, once it has passed this.
  instant good_until_ = never;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE void gpu_survey::clear(const cluster& machines) {
  gpus_.clear();
  gpus_.resize(numbers_in(machines));
  nodes_.resize(machines.size());
  std::fill(nodes_.begin(), nodes_.end(), summary{{}, {}, {}});
  seen_ = 0;
}

ALLOT_COMMON void gpu_survey::catch_up(const facts& view) {
  if (good_until_ <= view.now()) {
    good_until_ = never;
    seen_ = 0;
  }
  state_behind(view).nodes().each_changed(seen_, [&](node_id node) { refresh(view, node); });
}

ALLOT_COMMON void gpu_survey::refresh(const facts& view, node_id node) {
  const std::span<gpu> gpus{&gpus_[view.cluster().layout_of(node).first_gpu],
                            static_cast<std::size_t>(view.cluster()[node].gpus)};
  for (std::size_t at = 0; at < gpus.size(); ++at)
    gpus[at] = {.notice_at = (view.healthy_on(node) >> at & 1U) != 0 ? instant{} : never};
  state_behind(view).held.each_on({node, all_gpus}, [&](const run_record& run) {
    note_run(view, run, gpus, run.gpus.on(node));
  });
  for (const timeline::entry& next : view.timeline().on(node)) {
    if (next.claim == claim_handle::booking) break;
    const claim_record& claim = view[next.claim];
    for (gpu_mask left = claim.gpus.on(node); left != 0;) {
      gpu& own = gpus[take_bit(left)];
      if (claim.kind == claim_kind::reservation || claim.kind == claim_kind::hand_over) {
        own.claimed_until = std::max(own.claimed_until, claim.until);
      } else {
        own.wanted_from = claim.from;
        own.wanted_by = claim.job;
        own.is_awaited = claim.kind == claim_kind::replica;
      }
    }
  }
  summary& all = nodes_[node] = {};
  for (const gpu& own : gpus) {
    if (own.is_awaited) continue;
    all.ready = std::min(all.ready, own.ready({}));
    if (own.wanted_from == never) {
      all.unclaimed_ready = std::min(all.unclaimed_ready, own.ready({}));
    } else {
      all.last_wanted_from = std::max(all.last_wanted_from, own.wanted_from);
    }
  }
}

/// What clearing a run would cost: nothing new if it is leaving, then unfunded, idle, resumable and
/// narrow runs first, and a kill last.
[[nodiscard]] inline int harm_of(const job_record& job, const run_record& run) {
  if (run.state == run_state::leaving) return 1;
  const int kind = (run.is_funded() && job.is_fragile() ? 8 : 0) + (run.is_funded() ? 4 : 0) +
                   (run.idle ? 0 : 2) + (job.resumable ? 0 : 1);
  return 1 + kind * max_cluster_gpus + run.width;
}

ALLOT_COMMON void gpu_survey::note_run(const facts& view, const run_record& run,
                                       std::span<gpu> gpus, gpu_mask held) {
  gpu noted{.notice_at = never,
            .harm = harm_of(view[run.job], run),
            .funded_width = run.is_funded() && run.state != run_state::leaving ? run.width : 0,
            .kills = needs_kill(view, run)};
  if (run.state == run_state::leaving) {
    noted.notice_at = run.deadline;
  } else if (run.state == run_state::safe && run.is_replica()) {
    noted.held_by = run.job;
  } else if (run.state != run_state::late && run.safe_until == never) {
    noted.notice_at = view.presumed_end(run);
    const bool is_overdue = noted.notice_at == view.now() + (view.now() - run.started);
    good_until_ = std::min(good_until_, is_overdue ? view.now() + duration{1} : noted.notice_at);
  } else if (run.state != run_state::late) {
    // No run gets notice in the instant that it starts.
    noted.notice_at = std::max(run.safe_until, run.started + duration{1});
    noted.grace = run.grace;
  }
  while (held != 0) {
    gpu& own = gpus[take_bit(held)];
    const bool is_healthy = own.notice_at != never;
    own = noted;
    if (is_healthy) continue;
    own.notice_at = never;
    own.held_by = job_handle::none;
  }
}
#endif

}  // namespace allot::detail
