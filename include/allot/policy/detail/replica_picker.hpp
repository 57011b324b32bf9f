#pragma once

#include <allot/policy/detail/gpu_survey.hpp>

namespace allot::detail {

/// Chooses the GPUs of services' next replicas, from the cluster's end so that they stay together.
class replica_picker {
 public:
  struct request {
    const job_record* service = nullptr;
    /// When the GPUs must be clear.
    instant by{};
    /// It is time to give notice, so this may take others' claims, and replicas that are spare.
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

  /// Lateness, then objections, harm, and whose GPU it was.
  using cost = std::array<std::int64_t, 4>;
  static constexpr cost any_cost{never.count()};

  /// Forgets all preferences.
  void reset(const cluster& machines);

  /// These GPUs were lately held by the service, so taking them back is no swap.
  void mark_recent(const cluster& machines, const block& gpus, job_id service) {
    has_recent_ |= !gpus.empty();
    mark(machines, gpus, [&](marks& gpu) { gpu.recent = service; });
  }

  /// The GPUs of a service's claim, which is about to be made afresh.
  void mark_earmarked(const cluster& machines, const claim_record& claim) {
    mark(machines, claim.gpus, [&](marks& gpu) {
      if (!std::exchange(gpu.earmarked, true)) ++earmarked_;
      if (claim.kind == claim_kind::replica) gpu.cleared_for = claim.job;
    });
  }

  /// A block that an `exact` forecast counts on: a claim's, or that of a replica just retired.
  /// Picks that cut across such blocks could leave it enough GPUs, but no block.
  void mark_kept(const cluster& machines, const block& gpus, job_handle service) {
    const bool is_wide = gpus.count() > 1;
    mark(machines, gpus, [&](marks& gpu) {
      gpu.is_counted_on = true;
      if (is_wide) gpu.kept_for = service;
    });
    if (is_wide) kept_.push_back(gpus);
  }

  /// A job needs these GPUs, so a service takes them only if no others are clear in time.
  void mark_in_the_way(const cluster& machines, const block& gpus) {
    mark(machines, gpus, [](marks& gpu) { gpu.in_the_way = true; });
  }

  /// No replica goes on these GPUs from `lead` before the booking until its end.
  void mark_booked(const cluster& machines, const booking_record& booking, duration lead) {
    mark(machines, booking.gpus, [&](marks& gpu) {
      if (booking.from - lead >= gpu.closes) return;
      gpu.closes = booking.from - lead;
      gpu.reopens = booking.until;
    });
  }

  /// A claim on these GPUs has gone, so they can be picked again after the next survey.
  void give_back(const cluster& machines, const block& gpus) {
    mark(machines, gpus, [this](marks& gpu) {
      if (std::exchange(gpu.taken, false) && gpu.earmarked) ++earmarked_;
    });
  }

  /// Reads who holds and has claimed each GPU. No replica is spare until it is marked so.
  void survey(const facts& view) {
    survey_.catch_up(view);
    now_ = view.now();
    ++surveys_;
    last_.reset();
  }

  /// The same, as if all were healthy and free.
  void survey_empty(const cluster& machines) {
    survey_.clear(machines);
    now_ = {};
    ++surveys_;
  }

  void mark_spare(const cluster& machines, const block& gpus) {
    mark(machines, gpus, [this](marks& gpu) { gpu.spare_in = surveys_; });
    for (const slice& part : gpus) spare_in_[part.node] = surveys_;
  }

  /// What a pick must cost less than, to be sooner or less harmful than the GPUs that a replica
  /// waits for.
  [[nodiscard]] cost to_better(const cluster& machines, const block& gpus, const request& wanted,
                               instant on_time) const;

  /// The best block for one replica whose GPUs cost less than `bound`, or null. Those that can be
  /// clear by `on_time` are as good as punctual.
  [[nodiscard]] const choice* pick(const auto& view, const request& wanted, instant on_time,
                                   cost bound = any_cost) {
    const cluster& machines = view.cluster();
    const block* kept = best_kept(machines, wanted, on_time, bound);
    bool placed = false;
    while (!placed && add_cheapest(machines, wanted, on_time, bound, kept != nullptr))
      placed = view.place(pool_, wanted.service->size, chosen_.gpus);
    if (!placed && kept != nullptr) chosen_.gpus = *kept;
    return finish(machines, wanted, placed || kept != nullptr);
  }

