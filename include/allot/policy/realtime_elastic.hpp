#pragma once

#include <allot/policy/detail/service_keeper.hpp>
#include <allot/policy/detail/service_words.hpp>
#include <allot/policy/detail/way_maker.hpp>
#include <allot/policy/protect.hpp>

namespace allot {

/// Gives each service the replicas that its demand needs, and leaves the troughs to batch work.
/// Services come first but never break a promise, so GPUs that a forecast needs are claimed ahead.
struct realtime_elastic {
  using roles =
      allot::roles<role::setup, role::admission, role::upkeep, role::explainer,
                   role::observer<event::demand, event::submitted, event::started, event::noticed,
                                  event::released, event::moved, event::claimed, event::unclaimed,
                                  event::health_changed, event::booked, event::booking_ended,
                                  event::replica_ready, event::replica_outdated>>;
  using state = detail::services_state;
  static constexpr snapshot_section section{"allot.realtime_elastic", 3};

  std::vector<service> services{};
  /// The period over which `max_swaps` is counted.
  duration step = std::chrono::hours{1};
  /// The time that a replica has to stop.
  duration grace = default_grace;
  /// Leaves it to the `horizon` planner to keep room for services whose replicas are cheap to move:
  /// one GPU each, and no warm-up.
  bool planned = false;

  void set_up(auto& cycle) const {
    state& own = state_of<realtime_elastic>(cycle);
    check_and_extend(own);
    for (std::size_t which = 0; which < services.size(); ++which) add(cycle, which, own);
    set_aside_minimums(cycle, own);
    list_claims(cycle, own);
    own.review_all();
  }

  status admit(const auto& view, const application& job) const {
    const state& own = state_of<realtime_elastic>(view);
    const gpu_pool& left = own.left_for_jobs;
    return services.empty() || detail::could_place(view, left, job, own.found, own.usable)
               ? status{}
               : no_room(job, view.cluster(), left);
  }

  void upkeep(auto& cycle) const {
    if (services.empty()) return;
    state& own = state_of<realtime_elastic>(cycle);
    const auto is_launch = [&](claim_handle claim) {
      return cycle[claim].kind == claim_kind::replica;
    };
    const bool takes_exposed = own.lack == detail::lack::any_gpus || own.always_afresh;
    const int within_reach =
        cycle.free_gpus() + (takes_exposed ? cycle.gpus_in(run_state::exposed) : 0);
    const bool is_due = own.review_at <= cycle.now();
    if (is_due || (own.lack != detail::lack::none && within_reach > 0) ||
        std::ranges::any_of(cycle.touched_claims(), is_launch))
      review(cycle, own);
    own.suspects_all |= is_due;
    if (detail::way_maker{cycle, std::span{services}, own}.look()) {
      own.review_all();
      review(cycle, own);
    }
    cycle.wake_at(own.review_at);
    if (own.accounts_left > 0) cycle.wake_at(own.next_look);
  }

  /// Names the services that keep a job waiting.
  void explain(const auto& view, const job_record& job, explanation& answer) const {
    const state& own = state_of<realtime_elastic>(view);
    if (services.empty() || answer.state != job_state::waiting || answer.why == cause::held) return;
    gpu_pool left = gpu_pool::full(view.cluster());
    block found;
    const bool could_fit = view.place(left, job.size, found);
    for (const detail::service_state& next : own.services) {
      for (const run_handle run : next.replicas) left.remove(view[run].gpus);
    }
    name_services(view, job, could_fit && !view.place(left, job.size, found), own, answer);
  }

  static void observe(const event::replica_ready& what, state& own, const facts& /*view*/) {
    note_whether(what.serves, &detail::service_state::ready, what.run, own);
  }

  static void observe(const event::replica_outdated& what, state& own, const facts& /*view*/) {
    note_whether(true, &detail::service_state::outdated, what.run, own);
  }

  static void observe(const event::demand& what, state& own, const facts& view) {
    own.services[what.service].seen.record(view.now(), std::min(what.gpus, max_cluster_gpus));
    own.review_soon(what.service);
  }

  static void observe(const event::submitted& what, state& own, const facts& /*view*/);
  void observe(const event::started& what, state& own, const facts& view) const;

  void observe(const event::noticed& what, state& own, const facts& view) const {
    forget(what.job, what.run, own, view);
  }

  void observe(const event::released& what, state& own, const facts& view) const {
    forget(what.job, what.run, own, view);
    own.suspects_all |= own.has_blocked;
    if (!what.run.is_replica()) return suspect(what.job, own);
    own.services[service_number(what.job.id)].ready.remove(what.run.handle);
    own.services[service_number(what.job.id)].outdated.remove(what.run.handle);
  }

  void observe(const event::moved& what, state& own, const facts& view) const {
    if (what.run.state != run_state::safe) return;
    forget(what.job, what.before, own, view);
    observe(event::started{what.job, what.run}, own, view);
  }

