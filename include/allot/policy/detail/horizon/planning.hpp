#pragma once

#include <allot/policy/detail/horizon/job_order.hpp>
#include <allot/policy/detail/horizon/launch.hpp>
#include <allot/policy/detail/horizon/pinning.hpp>
#include <allot/policy/detail/horizon/unfunded_jobs.hpp>
#include <allot/policy/planned_start.hpp>

namespace allot::detail {

/// One decision of the `horizon` planner. The jobs of one account, or all if no policy ranks
/// accounts, are planned together for value. Several ranked accounts take turns.
template <class Cycle, class Options>
class planning {
 public:
  planning(Cycle& cycle, const Options& options, planner_memory& memory,
           std::vector<planned_start>& plan)
      : cycle_{cycle},
        options_{options},
        memory_{memory},
        plan_{plan},
        board_{cycle, memory, options.step, options.length},
        order_{cycle, options, memory, board_},
        now_{cycle.now()} {}

  void run() {
    for (bool again = true; again;) again = plan_once();
    publish();
    if (!memory_.unfunded.empty()) {
      cycle_.wake_at(now_ + options_.step);
      start_unfunded(cycle_, memory_.unfunded, order_,
                     board_.services().growth(now_ + options_.step));
    }
  }

 private:
  using candidate = planner_memory::candidate;

  /// More would take longer to look through than the grid does.
  static constexpr std::size_t most_misfits = 64;

  /// An account's jobs that have not had their turn.
  struct line {
    account_id account{};
    std::span<candidate> jobs{};
    bool is_ordered = false;
    /// Ranks move only once a job starts, so these are counted here.
    int handed_over = 0;
  };

  /// Returns whether its starts have outdated the rest of the plan.
  bool plan_once() {
    ahead_.clear();
    const duration longest = list_candidates();
    std::vector<candidate>& all = memory_.candidates;
    // Between searches, a large plan is worked out only as far as it decides what starts now.
    is_whole_ = is_whole_ || order_.is_small(all.size()) || order_.can_search(all.size());
    if (all.empty()) return false;
    cycle_.wake_at(now_ + options_.step);
    const int within_reach = cycle_.free_gpus() + cycle_.unfunded_gpus() +
                             cycle_.gpus_in(run_state::leaving) + board_.services().gpus();
    const auto may_fit = [&](const candidate& next) { return next.width <= within_reach; };
    if (!is_whole_ && std::ranges::none_of(all, may_fit)) return false;
    board_.draw(longest);
    const auto is_other = [&](const candidate& next) { return next.account != all[0].account; };
    if (Cycle::template has_role<role::account_ordering> && std::ranges::any_of(all, is_other)) {
      take_turns();
      return false;
    }
    return plan_for_value();
  }

  /// Returns the longest one's length.
  duration list_candidates() {
    duration longest{};
    memory_.candidates.clear();
    memory_.unfunded.clear();
    cycle_.each_waiting([&](const job_record& job) {
      const candidate next{job.handle, job.account, job.size.gpus, job.sequence};
      if (!job.is_funded() && job.shield() != forever) return memory_.unfunded.push_back(next);
      memory_.candidates.push_back(next);
      longest = std::max(longest, job.expected);
    });
    return longest;
  }

  [[nodiscard]] bool is_refused(const job_record& job) {
    const std::optional<refusal> refused = cycle_.refusal_for(job);
    if (refused) cycle_.wake_at(refused->retry_at);
    return refused.has_value();
  }

  /// Returns the others.
  std::span<candidate> drop_refused(std::span<candidate> jobs) {
    const auto end = std::remove_if(jobs.begin(), jobs.end(), [this](const candidate& next) {
      return is_refused(cycle_[next.job]);
    });
    return {jobs.begin(), end};
  }

  [[nodiscard]] bool is_overdue(const job_record& job) const {
    return now_ - job.since >= options_.patience;
  }

  /// The oldest job that has waited beyond the patience and could be given a block, or null.
  [[nodiscard]] candidate* find_overdue(std::span<candidate> jobs) {
    const auto can_have_block = [&](const job_record& job) {
      return board_.fits_beside_services(job) && !is_refused(job) &&
             cycle_.find_soonest(job, [&](const run_record& run) { return board_.clears_at(run); });
    };
    for (std::uint64_t after = 0;;) {
      candidate* oldest = nullptr;
      for (candidate& next : jobs) {
        if (next.sequence > after && (!oldest || next.sequence < oldest->sequence)) oldest = &next;
      }
      if (oldest == nullptr || !is_overdue(cycle_[oldest->job])) return nullptr;
      if (can_have_block(cycle_[oldest->job])) return oldest;
      after = oldest->sequence;
    }
  }

  [[nodiscard]] grid_spot earliest(const grid_job& job, bool high, std::size_t until) const {
    return memory_.base.earliest(job, high, until, memory_.guards);
  }

