#pragma once

#include <allot/parts/share_table.hpp>
#include <allot/sim/detail/fragmentation.hpp>
#include <allot/sim/detail/level.hpp>
#include <allot/sim/detail/percentile.hpp>
#include <allot/sim/figures.hpp>
#include <cmath>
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

  struct presence {
    double priority = 0;
    duration running{};
    duration present{};
  };

  account_totals& account(const std::string& name) {
    if (!account_tree::check(name)) return accounts_.ensure(account_id::root);
    const std::size_t known = tree_.size();
    const account_id id = tree_.add(name);
    for (std::size_t at = known; at < tree_.size(); ++at)
      shares_.adopt(static_cast<account_id>(at), tree_);
    accounts_.ensure(id).listed = true;
    return accounts_[id];
  }

  void add_jobs() {
    std::vector<std::vector<const row*>> of_job(load_.jobs.size());
    for (const row& run : done_.runs) of_job[run.owner].push_back(&run);
    for (const auto [job, agreed, own] : ranges::views::zip(load_.jobs, done_.jobs, of_job)) {
      // With no budgets, every account that appears has a share.
      if (agreed.rejected && shares_.open()) account(job.request.account);
      if (agreed.rejected) continue;
      account_totals& totals = account(job.request.account);
      if (job.submit < done_.end || !own.empty()) add_job(job, agreed, own, totals);
    }
  }

  void add_job(const task<Data>& job, const terms& agreed, std::span<const row* const> runs,
               account_totals& totals) {
    const int gpus = job.request.gpus;
    duration waited{};
    duration running{};
    instant free_since = job.submit;
    instant settled = never;
    for (const row* run : runs) {
      meter_.add_wait(agreed.size, free_since, run->start);
      waited += run->start - std::exchange(free_since, run->end);
      running += run->end - run->start;
      if (run->notice >= run->start + agreed.min_runtime) settled = std::min(settled, run->start);
      add_run(job, *run, run == runs.front(), waited, totals.figures);
    }
    const ending last = runs.empty() ? ending::running : runs.back()->outcome;
    const bool over =
        last == ending::completed || (last != ending::running && !job.request.resumable);
    const instant leaves = over ? free_since : done_.end;
    meter_.add_wait(agreed.size, free_since, leaves);
    asked_.add(job.submit, leaves, gpus);
    if (taps_.job_asked) taps_.job_asked(job.submit, leaves, gpus);
    if (agreed.min_runtime > duration::zero()) totals.asked.add(job.submit, leaves, gpus);
    presences_.push_back({job.request.priority, running, leaves - job.submit});
    ++out_.jobs;
    ++totals.figures.jobs;
    if (job.submit >= done_.end) return;

    const double wait = to_seconds(std::min(settled, done_.end) - job.submit);
    const bool is_short =
        agreed.min_runtime > duration::zero() && agreed.min_runtime <= short_runtime;
    if (taps_.waited) taps_.waited(gpus, wait);
    waits_.push_back(wait);
    totals.waits.push_back(wait);
    if (is_short && gpus <= 2) debug_waits_.push_back(wait);
    if (gpus >= 32) wide_waits_.push_back(wait);
  }

  void add_run(const task<Data>& job, const row& run, bool first, duration waited,
               account_figures& account) {
    const auto gpu_hours = [&](instant from, instant until) {
      return job.request.gpus * to_hours(std::max(until - from, duration{}));
    };
    job_held_ += gpu_hours(run.start, run.end);
    account.funded_gpu_hours += gpu_hours(run.funded, run.end);
    account.unfunded_gpu_hours += gpu_hours(run.start, std::min(run.funded, run.end));
    account.completed += run.outcome == ending::completed ? 1 : 0;
    account.preemptions += run.outcome == ending::preempted ? 1 : 0;
    const bool killed = run.outcome == ending::preempted && !job.request.resumable;
    if (killed || run.outcome == ending::lost) {
      account.killed += killed ? 1 : 0;
      account.lost_gpu_hours += gpu_hours(run.start, run.end);
      return;
    }
    const instant begins = run.start + (first ? duration{} : load_.restart);
    const instant stops = std::min(run.notice, run.end);
    useful_ += gpu_hours(begins, stops);
    useful_first_day_ += gpu_hours(begins, std::min(stops, day));
    out_.value +=
        job.request.priority * gpu_hours(begins, stops) * std::exp2(-to_hours(waited) / 24);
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
      if (taps_.service_asked) taps_.service_asked(from, until, gpus);
      lacking_first_day.add(from, std::min(until, day), gpus);
      first_day += gpus * to_hours(std::max(std::min(until, day) - from, duration{}));
    }
    lacking.add(demand);
    for (const row& held : done_.service_rows) {
      if (held.owner != which) continue;
      const int gpus = done_.gpus(held).count();
      service_held_ += gpus * to_hours(held.end - held.start);
      if (!service.account.empty()) {
        account(service.account).figures.service_gpu_hours +=
            gpus * to_hours(held.end - held.start);
      }
      if (held.outcome != ending::serving) continue;
      lacking.add(held.start, held.end, -gpus);
      lacking_first_day.add(held.start, std::min(held.end, day), -gpus);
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