  static void observe(const event::claimed& what, state& own, const facts& /*view*/) {
    if (!is_kept(what.job, own)) return;
    auto& claims = own.services[service_number(what.job.id)].claims(what.claim.kind);
    // After `migrate`, it hears of those that `set_up` has listed.
    if (std::ranges::count(claims, what.claim.handle) == 0) claims.push_back(what.claim.handle);
  }

  static void observe(const event::unclaimed& what, state& own, const facts& /*view*/) {
    if (!is_kept(what.job, own)) return;
    own.services[service_number(what.job.id)].claims(what.claim.kind).remove(what.claim.handle);
    if (what.broken) own.review_soon(service_number(what.job.id));
  }

  static void observe(const event::health_changed& /*what*/, state& own, const facts& /*view*/) {
    own.review_all();
  }

  static void observe(const event::booked& /*what*/, state& own, const facts& /*view*/) {
    own.review_all();
  }

  static void observe(const event::booking_ended& /*what*/, state& own, const facts& /*view*/) {
    own.review_all();
  }

 private:
  /// A review may take a replica or a claim from a service that it has left out.
  void review(auto& cycle, state& own) const {
    for (std::size_t left = services.size() + 1; left > 0; --left) {
      detail::service_keeper{cycle, std::span{services}, own}.review();
      if (own.review_at > cycle.now()) return;
    }
  }

  [[nodiscard]] static bool is_kept(const job_record& job, const state& own) {
    return job.is_service() && service_number(job.id) < own.services.size();
  }

  static void list_claims(const facts& view, state& own);

  static void suspect(const job_record& job, state& own) {
    if (!own.services.empty() && detail::is_choosy(job)) own.suspects.push_back(job.id);
  }

  static void note_whether(bool is_so, detail::buffer<run_handle> detail::service_state::*list,
                           const run_record& replica, state& own) {
    detail::buffer<run_handle>& noted = own.services[service_number(replica.id.job)].*list;
    noted.remove(replica.handle);
    if (is_so) noted.push_back(replica.handle);
    own.review_soon(service_number(replica.id.job));
  }

  void name_services(const facts& view, const job_record& job, bool all_block, const state& own,
                     explanation& answer) const;
  void check_and_extend(state& own) const;
  static status no_room(const application& job, const cluster& machines, const gpu_pool& left);

  void add(auto& cycle, std::size_t which, state& own) const {
    const service& options = services[which];
    detail::check_service(options);
    std::optional<account_id> account;
    if (!options.account.empty()) account = cycle.edit_accounts().add(options.account);
    const job_record& record = cycle.add_service(options.name, {.gpus = options.gpus_per_replica},
                                                 options.priority, account, grace);
    note(record, which, own);
    for (const run_handle run : own.services[which].replicas) {
      if (cycle[run].width != options.gpus_per_replica)
        note_whether(true, &detail::service_state::outdated, cycle[run], own);
    }
  }

  void note(const job_record& record, std::size_t which, state& own) const;

  /// Takes what services always hold from the cluster's end, as they will when they start.
  void set_aside_minimums(auto& cycle, state& own) const {
    const gpu_pool all = own.left_for_jobs = gpu_pool::full(cycle.cluster());
    own.picker.reset(cycle.cluster());
    own.picker.survey_empty(cycle.cluster());
    const auto pick = [&](std::size_t which) {
      return own.picker.pick(cycle, {&cycle[own.services[which].record], {}, false}, {});
    };
    for (const bool required : {true, false}) {
      for (const std::size_t which : own.by_priority) {
        const service& options = services[which];
        const int minimum = detail::fewest_replicas(options);
        const int always = detail::service_needs{options, own.services[which].seen, {}}.least();
        for (int left = required ? minimum : always - minimum; left > 0; --left) {
          const auto* found = pick(which);
          if (found == nullptr && required) too_large(options, "min_gpus", cycle.cluster());
          if (found == nullptr) break;
          own.left_for_jobs.remove(found->gpus);
        }
        if (block found; required && !cycle.place(all, {.gpus = options.gpus_per_replica}, found)) {
          too_large(options, "gpus_per_replica", cycle.cluster());
        }
      }
    }
  }

