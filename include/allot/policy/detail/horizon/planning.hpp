#pragma once

#include <allot/policy/detail/horizon/fluid_services.hpp>
#include <allot/policy/detail/horizon/planner_memory.hpp>
#include <allot/policy/planned_start.hpp>
#include <deque>
#include <tuple>

namespace allot::detail {

/// One decision of the `horizon` planner: draw the grid, choose the jobs, search, start the
/// present.
template <class Cycle, class Options>
class planning {
 public:
  planning(Cycle& cycle, const Options& options, planner_memory& memory,
           std::vector<planned_start>& plan)
      : cycle_{cycle},
        options_{options},
        memory_{memory},
        plan_{plan},
        services_{cycle},
        now_{cycle.now()},
        starts_{slots_for(options.length) * lengths_valued} {}

  void run() {
    plan_.clear();
    list_candidates();
    if (memory_.candidates.empty()) return;
    cycle_.wake_at(now_ + options_.step);
    draw_grid();
    place_pinned();
    choose_jobs();

    const auto value = [this](std::size_t job, std::size_t slot) {
      return value_of(cycle_[memory_.candidates[job].job], time_of(slot));
    };
    const annealer::problem problem{
        &memory_.base,  memory_.jobs,
        memory_.guards, starts_,
        later_gpus_,    std::span{memory_.steady_gpus}.first(slots_for(options_.length))};
    grid& planned = memory_.search.solve(problem, memory_.order, search_steps(), value);
    for (std::size_t position = 0; position < memory_.order.size(); ++position) {
      const gene& next = memory_.order[position];
      const job_record& job = cycle_[memory_.candidates[next.job].job];
      memory_.hints.ensure(job.handle) = {job.sequence, position, next.high};
      note(job, next.spot);
    }
    fill_with_the_rest(planned);
    std::sort(plan_.begin(), plan_.end(),
              [](const planned_start& left, const planned_start& right) {
                return std::tie(left.start, left.job) < std::tie(right.start, right.job);
              });
    for (const planned_start& next : plan_) {
      if (next.start == now_) start(next, planned);
    }
    // The grid counts only GPUs, so jobs that fit a node one by one may not all have started.
    if (crowded_out_ && started_) cycle_.wake_at(now_ + duration{1});
  }

 private:
  using candidate = planner_memory::candidate;

  /// The grid runs on past the horizon, so that putting a job off is priced by where it would go.
  static constexpr std::size_t lengths_valued = 3;

  [[nodiscard]] std::size_t slots_for(duration length) const {
    const duration bounded = std::clamp(length, duration{}, max_time);
    return static_cast<std::size_t>((bounded + options_.step - duration{1}) / options_.step);
  }

  [[nodiscard]] instant time_of(std::size_t slot) const {
    return now_ + options_.step * static_cast<std::int64_t>(slot);
  }

  [[nodiscard]] double value_of(const job_record& job, instant start) const {
    const double value = options_.value(cycle_, job, start);
    return std::isfinite(value) ? value : 0;
  }

  [[nodiscard]] std::size_t length_of(const job_record& job) const {
    return std::max<std::size_t>(1, slots_for(job.expected));
  }

  void list_candidates() {
    memory_.candidates.clear();
    cycle_.each_waiting([this](const job_record& job) {
      if (const auto refused = cycle_.refusal_for(job)) return cycle_.wake_at(refused->retry_at);
      const double loss = value_of(job, now_) - value_of(job, now_ + options_.length);
      const double area = job.size.gpus * std::max(to_hours(job.expected), 1e-3);
      memory_.candidates.push_back({job.handle, loss / area, job.sequence});
      longest_ = std::max(longest_, job.expected);
    });
  }

