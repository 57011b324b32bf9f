#pragma once

#include <allot/policy/ledger.hpp>
#include <allot/testing/detail/random_scenario.hpp>
#include <allot/testing/detail/site_events.hpp>
#include <allot/testing/detail/twins.hpp>
#include <map>

namespace allot::testing::detail {

/// Plays a scenario minute by minute, as a host where all goes wrong. It cancels jobs, fails GPUs
/// and launches, overstays the grace, starts and moves runs by itself, changes nodes, and repeats
/// what it has said. It checks each decision against books of its own.
template <class Twins, class Data, bool Snapshots>
class unruly_host {
 public:
  unruly_host(Twins& schedulers, const sim::workload<Data>& load, std::uint64_t seed,
              bool all_events)
      : twins_{schedulers}, load_{load}, dice_{seed} {
    if (all_events) site_.emplace(schedulers, load, seed);
  }

  void play(instant now) {
    if (site_) charged_ += site_->idle_rate() * (now - now_).count();
    now_ = now;
    deliver();
    if (site_) {
      site_->deliver(now, [this](const run_record& run) {
        running_.at({run.id.job, run.id.attempt}).safe_until = view().assured_until(run);
      });
    }
    maybe_restart();
    // The planners ask gates about different jobs, so they would wake at different moments.
    twins_.tell([&](auto& scheduler) { return scheduler.reconsider(now_); });
    int rounds = 0;
    do {
      require(++rounds < 100, "the scheduler never stops asking to be woken");
      for (const decision& next : twins_.decide(now_)) obey(next);
    } while (twins_.fast().next_wakeup() <= now_);
    maybe_restart();
    require(twins_.decide(now_).empty(), "an extra decision changed something");
  }

  /// While nothing has left the window, a ledger holds exactly the funded time that this host saw.
  void check_ledger() const {
    if constexpr (decltype(view())::template has_policy<ledger>) {
      const auto seen = view();
      const usage_ledger& books = state_of<ledger>(seen).books;
      gpu_time total = charged_;
      for (const auto& run : running_) total += charge(run.second);
      require(books.window() < now_ || books.used(account_id::root, now_) == total,
              "the ledger differs from the funded time");
    }
  }

 private:
  struct holding {
    run_id id{};
    block gpus{};
    instant funded = never;
    instant safe_until{};
    instant ends = never;
    outcome result = outcome::completed;
    instant launched = never;
  };

  [[nodiscard]] auto view() const { return twins_.fast().view(); }

  [[nodiscard]] gpu_time charge(const holding& run) const {
    return run.funded == never ? 0 : view().cluster().rate(run.gpus) * (now_ - run.funded).count();
  }

  [[nodiscard]] gpu_time prepaid(run_id id) const {
    const job_record* job = id.job < first_service_id ? view().find(id.job) : nullptr;
    return site_ && job != nullptr ? site_->paid_for(view()[job->run], now_) : 0;
  }

  [[nodiscard]] job<Data> request(job_id id) const {
    job<Data> made = load_.jobs[id].request;
    made.id = id;
    return made;
  }

  /// Delivers an event, and again if it was accepted.
  bool tell_twice(auto event) {
    if (!twins_.tell(event)) return false;
    require(!twins_.tell(event), "a repeated event was accepted");
    return true;
  }

  void maybe_restart() {
    if constexpr (Snapshots) {
      if (dice_.chance(0.01)) twins_.restart();
    }
  }

  void deliver() {
    std::erase_if(running_, [this](const auto& entry) { return release_if_due(entry.second); });
    for (job_id id = 0; id < load_.jobs.size(); ++id) {
      if (load_.jobs[id].submit != now_) continue;
      tell_twice([&](auto& scheduler) { return scheduler.submit(now_, request(id)); });
    }
    for (const sim::traffic& service : load_.services) {
      if (now_ > 0s && service.curve.next_change(now_ - 1min) > now_) continue;
      twins_.tell([&](auto& scheduler) {
        return scheduler.demand(now_, service.service, service.curve.at(now_));
      });
    }
    const job_id id = dice_.below(load_.jobs.size());
    if (dice_.chance(0.01)) tell_twice([&](auto& scheduler) { return scheduler.cancel(now_, id); });
    if (dice_.chance(0.05)) start_unasked(id);
    if (dice_.chance(0.01)) disturb();
    if (dice_.chance(0.01) && !running_.empty()) move_one();
  }

