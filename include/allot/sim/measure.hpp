#pragma once

#include <allot/parts/share_table.hpp>
#include <allot/sim/detail/fragmentation.hpp>
#include <allot/sim/detail/level.hpp>
#include <allot/sim/detail/percentile.hpp>
#include <allot/sim/figures.hpp>
#include <cmath>
#include <map>
#include <range/v3/view/zip.hpp>

namespace allot::sim {

/// What a schedule is judged against, whichever policies made it.
struct yardstick {
  std::vector<budget> budgets{};
  bool adjacent_nodes = false;
};

namespace detail {

[[nodiscard]] inline std::optional<double> ratio(double top, double bottom) {
  return bottom > 0 ? std::optional{top / bottom} : std::nullopt;
}

template <class Data>
class measurer {
 public:
  measurer(const cluster& machines, const workload<Data>& load, const schedule& done,
           const yardstick& rules, taps listeners = {})
      : machines_{machines},
        load_{load},
        done_{done},
        taps_{std::move(listeners)},
        shares_{rules.budgets, tree_},
        meter_{machines, rules.adjacent_nodes, done} {}

  [[nodiscard]] figures run() && {
    add_jobs();
    for (std::size_t which = 0; which < load_.services.size(); ++which) add_service(which);
    add_accounts();
    const double capacity = machines_.gpus() * to_hours(done_.end);
    out_.rejected = static_cast<int>(done_.rejections.size());
    out_.occupancy = ratio(job_held_ + service_held_, capacity);
    out_.utilization = ratio(useful_ + served_, capacity);
    out_.utilization_first_day =
        ratio(useful_first_day_, machines_.gpus() * to_hours(std::min(done_.end, day)));
    out_.fill = ratio(job_held_ + served_, asked_.integral_up_to(machines_.gpus()));
    out_.mean_demand = ratio(asked_.integral(), capacity);
    out_.goodput = ratio(useful_, job_held_);
    out_.fragmentation = ratio(meter_.gpu_hours(load_.events, taps_.scattered), capacity);
    out_.impact = impact();
    out_.unmet_share = ratio(out_.unmet_gpu_hours, out_.unmet_gpu_hours + served_);
    out_.service_idle_gpu_hours = std::max(0.0, service_held_ - served_);
    out_.wait_p50_s = percentile(waits_, 0.5);
    out_.wait_p90_s = percentile(waits_, 0.9);
    out_.debug_wait_p90_s = percentile(debug_waits_, 0.9);
    out_.wide_wait_p90_s = percentile(wide_waits_, 0.9);
    return std::move(out_);
  }

 private:
  static constexpr duration day = std::chrono::hours{24};

  struct account_totals {
    account_figures figures{};
    level asked{};
    std::vector<double> waits{};
    bool listed = false;
  };

  /// A job's terms from some time on.
  struct phase {
    instant from{};
    account_id account{};
    int gpus = 0;
    footprint size{};
    duration min_runtime{};
    double priority = 1;
    bool resumable = true;
    bool held = false;
  };

  struct presence {
    double priority = 0;
    duration running{};
    duration present{};
  };

  account_id account(const std::string& name) {
    accounts_.ensure(account_id::root);
    if (!account_tree::check(name)) return account_id::root;
    const std::size_t known = tree_.size();
    const account_id id = tree_.add(name);
    for (std::size_t at = known; at < tree_.size(); ++at)
      shares_.adopt(static_cast<account_id>(at), tree_);
    accounts_.ensure(id).listed = true;
    return id;
  }

  void add_jobs() {
    std::vector<std::vector<const row*>> of_job(load_.jobs.size());
    for (const row& run : done_.runs) of_job[run.owner].push_back(&run);
    std::multimap<std::size_t, const revision*> revised;
    for (const revision& next : done_.revisions) revised.emplace(next.job, &next);
    std::size_t which = 0;
    for (const auto [job, agreed, own] : ranges::views::zip(load_.jobs, done_.jobs, of_job)) {
      const auto [first, last] = revised.equal_range(which++);
      // With no budgets, every account that appears has a share.
      if (agreed.rejected && shares_.open()) account(job.request.account);
      if (agreed.rejected) continue;
      phases_.assign(1, {job.submit, account(job.request.account), job.request.gpus, agreed.size,
                         agreed.min_runtime, job.request.priority, job.request.resumable});
      for (auto at = first; at != last; ++at) {
        const revision& next = *at->second;
        phases_.push_back({next.at, account(next.account), next.size.gpus, next.size,
                           next.min_runtime, next.priority, next.resumable, next.held});
      }
      if (job.submit < done_.end || !own.empty()) add_job(job.submit, own);
    }
  }

