#pragma once

#include <allot/engine/detail/compose/warnings.hpp>
#include <allot/engine/detail/engine.hpp>
#include <allot/engine/detail/events/adoption.hpp>
#include <allot/engine/detail/events/bookings.hpp>
#include <allot/engine/detail/events/extension.hpp>
#include <allot/engine/detail/events/node_events.hpp>
#include <allot/engine/detail/explain/explain.hpp>
#include <allot/engine/detail/persist/snapshot.hpp>
#include <concepts>
#include <optional>
#include <span>

namespace allot {

namespace testing::detail {
struct clock_probe;
}  // namespace testing::detail

/// Events and the time go in, decisions come out. The same input gives the same output.
///
/// A bad, stale or repeated event is a returned error that changes nothing. A time earlier than one
/// already seen counts as that one. A scheduler is a value: copy it to ask "what if".
template <class Data, class... Policies>
class scheduler {
  using engine_type = detail::engine<Data, Policies...>;

 public:
  using job_type = job<Data>;

  /// Throws `config_error` for options that cannot work. `make_scheduler` is the usual way here.
  explicit scheduler(cluster machines, const Policies&... policies)
      : engine_{std::move(machines), policies...} {
    static_assert(
        (detail::check_roles<Policies, allot::view<engine_type>, cycle<engine_type>>() && ...));
    detail::warn_of_mistakes<engine_type, Policies...>();
    detail::set_up(engine_);
    engine_.errors.pass_on();
  }

  /// Queues a job, unless it is refused.
  status submit(instant now, const job_type& request) {
    return applied(detail::submit(engine_, now, request, {.since = never}));
  }

  /// Ends a waiting job at once. A running one gets notice at the next decision.
  status cancel(instant now, job_id id) {
    const job_record* found = id < first_service_id ? view().find(id) : nullptr;
    if (found == nullptr) return detail::unknown_job(id);
    if (found->cancelled)
      return detail::about_job(error_code::duplicate, id, " is already cancelled");
    return at(now, [&] { detail::end_job(engine_, engine_.jobs[found->handle]); });
  }

  /// Gives the waiting job of this id all the terms of `request`, if that would be admitted. It
  /// keeps its age, unless its account changes or its GPUs times its protection grow.
  status amend(instant now, const job_type& request) {
    return applied(detail::amend(engine_, now, request));
  }

  /// Keeps a waiting job from starting, ranking and reserving; and lets it go on, with the age that
  /// it had.
  status hold(instant now, job_id id) { return applied(detail::set_held(engine_, now, id, true)); }
  status lift_hold(instant now, job_id id) {
    return applied(detail::set_held(engine_, now, id, false));
  }

  /// Protects a funded run for longer, if the whole could have been admitted, the gates agree and
  /// no promise breaks. The job keeps the new terms for its later runs.
  status extend(instant now, job_id id, const extension& longer) {
    return applied(detail::extend(engine_, now, id, longer));
  }

  /// Sets nodes aside, unless that would break a promise or a cap.
  status book(instant now, const booking& wanted) {
    return applied(detail::book(engine_, now, wanted));
  }

  /// Frees the nodes at once. The time that has been booked so far stays charged.
  status cancel_booking(instant now, booking_id id) {
    return applied(detail::cancel_booking(engine_, now, id));
  }

  /// Says that a run has let go of its GPUs.
  status released(instant now, run_id run, outcome result) {
    return with_run(now, run,
                    [&](const run_record& gone) { detail::end_run(engine_, gone, result); });
  }

  /// Says whether a run leaves its GPUs idle. Once unprotected, an idle run yields before others.
  status set_idle(instant now, run_id run, bool idle) {
    return with_run(now, run, [&](const run_record& found) { engine_.held.set_idle(found, idle); });
  }

  /// Starts nothing more on these GPUs of a node.
  status drain(instant now, node_id node, gpu_mask gpus = all_gpus) {
    return applied(detail::set_health(engine_, now, node, gpus, detail::health::drained));
  }

  /// Takes these GPUs out. Runs there get notice at once, and hold their GPUs until released.
  status fail(instant now, node_id node, gpu_mask gpus = all_gpus) {
    return applied(detail::set_health(engine_, now, node, gpus, detail::health::failed));
  }

  /// Undoes `drain` and `fail`.
  status restore(instant now, node_id node, gpu_mask gpus = all_gpus) {
    return applied(detail::set_health(engine_, now, node, gpus, detail::health::good));
  }