  void draw_grid() {
    const cluster& machines = cycle_.cluster();
    grid& base = memory_.base;
    const std::size_t slots = starts_ + std::min(slots_for(longest_), starts_) + 1;
    base.reset(slots, memory_.layout.words(), machines.gpus());
    for (node_id node = 0; node < machines.size(); ++node) {
      const word_part out = memory_.layout.part({node, ~cycle_.healthy_on(node)});
      if (out.bits != 0) base.bar(out, 0, slots);
      for (const timeline::entry& claim : cycle_.timeline().on(node)) {
        const auto from =
            static_cast<std::size_t>(std::max(claim.from - now_, duration{}) / options_.step);
        base.bar(memory_.layout.part({node, claim.gpus}), from, slots_for(claim.until - now_));
      }
    }
    cycle_.each_run([&](const run_record& run) {
      if (services_.can_move(run)) return;
      const std::size_t until = std::max<std::size_t>(1, slots_for(ends_at(run) - now_));
      for (const slice& part : run.gpus) base.bar(memory_.layout.part(part), 0, until);
    });
    // A forecast repeats within eight days, so no later peak is higher.
    const duration tail = std::clamp<duration>(longest_, options_.step, std::chrono::hours{8 * 24});
    memory_.edges.clear();
    for (std::size_t slot = 0; slot < slots; ++slot) memory_.edges.push_back(time_of(slot));
    memory_.edges.push_back(memory_.edges.back() + tail);
    services_.forecast(memory_.edges, memory_.service_gpus, memory_.steady_gpus);
    double serving = 0;
    for (std::size_t slot = 0; slot < slots; ++slot) {
      base.take_room(slot, memory_.service_gpus[slot]);
      serving += memory_.service_gpus[slot];
    }
    later_gpus_ = std::max(1.0, cycle_.healthy_gpus() - serving / static_cast<double>(slots));
    memory_.guards.clear();
    services_.add_guards(memory_.layout, base, memory_.guards);
  }

  [[nodiscard]] instant ends_at(const run_record& run) const {
    if (run.deadline != never) return run.deadline;
    return run.is_replica() ? never : cycle_.presumed_end(run);
  }

  [[nodiscard]] const block_menu& menu_for(const footprint& size) {
    for (const block_menu& menu : memory_.menus) {
      if (menu.size == size) return menu;
    }
    return memory_.menus.emplace_back(make_menu(cycle_, memory_.layout, size));
  }

  [[nodiscard]] grid_job on_grid(const job_record& job) {
    grid_job made{job.size.gpus, length_of(job), &menu_for(job.size)};
    // A menu cannot list every set of scattered nodes, so the placer adds today's best.
    if (job.size.gpus > 1 && job.size.gpus <= memory_.base.room(0)) {
      if (const block* now = cycle_.find_free(job)) {
        made.extra = &extras_.emplace_back(memory_.layout.parts(*now));
      }
    }
    const bool limited = job.per_gpu.any() && cycle_.cluster().has_limits();
    if (limited || cycle_.is_filtered(job)) {
      made.barred = bar_nodes([&](node_id node) {
        return !cycle_.allows(job, node) ||
               !fits_in(need_on(job, node), cycle_.cluster().layout_of(node).capacity);
      });
    }
    if (!limited) return made;
    made.barred_now = bar_nodes(
        [&](node_id node) { return !fits_in(need_on(job, node), cycle_.spare_on(node)); });
    return made;
  }

  [[nodiscard]] resources need_on(const job_record& job, node_id node) const {
    return job.per_gpu * std::min(job.size.piece(), cycle_.cluster()[node].gpus);
  }

  [[nodiscard]] const std::uint64_t* bar_nodes(auto is_barred) {
    std::vector<std::uint64_t>& barred = barred_.emplace_back(memory_.layout.words());
    for (node_id node = 0; node < cycle_.cluster().size(); ++node) {
      const word_part part = memory_.layout.part({node, all_gpus});
      if (is_barred(node)) barred[part.word] |= part.bits;
    }
    return barred.data();
  }

