#pragma once

#include <allot/policy.hpp>
#include <allot/policy/detail/last_resort.hpp>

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
    /// Its swap cap has room for other GPUs than those that it lately held.
    bool may_swap = true;
    /// It is for a replica that could stay where it is, so it harms nobody and blocks no job.
    bool is_by_choice = false;
    /// The replica should launch at once, so even a notice makes it late.
    bool is_urgent = false;
    /// By choice, it interrupts no funded run as wide as this. So two wide jobs cannot have
    /// replicas move to and fro.
    int spares_width = max_cluster_gpus + 1;

    friend bool operator==(const request&, const request&) = default;
  };

  struct choice {
    block gpus{};
    /// When they can be clear.
    instant ready{};
  };

  /// Forgets all preferences.
  void reset(const cluster& machines);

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

  /// A block that an `exact` forecast counts on: a claim's, or that of a replica just retired.
  /// Picks that cut across such blocks could leave it enough GPUs, but no block.
  void mark_kept(const cluster& machines, const block& gpus, job_handle service) {
    last_.reset();
    const bool is_wide = gpus.count() > 1;
    each(machines, gpus, [&](entry& gpu) {
      gpu.is_counted_on = true;
      if (is_wide) gpu.kept_for = service;
    });
    if (is_wide) kept_.push_back(gpus);
  }

  /// A job needs these GPUs, so a service takes them only if no others are clear in time.
  void mark_in_the_way(const cluster& machines, const block& gpus) {
    each(machines, gpus, [](entry& gpu) { gpu.in_the_way = true; });
  }

  /// No replica goes on these GPUs from `lead` before the booking until its end.
  void mark_booked(const cluster& machines, const booking_record& booking, duration lead) {
    each(machines, booking.gpus, [&](entry& gpu) {
      if (booking.from - lead >= gpu.closes) return;
      gpu.closes = booking.from - lead;
      gpu.reopens = booking.until;
    });
  }

  /// Reads who holds and has claimed each GPU. `spare` says whether a replica may be taken.
  void survey(const facts& view, auto spare) {
    last_.reset();
    for (entry& gpu : gpus_) {
      gpu.ready = (view.healthy_on(gpu.place.node) & gpu.place.gpus) != 0 ? view.now() : never;
      gpu.claimed_until = {};
      gpu.harm = 0;
      gpu.funded_width = 0;
      gpu.kills = false;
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
        gpu.funded_width = run.is_funded() && run.state != run_state::leaving ? run.width : 0;
        gpu.kills = needs_kill(view, run);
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
    cost bound{never.count()};
    const block* kept = best_kept(view.cluster(), wanted, on_time, bound);
    added_.clear();
    bool placed = false;
    while (!placed && add_cheapest(wanted, on_time, bound, kept != nullptr))
      placed = view.place(pool_, wanted.service->size, chosen_.gpus);
    if (!placed && kept != nullptr) {
      chosen_.gpus = *kept;
      each(view.cluster(), *kept, [&](entry& gpu) { added_.push_back(&gpu); });
      placed = true;
    }
    return finish(wanted, placed, view.now());
  }

 private:
  using cost = std::array<std::int64_t, 4>;

  struct entry {
    slice place{};
    instant ready{};
    instant claimed_until{};
    /// Around its next booking.
    instant closes = never;
    instant reopens{};
    /// The service that lately held it, or 0.
    job_id recent = 0;
    /// The service for which notice has been given there.
    job_handle cleared_for = job_handle::none;
    job_handle kept_for = job_handle::none;
    int harm = 0;
    int funded_width = 0;
    bool kills = false;
    bool replica = false;
    bool earmarked = false;
    bool is_counted_on = false;
    bool in_the_way = false;
    bool taken = false;
  };

  /// The GPU that was last the cheapest for a request. None is cheaper now, and none above it is as
  /// cheap, so the same request can go on from there.
  struct bookmark {
    request wanted{};
    instant on_time{};
    cost paid{};
    std::size_t at = 0;
  };

  /// What clearing a run would cost: nothing new if it is leaving, then unfunded, idle, resumable
  /// and narrow runs first, and a kill last.
  [[nodiscard]] static int harm_of(const job_record& job, const run_record& run) {
    if (run.state == run_state::leaving) return 1;
    const int kind = (run.is_funded() && job.is_fragile() ? 8 : 0) + (run.is_funded() ? 4 : 0) +
                     (run.idle ? 0 : 2) + (job.resumable ? 0 : 1);
    return 1 + kind * max_cluster_gpus + run.width;
  }

  [[nodiscard]] static bool is_open(const entry& gpu, const request& wanted) {
    const bool is_needed = gpu.is_counted_on && gpu.cleared_for != wanted.service->handle;
    if (wanted.is_by_choice &&
        (gpu.replica || gpu.kills || gpu.in_the_way || is_needed || gpu.claimed_until > wanted.by ||
         gpu.funded_width >= wanted.spares_width))
      return false;
    return (wanted.due || !gpu.replica) && (wanted.by < gpu.closes || wanted.by >= gpu.reopens);
  }

  [[nodiscard]] static instant ready_for(const entry& gpu, const request& wanted) {
    return wanted.due ? gpu.ready : std::max(gpu.ready, gpu.claimed_until);
  }

  [[nodiscard]] static cost cost_of(const entry& gpu, const request& wanted, instant on_time) {
    const auto is_another = [&](job_handle service) {
      return service != job_handle::none && service != wanted.service->handle;
    };
    const auto pack = [](auto... objections) {
      int bits = 0;
      ((bits = 2 * bits + (objections ? 1 : 0)), ...);
      return bits;
    };
    // Objections to taking it, the worst first.
    const int taking = pack(
        gpu.replica, wanted.due && gpu.claimed_until > wanted.by, is_another(gpu.cleared_for),
        wanted.may_swap && is_another(gpu.kept_for), wanted.may_swap && gpu.kills && wanted.due,
        wanted.may_swap && gpu.harm > 0 && wanted.is_urgent,
        wanted.may_swap && gpu.in_the_way && gpu.cleared_for != wanted.service->handle,
        gpu.recent != 0 && gpu.recent != wanted.service->id, gpu.recent == 0);
    return {std::max({ready_for(gpu, wanted), wanted.by, on_time}).count(), taking,
            wanted.due ? gpu.harm : 0, gpu.earmarked ? 0 : 1};
  }

  /// The cheapest of the service's own kept blocks that is clear in time, or null. Its dearest GPU
  /// sets `bound`.
  const block* best_kept(const cluster& machines, const request& wanted, instant on_time,
                         cost& bound);

  /// Moves the best GPU that is left, and cheaper than `bound`, to the pool. Returns false if there
  /// is none.
  bool add_cheapest(const request& wanted, instant on_time, cost bound, bool spares_kept);

  /// Empties the pool, and gives back the GPUs that were not chosen.
  const choice* finish(const request& wanted, bool placed, instant now);

  void each(const cluster& machines, const block& gpus, auto visit) {
    for (const slice& part : gpus) {
      for (gpu_mask left = part.gpus; left != 0;) {
        visit(gpus_[machines.layout_of(part.node).first_gpu + take_bit(left)]);
      }
    }
  }

  buffer<entry> gpus_;
  buffer<entry*> added_;
  std::vector<block> kept_;
  std::optional<bookmark> last_;
  gpu_pool pool_;
  choice chosen_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void replica_picker::reset(const cluster& machines) {
  gpus_.clear();
  kept_.clear();
  last_.reset();
  for (node_id node = 0; node < machines.size(); ++node) {
    for (int gpu = 0; gpu < machines[node].gpus; ++gpu)
      gpus_.push_back({{node, gpu_run(gpu, 1)}, machines.has(node) ? instant{} : never});
  }
  if (pool_.nodes() != machines.size()) pool_ = gpu_pool{machines};
}

ALLOT_COMMON const block* replica_picker::best_kept(const cluster& machines, const request& wanted,
                                                    instant on_time, cost& bound) {
  const block* best = nullptr;
  for (const block& gpus : kept_) {
    cost dearest{};
    bool will_do = gpus.count() == wanted.service->size.gpus;
    each(machines, gpus, [&](const entry& gpu) {
      will_do &= gpu.kept_for == wanted.service->handle && !gpu.taken && is_open(gpu, wanted);
      if (will_do) dearest = std::max(dearest, cost_of(gpu, wanted, on_time));
    });
    if (!will_do || dearest[0] > std::max(wanted.by, on_time).count() || dearest >= bound) continue;
    bound = dearest;
    best = &gpus;
  }
  return best;
}

ALLOT_COMMON bool replica_picker::add_cheapest(const request& wanted, instant on_time, cost bound,
                                               bool spares_kept) {
  entry* best = nullptr;
  const auto is_cheaper = [&](entry& gpu) {
    if (gpu.taken || gpu.ready.count() > bound[0] || !is_open(gpu, wanted)) return false;
    if (spares_kept && gpu.kept_for != job_handle::none) return false;
    const cost next = cost_of(gpu, wanted, on_time);
    if (next >= bound) return false;
    bound = next;
    best = &gpu;
    return true;
  };
  const bool goes_on =
      !spares_kept && last_ && last_->wanted == wanted && last_->on_time == on_time;
  const std::size_t from = goes_on ? last_->at : gpus_.size();
  bool is_settled = false;
  for (std::size_t at = from; !is_settled && at-- > 0;)
    is_settled = is_cheaper(gpus_[at]) && goes_on && bound == last_->paid;
  if (!is_settled && goes_on) {
    // Of equals, the highest wins.
    if (best != nullptr) ++bound.back();
    for (std::size_t at = gpus_.size(); at-- > from;) is_cheaper(gpus_[at]);
  }
  last_.reset();
  if (best == nullptr) return false;
  if (!spares_kept) {
    last_ = {wanted, on_time, cost_of(*best, wanted, on_time),
             static_cast<std::size_t>(best - gpus_.begin())};
  }
  best->taken = true;
  added_.push_back(best);
  pool_.add({best->place});
  return true;
}

ALLOT_COMMON const replica_picker::choice* replica_picker::finish(const request& wanted,
                                                                  bool placed, instant now) {
  chosen_.ready = now;
  for (entry* gpu : added_) {
    pool_.set(gpu->place.node, 0);
    gpu->taken = placed && (chosen_.gpus.on(gpu->place.node) & gpu->place.gpus) != 0;
    if (gpu->taken) chosen_.ready = std::max(chosen_.ready, ready_for(*gpu, wanted));
    if (!gpu->taken) last_.reset();
  }
  added_.clear();
  return placed ? &chosen_ : nullptr;
}
#endif

}  // namespace allot::detail
