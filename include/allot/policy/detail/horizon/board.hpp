#pragma once

#include <allot/policy/detail/horizon/fluid_services.hpp>
#include <allot/policy/detail/horizon/planner_memory.hpp>
#include <deque>

namespace allot::detail {

/// An unfunded run that funded jobs need not plan around.
[[nodiscard]] inline bool gives_way(const run_record& run) {
  return !run.is_funded() && run.safe_until != never &&
         (run.state == run_state::exposed || run.state == run_state::leaving);
}

/// Draws what is fixed on the grid: runs, claims, bookings and forecasts. It then translates
/// between jobs and times on one side, and the grid's bits and slots on the other.
template <class Cycle>
class board {
 public:
  board(Cycle& cycle, planner_memory& memory, duration step, duration length)
      : cycle_{cycle},
        memory_{memory},
        services_{cycle},
        step_{step},
        listed_{slots_for(length)},
        starts_{listed_ * lengths_valued} {}
  board(const board&) = delete;
  board& operator=(const board&) = delete;
  ~board() = default;

  [[nodiscard]] const fluid_services<Cycle>& services() const { return services_; }
  /// The slots whose starts the plan lists, and all those in which jobs are given starts.
  [[nodiscard]] std::size_t listed() const { return listed_; }
  [[nodiscard]] std::size_t starts() const { return starts_; }

  [[nodiscard]] std::size_t slots_for(duration length) const {
    const duration bounded = std::clamp(length, duration{}, max_time);
    return static_cast<std::size_t>((bounded + step_ - duration{1}) / step_);
  }

  [[nodiscard]] instant time_of(std::size_t slot) const {
    return cycle_.now() + step_ * static_cast<std::int64_t>(slot);
  }

  /// `longest` is the length of the longest job that will be put on it.
  void draw(duration longest) {
    const cluster& machines = cycle_.cluster();
    grid& base = memory_.base;
    blocks_.clear();
    masks_.clear();
    shunned_.clear();
    base.reset(memory_.layout, starts_ + std::min(slots_for(longest), starts_) + 1, step_,
               machines.gpus());
    base.loads().reset(machines.has_limits() ? machines.size() : 0);
    draw_services(longest);
    for (node_id node = 0; node < machines.size(); ++node) draw_node(node);
    for (const booking_record& booking : cycle_.bookings()) draw_booking(booking);
    cycle_.each_run([this](const run_record& run) { draw_run(run); });
    for (const claim_handle handle : cycle_.claims(claim_kind::hand_over)) {
      const claim_record& claim = cycle_[handle];
      add_load(claim.gpus, cycle_[claim.job].per_gpu, slots_for(claim.until - cycle_.now()));
    }
    memory_.guards.clear();
    services_.add_guards(memory_.layout, base, memory_.guards);
  }

  /// What the search needs to know of the grid.
  [[nodiscard]] annealer::problem problem() const {
    return {&memory_.base, memory_.jobs, memory_.guards,
            starts_,       later_gpus_,  std::span{memory_.steady_gpus}.first(listed_)};
  }

  /// From when a funded job can count on the run's GPUs.
  [[nodiscard]] instant clears_at(const run_record& run) const {
    if (services_.can_move(run) || gives_way(run)) return cycle_.now();
    if (run.deadline != never) return run.deadline;
    if (run.is_replica()) return never;
    const job_record& job = cycle_[run.job];
    const instant limit = run.started + std::max(job.limit.length, job.expected);
    return std::min(cycle_.presumed_end(run), limit > cycle_.now() ? limit : never);
  }