  /// Whether services leave the job room for its whole length at some time, were no other job
  /// there.
  [[nodiscard]] bool fits_beside_services(const job_record& job) const {
    std::size_t roomy = 0;
    for (std::size_t slot = 0; slot < memory_.service_gpus.size(); ++slot) {
      const bool fits = job.size.gpus + memory_.service_gpus[slot] <= cycle_.healthy_gpus();
      roomy = fits ? roomy + 1 : 0;
      const bool enough =
          roomy >= length_of(job) || (fits && slot + 1 == memory_.service_gpus.size());
      if (enough) return slot + 1 - roomy < starts_;
    }
    return false;
  }

  /// Keeps a block for the job that has waited longest, once that is beyond the patience.
  void choose_pinned() {
    std::optional<planner_memory::pin>& pin = memory_.pinned;
    const auto is_pinned = [&](const candidate& next) {
      return pin && next.sequence == pin->sequence;
    };
    const auto kept = std::find_if(memory_.candidates.begin(), memory_.candidates.end(), is_pinned);
    if (kept != memory_.candidates.end() && fits_beside_services(cycle_[kept->job]) &&
        cycle_.is_healthy(pin->gpus)) {
      return;
    }
    pin.reset();
    for (std::uint64_t after = 0; !pin;) {
      const job_record* oldest = nullptr;
      for (const candidate& next : memory_.candidates) {
        const bool older = next.sequence > after && (!oldest || next.sequence < oldest->sequence);
        if (older && fits_beside_services(cycle_[next.job])) oldest = &cycle_[next.job];
      }
      if (oldest == nullptr || now_ - oldest->since < options_.patience) return;
      const room* found = cycle_.find_soonest(*oldest, [this](const run_record& run) {
        return services_.can_move(run) ? now_ : ends_at(run);
      });
      if (found != nullptr) pin = {oldest->id, oldest->sequence, found->gpus, found->clear_at};
      after = oldest->sequence;
    }
  }

  /// The pinned job goes on the grid before all others. If the runs in its way overrun, its block
  /// still closes at the time first planned, so that it cannot be put off for ever.
  void place_pinned() {
    choose_pinned();
    if (!memory_.pinned) return;
    const planner_memory::pin& pin = *memory_.pinned;
    const job_record& job = *cycle_.find(pin.job);
    std::erase_if(memory_.candidates,
                  [&](const candidate& next) { return next.job == job.handle; });
    grid& base = memory_.base;
    grid_job wanted = on_grid(job);
    grid_spot spot = base.earliest(wanted, false, 0, 1, memory_.guards);
    const block_menu only{job.size,
                          std::vector<std::uint64_t>(memory_.layout.words()),
                          {memory_.layout.parts(pin.gpus)}};
    if (spot.slot == grid_spot::nowhere) {
      wanted.menu = &only;
      wanted.extra = nullptr;
      spot = base.earliest(wanted, false, 0, starts_, memory_.guards);
      if (spot.slot != 0) closed_ = pin.gpus;
      const auto closes =
          static_cast<std::size_t>(std::max(pin.from - now_, duration{}) / options_.step);
      // Any other job on its nodes could take the CPUs or the memory that it waits for.
      const gpu_mask beside = job.per_gpu.any() ? all_gpus : 0;
      for (const slice& part : pin.gpus)
        base.bar(memory_.layout.part({part.node, part.gpus | beside}), closes, spot.slot, true);
    }
    base.put(wanted, spot);
    note(job, spot);
  }

  /// Takes the most urgent jobs. Those of the last plan keep their order among themselves.
  void choose_jobs() {
    std::vector<candidate>& all = memory_.candidates;
    const std::size_t count = std::min(all.size(), static_cast<std::size_t>(options_.depth));
    const auto chosen_end = all.begin() + static_cast<std::ptrdiff_t>(count);
    std::nth_element(all.begin(), chosen_end, all.end(), more_urgent);
    std::sort(all.begin(), chosen_end, more_urgent);
    memory_.jobs.clear();
    memory_.order.clear();
    std::vector<std::pair<std::size_t, gene>> known;
    std::vector<std::size_t> places;
    for (std::size_t at = 0; at < count; ++at) {
      memory_.jobs.push_back(on_grid(cycle_[all[at].job]));
      memory_.order.push_back({at});
      const planner_memory::hint& hint = memory_.hints.ensure(all[at].job);
      if (hint.sequence != all[at].sequence) continue;
      known.emplace_back(hint.position, gene{at, hint.high});
      places.push_back(at);
    }
    std::sort(known.begin(), known.end(), [](const auto& left, const auto& right) {
      return std::tie(left.first, left.second.job) < std::tie(right.first, right.second.job);
    });
    for (std::size_t at = 0; at < known.size(); ++at) memory_.order[places[at]] = known[at].second;
  }