 private:
  /// What this review has found out about a GPU.
  struct marks {
    /// Around its next booking.
    instant closes = never;
    instant reopens{};
    /// The service that lately held it, or 0.
    job_id recent = 0;
    /// The survey in which its replica may be taken.
    std::uint64_t spare_in = 0;
    /// The service for which notice has been given there.
    job_handle cleared_for = job_handle::none;
    job_handle kept_for = job_handle::none;
    bool earmarked = false;
    bool is_counted_on = false;
    bool in_the_way = false;
    bool taken = false;
    bool is_listed = false;
  };

  struct priced {
    cost price{};
    std::uint32_t number = 0;
    node_id node = 0;

    /// Of equals, the highest is the better.
    [[nodiscard]] bool operator>(const priced& other) const {
      return price != other.price ? price > other.price : number < other.number;
    }
  };

  /// A request whose cheapest GPUs are in `cheapest_`.
  struct bookmark {
    request wanted{};
    instant on_time{};
    cost bound{};
    bool spares_kept = false;

    friend bool operator==(const bookmark&, const bookmark&) = default;
  };

  [[nodiscard]] bool is_open(std::size_t number, const request& wanted) const;
  [[nodiscard]] instant ready_for(std::size_t number, const request& wanted) const;
  [[nodiscard]] cost cost_of(std::size_t number, const request& wanted, instant on_time) const;

  /// The cheapest of the service's own kept blocks that is clear in time, or null. Its dearest GPU
  /// sets `bound`.
  const block* best_kept(const cluster& machines, const request& wanted, instant on_time,
                         cost& bound) const;

  /// Moves the best GPU that is left, and cheaper than `bound`, to the pool. Returns false if there
  /// is none.
  bool add_cheapest(const cluster& machines, const request& wanted, instant on_time, cost bound,
                    bool spares_kept);

  /// Lists the cheapest `count` GPUs, or all that there are.
  void list_cheapest(const cluster& machines, const bookmark& asked, std::size_t count);

  /// Empties the pool, and gives back the GPUs that were not chosen.
  const choice* finish(const cluster& machines, const request& wanted, bool placed);

  static void each(const cluster& machines, const block& gpus, auto visit) {
    for (const slice& part : gpus) {
      for (gpu_mask left = part.gpus; left != 0;)
        visit(machines.layout_of(part.node).first_gpu + take_bit(left));
    }
  }

  marks& marks_of(std::uint32_t number) {
    if (!std::exchange(marks_[number].is_listed, true)) marked_.push_back(number);
    return marks_[number];
  }

  void mark(const cluster& machines, const block& gpus, auto edit) {
    last_.reset();
    each(machines, gpus, [&](std::uint32_t number) { edit(marks_of(number)); });
  }

