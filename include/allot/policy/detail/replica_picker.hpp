#pragma once

#include <allot/policy.hpp>
#include <tuple>

namespace allot::detail {

/// Chooses the GPUs of services' next replicas, from the cluster's end so that they stay together.
class replica_picker {
 public:
  struct request {
    const job_record* service = nullptr;
    /// When the GPUs must be clear.
    instant by{};
    /// It is time to give notice, so this may take other jobs' claims and lesser services'
    /// replicas.
    bool due = false;
  };

  struct choice {
    block gpus{};
    /// When they can be clear.
    instant ready{};
  };

  /// Forgets all preferences.
  void reset(const cluster& machines) {
    gpus_.clear();
    for (node_id node = 0; node < machines.size(); ++node) {
      for (int gpu = 0; gpu < machines[node].gpus; ++gpu)
        gpus_.push_back({{node, gpu_run(gpu, 1)}, machines.has(node) ? instant{} : never});
    }
    if (pool_.nodes() != machines.size()) pool_ = gpu_pool{machines};
  }

  /// These GPUs were lately held by the service, so taking them back is no swap.
  void mark_recent(const cluster& machines, const block& gpus, job_id service) {
    each(machines, gpus, [&](entry& gpu) { gpu.recent = service; });
  }

  /// The GPUs of a service's claim, which is about to be made afresh.
  void mark_earmarked(const cluster& machines, const claim_record& claim) {
    each(machines, claim.gpus, [&](entry& gpu) {
      gpu.earmarked = true;
      if (claim.kind == claim_kind::replica) gpu.cleared_for = claim.job;
    });
  }

  /// Reads who holds and has claimed each GPU. `spare` says whether a replica may be taken.
  template <class Spare>
  void survey(const auto& view, Spare spare) {
    for (entry& gpu : gpus_) {
      gpu.ready = (view.healthy_on(gpu.place.node) & gpu.place.gpus) != 0 ? view.now() : never;
      gpu.claimed_until = {};
      gpu.harm = 0;
      gpu.replica = false;
    }
    view.each_run([&](const run_record& run) {
      const bool replica = run.is_replica() && run.state == run_state::safe;
      instant ready = view.clears_at(run);
      if (run.state == run_state::safe && run.safe_until == never) {
        const instant if_retired = spare(run) ? view.now() : never;
        ready = replica ? if_retired : view.presumed_end(run);
      }
      const int harm = harm_of(view[run.job], run);
      each(view.cluster(), run.gpus, [&](entry& gpu) {
        gpu.ready = std::max(gpu.ready, ready);
        gpu.harm = harm;
        gpu.replica = replica;
      });
    });
    for (const claim_kind kind : {claim_kind::reservation, claim_kind::hand_over}) {
      for (const claim_handle handle : view.claims(kind)) {
        each(view.cluster(), view[handle].gpus, [&](entry& gpu) {
          gpu.claimed_until = std::max(gpu.claimed_until, view[handle].until);
        });
      }
    }
  }

  /// The best block for one replica, or null. GPUs that can be clear by `on_time` are as good as
  /// punctual.
  [[nodiscard]] const choice* pick(const auto& view, const request& wanted, instant on_time) {
    added_.clear();
    bool placed = false;
    while (!placed) {
      entry* best = cheapest(wanted, on_time);
      if (best == nullptr) break;
      best->taken = true;
      added_.push_back(best);
      pool_.add({best->place});
      placed = view.place(pool_, wanted.service->size, chosen_.gpus);
    }
    chosen_.ready = view.now();
    for (entry* gpu : added_) {
      pool_.set(gpu->place.node, 0);
      gpu->taken = placed && (chosen_.gpus.on(gpu->place.node) & gpu->place.gpus) != 0;
      if (gpu->taken) chosen_.ready = std::max(chosen_.ready, ready_for(*gpu, wanted));
    }
    added_.clear();
    return placed ? &chosen_ : nullptr;
  }

 private:
  struct entry {
    slice place{};
    instant ready{};
    instant claimed_until{};
    /// The service that lately held it, or 0.
    job_id recent = 0;
    /// The service for which notice has been given there.
    job_handle cleared_for = job_handle::none;
    int harm = 0;
    bool replica = false;
    bool earmarked = false;
    bool taken = false;
  };

  /// What clearing a run would cost: nothing new if it is leaving, then unfunded, idle, resumable
  /// and narrow runs first.
  [[nodiscard]] static int harm_of(const job_record& job, const run_record& run) {
    if (run.state == run_state::leaving) return 1;
    const int kind = (run.is_funded() ? 4 : 0) + (run.idle ? 0 : 2) + (job.resumable ? 0 : 1);
    return 1 + kind * max_cluster_gpus + run.width;
  }

  [[nodiscard]] static instant ready_for(const entry& gpu, const request& wanted) {
    return wanted.due ? gpu.ready : std::max(gpu.ready, gpu.claimed_until);
  }

  [[nodiscard]] entry* cheapest(const request& wanted, instant on_time) {
    const instant limit = std::max(wanted.by, on_time);
    const auto cost = [&](const entry& gpu) {
      const bool claimed = wanted.due && gpu.claimed_until > wanted.by;
      const int stranger = gpu.recent == wanted.service->id ? 0 : 1 + (gpu.recent != 0 ? 1 : 0);
      const bool anothers =
          gpu.cleared_for != job_handle::none && gpu.cleared_for != wanted.service->handle;
      const int taking = (gpu.replica ? 16 : 0) + (claimed ? 8 : 0) + (anothers ? 4 : 0) + stranger;
      return std::tuple{std::max(ready_for(gpu, wanted), limit), taking, wanted.due ? gpu.harm : 0,
                        !gpu.earmarked};
    };
    entry* best = nullptr;
    decltype(cost(gpus_[0])) least{never, 0, 0, false};
    for (std::size_t at = gpus_.size(); at-- > 0;) {
      entry& gpu = gpus_[at];
      if (gpu.taken || gpu.ready > std::get<0>(least) || (gpu.replica && !wanted.due)) continue;
      if (const auto next = cost(gpu); next < least) {
        least = next;
        best = &gpu;
      }
    }
    return best;
  }

  template <class Visit>
  void each(const cluster& machines, const block& gpus, Visit visit) {
    for (const slice& part : gpus) {
      for (gpu_mask left = part.gpus; left != 0;) {
        visit(gpus_[machines.layout_of(part.node).first_gpu + take_bit(left)]);
      }
    }
  }

  buffer<entry> gpus_;
  buffer<entry*> added_;
  gpu_pool pool_;
  choice chosen_;
};

}  // namespace allot::detail
