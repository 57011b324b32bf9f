#pragma once

#include <allot/policy/fair_share.hpp>
#include <map>

/// Ranks accounts by use over share, where use halves in each `half_life`, as Slurm's does.
struct decayed_use {
  using roles = allot::roles<allot::role::account_ordering,
                             allot::role::observer<allot::event::funded, allot::event::released>>;
  using needs = allot::needs<allot::fair_share>;
  /// For each account: the GPUs that it holds, and its decayed mean as of some time.
  using state = std::map<allot::account_id, std::tuple<int, double, allot::instant>>;
  static constexpr allot::snapshot_section section{"decayed_use"};

  allot::duration half_life = std::chrono::hours{7 * 24};

  [[nodiscard]] double mean(const state& all, allot::account_id account, allot::instant now) const {
    const auto [gpus, was, since] = all.contains(account) ? all.at(account) : state::mapped_type{};
    return gpus +
           (was - gpus) * std::exp2(allot::to_hours(since - now) / allot::to_hours(half_life));
  }

  template <class Event>
  void observe(const Event& what, state& all, const allot::facts& view) const {
    const int gpus = std::is_same_v<Event, allot::event::funded> ? what.run.width : -what.run.width;
    view.accounts().climb(what.run.account, [&](allot::account_id id) {
      if (what.run.is_funded())
        all[id] = {std::get<int>(all[id]) + gpus, mean(all, id, view.now()), view.now()};
    });
  }

  [[nodiscard]] double rank(const auto& view, allot::account_id account) const {
    return mean(allot::state_of<decayed_use>(view), account, view.now()) /
           allot::state_of<allot::shares>(view).of(account);
  }
};
