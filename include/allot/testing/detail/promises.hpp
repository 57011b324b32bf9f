#pragma once

#include <allot/sim/simulator.hpp>
#include <allot/testing/detail/random_site.hpp>
#include <allot/testing/detail/schedule_checks.hpp>
#include <allot/testing/detail/witness.hpp>

namespace allot::testing::detail {

/// Replays the hard cases through a composition, and notes what becomes of each promise.
template <class Data, class Recipe>
class promise_check {
 public:
  promise_check(Recipe& recipe, const decorator<Data>& decorate, bool strict, findings& found,
                bool all_events = false)
      : recipe_{recipe},
        decorate_{decorate},
        strict_{strict},
        all_events_{all_events},
        found_{found} {}

  /// A medley, and one of the others in turn.
  void play(std::uint64_t seed) {
    seed_ = seed;
    try {
      play_cases();
    } catch (const std::exception& wrong) {
      found_.fail(wrong.what());
    }
  }

 private:
  /// What a declaration may add to a user's part of all GPU time, since a replay ends mid-turn.
  static constexpr double noise = 0.1;

  void play_cases() {
    random dice{~seed_};
    const hard_case<Data> mixed = medley<Data>(dice);
    replay(mixed);
    if (all_events_) replay(on_a_site(mixed));
    switch (seed_ % 8) {
      case 0: replay(quiet_cap<Data>(dice)); break;
      case 1: replay(crowded_cap<Data>(dice)); break;
      case 2: replay(late_host<Data>(dice)); break;
      case 3: replay(dear_restarts<Data>(dice)); break;
      case 4: replay(gated_rush<Data>(dice)); break;
      case 5: replay(knock_on<Data>(dice)); break;
      default: compare_declarations(rivals<Data>(dice, seed_ % 8 == 6));
    }
  }

  [[nodiscard]] hard_case<Data> on_a_site(hard_case<Data> given) const {
    random dice{seed_ * 3};
    given.name = "a medley with CPUs, changes and bookings";
    add_resources(dice, given.machines, given.load);
    add_events(dice, make_twin<Data>(given.machines, recipe_(given.options), given.gate, {}, false),
               given.load);
    return given;
  }

  void compare_declarations(const hard_case<Data>& honest) {
    const std::optional<double> fair = replay(honest);
    if (!fair) return;
    for (const promise claim : {promise::share_by_label, promise::share_by_limit}) {
      hard_case<Data> sly = honest;
      for (sim::task<Data>& task : sly.load.jobs) {
        if (task.request.user != "sly") continue;
        if (claim == promise::share_by_label) {
          task.request.min_runtime = 10min;
          task.request.resumable = seed_ / 8 % 2 == 0;
        } else {
          task.request.resumable = false;
          task.request.time_limit = task.length + 1h;
        }
      }
      if (const std::optional<double> got = replay(sly)) {
        found_.check(claim, *got <= *fair + noise, *sly.load.until,
                     allot::detail::join({"a part of ", allot::detail::number(*got), ", against ",
                                          allot::detail::number(*fair), ","}));
      }
    }
  }

  /// Returns the sly user's part of all GPU time, if the composition answers for that.
  std::optional<double> replay(hard_case<Data> given) {
    found_.begin(allot::detail::join({"seed ", std::to_string(seed_), ", in ", given.name}));
    detail::decorate_all(decorate_, seed_, given.load);
    const time_slice& contract = given.options.time_slice;
    victim_watch victims{.forbearance = contract.max_min_runtime + contract.grace};
    auto scheduler =
        make_twin<Data>(given.machines, recipe_(given.options), given.gate, {&victims}, false);
    const remit owed = remit_of(scheduler, given.options, strict_);
    if (!owed.contract) return std::nullopt;
    victims.second_guesses = owed.choices;
    witness watched{std::move(scheduler), victims, given, owed, found_};
    sim::simulator<decltype(watched)&, Data> host{watched, given.load};
    const instant until = given.load.until.value_or(never);
    instant now{};
    do {
      now = std::min(now + 24h, until);
      host.run_to(now);
    } while (now < until && (given.due == 0 || (owed.fairness && any_due(given, watched))));
    for (job_id id = 0; owed.fairness && id < given.due; ++id) {
      if (host.so_far().jobs[id].rejected || !owes_progress(given, watched, id)) continue;
      found_.check(given.tests, watched.view().find(id) == nullptr, now, id);
    }
    sim::schedule done = host.so_far();
    done.end = now;
    if (owed.terms) {
      check_caps(given.machines, given.options, given.load, done, found_);
      check_time_limits(given.machines, given.options, given.load, done, found_);
      check_bookings(given.load, done, given.lateness, found_);
    }
    if (!owed.fairness || !watched.refused().empty()) return std::nullopt;
    return part_of("sly", given.load, done);
  }

  /// Not if a gate refuses it, nor if its cap leaves no room to outlast a restart.
  [[nodiscard]] static bool owes_progress(const hard_case<Data>& given, const auto& watched,
                                          job_id id) {
    const job<Data>& request = given.load.jobs[id].request;
    return !watched.refused().contains(id) &&
           (given.gate.most == 0 || request.gpus <= given.gate.most) &&
           fits_caps(given.machines, given.options.budgets, request,
                     to_hours(4 * given.load.restart));
  }

  [[nodiscard]] static bool any_due(const hard_case<Data>& given, const auto& watched) {
    for (job_id id = 0; id < given.due; ++id) {
      if (watched.view().find(id) != nullptr && owes_progress(given, watched, id)) return true;
    }
    return false;
  }

  Recipe& recipe_;
  const decorator<Data>& decorate_;
  bool strict_;
  bool all_events_;
  findings& found_;
  std::uint64_t seed_ = 0;
};

}  // namespace allot::testing::detail