  /// Calls `visit` on each part of a time in which the job had one set of terms and was not held.
  void each_phase(instant from, instant until, auto visit) const {
    for (std::size_t at = 0; at < phases_.size(); ++at) {
      const instant begins = std::max(from, phases_[at].from);
      const instant ends = at + 1 < phases_.size() ? std::min(until, phases_[at + 1].from) : until;
      if (!phases_[at].held && (begins < ends || phases_.size() == 1))
        visit(phases_[at], begins, ends);
    }
  }

  [[nodiscard]] const phase& phase_at(instant time) const {
    return *std::prev(
        std::partition_point(phases_.begin() + 1, phases_.end(),
                             [time](const phase& next) { return next.from <= time; }));
  }

  /// The job is counted under its last terms, and each run under those that it had.
  void add_job(instant submit, std::span<const row* const> runs) {
    const auto add_wait = [this](const phase& then, instant from, instant until) {
      meter_.add_wait(then.size, from, until);
    };
    duration waited{};
    duration running{};
    instant free_since = submit;
    instant settled = never;
    for (const row* run : runs) {
      const phase& then = phase_at(run->start);
      each_phase(free_since, run->start, add_wait);
      waited += run->start - std::exchange(free_since, run->end);
      running += run->end - run->start;
      if (run->notice >= run->start + then.min_runtime) settled = std::min(settled, run->start);
      add_run(then, *run, run == runs.front(), waited);
    }
    const phase& job = phases_.back();
    const ending last = runs.empty() ? ending::running : runs.back()->outcome;
    const bool over = last == ending::completed ||
                      (last != ending::running && !phase_at(runs.back()->start).resumable);
    const instant leaves = over ? free_since : done_.end;
    each_phase(free_since, leaves, add_wait);
    each_phase(submit, leaves, [this](const phase& then, instant from, instant until) {
      asked_.add(from, until, then.gpus);
      if (taps_.job_asked) taps_.job_asked(from, until, then.gpus);
      if (then.min_runtime <= duration::zero()) return;
      accounts_[then.account].asked.add(from, until, then.gpus);
      if (taps_.claimed) taps_.claimed(tree_.name(then.account), from, until, then.gpus);
    });
    presences_.push_back({job.priority, running, leaves - submit});
    ++out_.jobs;
    ++accounts_[job.account].figures.jobs;
    if (submit >= done_.end) return;
    duration unheld{};
    each_phase(submit, std::min(settled, done_.end),
               [&](const phase& /*then*/, instant from, instant until) { unheld += until - from; });
    const double wait = to_seconds(unheld);
    const phase& first = phase_at(settled);
    const bool is_short =
        first.min_runtime > duration::zero() && first.min_runtime <= short_runtime;
    if (taps_.waited) taps_.waited(tree_.name(job.account), first.gpus, wait);
    waits_.push_back(wait);
    accounts_[job.account].waits.push_back(wait);
    if (is_short && first.gpus <= 2) debug_waits_.push_back(wait);
    if (first.gpus >= 32) wide_waits_.push_back(wait);
  }

  void add_run(const phase& job, const row& run, bool first, duration waited) {
    account_figures& account = accounts_[job.account].figures;
    const auto gpu_hours = [&](instant from, instant until) {
      return job.gpus * to_hours(std::max(until - from, duration{}));
    };
    job_held_ += gpu_hours(run.start, run.end);
    account.funded_gpu_hours += gpu_hours(run.funded, run.end);
    account.unfunded_gpu_hours += gpu_hours(run.start, std::min(run.funded, run.end));
    account.completed += run.outcome == ending::completed ? 1 : 0;
    account.preemptions += run.outcome == ending::preempted ? 1 : 0;
    const bool killed = run.outcome == ending::preempted && !job.resumable;
    if (killed || run.outcome == ending::lost) {
      account.killed += killed ? 1 : 0;
      account.lost_gpu_hours += gpu_hours(run.start, run.end);
      return;
    }
    const instant begins = run.start + (first ? duration{} : load_.restart);
    const instant stops = std::min(run.notice, run.end);
    useful_ += gpu_hours(begins, stops);
    useful_first_day_ += gpu_hours(begins, std::min(stops, day));
    out_.value += job.priority * gpu_hours(begins, stops) * std::exp2(-to_hours(waited) / 24);
  }

