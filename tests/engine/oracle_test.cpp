#include <allot/core/gpu_list.hpp>
#include <allot/presets/fair_share.hpp>
#include <map>

#include "support/naive_planner.hpp"
#include "support/random_trial.hpp"

namespace allot::test {
namespace {

/// Refuses single jobs for a while, to cover gates that speak for one job only. It also asks again
/// whenever any gate may relent, so that both schedulers decide at the same moments.
struct moody {
  using roles = allot::roles<role::gate, role::upkeep>;

  static std::optional<refusal> refuse(const auto& view, const job_record& job) {
    const instant opens = job.since + 50min;
    if (job.id % 11 != 0 || job.attempts > 0 || view.now() >= opens) return std::nullopt;
    return refusal{.rule = "not yet", .retry_at = opens};
  }

  static void upkeep(auto& cycle) { cycle.wake_at(cycle.now() - cycle.now() % 1min + 1min); }
};

/// Drives two schedulers with the same events, as an unruly host: it cancels jobs, fails single
/// GPUs and launches, overstays the grace, and repeats what it has said. It keeps its own books.
template <class Fast, class Slow>
class twin_host {
 public:
  twin_host(Fast fast, Slow slow, const trial& given, std::uint64_t seed)
      : fast_{std::move(fast)}, slow_{std::move(slow)}, given_{given}, dice_{seed} {}

  void run(instant until) {
    for (; now_ <= until; now_ += 1min) {
      deliver();
      do {
        decide();
      } while (fast_.next_wakeup() <= now_);
      REQUIRE(fast_.decide(now_).empty());
    }
    now_ = until;
  }

  /// The ledger holds exactly the funded time that this host saw.
  void check_ledger() const {
    gpu_time total = charged_;
    for (const auto& [id, run] : running_) total += charge(run);
    REQUIRE(state_of<ledger>(std::as_const(view_)).books.used(account_id::root, now_) == total);
  }

 private:
  struct holding {
    block gpus;
    instant funded = never;
    instant safe_until{};
    instant ends = never;
    outcome result = outcome::completed;
  };
  using run_key = std::pair<job_id, std::uint32_t>;

  template <class Event>
  bool both(Event event) {
    const status answer = event(fast_);
    REQUIRE(answer.code == event(slow_).code);
    return answer.ok();
  }

  [[nodiscard]] gpu_time charge(const holding& run) const {
    return run.funded == never ? 0
                               : given_.setup.machines.rate(run.gpus) * (now_ - run.funded).count();
  }

  void deliver() {
    std::erase_if(running_,
                  [this](const auto& entry) { return release_if_due(entry.first, entry.second); });
    for (job_id id = 0; id < given_.load.jobs.size(); ++id) {
      if (given_.load.jobs[id].submit != now_) continue;
      job<> request = given_.load.jobs[id].request;
      request.id = id;
      const auto submit = [&](auto& scheduler) { return scheduler.submit(now_, request); };
      if (both(submit)) REQUIRE_FALSE(both(submit));
    }
    for (const sim::traffic& service : given_.load.services) {
      if (service.curve.next_change(now_ - 1min) > now_ && now_ > 0s) continue;
      both([&](auto& scheduler) {
        return scheduler.demand(now_, service.service, service.curve.at(now_));
      });
    }
    if (dice_.chance(0.01)) {
      const job_id id = dice_.below(given_.load.jobs.size());
      both([&](auto& scheduler) { return scheduler.cancel(now_, id); });
    }
    if (dice_.chance(0.01)) disturb();
  }

  void disturb() {
    const node_id node = dice_.below(given_.setup.machines.size());
    const gpu_mask gpus = dice_.chance(0.5) ? all_gpus : gpu_run(dice_.below(2), 1);
    const int what = dice_.below(6);
    both([&](auto& scheduler) {
      if (what == 0) return scheduler.drain(now_, node, gpus);
      return what == 1 ? scheduler.fail(now_, node, gpus) : scheduler.restore(now_, node);
    });
  }

  bool release_if_due(run_key key, const holding& run) {
    if (run.ends > now_) return false;
    const auto release = [&](auto& scheduler) {
      return scheduler.released(now_, {key.first, key.second}, run.result);
    };
    REQUIRE(both(release));
    REQUIRE_FALSE(both(release));
    if (run.result != outcome::never_started) charged_ += charge(run);
    return true;
  }

  [[nodiscard]] std::string describe(std::span<const decision> decisions) const {
    std::string text;
    for (const decision& next : decisions) {
      text += std::string{next.what == action::preempt ? to_string(next.why) : "grant"} +
              " for job " + std::to_string(next.run.job) + " on " +
              gpu_list(given_.setup.machines, next.gpus) + " until " + to_string(next.until) + "\n";
    }
    return text;
  }

  void decide() {
    const std::span<const decision> decisions = fast_.decide(now_);
    const std::span<const decision> expected = slow_.decide(now_);
    if (!std::equal(decisions.begin(), decisions.end(), expected.begin(), expected.end())) {
      FAIL("at " << to_string(now_) << ", fast:\n"
                 << describe(decisions) << "naive:\n"
                 << describe(expected));
    }
    for (const decision& next : decisions) obey(next);
  }

  void obey(const decision& next) {
    if (next.what == action::start) {
      for (const auto& [id, other] : running_) REQUIRE_FALSE(other.gpus.overlaps(next.gpus));
      holding run{.gpus = next.gpus};
      if (!next.is_replica()) run.ends = now_ + given_.load.jobs[next.run.job].length;
      if (dice_.chance(0.03))
        run = {.gpus = next.gpus, .ends = now_ + 2min, .result = outcome::never_started};
      running_[{next.run.job, next.run.attempt}] = run;
    }
    holding& run = running_.at({next.run.job, next.run.attempt});
    if (next.what != action::preempt) {
      run.safe_until = next.until;
      if (next.funded) run.funded = now_;
      return;
    }
    const bool forced = next.why == cause::failure || next.why == cause::cancelled;
    REQUIRE((forced || next.is_replica() || now_ >= run.safe_until));
    run.ends = now_ + (dice_.chance(0.05) ? 20min : 1min * dice_.below(6));
    run.result = next.why == cause::failure ? outcome::lost : outcome::preempted;
  }

  Fast fast_;
  Slow slow_;
  decltype(fast_.view()) view_ = fast_.view();
  const trial& given_;
  detail::random dice_;
  std::map<run_key, holding> running_;
  gpu_time charged_ = 0;
  instant now_{};
};

TEST_CASE("the fast planner decides as the naive one, and the ledger equals funded time") {
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(40)));
  CAPTURE(seed);
  const trial given = random_trial(seed);
  const cluster& machines = given.setup.machines;
  twin_host host{presets::fair_share(machines, given.setup.options, moody{}),
                 presets::fair_share(machines, given.setup.options, moody{}, naive_planner{}),
                 given, seed};
  host.run(40h);
  if (given.setup.options.ledger.window > 40h) host.check_ledger();
}

}  // namespace
}  // namespace allot::test