  void disturb() {
    const node_id node = dice_.below(view().cluster().size());
    const gpu_mask gpus = dice_.chance(0.5) ? all_gpus : gpu_run(dice_.below(2), 1);
    const allot::node added{.gpus = 4, .model = "H100", .name = "added at " + to_string(now_)};
    const int what = dice_.below(16);
    tell_twice([&](auto& scheduler) {
      if (what == 0) return scheduler.add_node(now_, added);
      if (what == 1) return scheduler.remove_node(now_, node);
      if (what < 4) return scheduler.drain(now_, node, gpus);
      return what < 6 ? scheduler.fail(now_, node, gpus) : scheduler.restore(now_, node);
    });
  }

  /// The highest free GPUs, which a placer would seldom choose. Empty if there are too few.
  [[nodiscard]] block any_free(int count) const {
    block gpus;
    for (node_id node = view().cluster().size(); node-- > 0;) {
      for (gpu_mask left = view().free_on(node); left != 0 && count > 0; --count) {
        gpus.add({node, std::bit_floor(left)});
        left -= std::bit_floor(left);
      }
    }
    return count == 0 ? gpus : block{};
  }

  void start_unasked(job_id id) {
    const job_record* waiting = view().find(id);
    if (waiting == nullptr || waiting->is_running()) return;
    const found_run found{
        .gpus = any_free(waiting->size.gpus), .started = now_ - 30s, .funded = now_ - 30s};
    if (!tell_twice(
            [&](auto& scheduler) { return scheduler.adopt(now_, request(id), {.run = found}); }))
      return;
    const run_record& run = view()[view().find(id)->run];
    charged_ -= prepaid(run.id);
    running_[{id, run.id.attempt}] = {run.id, run.gpus, run.funded_at, view().assured_until(run),
                                      now_ + load_.jobs[id].length};
  }

  void move_one() {
    holding& run = std::next(running_.begin(), dice_.below(std::ssize(running_)))->second;
    const std::array<placement, 1> moves{{{run.id, any_free(run.gpus.count())}}};
    charged_ += prepaid(run.id);
    if (twins_.tell([&](auto& scheduler) { return scheduler.relocate(now_, moves); }))
      run.gpus = moves[0].gpus;
    charged_ -= prepaid(run.id);
  }

  bool release_if_due(const holding& run) {
    if (run.ends > now_) return false;
    if (run.result == outcome::never_started) charged_ += prepaid(run.id);
    require(
        tell_twice([&](auto& scheduler) { return scheduler.released(now_, run.id, run.result); }),
        "a release was refused");
    if (run.result != outcome::never_started) charged_ += charge(run);
    return true;
  }

  void launch(const decision& next) {
    for (const auto& other : running_)
      require(!other.second.gpus.overlaps(next.gpus), "two runs share a GPU");
    require(view().is_healthy(next.gpus), "a run starts on a GPU that is out");
    if (site_) site_->check_start(next);
    holding& run = running_[{next.run.job, next.run.attempt}] = {next.run, next.gpus};
    run.launched = now_;
    if (!next.is_replica()) {
      require(next.gpus.count() == (site_ ? view().find(next.run.job)->size.gpus
                                          : load_.jobs[next.run.job].request.gpus),
              "a run has the wrong number of GPUs");
      run.ends = now_ + load_.jobs[next.run.job].length;
    }
    if (dice_.chance(0.03)) {
      run.ends = now_ + 2min;
      run.result = outcome::never_started;
    }
  }

  void obey(const decision& next) {
    require(next.sequence == ++decisions_, "decisions are not numbered in order");
    if (next.what == action::start) launch(next);
    holding& run = running_.at({next.run.job, next.run.attempt});
    if (next.what != action::preempt) {
      run.safe_until = next.until;
      if (next.funded) run.funded = now_;
      return;
    }
    const bool forced = next.why == cause::failure || next.why == cause::cancelled;
    require(forced || next.is_replica() || now_ >= run.safe_until,
            "a protected run was given notice");
    require(forced || next.is_replica() || now_ != run.launched,
            "a run was given notice in the instant that it started");
    run.ends = now_ + (dice_.chance(0.05) ? 20min : 1min * dice_.below(6));
    run.result = next.why == cause::failure ? outcome::lost : outcome::preempted;
  }

  Twins& twins_;
  const sim::workload<Data>& load_;
  random dice_;
  std::map<std::pair<job_id, std::uint32_t>, holding> running_;
  gpu_time charged_ = 0;
  std::uint64_t decisions_ = 0;
  std::optional<site_events<Twins, Data, Snapshots>> site_;
  instant now_{};
};

}  // namespace allot::testing::detail