  /// Says how much of a node other work has from now on. No run is interrupted for it.
  status set_taken(instant now, node_id node, double cpus, double memory_gib) {
    return applied(detail::set_taken(engine_, now, node, cpus, memory_gib));
  }

  /// Adds a node. Its id is the number of nodes before it. A name that is in use is a repeat.
  status add_node(instant now, const node& added) {
    return applied(detail::add_node(engine_, now, added));
  }

  /// Removes a node that has no runs. Its id is not used again. A waiting job that no longer fits
  /// waits until it does, or is cancelled.
  status remove_node(instant now, node_id node) {
    return applied(detail::remove_node(engine_, now, node));
  }

  /// Takes on a job with its age, its attempts and the run that it may have. A funded run is
  /// charged and protected from when it was funded. No policy can refuse a job that runs. For a job
  /// that already waits here, this only adds the run.
  status adopt(instant now, const job_type& request, const job_past& past) {
    return applied(detail::adopt(engine_, now, request, past));
  }

  /// The same for a service's replica, named as its `start` decision did.
  status adopt_replica(instant now, run_id replica, const found_run& run) {
    return applied(detail::adopt_replica(engine_, now, replica, run));
  }

  /// Corrects where runs are. They move at once, so two can trade places.
  status relocate(instant now, std::span<const placement> runs) {
    return applied(detail::relocate(engine_, now, runs));
  }

  /// Tells of the funded time of runs that have ended. Each call adds to the last.
  status seed_usage(instant now, const past_use& use) {
    return applied(detail::seed_usage<Data>(engine_, now, use));
  }

  /// Makes the next decision look again, when a policy's answers have changed with no other event.
  status reconsider(instant now) {
    return at(now, [this] {
      for (const claim_handle claim : engine_.held.of(claim_kind::reservation))
        engine_.held.set_touched(claim, true);
    });
  }

  /// Says how many GPUs a service's requests need from now on.
  status demand(instant now, std::string_view service, int gpus) {
    const auto found = engine_.jobs.services().find(service);
    if (!found) {
      return {error_code::unknown,
              detail::join({"there is no service ", detail::quote(service),
                            detail::did_you_mean(service, engine_.jobs.services().names())})};
    }
    if (gpus < 0) return {error_code::invalid, "demand cannot be negative"};
    return at(now, [&] { engine_.notify(event::demand{index_of(*found), gpus}); });
  }

  /// Says whether a replica serves, for a service that `awaits_ready`.
  status set_ready(instant now, run_id replica, bool serves = true) {
    return report<event::replica_ready>(now, replica, serves);
  }

  /// Has a new replica take this one's place. Those of one service are replaced one by one.
  status set_outdated(instant now, run_id replica) {
    return report<event::replica_outdated>(now, replica);
  }

  /// Replaces the options of a policy or a bundle, such as `budgets`. Usage, runs and claims
  /// survive, and jobs keep their terms. Throws `config_error`, and then changes nothing.
  template <class Policy>
  void reconfigure(instant now, const Policy& options) {
    if (!in_range(now)) detail::reject("now", {detail::bad_time().message});
    detail::rebuild(engine_, now, [&](engine_type& changed) {
      const auto replace = [&]<class... Parts>(const Parts&... parts) {
        ((changed.template get<Parts>().policy = parts), ...);
      };
      detail::open_bundles<1>(replace, options);
    });
    engine_.errors.pass_on();
  }

  /// What to do now, in order. Deliver all events of an instant first. The result is good until
  /// the next `decide` or `load`. If a hook throws, the next call delivers what had been decided.
  [[nodiscard]] std::span<const decision> decide(instant now) {
    detail::decide(engine_, std::min(now, max_time));
    return engine_.decisions.all();
  }

  /// When to call `decide` if no event comes first; `never` if nothing is due.
  [[nodiscard]] instant next_wakeup() const { return engine_.next_wakeup(); }

  /// Why the job waits or was interrupted, and when it should start. Empty if there is no such
  /// job. It runs a copy forward, so it costs far more than a decision.
  [[nodiscard]] std::optional<explanation> explain(job_id id) const {
    return explain(id, [](instant /*reached*/) { return true; });
  }

  /// The forward run asks `go_on(time)` before each decision. If that is false it ends, having
  /// found every start before that time.
  template <std::predicate<instant> Test>
  [[nodiscard]] std::optional<explanation> explain(job_id id, Test go_on) const {
    const job_record* found = id < first_service_id ? view().find(id) : nullptr;
    if (found == nullptr) return std::nullopt;
    return detail::explain(engine_, found->handle, go_on);
  }

