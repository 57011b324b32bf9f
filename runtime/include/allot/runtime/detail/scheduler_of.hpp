#pragma once

#include <allot/engine/scheduler.hpp>
#include <allot/runtime/detail/host_policy.hpp>

namespace allot::runtime {

/// A host that takes no snapshots must not ask its user's policies to be fit for them.
enum class saving { with_snapshots, no_snapshots };

/// The scheduler whose policies `Recipe` makes from a config.
template <class Recipe, saving Saving>
class scheduler_of final : public any_scheduler {
 public:
  scheduler_of(Recipe recipe, const config& setup, const host_rules& rule)
      : recipe_{recipe},
        inner_{make_scheduler<fields>(setup.machines, host_policy{rule, protects}, recipe(setup))} {
  }

  status submit(instant now, const job<fields>& request) override {
    return inner_.submit(now, request);
  }
  status cancel(instant now, job_id id) override { return inner_.cancel(now, id); }
  status amend(instant now, const job<fields>& request) override {
    return inner_.amend(now, request);
  }
  status hold(instant now, job_id id) override { return inner_.hold(now, id); }
  status lift_hold(instant now, job_id id) override { return inner_.lift_hold(now, id); }
  status extend(instant now, job_id id, const extension& longer) override {
    return inner_.extend(now, id, longer);
  }
  status book(instant now, const booking& wanted) override { return inner_.book(now, wanted); }
  status cancel_booking(instant now, booking_id id) override {
    return inner_.cancel_booking(now, id);
  }
  status set_taken(instant now, node_id node, double cpus, double memory_gib) override {
    return inner_.set_taken(now, node, cpus, memory_gib);
  }
  status released(instant now, run_id run, outcome result) override {
    return inner_.released(now, run, result);
  }
  status set_idle(instant now, run_id run, bool idle) override {
    return inner_.set_idle(now, run, idle);
  }
  status set_ready(instant now, run_id replica, bool serves) override {
    return inner_.set_ready(now, replica, serves);
  }
  status set_outdated(instant now, run_id replica) override {
    return inner_.set_outdated(now, replica);
  }
  status drain(instant now, node_id node, gpu_mask gpus) override {
    return inner_.drain(now, node, gpus);
  }
  status fail(instant now, node_id node, gpu_mask gpus) override {
    return inner_.fail(now, node, gpus);
  }
  status restore(instant now, node_id node, gpu_mask gpus) override {
    return inner_.restore(now, node, gpus);
  }
  status demand(instant now, std::string_view service, int gpus) override {
    return inner_.demand(now, service, gpus);
  }
  status adopt(instant now, const job<fields>& request, const job_past& past) override {
    return inner_.adopt(now, request, past);
  }
  status adopt_replica(instant now, run_id replica, const found_run& run) override {
    return inner_.adopt_replica(now, replica, run);
  }
  status relocate(instant now, std::span<const placement> runs) override {
    return inner_.relocate(now, runs);
  }
  status seed_usage(instant now, const past_use& use) override {
    return inner_.seed_usage(now, use);
  }
  status add_node(instant now, const node& added) override { return inner_.add_node(now, added); }
  status remove_node(instant now, node_id node) override { return inner_.remove_node(now, node); }
  status reconsider(instant now) override { return inner_.reconsider(now); }
  void reconfigure(instant now, const config& setup) override {
    inner_.reconfigure(now, recipe_(setup));
  }

  std::span<const decision> decide(instant now) override { return inner_.decide(now); }
  instant next_wakeup() const override { return inner_.next_wakeup(); }
  std::optional<explanation> explain_while(
      job_id id, const std::function<bool(instant)>& go_on) const override {
    return inner_.explain(id, go_on);
  }
  std::vector<waiting_job> waiting_while(const std::function<bool(instant)>& go_on) const override {
    return inner_.waiting(go_on);
  }
  std::optional<instant> earliest_for(instant now, const booking& wanted) const override {
    return inner_.earliest_for(now, wanted);
  }
  facts view() const override { return inner_.view(); }
  const fields& data(const job_record& job) const override { return inner_.view().data(job); }
  std::vector<std::string> warnings() const override { return inner_.warnings(); }

  std::vector<account_usage> usage() const override {
    const auto now = inner_.view();
    using view_type = decltype(now);
    usage_sources from{view_type::template has_role<role::account_ordering>};
    if constexpr (view_type::template has_policy<shares>) from.shares = &state_of<shares>(now);
    if constexpr (view_type::template has_policy<ledger>) from.books = &state_of<ledger>(now).books;
    return list_usage(now, from);
  }

  std::unique_ptr<any_scheduler> copy() const override {
    return std::make_unique<scheduler_of>(*this);
  }

  std::string snapshot() const override {
    if constexpr (Saving == saving::with_snapshots) return inner_.snapshot();
    throw std::logic_error{"this scheduler takes no snapshots"};
  }

  status load([[maybe_unused]] std::string_view snapshot,
              [[maybe_unused]] migration* changed) override {
    if constexpr (Saving == saving::with_snapshots)
      return changed != nullptr ? inner_.migrate(snapshot, *changed) : inner_.load(snapshot);
    throw std::logic_error{"this scheduler loads no snapshots"};
  }

 private:
  using policies = decltype(std::declval<Recipe>()(config{}));
  using plain = decltype(make_scheduler<fields>(cluster{}, std::declval<policies>()));
  static constexpr bool protects =
      decltype(std::declval<plain>().view())::template has_role<role::protection>;

  Recipe recipe_;
  decltype(make_scheduler<fields>(cluster{}, host_policy{}, std::declval<policies>())) inner_;
};

template <saving Saving = saving::with_snapshots, class Recipe>
[[nodiscard]] std::unique_ptr<any_scheduler> open_with(Recipe recipe, const config& setup,
                                                       const host_rules& rule) {
  return std::make_unique<scheduler_of<Recipe, Saving>>(recipe, setup, rule);
}

/// For a recipe that takes only the `presets::options`.
template <saving Saving = saving::with_snapshots>
[[nodiscard]] auto open_preset(auto preset, const config& setup, const host_rules& rule) {
  return open_with<Saving>([preset](const config& given) { return preset(given.options); }, setup,
                           rule);
}

}  // namespace allot::runtime