  [[noreturn]] static void too_large(const service& options, std::string_view key,
                                     const cluster& machines);
  void forget(const job_record& job, const run_record& run, state& own, const facts& view) const;
};

namespace detail {
template <>
struct shortcuts<realtime_elastic> {
  static bool has_new_options(const realtime_elastic::state& own) { return own.has_new_options; }
};
}  // namespace detail

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void realtime_elastic::observe(const event::submitted& what, state& own,
                                            const facts& /*view*/) {
  suspect(what.job, own);
  const protection& terms = what.job.protection;
  const duration grace = terms.minimum == forever ? duration{} : terms.grace;
  if (what.job.span() + grace <= own.longest_span && grace <= own.longest_grace) return;
  own.longest_span = std::max(own.longest_span, what.job.span() + grace);
  own.longest_grace = std::max(own.longest_grace, grace);
  own.review_all();
}

ALLOT_COMMON void realtime_elastic::observe(const event::started& what, state& own,
                                            const facts& view) const {
  if (!what.run.is_replica()) return;
  const std::size_t which = service_number(what.job.id);
  own.services[which].replicas.push_back(what.run.handle);
  own.review_soon(which);
  if (!services[which].max_swaps) return;
  own.services[which].held.trim(view.now());
  own.services[which].held.gain(
      what.run.gpus, std::max(view.now(), detail::warm_at(services[which], what.run.started)));
}

ALLOT_RARE void realtime_elastic::name_services(const facts& view, const job_record& job,
                                                bool all_block, const state& own,
                                                explanation& answer) const {
  constexpr int most_named = 3;
  int named = 0;
  for (std::size_t which = 0; which < services.size() && named < most_named; ++which) {
    if (!all_block &&
        std::ranges::count(answer.in_the_way, first_service_id + which, &obstacle::job) == 0)
      continue;
    const std::string text = detail::service_text(view, services[which], own.services[which]);
    answer.summary += text;
    named += text.empty() ? 0 : 1;
  }
  if (all_block && !own.clearing.gpus.empty() && own.clearing.job == job.id)
    answer.summary += " Replicas are moving out of its way.";
}

ALLOT_RARE void realtime_elastic::check_and_extend(state& own) const {
  if (step <= duration::zero() || !in_range(step)) {
    detail::reject("horizon.step", {"the step must be longer than 0s"});
  }
  detail::check_grace(grace);
  if (services.size() < own.services.size()) {
    detail::reject("services", {"a service cannot be removed; set its demand to 0"});
  }
  own.by_priority.clear();
  own.options_hash = 0;
  for (const service& options : services)
    own.options_hash = detail::hash_of(options, own.options_hash);
  own.always_afresh = planned || std::ranges::any_of(services, [](const service& options) {
                        return options.forecast == forecast::exact || options.max_swaps.has_value();
                      });
  while (own.services.size() < services.size())
    own.services.push_back({.held = detail::swap_log{step}});
}

ALLOT_RARE void realtime_elastic::list_claims(const facts& view, state& own) {
  for (const claim_kind kind : {claim_kind::forecast, claim_kind::replica}) {
    for (detail::service_state& next : own.services) next.claims(kind).clear();
    for (const claim_handle claim : view.claims(kind)) {
      const std::size_t which = service_number(view[view[claim].job].id);
      if (which < own.services.size()) own.services[which].claims(kind).push_back(claim);
    }
  }
}

ALLOT_RARE status realtime_elastic::no_room(const application& job, const cluster& machines,
                                            const gpu_pool& left) {
  return {
      error_code::too_large,
      detail::join({"the job needs ", detail::counted(job.size.gpus, "GPU"),
                    ", and services always hold ", std::to_string(machines.gpus() - left.count()),
                    " of the ", std::to_string(machines.gpus()), ", which leaves no such block"})};
}

ALLOT_RARE void realtime_elastic::too_large(const service& options, std::string_view key,
                                            const cluster& machines) {
  detail::reject(detail::join({"services.", options.name, ".", key}),
                 {"the ", key, " of the service ", detail::quote(options.name),
                  " does not fit in the cluster's ", detail::counted(machines.gpus(), "GPU"),
                  key == "min_gpus" ? ", beside other services' minimums" : "", "; lower it"});
}

ALLOT_COMMON void realtime_elastic::forget(const job_record& job, const run_record& run, state& own,
                                           const facts& view) const {
  if (!run.is_replica()) return;
  const std::size_t which = service_number(job.id);
  if (!own.services[which].replicas.remove(run.handle)) return;
  if (services[which].max_swaps) own.services[which].held.lose(run.gpus, view.now());
  own.review_soon(which);
}

ALLOT_RARE void realtime_elastic::note(const job_record& record, std::size_t which,
                                       state& own) const {
  const service& options = services[which];
  if (record.id != first_service_id + which) {
    detail::reject(detail::join({"services.", options.name, ".name"}),
                   {"the service ", detail::quote(options.name),
                    " is listed twice, or in a new place; new services go last"});
  }
  own.by_priority.insert_sorted(which, [this](std::size_t left, std::size_t right) {
    return services[left].priority > services[right].priority;
  });
  own.services[which].record = record.handle;
  own.services[which].fluid = planned && options.gpus_per_replica == 1 &&
                              options.warmup == duration::zero() && !options.awaits_ready &&
                              options.forecast != forecast::peak;
}
#endif

}  // namespace allot