  [[nodiscard]] static bool more_urgent(const candidate& left, const candidate& right) {
    return left.urgency != right.urgency ? left.urgency > right.urgency
                                         : left.sequence < right.sequence;
  }

  /// A step costs jobs times words, so large plans get fewer; tiny ones need fewer.
  [[nodiscard]] int search_steps() {
    constexpr double usual_size = 32;
    const auto jobs = static_cast<double>(memory_.order.size());
    const double size = std::max(1.0, jobs * static_cast<double>(memory_.layout.words()));
    const double earned = to_hours(now_ - memory_.credited_at) / to_hours(options_.step);
    memory_.credit = std::min(2.0, memory_.credit + earned);
    memory_.credited_at = now_;
    const double part = std::min(jobs / usual_size, usual_size / size);
    const double cost = part * size / usual_size;
    if (memory_.order.empty() || memory_.credit < cost - 1e-9) return 0;
    memory_.credit -= cost;
    return static_cast<int>(options_.effort * part);
  }

  /// Jobs beyond the depth start only if they fit now and delay nothing that was planned.
  void fill_with_the_rest(grid& planned) {
    std::vector<candidate>& all = memory_.candidates;
    const auto rest = all.begin() + std::ssize(memory_.order);
    const auto narrow_end = std::partition(rest, all.end(), [&](const candidate& next) {
      return cycle_[next.job].size.gpus <= planned.room(0);
    });
    std::sort(rest, narrow_end, more_urgent);
    for (auto next = rest; next != narrow_end && planned.room(0) > 0; ++next) {
      const job_record& job = cycle_[next->job];
      const grid_job wanted = on_grid(job);
      const grid_spot spot = planned.earliest(wanted, false, 0, 1, memory_.guards);
      planned.put(wanted, spot);
      note(job, spot);
    }
  }

  void note(const job_record& job, const grid_spot& spot) {
    if (spot.slot >= slots_for(options_.length)) return;
    planned_start& entry = plan_.emplace_back();
    entry.job = job.id;
    entry.start = time_of(spot.slot);
    entry.end = entry.start + job.expected;
    for (const word_part& part : spot.parts()) memory_.layout.add_to(entry.gpus, part);
  }

  void start(const planned_start& next, const grid& planned) {
    const job_record& job = *cycle_.find(next.job);
    if (cycle_.refusal_for(job)) return;
    crowded_out_ |= !cycle_.has_resources(job, next.gpus);
    started_ |= cycle_.enact([&](auto& change) {
      if (cycle_.is_free(next.gpus)) return change.start(job, next.gpus) != nullptr;
      return services_.move_off(change, next.gpus, {&memory_.layout, &planned, &closed_}) &&
             change.hand_over(job, next.gpus);
    });
  }

  Cycle& cycle_;
  const Options& options_;
  planner_memory& memory_;
  std::vector<planned_start>& plan_;
  fluid_services<Cycle> services_;
  instant now_;
  std::size_t starts_;
  duration longest_{};
  double later_gpus_ = 1;
  bool crowded_out_ = false;
  bool started_ = false;
  /// Kept from other jobs for the pinned one, but open to services.
  block closed_;
  /// Jobs on the grid point into these.
  std::deque<word_block> extras_;
  std::deque<std::vector<std::uint64_t>> barred_;
};

}  // namespace allot::detail