  gpu_survey survey_;
  instant now_{};
  std::uint64_t surveys_ = 0;
  buffer<marks> marks_;
  buffer<std::uint32_t> marked_;
  /// For each node, the last survey in which a replica there was spare.
  buffer<std::uint64_t> spare_in_;
  /// The GPUs that are marked so, and not yet taken.
  int earmarked_ = 0;
  bool has_recent_ = false;
  std::vector<block> kept_;
  std::optional<bookmark> last_;
  /// The cheapest last.
  buffer<priced> cheapest_;
  std::size_t looked_for_ = 0;
  /// Fewer were found than were looked for, so there are no others.
  bool has_all_ = false;
  buffer<priced> added_;
  gpu_pool pool_;
  choice chosen_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void replica_picker::reset(const cluster& machines) {
  for (const std::uint32_t number : marked_) marks_[number] = {};
  marked_.clear();
  kept_.clear();
  last_.reset();
  earmarked_ = 0;
  has_recent_ = false;
  if (pool_.nodes() == machines.size()) return;
  pool_ = gpu_pool{machines};
  marks_.resize(gpu_survey::numbers_in(machines));
  spare_in_.resize(machines.size());
  for (buffer<priced>* list : {&cheapest_, &added_}) list->reserve(marks_.size());
  marked_.reserve(marks_.size());
}

ALLOT_COMMON bool replica_picker::is_open(std::size_t number, const request& wanted) const {
  const gpu_survey::gpu& gpu = survey_[number];
  const marks& marked = marks_[number];
  const bool is_held = gpu.held_by != job_handle::none;
  if (marked.taken || gpu.is_awaited || (is_held && marked.spare_in != surveys_)) return false;
  // A forecast's claim gives way only to a sooner need.
  if (!wanted.due && gpu.wanted_from <= wanted.by) return false;
  const bool is_needed = marked.is_counted_on && marked.cleared_for != wanted.service->handle;
  if (wanted.is_by_choice &&
      (is_held || gpu.kills || marked.in_the_way || is_needed || gpu.claimed_until > wanted.by ||
       gpu.funded_width >= wanted.spares_width))
    return false;
  return (wanted.due || !is_held) && (wanted.by < marked.closes || wanted.by >= marked.reopens);
}

ALLOT_COMMON instant replica_picker::ready_for(std::size_t number, const request& wanted) const {
  const gpu_survey::gpu& gpu = survey_[number];
  const instant ready = gpu.held_by != job_handle::none ? now_ : gpu.ready(now_);
  return wanted.due ? ready : std::max(ready, gpu.claimed_until);
}

ALLOT_COMMON replica_picker::cost replica_picker::cost_of(std::size_t number, const request& wanted,
                                                          instant on_time) const {
  const gpu_survey::gpu& gpu = survey_[number];
  const marks& marked = marks_[number];
  const job_handle own = wanted.service->handle;
  const auto is_another = [&](job_handle service) {
    return service != job_handle::none && service != own;
  };
  const auto pack = [](auto... objections) {
    int bits = 0;
    ((bits = 2 * bits + (objections ? 1 : 0)), ...);
    return bits;
  };
  // Objections to taking it, the worst first.
  const int taking =
      pack(gpu.held_by != job_handle::none, wanted.due && gpu.claimed_until > wanted.by,
           is_another(marked.cleared_for), wanted.may_swap && is_another(marked.kept_for),
           wanted.may_swap && gpu.kills && wanted.due,
           wanted.may_swap && gpu.harm > 0 && wanted.is_urgent,
           wanted.may_swap && marked.in_the_way && marked.cleared_for != own,
           marked.recent != 0 && marked.recent != wanted.service->id, marked.recent == 0);
  const bool is_earmarked = marked.earmarked || (wanted.due && gpu.wanted_by == own);
  return {std::max({ready_for(number, wanted), wanted.by, on_time}).count(), taking,
          wanted.due ? gpu.harm : 0,
          is_earmarked                        ? 0
          : gpu.wanted_by == job_handle::none ? 1
                                              : 2};
}

ALLOT_COMMON replica_picker::cost replica_picker::to_better(const cluster& machines,
                                                            const block& gpus,
                                                            const request& wanted,
                                                            instant on_time) const {
  cost dearest{};
  each(machines, gpus, [&](std::uint32_t number) {
    dearest = std::max(dearest, cost_of(number, wanted, on_time));
  });
  // The last three objections say nothing of when a replica launches.
  return {dearest[0], dearest[0] > on_time.count() ? 0 : dearest[1] & ~7};
}

ALLOT_COMMON const block* replica_picker::best_kept(const cluster& machines, const request& wanted,
                                                    instant on_time, cost& bound) const {
  const block* best = nullptr;
  for (const block& gpus : kept_) {
    cost dearest{};
    bool will_do = gpus.count() == wanted.service->size.gpus;
    each(machines, gpus, [&](std::uint32_t number) {
      will_do &= marks_[number].kept_for == wanted.service->handle && is_open(number, wanted);
      if (will_do) dearest = std::max(dearest, cost_of(number, wanted, on_time));
    });
    if (!will_do || dearest[0] > std::max(wanted.by, on_time).count() || dearest >= bound) continue;
    bound = dearest;
    best = &gpus;
  }
  return best;
}

ALLOT_COMMON bool replica_picker::add_cheapest(const cluster& machines, const request& wanted,
                                               instant on_time, cost bound, bool spares_kept) {
  const bookmark asked{wanted, on_time, bound, spares_kept};
  if (last_ != asked) {
    list_cheapest(machines, asked, static_cast<std::size_t>(wanted.service->size.gpus));
  } else if (cheapest_.empty() && !has_all_) {
    list_cheapest(machines, asked, 4 * looked_for_);
  }
  if (cheapest_.empty()) return false;
  const priced best = cheapest_.back();
  cheapest_.pop_back();
  marks_of(best.number).taken = true;
  added_.push_back(best);
  const std::uint32_t first = machines.layout_of(best.node).first_gpu;
  pool_.set(best.node, pool_[best.node] | gpu_run(static_cast<int>(best.number - first), 1));
  return true;
}

ALLOT_COMMON void replica_picker::list_cheapest(const cluster& machines, const bookmark& asked,
                                                std::size_t count) {
  const request& wanted = asked.wanted;
  const instant punctual = std::max(wanted.by, asked.on_time);
  // Nothing costs less, so the search can end there.
  const cost floor{punctual.count(), has_recent_ ? 0 : 1, 0, earmarked_ > 0 || wanted.due ? 0 : 1};
  const auto better = [](const priced& one, const priced& other) { return other > one; };
  cost bound = asked.bound;
  cheapest_.clear();
  for (node_id node = machines.size(); node-- > 0 && bound > floor;) {
    const gpu_survey::summary& all = survey_.of_node(node);
    const bool takes_claims = wanted.due || all.last_wanted_from > wanted.by;
    const instant ready = takes_claims ? all.ready : all.unclaimed_ready;
    if (spare_in_[node] != surveys_ && (ready.count() > bound[0] || ready >= never)) continue;
    const cluster::layout& layout = machines.layout_of(node);
    for (auto number = layout.first_gpu + static_cast<std::uint32_t>(std::bit_width(layout.gpus));
         number-- > layout.first_gpu;) {
      if (ready_for(number, wanted).count() > bound[0] || !is_open(number, wanted) ||
          (asked.spares_kept && marks_[number].kept_for != job_handle::none))
        continue;
      const priced next{cost_of(number, wanted, asked.on_time), number, node};
      if (next.price >= bound) continue;
      if (cheapest_.size() == count) {
        std::pop_heap(cheapest_.begin(), cheapest_.end(), better);
        cheapest_.pop_back();
      }
      cheapest_.push_back(next);
      std::push_heap(cheapest_.begin(), cheapest_.end(), better);
      if (cheapest_.size() == count) bound = cheapest_[0].price;
    }
  }
  std::sort(cheapest_.begin(), cheapest_.end(), std::greater{});
  last_ = asked;
  looked_for_ = count;
  has_all_ = cheapest_.size() < count;
}

ALLOT_COMMON const replica_picker::choice* replica_picker::finish(const cluster& machines,
                                                                  const request& wanted,
                                                                  bool placed) {
  for (const priced& gpu : added_) {
    pool_.set(gpu.node, 0);
    marks_[gpu.number].taken = false;
  }
  chosen_.ready = now_;
  if (placed) {
    each(machines, chosen_.gpus, [&](std::uint32_t number) {
      chosen_.ready = std::max(chosen_.ready, ready_for(number, wanted));
      marks_of(number).taken = true;
      earmarked_ -= marks_[number].earmarked ? 1 : 0;
    });
  }
  // They were the cheapest, so the list stays in order.
  for (; !added_.empty(); added_.pop_back()) {
    if (!marks_[added_.back().number].taken) cheapest_.push_back(added_.back());
  }
  return placed ? &chosen_ : nullptr;
}
#endif

}  // namespace allot::detail
