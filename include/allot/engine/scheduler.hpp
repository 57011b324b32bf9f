#pragma once

#include <allot/engine/detail/decide.hpp>
#include <allot/engine/detail/explain.hpp>
#include <allot/engine/detail/intake.hpp>
#include <allot/engine/detail/machine.hpp>
#include <optional>
#include <span>

namespace allot {

/// Events and the time go in, decisions come out. The same input gives the same output.
///
/// A bad, stale or repeated event is a returned error that changes nothing. A time earlier than one
/// already seen counts as that one. A scheduler is a value: copy it to ask "what if".
template <class Data, class... Policies>
class scheduler {
  using machine_type = detail::machine<Data, Policies...>;

 public:
  using job_type = job<Data>;

  /// Throws `config_error` for options that cannot work. `make_scheduler` is the usual way here.
  explicit scheduler(cluster machines, const Policies&... policies)
      : machine_{std::move(machines), policies...} {
    static_assert(
        (detail::check_roles<Policies, allot::view<machine_type>, cycle<machine_type>>() && ...));
    set_up(machine_);
  }

  /// Queues a job, unless it is refused.
  status submit(instant now, const job_type& request) {
    return detail::submit(machine_, now, request);
  }

  /// Ends a waiting job at once. A running one gets notice at the next decision.
  status cancel(instant now, job_id id) {
    const job_record* found = id < first_service_id ? view().find(id) : nullptr;
    if (found == nullptr) return unknown_job(id);
    if (found->cancelled) return {error_code::duplicate, name(id) + " is already cancelled"};
    return at(now, [this, &job = machine_.jobs[found->handle]] {
      if (!job.is_running()) return detail::end_job(machine_, job);
      job.cancelled = true;
      machine_.dequeue(job);
      if (job.has_claim()) detail::drop_claim(machine_, job.claim, false);
      machine_.doomed.push_back({job.run, view()[job.run].sequence, cause::cancelled});
    });
  }

  /// Says that a run has let go of its GPUs.
  status released(instant now, run_id run, outcome result) {
    return with_run(now, run, [&](run_record& gone) { detail::end_run(machine_, gone, result); });
  }

  /// Says whether a run leaves its GPUs idle. Once unprotected, an idle run yields before others.
  status set_idle(instant now, run_id run, bool idle) {
    return with_run(now, run, [&](run_record& found) { found.idle = idle; });
  }

  /// Starts nothing more on these GPUs of a node.
  status drain(instant now, node_id node, gpu_mask gpus = all_gpus) {
    return set_health(now, node, gpus, false, false);
  }

  /// Takes these GPUs out. Runs there get notice at once, and hold their GPUs until released.
  status fail(instant now, node_id node, gpu_mask gpus = all_gpus) {
    return set_health(now, node, gpus, false, true);
  }

  /// Undoes `drain` and `fail`.
  status restore(instant now, node_id node, gpu_mask gpus = all_gpus) {
    return set_health(now, node, gpus, true, false);
  }

  /// Says how many GPUs a service's requests need from now on.
  status demand(instant now, std::string_view service, int gpus) {
    const auto found = machine_.services.find(service);
    if (!found) {
      return {error_code::unknown, "there is no service " + detail::quote(service) +
                                       detail::did_you_mean(service, machine_.services.names())};
    }
    if (gpus < 0) return {error_code::invalid, "demand cannot be negative"};
    return at(now, [&] { machine_.notify(event::demand{index_of(*found), gpus}); });
  }

  /// Replaces the options of a policy or a bundle, such as `budgets`. Usage, runs and claims
  /// survive, and jobs keep their terms. Throws `config_error`, and then changes nothing.
  template <class Policy>
  void reconfigure(instant now, const Policy& options) {
    if (const status checked = detail::check_time(now); !checked) {
      throw config_error{"now", checked.message};
    }
    machine_type changed = machine_;
    detail::advance(changed, now);
    boost::hana::unpack(detail::flattened(boost::hana::make_tuple(options)),
                        [&]<class... Parts>(const Parts&... parts) {
                          ((changed.policies.template get<Parts>().policy = parts), ...);
                        });
    set_up(changed);
    machine_ = std::move(changed);
  }

  /// What to do now, in order. Deliver all events of an instant first. The result is good until
  /// the next `decide` or `reconfigure`.
  [[nodiscard]] std::span<const decision> decide(instant now) {
    detail::decide(machine_, std::min(now, max_time));
    return machine_.decisions;
  }