  /// The waiting jobs in the order of their turns, each with its cause. With `estimates`, one run
  /// of a copy gives all their expected starts.
  [[nodiscard]] std::vector<waiting_job> waiting(bool estimates = false) const {
    return waiting([estimates](instant /*reached*/) { return estimates; });
  }

  /// With the expected starts that are found while `go_on`, as in `explain`.
  template <std::predicate<instant> Test>
  [[nodiscard]] std::vector<waiting_job> waiting(Test go_on) const {
    return detail::list_waiting(engine_, go_on);
  }

  /// The first time from `wanted.at` on at which the booking would break no promise. Empty if it
  /// is wrong in itself, as `book` would explain.
  [[nodiscard]] std::optional<instant> earliest_for(instant now, const booking& wanted) const {
    if (!detail::check_booking(engine_, now, wanted)) return std::nullopt;
    return detail::first_opening(engine_, now, wanted).at;
  }

  /// Reads jobs, runs, claims and policies' states, as a policy does.
  [[nodiscard]] allot::view<engine_type> view() const { return engine_.view(); }

  /// All the scheduler's facts, as bytes to store: nodes, jobs, runs, claims and policies' states.
  /// Options are left out.
  [[nodiscard]] std::string snapshot() const { return detail::save(engine_); }

  /// Replaces the facts with a snapshot's. With the same options, the scheduler then decides
  /// exactly as the one that was saved.
  status load(std::string_view snapshot) { return restore(snapshot, nullptr); }

  /// The same for a snapshot that was taken with other policies. Those that are new hear of the
  /// jobs and runs as if these were being adopted. `changed` says what was made afresh or dropped.
  status migrate(std::string_view snapshot, migration& changed) {
    return restore(snapshot, &changed);
  }

  /// What is probably a mistake in this composition, though it works. Each is a sentence.
  [[nodiscard]] std::vector<std::string> warnings() const { return detail::list_warnings(engine_); }

 private:
  friend struct testing::detail::clock_probe;

  status restore(std::string_view snapshot, migration* changed) {
    return detail::load(engine_, snapshot, changed, [&](cluster machines) {
      return engine_type{std::move(machines), policy_of<Policies>(view())...};
    });
  }

  /// Applies an event that has been checked, unless its time is bad.
  status at(instant now, auto apply) {
    if (!in_range(now)) return detail::bad_time();
    detail::advance(engine_, now);
    apply();
    engine_.time.note_change();
    return applied({});
  }

  /// An event is applied whole before what a hook threw on the way is passed on.
  status applied(status answer) {
    engine_.errors.pass_on();
    return answer;
  }

  status with_run(instant now, run_id run, auto apply) {
    if (const run_record* found = engine_.find_run(run)) return at(now, [&] { apply(*found); });
    return view().find(run.job) == nullptr ? detail::unknown_job(run.job) : detail::stale_run(run);
  }

  template <class Event>
  status report(instant now, run_id replica, auto... news) {
    if (replica.job < first_service_id)
      return detail::about_job(error_code::invalid, replica.job, " is not a replica");
    return with_run(now, replica, [&](const run_record& found) {
      engine_.notify(Event{found, news...});
    });
  }

  engine_type engine_;
};

namespace detail {

template <class Data, class... Policies, class... Parts>
auto compose(type_list<Policies...> /*all*/, cluster machines, const Parts&... parts) {
  const auto make = [&]<class... Given>(const Given&... given) {
    [[maybe_unused]] const options<Given...> all{{given}...};
    return scheduler<Data, Policies...>{std::move(machines), all.template of<Policies>()...};
  };
  return detail::open_bundles<sizeof...(Parts)>(make, parts...);
}

}  // namespace detail

/// Composes policies into a scheduler. Bundles are opened, and missing dependencies added.
/// `Data` is the type of the host's own fields in each job.
template <class Data = no_data, class... Parts>
[[nodiscard]] auto make_scheduler(cluster machines, const Parts&... parts) {
  constexpr auto all = detail::with_needs(detail::flattened<Parts...>{});
  static_assert(detail::all_differ(all),
                "allot: a policy is listed twice, perhaps once inside a bundle");
  return detail::compose<Data>(all, std::move(machines), parts...);
}

}  // namespace allot