  [[nodiscard]] grid_job on_grid(const job_record& job) {
    grid_job made{.width = job.size.gpus,
                  .length = length_of(job),
                  .lasts = std::max(job.expected, job.protection.grace + duration{1}),
                  .per_gpu = memory_.base.loads().counts() ? job.per_gpu : resources{},
                  .menu = &menu_for(job.size),
                  .placer = &placer_};
    if (cycle_.is_filtered(job)) {
      made.barred = with_nodes({}, [&](node_id node) { return !cycle_.allows(job, node); });
    }
    if (job.size.gpus > memory_.base.room(0)) return made;
    const block* now = cycle_.find_free(job);
    if (!shunned_.empty()) {
      made.shunned = with_nodes(shunned_, [&](node_id node) {
        const int gpus = std::min(job.size.piece(), cycle_.cluster()[node].gpus);
        return !fits_in(made.per_gpu * gpus, cycle_.spare_on(node));
      });
      const room* cleared = now == nullptr ? cycle_.find_room(job, gives_way) : nullptr;
      if (cleared != nullptr) {
        now = &cleared->gpus;
        made.lasts += job.protection.grace;
        made.length = slots_for(made.lasts);
      }
    }
    if (now != nullptr) made.extra = keep(*now);
    return made;
  }

  /// Good until the next `draw`.
  [[nodiscard]] const word_block* keep(const block& gpus) {
    return &blocks_.emplace_back(memory_.layout.parts(gpus));
  }

  [[nodiscard]] block gpus_of(const grid_spot& spot) const {
    block gpus;
    for (const word_part& part : spot.parts()) memory_.layout.add_to(gpus, part);
    return gpus;
  }

  /// Whether services leave the job room for its whole length at some time, were no other job
  /// there.
  [[nodiscard]] bool fits_beside_services(const job_record& job) const {
    const std::size_t length = length_of(job);
    std::size_t roomy = 0;
    for (std::size_t slot = 0; slot < memory_.service_gpus.size(); ++slot) {
      const bool fits = job.size.gpus + memory_.service_gpus[slot] <= cycle_.healthy_gpus();
      roomy = fits ? roomy + 1 : 0;
      const bool enough = roomy >= length || (fits && slot + 1 == memory_.service_gpus.size());
      if (enough) return slot + 1 - roomy < starts_;
    }
    return false;
  }

 private:
  /// The grid runs on past the horizon, so that putting a job off is priced by where it would go.
  static constexpr std::size_t lengths_valued = 3;

  [[nodiscard]] std::size_t length_of(const job_record& job) const {
    return std::max<std::size_t>(1, slots_for(job.expected));
  }

  [[nodiscard]] std::size_t slot_of(instant time) const {
    return static_cast<std::size_t>(std::max(time - cycle_.now(), duration{}) / step_);
  }

  void draw_services(duration longest) {
    const std::size_t slots = memory_.base.slots();
    // A forecast repeats within eight days, so no later peak is higher.
    const duration tail = std::max(step_, std::min<duration>(longest, std::chrono::hours{8 * 24}));
    memory_.edges.clear();
    for (std::size_t slot = 0; slot < slots; ++slot) memory_.edges.push_back(time_of(slot));
    memory_.edges.push_back(memory_.edges.back() + tail);
    services_.forecast(memory_.edges, memory_.service_gpus, memory_.steady_gpus);
    double serving = 0;
    for (std::size_t slot = 0; slot < slots; ++slot) {
      memory_.base.take_room(slot, memory_.service_gpus[slot]);
      serving += memory_.service_gpus[slot];
    }
    later_gpus_ = std::max(1.0, cycle_.healthy_gpus() - serving / static_cast<double>(slots));
  }

  void draw_node(node_id node) {
    grid& base = memory_.base;
    const word_part out = memory_.layout.part({node, ~cycle_.healthy_on(node)});
    if (out.bits != 0) base.bar(out, 0, base.slots());
    if (base.loads().counts()) base.loads().add_capacity(node, cycle_.spare_on(node));
    for (const timeline::entry& claim : cycle_.timeline().on(node)) {
      if (claim.claim == claim_handle::booking) break;
      base.bar(memory_.layout.part({node, claim.gpus}), slot_of(claim.from),
               slots_for(claim.until - cycle_.now()));
    }
  }

