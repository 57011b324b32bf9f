#pragma once

#include <allot/engine/detail/compose/compiler_warnings.hpp>
#include <allot/engine/detail/engine.hpp>
#include <allot/engine/detail/persist/persistence.hpp>
#include <allot/engine/view.hpp>

/// Compositions that compile and run, but hardly do what was meant. The compiler warns of them, and
/// `scheduler::warnings` lists them.
namespace allot::detail {

using all_events =
    type_list<event::account_added, event::submitted, event::ended, event::hold_changed,
              event::started, event::funded, event::protection_ended, event::extended,
              event::noticed, event::released, event::moved, event::used, event::claimed,
              event::unclaimed, event::health_changed, event::booked, event::booking_began,
              event::booking_ended, event::demand, event::replica_ready, event::replica_outdated>;

/// The braces keep an `observe` that takes any event from matching, or being compiled for this one.
template <class Policy, class View, class Event>
concept never_hears =
    !plays<Policy, observes<Event>> &&
    requires(const Policy& policy, const Event& what, state_t<Policy>& state, const View& view) {
  policy.observe({what}, state, view);
};

template <class Policy, class View, class... Events>
constexpr bool misses_events(type_list<Events...> /*all*/) {
  return (never_hears<Policy, View, Events> || ...);
}

template <class Engine, class... Policies>
inline constexpr bool ignores_shares = (comes_with_shares<Policies> || ...) &&
                                       !Engine::template has<role::account_ordering>;

template <class Engine, class... Policies>
void warn_of_mistakes() {
#ifndef ALLOT_NO_WARNINGS
  (warn_of_unheard_event<Policies, misses_events<Policies, view<Engine>>(all_events{})>(), ...);
  warn_of_unused_shares<Engine, ignores_shares<Engine, Policies...>>();
#endif
}

template <class Data, class... Policies>
[[nodiscard]] std::vector<std::string> list_warnings(
    const engine<Data, Policies...>& /*composed*/) {
  using engine_type = engine<Data, Policies...>;
  std::vector<std::string> all;
  if ((misses_events<Policies, view<engine_type>>(all_events{}) || ...))
    all.emplace_back(ALLOT_UNHEARD_EVENT);
  if (ignores_shares<engine_type, Policies...>) all.emplace_back(ALLOT_UNUSED_SHARES);
  if constexpr (!has_section<Data> &&
                requires(Data & data, archive<false> & out) { data.persist(out); }) {
    archive<false> out{1};
    Data{}.persist(out);
    if (out.was_asked_for_version())
      all.emplace_back(
          "the jobs' data asks a snapshot for its version but has no `section`, so that is always "
          "1");
  }
  return all;
}

}  // namespace allot::detail