  [[nodiscard]] bool fits_now(const candidate& next) {
    if (next.width > memory_.base.room(0)) return false;
    const job_record& job = cycle_[next.job];
    const auto is_alike = [&](const job_record* other) {
      return other->expected == job.expected && other->size == job.size &&
             other->per_gpu == job.per_gpu && other->protection == job.protection;
    };
    const bool is_typical = !cycle_.is_filtered(job);
    if (is_typical && std::ranges::any_of(misfits_, is_alike)) return false;
    if (earliest(board_.on_grid(job), false, 1).slot == 0) return true;
    if (is_typical && misfits_.size() < most_misfits) misfits_.push_back(&job);
    return false;
  }

  /// Puts a job at its earliest spot before `until`. Returns whether it has one.
  bool place(const candidate& next, std::size_t until) {
    const grid_job wanted = board_.on_grid(cycle_[next.job]);
    const grid_spot spot = earliest(wanted, next.high, until);
    memory_.base.put(wanted, spot);
    note(cycle_[next.job], spot);
    return spot.slot != grid_spot::nowhere;
  }

  bool pin(const job_record& job) {
    const std::optional<grid_spot> spot = pin_block(cycle_, memory_, board_, job, is_overdue(job));
    if (spot) note(job, *spot);
    return has_pinned_ = spot.has_value();
  }

  void note(const job_record& job, const grid_spot& spot) {
    if (spot.slot >= board_.listed()) return;
    const instant start = board_.time_of(spot.slot);
    ahead_.push_back({job.id, start, start + job.expected,
                      is_whole_ || spot.slot == 0 ? board_.gpus_of(spot) : block{}});
  }

  bool start(const planned_start& next, const grid& planned) {
    const job_record& job = *cycle_.find(next.job);
    if (!launch(cycle_, board_.services(), job, next.gpus, {&memory_.layout, &planned}))
      return false;
    started_.push_back(next);
    misfits_.clear();
    return true;
  }

  // Planning together.

  bool plan_for_value() {
    std::span<candidate> jobs = drop_refused(memory_.candidates);
    if (candidate* overdue = find_overdue(jobs)) {
      if (!place(*overdue, 1)) pin(cycle_[overdue->job]);
      std::swap(*overdue, jobs.front());
      jobs = jobs.subspan(1);
    }
    if (is_whole_ || std::ranges::any_of(jobs, [this](auto& next) { return fits_now(next); }))
      lay_out(jobs);
    return start_due();
  }

  /// Jobs beyond the depth start only if they fit now and delay nothing that was planned.
  void lay_out(std::span<candidate> jobs) {
    order_.weigh(jobs);
    const std::span<candidate> chosen = order_.recall(jobs);
    if (order_.can_search(chosen.size())) order_.search(chosen);
    const auto rest = jobs.begin() + std::ssize(chosen);
    const auto fitting =
        std::partition(rest, jobs.end(), [&](auto& next) { return fits_now(next); });
    std::sort(rest, fitting, more_urgent);
    // The grid only fills up, so a job that no longer fits now never will.
    for (auto next = jobs.begin(), end = fitting; next < end; ++next) {
      if (next < rest || next->width <= memory_.base.room(0))
        place(*next, next < rest ? board_.starts() : 1);
      while (!is_whole_ && end > next + 1 && !fits_now(*(end - 1))) --end;
    }
  }

  /// Returns whether a start has displaced a run, or made a gate or a filter refuse what is
  /// planned.
  bool start_due() {
    const std::size_t before = started_.size();
    const auto is_void = [&](const planned_start& next) {
      const job_record& job = *cycle_.find(next.job);
      const auto is_allowed = [&](const slice& part) { return cycle_.allows(job, part.node); };
      return started_.size() > before &&
             (is_refused(job) || !std::ranges::all_of(next.gpus, is_allowed));
    };
    for (const planned_start& next : ahead_) {
      if (next.start != now_) continue;
      const int unfunded = cycle_.unfunded_gpus();
      if (is_void(next) || (start(next, memory_.base) && cycle_.unfunded_gpus() < unfunded))
        return true;
    }
    std::erase_if(ahead_, [&](const planned_start& next) { return next.start == now_; });
    return std::ranges::any_of(ahead_, is_void);
  }

  // Taking turns.

  /// The best-ranked account starts its next job, which moves the ranks. The first job that cannot
  /// start keeps a block, and later ones go around that.
  void take_turns() {
    std::vector<line> lines = split_by_account();
    while (line* own = next_turn(lines)) {
      if (!own->is_ordered) put_in_order(*own);
      // Ranks stand until a job starts.
      for (bool started = false; !started && !own->jobs.empty(); own->jobs = own->jobs.subspan(1)) {
        started = take_turn(own->jobs.front());
        own->handed_over += started && cycle_[own->jobs.front().job].has_claim() ? 1 : 0;
        if (!started && holds_up_its_account(own->jobs.front())) own->jobs = own->jobs.first(1);
      }
    }
    foresee();
  }