  void draw_booking(const booking_record& booking) {
    const std::size_t first = slot_of(booking.from);
    const std::size_t until = slots_for(booking.until - cycle_.now());
    // Services are counted by whole slots, and must find room off the booked nodes.
    const bool serves = first < memory_.service_gpus.size() && memory_.service_gpus[first] > 0;
    const std::size_t from = serves ? first : slots_for(booking.from - cycle_.now());
    for (const slice& part : booking.gpus) memory_.base.bar(memory_.layout.part(part), from, until);
    memory_.base.close(booking.gpus, booking.from - cycle_.now(), until);
  }

  void draw_run(const run_record& run) {
    for (const slice& part : run.gpus) {
      if (memory_.base.loads().counts())
        memory_.base.loads().add_capacity(part.node, run.per_gpu * std::popcount(part.gpus));
    }
    if (gives_way(run) && run.started < cycle_.now()) return shun(run);
    // It can be given notice from the next instant.
    if (gives_way(run)) cycle_.wake_at(cycle_.now() + duration{1});
    // A replica moves to a free GPU, and while unfunded runs are about there may be none.
    if (services_.can_move(run)) return cycle_.unfunded_gpus() > 0 ? shun(run) : void();
    const std::size_t until = std::max<std::size_t>(1, slots_for(clears_at(run) - cycle_.now()));
    for (const slice& part : run.gpus) memory_.base.bar(memory_.layout.part(part), 0, until);
    add_load(run.gpus, run.per_gpu, until);
  }

  void shun(const run_record& run) {
    shunned_.resize(memory_.layout.words());
    for (const slice& gpus : run.gpus) {
      const word_part part = memory_.layout.part(gpus);
      shunned_[part.word] |= part.bits;
    }
  }

  void add_load(const block& gpus, const resources& per_gpu, std::size_t until) {
    if (!per_gpu.any() || !memory_.base.loads().counts()) return;
    for (const slice& part : gpus)
      memory_.base.loads().add(part.node, per_gpu * std::popcount(part.gpus), 0, until);
  }

  [[nodiscard]] const block_menu& menu_for(const footprint& size) {
    for (const block_menu& menu : memory_.menus) {
      if (menu.size == size) return menu;
    }
    return memory_.menus.emplace_back(make_menu(cycle_, memory_.layout, size));
  }

  /// `gpus`, with all those of the nodes that `select` accepts.
  [[nodiscard]] const std::uint64_t* with_nodes(const std::vector<std::uint64_t>& gpus,
                                                auto select) {
    std::vector<std::uint64_t>& mask = masks_.emplace_back(gpus);
    mask.resize(memory_.layout.words());
    for (node_id node = 0; node < cycle_.cluster().size(); ++node) {
      const word_part part = memory_.layout.part({node, all_gpus});
      if (select(node)) mask[part.word] |= part.bits;
    }
    return mask.data();
  }

  [[nodiscard]] const word_block* place_among(const footprint& size,
                                              std::span<const std::uint64_t> offered) {
    gpu_pool& pool = memory_.pool;
    for (node_id node = 0; node < pool.nodes(); ++node) {
      const gpu_mask gpus = memory_.layout.on(node, offered);
      if (pool[node] != gpus) pool.set(node, gpus);
    }
    return cycle_.place(pool, size, found_) ? keep(found_) : nullptr;
  }

  Cycle& cycle_;
  planner_memory& memory_;
  fluid_services<Cycle> services_;
  duration step_;
  std::size_t listed_;
  std::size_t starts_;
  double later_gpus_ = 1;
  /// The GPUs of runs that give way, a word each; empty if there are none.
  std::vector<std::uint64_t> shunned_;
  block found_;
  /// Jobs and spots on the grid point into these.
  grid_placer placer_ = [this](const footprint& size, std::span<const std::uint64_t> offered) {
    return place_among(size, offered);
  };
  std::deque<word_block> blocks_;
  std::deque<std::vector<std::uint64_t>> masks_;
};

}  // namespace allot::detail
