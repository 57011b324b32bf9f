#pragma once

#include <allot/testing/detail/random_site.hpp>
#include <allot/testing/detail/site_rules.hpp>
#include <allot/testing/detail/twins.hpp>
#include <map>

namespace allot::testing::detail {

/// The part of an unruly host that changes jobs, books nodes and runs other work on them.
template <class Twins, class Data, bool Snapshots>
class site_events {
 public:
  site_events(Twins& schedulers, const sim::workload<Data>& load, std::uint64_t seed)
      : twins_{schedulers}, load_{load}, dice_{~seed} {}

  /// Calls `extended(run)` if a run gets longer protection.
  void deliver(instant now, auto extended) {
    now_ = now;
    std::erase_if(booked_, [now](const booking& next) { return next.at + next.length <= now; });
    const job_id id = dice_.below(load_.jobs.size());
    if (dice_.chance(0.05)) amend(id);
    if (dice_.chance(0.03)) ask([&](auto& scheduler) { return scheduler.hold(now_, id); });
    if (dice_.chance(0.2)) ask([&](auto& scheduler) { return scheduler.lift_hold(now_, id); });
    if (const extension longer = random_extension(dice_);
        dice_.chance(0.2) &&
        ask([&](auto& scheduler) { return scheduler.extend(now_, id, longer); })) {
      const auto view = twins_.fast().view();
      extended(view[view.find(id)->run]);
    }
    if (dice_.chance(0.004)) book();
    if (dice_.chance(0.002) && !booked_.empty()) {
      require(
          ask([&](auto& scheduler) { return scheduler.cancel_booking(now_, booked_.back().id); }),
          "a booking could not be cancelled");
      booked_.pop_back();
    }
    if (dice_.chance(0.005)) run_other_work();
  }

  void check_start(const decision& start) const {
    const auto view = twins_.fast().view();
    const job_record& job = *view.find(start.run.job);
    require(!job.held, "a held job was started");
    for (const booking& next : booked_) {
      const bool may = !start.is_replica() && is_for(next, view.accounts().name(job.account));
      require(next.at > now_ || may || !touches(next, start.gpus),
              "a run starts in another's booking");
    }
    for (const slice& part : start.gpus) {
      const auto other = taken_.find(part.node);
      require(has_room(
                  view, job, part.node, std::popcount(part.gpus),
                  [](const run_record& /*run*/) { return true; },
                  other != taken_.end() ? other->second : resources{}),
              "a run starts on a node that lacks its CPUs or memory");
    }
  }

  /// What bookings are charged beyond their funded runs, for each millisecond from now on.
  [[nodiscard]] std::int64_t idle_rate() const {
    const auto view = twins_.fast().view();
    std::int64_t rate = 0;
    for (const booking& next : booked_) {
      if (next.account.empty() || next.at > now_) continue;
      for (node_id node = 0; node < view.cluster().size(); ++node) {
        if (std::ranges::count(next.nodes, node) == 0) continue;
        int idle = view.cluster()[node].gpus;
        view.each_run([&](const run_record& run) {
          if (run.is_funded() && is_for(next, view.accounts().name(run.account)))
            idle -= std::popcount(run.gpus.on(node));
        });
        rate += idle * view.cluster().layout_of(node).rate;
      }
    }
    return rate;
  }

  /// What bookings that go on have paid of the run's past.
  [[nodiscard]] gpu_time paid_for(const run_record& run, instant now) const {
    const auto view = twins_.fast().view();
    gpu_time paid = 0;
    for (const booking& next : booked_) {
      if (!run.is_funded() || next.at + next.length <= now ||
          !is_for(next, view.accounts().name(run.account)))
        continue;
      for (const slice& part : run.gpus) {
        if (touches(next, {part}))
          paid += view.cluster().rate({part}) *
                  std::max(now - std::max(run.funded_at, next.at), duration{}).count();
      }
    }
    return paid;
  }

 private:
  /// Returns whether the event was accepted. One that is not must change nothing.
  bool ask(auto event) {
    if constexpr (Snapshots) {
      if (dice_.chance(0.1)) {
        const std::string before = twins_.fast().snapshot();
        const bool accepted = twins_.tell(event);
        require(accepted || twins_.fast().snapshot() == before,
                "a refused event changed something");
        return accepted;
      }
    }
    return twins_.tell(event);
  }

  /// Gives a job the request of another, or only a new priority.
  void amend(job_id id) {
    job<Data> request = load_.jobs[dice_.chance(0.5) ? id : dice_.below(load_.jobs.size())].request;
    request.id = id;
    request.priority = 1 + dice_.below(3);
    ask([&](auto& scheduler) { return scheduler.amend(now_, request); });
  }

  void book() {
    booking wanted = random_booking(dice_, ++bookings_, now_ + up_to(dice_, 3h),
                                    twins_.fast().view().cluster().size(), load_);
    wanted.external = dice_.chance(0.2);
    const auto event = [&](auto& scheduler) { return scheduler.book(now_, wanted); };
    if (ask(event)) return booked_.push_back(wanted);
    const std::optional<instant> earliest = twins_.fast().earliest_for(now_, wanted);
    if (!earliest) return;
    wanted.at = std::chrono::ceil<std::chrono::minutes>(*earliest);
    const bool works =
        wanted.account.empty() && twins_.fast().earliest_for(now_, wanted) == wanted.at;
    const bool made = ask(event);
    require(made || !works, "a booking was refused at the earliest time that works");
    if (made) booked_.push_back(wanted);
  }

  void run_other_work() {
    const node_id node = dice_.below(twins_.fast().view().cluster().size());
    const double cpus = one_of(dice_, {0.0, 0.0, 4.0, 30.0});
    if (ask([&](auto& scheduler) { return scheduler.set_taken(now_, node, cpus, 4 * cpus); }))
      taken_[node] = allot::detail::share_of(cpus, 4 * cpus);
  }

  Twins& twins_;
  const sim::workload<Data>& load_;
  random dice_;
  std::vector<booking> booked_;
  std::map<node_id, resources> taken_;
  booking_id bookings_ = 0;
  instant now_{};
};

}  // namespace allot::testing::detail