  /// An account whose small jobs started around its wide one would fall in rank, and lose the block
  /// each time. So they wait once the wide one is overdue.
  [[nodiscard]] bool holds_up_its_account(const candidate& next) const {
    return has_pinned_ && memory_.pinned && memory_.pinned->sequence == next.sequence &&
           next.width > 1 && is_overdue(cycle_[next.job]);
  }

  /// Returns whether it started.
  bool take_turn(const candidate& next) {
    const job_record& job = cycle_[next.job];
    const bool fits = fits_now(next);
    if ((!fits && has_pinned_ && !is_whole_) || is_refused(job)) return false;
    if (fits && start_now(next)) return true;
    if ((has_pinned_ || !pin(job)) && is_whole_) passed_.push_back(next);
    return false;
  }

  [[nodiscard]] std::vector<line> split_by_account() {
    std::vector<candidate>& all = memory_.candidates;
    std::vector<line> lines;
    for (auto first = all.begin(); first != all.end();) {
      const account_id account = first->account;
      const auto last = std::partition(
          first, all.end(), [account](const candidate& next) { return next.account == account; });
      lines.push_back({account, {first, last}});
      first = last;
    }
    return lines;
  }

  [[nodiscard]] line* next_turn(std::vector<line>& lines) const {
    std::erase_if(lines, [](const line& next) { return next.jobs.empty(); });
    const auto first = std::ranges::min_element(lines, [&](const line& left, const line& right) {
      if (left.handed_over != right.handed_over) return left.handed_over < right.handed_over;
      return cycle_.goes_before(cycle_[left.jobs.front().job], cycle_[right.jobs.front().job]);
    });
    return first != lines.end() ? &*first : nullptr;
  }

  /// The search sees one account's jobs alone, so no value is weighed against another account's.
  void put_in_order(line& own) {
    own.is_ordered = true;
    const auto fits = [this](const candidate& next) { return fits_now(next); };
    if (has_pinned_ && !is_whole_ && std::ranges::none_of(own.jobs, fits)) own.jobs = {};
    const bool searches = order_.can_search(own.jobs.size());
    if (searches) own.jobs = drop_refused(own.jobs);
    if (own.jobs.empty()) return;
    order_.weigh(own.jobs);
    const std::span<candidate> chosen = order_.recall(own.jobs);
    if (searches) order_.search(chosen);
    std::sort(own.jobs.begin() + std::ssize(chosen), own.jobs.end(), more_urgent);
    if (memory_.pinned) order_.keep_ahead(own.jobs, memory_.pinned->sequence);
    if (candidate* overdue = find_overdue(own.jobs))
      std::rotate(own.jobs.data(), overdue, overdue + 1);
  }

  bool start_now(const candidate& next) {
    const job_record& job = cycle_[next.job];
    const grid_job wanted = board_.on_grid(job);
    grid_spot spot = earliest(wanted, next.high, 1);
    memory_.base.let_placer_choose(wanted, memory_.guards, spot);
    grid& planned = memory_.trial = memory_.base;
    planned.put(wanted, spot);
    if (!start({job.id, now_, now_ + job.expected, board_.gpus_of(spot)}, planned)) return false;
    std::swap(memory_.base, planned);
    return true;
  }

  /// Completes the plan with the jobs that are left, one of each account at a time.
  void foresee() {
    table<account_id, std::size_t> listed;
    for (candidate& next : passed_) next.rank = listed.ensure(next.account)++;
    std::ranges::stable_sort(passed_, {}, &candidate::rank);
    passed_.resize(std::min(passed_.size(), static_cast<std::size_t>(options_.depth)));
    for (const candidate& next : passed_) place(next, board_.starts());
  }

  void publish() {
    std::erase_if(plan_, [&](const planned_start& next) {
      const job_record* job = is_whole_ ? nullptr : cycle_.find(next.job);
      return job == nullptr || job->is_running() || job->has_claim() || job->held;
    });
    if (!is_whole_ && started_.empty()) return;
    plan_.insert(plan_.end(), started_.begin(), started_.end());
    if (is_whole_) plan_.insert(plan_.end(), ahead_.begin(), ahead_.end());
    std::ranges::sort(plan_, [](const planned_start& left, const planned_start& right) {
      return std::tie(left.start, left.job) < std::tie(right.start, right.job);
    });
  }

  Cycle& cycle_;
  const Options& options_;
  planner_memory& memory_;
  std::vector<planned_start>& plan_;
  board<Cycle> board_;
  job_order<Cycle, Options> order_;
  instant now_;
  bool is_whole_ = false;
  bool has_pinned_ = false;
  /// Those that had their turn, and neither started nor kept a block.
  std::vector<candidate> passed_;
  /// Jobs that were found not to fit now, since the last start. They speak for others like them.
  std::vector<const job_record*> misfits_;
  std::vector<planned_start> started_;
  /// What is on the grid, in the order that it was put there.
  std::vector<planned_start> ahead_;
};

}  // namespace allot::detail