  /// When to call `decide` if no event comes first; `never` if nothing is due.
  [[nodiscard]] instant next_wakeup() const { return detail::next_wakeup(machine_); }

  /// Why the job waits or was interrupted, and when it should start. Empty if there is no such
  /// job. It runs a copy forward, so it costs far more than a decision.
  [[nodiscard]] std::optional<explanation> explain(job_id id) const {
    const job_record* found = id < first_service_id ? view().find(id) : nullptr;
    if (found == nullptr) return std::nullopt;
    return detail::explain(machine_, found->handle);
  }

  /// Reads jobs, runs, claims and policies' states, as a policy does.
  [[nodiscard]] allot::view<machine_type> view() const { return machine_.view(); }

 private:
  static void set_up(machine_type& machine) {
    cycle<machine_type> first{machine};
    machine.tick = forever;
    // So that the order of policies does not matter here, placers are ready before any other asks
    // them, and all look again if one has added accounts.
    const auto set_up_each = [&](bool placers) {
      machine.policies.template each<role::setup>([&]<class Policy>(const Policy& policy) {
        if (detail::plays<Policy, role::placer> == placers) policy.set_up(first);
      });
    };
    const std::size_t accounts = machine.accounts.size();
    set_up_each(true);
    set_up_each(false);
    if (machine.accounts.size() > accounts) set_up_each(false);
    machine.register_accounts(false);
    machine.rank_all();
    machine.unsettled = true;
  }

  [[nodiscard]] static std::string name(job_id id) { return "job " + std::to_string(id); }

  static status unknown_job(job_id id) {
    return {error_code::unknown, name(id) + " was never submitted, or has ended"};
  }

  /// Applies an event that has been checked, unless its time is bad.
  template <class Apply>
  status at(instant now, Apply apply) {
    if (status checked = detail::check_time(now); !checked) return checked;
    detail::advance(machine_, now);
    apply();
    machine_.unsettled = true;
    return {};
  }

  template <class Apply>
  status with_run(instant now, run_id run, Apply apply) {
    const job_record* job = view().find(run.job);
    if (job == nullptr) return unknown_job(run.job);
    const run_handle handle =
        job->is_service() ? machine_.replica_ids.find(detail::world::replica_key(run)) : job->run;
    if (handle == run_handle::none || view()[handle].id != run) {
      return {error_code::stale, "attempt " + std::to_string(run.attempt) + " of " + name(run.job) +
                                     " is not running"};
    }
    return at(now, [&] { apply(machine_.held.runs[handle]); });
  }

  status set_health(instant now, node_id node, gpu_mask gpus, bool healthy, bool failed) {
    if (node >= machine_.machines.size()) {
      return {error_code::unknown, "there is no node " + std::to_string(node) + "; the last is " +
                                       std::to_string(machine_.machines.size() - 1)};
    }
    const gpu_mask present = machine_.machines.layout_of(node).gpus;
    if (gpus == 0 || (gpus != all_gpus && (gpus & ~present) != 0)) {
      return {error_code::unknown, "node " + std::to_string(node) + " has no such GPUs"};
    }
    gpus &= present;
    const detail::holdings::node_state before = machine_.held.node(node);
    const gpu_mask good = healthy ? before.healthy | gpus : before.healthy & ~gpus;
    const gpu_mask bad = (before.failed | (failed ? gpus : 0)) & ~good;
    if (good == before.healthy && bad == before.failed) {
      return {error_code::duplicate, "node " + std::to_string(node) + " is already in that state"};
    }
    return at(now, [&] {
      machine_.held.set_health(node, good, bad);
      if (!healthy) detail::break_claims_on(machine_, {{node, gpus}});
      machine_.held.each_holder({{node, gpus}}, [&](const run_record& run) {
        if (failed) machine_.doomed.push_back({run.handle, run.sequence, cause::failure});
        machine_.requeue(machine_.jobs[run.job]);
      });
      machine_.notify(event::health_changed{node});
    });
  }

  machine_type machine_;
};

/// Composes policies into a scheduler. Bundles are opened, and missing dependencies added.
/// `Data` is the type of the host's own fields in each job.
template <class Data = no_data, class... Policies>
[[nodiscard]] auto make_scheduler(cluster machines, const Policies&... policies) {
  return boost::hana::unpack(detail::composed(policies...),
                             [&]<class... Flat>(const Flat&... flat) {
                               return scheduler<Data, Flat...>{std::move(machines), flat...};
                             });
}

}  // namespace allot