  void add_service(std::size_t which) {
    const traffic& service = load_.services[which];
    const int most = service.max_gpus.value_or(max_cluster_gpus);
    level demand;
    level lacking;
    level lacking_first_day;
    double first_day = 0;
    for (instant from{}, until{}; from < done_.end; from = until) {
      until = std::min(service.curve.next_change(from), done_.end);
      const int gpus = std::min(service.curve.at(from), most);
      demand.add(from, until, gpus);
      if (taps_.service_asked) taps_.service_asked(which, from, until, gpus);
      lacking_first_day.add(from, std::min(until, day), gpus);
      first_day += gpus * to_hours(std::max(std::min(until, day) - from, duration{}));
    }
    lacking.add(demand);
    for (const row& held : done_.service_rows) {
      if (held.owner != which) continue;
      const int gpus = done_.gpus(held).count();
      service_held_ += gpus * to_hours(held.end - held.start);
      if (!service.account.empty()) {
        accounts_[account(service.account)].figures.service_gpu_hours +=
            gpus * to_hours(held.end - held.start);
      }
      if (held.outcome != ending::serving) continue;
      lacking.add(held.start, held.end, -gpus);
      lacking_first_day.add(held.start, std::min(held.end, day), -gpus);
    }
    if (taps_.service_lacked) {
      lacking.each([&](instant from, instant until, std::int64_t gpus) {
        if (gpus > 0) taps_.service_lacked(which, from, until, static_cast<int>(gpus));
      });
    }
    const auto positive = [](double gpus) { return std::max(gpus, 0.0); };
    const double unmet = lacking.integral(positive);
    const int peak = std::min({service.curve.peak(), most, machines_.gpus()});
    out_.unmet_gpu_hours += unmet;
    out_.static_idle_gpu_hours += peak * to_hours(done_.end) - demand.integral_up_to(peak);
    served_ += demand.integral() - unmet;
    useful_first_day_ += first_day - lacking_first_day.integral(positive);
    asked_.add(demand);
  }

  void add_accounts() {
    double owed = 0;
    double delivered = 0;
    double funded = 0;
    for (std::size_t at = 0; at < tree_.size(); ++at) {
      const auto id = static_cast<account_id>(at);
      account_totals& totals = accounts_.ensure(id);
      out_.unassigned_share += shares_.unassigned(id);
      if (at > 0 && taps_.shared) taps_.shared(tree_.name(id), shares_.of(id));
      if (at == 0 || (!totals.listed && !tree_.children(id).empty())) continue;
      account_figures& own = totals.figures;
      own.account = tree_.name(id);
      own.share = shares_.of(id);
      const double allowance = own.share * machines_.gpus();
      own.owed_gpu_hours = totals.asked.integral_up_to(allowance);
      own.unclaimed_gpu_hours = std::max(
          0.0, allowance * to_hours(done_.end) - own.owed_gpu_hours - own.service_gpu_hours);
      own.wait_p50_s = percentile(totals.waits, 0.5);
      own.wait_p90_s = percentile(totals.waits, 0.9);
      const double got = std::min(own.funded_gpu_hours, own.owed_gpu_hours);
      if (own.owed_gpu_hours >= 100) {
        out_.delivered_worst = std::min(out_.delivered_worst.value_or(1), got / own.owed_gpu_hours);
      }
      owed += own.owed_gpu_hours;
      delivered += got;
      funded += own.funded_gpu_hours;
      out_.completed += own.completed;
      out_.preemptions += own.preemptions;
      out_.killed += own.killed;
      out_.lost_gpu_hours += own.lost_gpu_hours;
      out_.accounts.push_back(own);
    }
    std::sort(out_.accounts.begin(), out_.accounts.end(),
              [](const auto& left, const auto& right) { return left.account < right.account; });
    out_.delivered = ratio(delivered, owed);
    out_.funded_share = ratio(funded, job_held_);
  }

  /// The top tenth includes every job that ties with its last.
  [[nodiscard]] std::optional<double> impact() const {
    std::vector<double> negated;
    negated.reserve(presences_.size());
    for (const presence& job : presences_) negated.push_back(-job.priority);
    const double threshold = -percentile(negated, 0.1).value_or(0);
    const double highest = negated.empty() ? 0 : -*std::min_element(negated.begin(), negated.end());
    const double lowest = -percentile(negated, 1).value_or(0);
    if (highest == lowest) return std::nullopt;
    double running = 0;
    double present = 0;
    for (const presence& job : presences_) {
      if (job.priority < threshold || job.priority == lowest) continue;
      running += to_hours(job.running);
      present += to_hours(job.present);
    }
    return ratio(running, present);
  }

  const cluster& machines_;
  const workload<Data>& load_;
  const schedule& done_;
  taps taps_;
  account_tree tree_;
  share_table shares_;
  fragmentation_meter meter_;
  allot::detail::table<account_id, account_totals> accounts_;
  figures out_;
  level asked_;
  std::vector<presence> presences_;
  /// Of the job that is being added.
  std::vector<phase> phases_;
  std::vector<double> waits_;
  std::vector<double> debug_waits_;
  std::vector<double> wide_waits_;
  double job_held_ = 0;
  double service_held_ = 0;
  double useful_ = 0;
  double useful_first_day_ = 0;
  double served_ = 0;
};

}  // namespace detail

/// The figures of a schedule.
template <class Data>
[[nodiscard]] figures measure(const cluster& machines, const workload<Data>& load,
                              const schedule& done, const yardstick& rules = {}) {
  return detail::measurer<Data>{machines, load, done, rules}.run();
}

}  // namespace allot::sim
