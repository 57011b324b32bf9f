#pragma once

#include <allot/engine/detail/compose/composition.hpp>
#include <allot/engine/detail/compose/shortcuts.hpp>
#include <allot/engine/detail/events/set_up.hpp>
#include <allot/engine/detail/persist/catch_up.hpp>
#include <allot/engine/detail/persist/persistence.hpp>
#include <allot/engine/detail/persist/snapshot_file.hpp>

/// A scheduler as the sections of a snapshot: the engine's own, and one for each policy's state.
namespace allot::detail {

inline constexpr snapshot_section cluster_section{"allot.cluster", 2};
inline constexpr snapshot_section engine_section{"allot.engine", 2};
inline constexpr snapshot_section order_section{"allot.order", 2};

template <class Policy>
concept saves_or_has_no_state = std::is_same_v<state_t<Policy>, no_state> || requires {
  Policy::section.name;
};

/// Calls `visit(policy, state)` for each policy whose state holds facts.
template <class... Policies, class Visit>
void each_section(composition<Policies...>& policies, Visit visit) {
  static_assert((saves_or_has_no_state<Policies> && ...),
                "allot: for a snapshot, a policy with a state says "
                "`static constexpr snapshot_section section{\"name\"};` or `section = not_saved`");
  [[maybe_unused]] const auto one = [&]<class Policy>(std::type_identity<Policy> /*type*/) {
    if constexpr (requires { requires !Policy::section.name.empty(); }) {
      visit(policies.template get<Policy>().policy, policies.template get<Policy>().state);
    }
  };
  (one(std::type_identity<Policies>{}), ...);
}

template <class Engine>
[[nodiscard]] std::string save(const Engine& source) {
  // One `persist` serves both ways, so it cannot be const. Writing stores nothing.
  auto& engine = const_cast<Engine&>(source);
  snapshot_file file;
  file.put(cluster_section, [&](auto& archive) {
    persistence::of_cluster(archive, const_cast<cluster&>(engine.cluster()));
  });
  file.put(engine_section, [&](auto& archive) { persistence::of_engine(archive, engine); });
  detail::each_section(engine, [&]<class Policy>(const Policy& /*policy*/, auto& state) {
    file.put(Policy::section, [&](auto& archive) { archive(state); });
  });
  file.put(order_section,
           [&](auto& archive) { persistence::of_order(archive, engine, engine.accounts.size()); });
  return file.bytes();
}

void wake_for_new_options(auto& engine) {
  detail::each_section(engine, [&]<class Policy>(const Policy& /*policy*/, const auto& state) {
    if constexpr (requires { shortcuts<Policy>::has_new_options(state); }) {
      if (shortcuts<Policy>::has_new_options(state)) engine.time.note_change();
    }
  });
}

/// `blank(cluster)` makes an engine with the scheduler's options and no facts. Unless `told` is
/// null, sections may be missing or left over.
template <class Engine, class Blank>
status load(Engine& target, std::string_view bytes, migration* told, Blank blank) {
  try {
    snapshot_file file{bytes};
    cluster machines;
    file.take(cluster_section, [&](auto& archive) { persistence::of_cluster(archive, machines); });
    Engine engine = blank(std::move(machines));
    file.take(engine_section, [&](auto& archive) { persistence::of_engine(archive, engine); });
    const std::size_t accounts = engine.accounts.size();
    // A service counts as cancelled until a policy adds it again.
    for (const std::string& name : engine.jobs.services().names())
      engine.jobs.service(name).cancelled = true;
    detail::set_up(engine);
    migration changed;
    detail::each_section(engine, [&]<class Policy>(const Policy& /*policy*/, auto& state) {
      if (told == nullptr || file.has(Policy::section))
        return file.take(Policy::section, [&](auto& archive) { archive(state); });
      changed.made_afresh.emplace_back(Policy::section.name);
      detail::catch_up<Policy>(engine);
    });
    const bool afresh = !changed.made_afresh.empty() || file.names().size() > 1;
    file.take(order_section,
              [&](auto& archive) { persistence::of_order(archive, engine, accounts, afresh); });
    detail::wake_for_new_options(engine);
    if (told == nullptr) file.require_all_taken();
    changed.dropped = file.names();
    if (!changed.dropped.empty()) detail::let_go_of_orphans(engine);
    engine.timers.drop_stale(engine.held);
    engine.errors.pass_on();
    target = std::move(engine);
    if (told != nullptr) *told = std::move(changed);
    return {};
  } catch (const bad_snapshot& wrong) {
    return {error_code::invalid, join({"the snapshot cannot be loaded: ", wrong.what()})};
  } catch (const config_error& wrong) {
    return {error_code::refused,
            join({"the snapshot does not suit these options: ", wrong.what()})};
  }
}

}  // namespace allot::detail
