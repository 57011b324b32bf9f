// All the functions of allot.h. They are in one file, so that a library which links one has all.

#include <allot.h>

#include <allot/engine/detail/events/refusals.hpp>
#include <cstdlib>

#include "c/answers.hpp"
#include "c/arguments.hpp"

namespace allot::runtime::c {
namespace {

/// `deliver` takes the scheduler and returns its status.
allot_error* event(allot_scheduler* scheduler, auto deliver) {
  return guarded([&] {
    named_scheduler& to = required(scheduler, "scheduler");
    to.require(deliver(to));
  });
}

/// It also takes the number of the job or service of that name.
allot_error* event_about(allot_scheduler* scheduler, const char* job, auto deliver) {
  return guarded([&] {
    named_scheduler& to = required(scheduler, "scheduler");
    const std::string_view name = text_of(job, "the id");
    to.require(deliver(to, to.number_of(name)), {&name, 1});
  });
}

/// It also takes the request.
allot_error* event_with(allot_scheduler* scheduler, const allot_job* given, auto deliver) {
  return guarded([&] {
    named_scheduler& to = required(scheduler, "scheduler");
    const job<fields>& request = to.request_for(given);
    const std::string_view name = request.data.text("id");
    to.require(deliver(to, request), {&name, 1});
  });
}

/// `write` takes the scheduler and returns the text.
allot_error* answer(auto* scheduler, char** json, auto write) {
  return guarded([&] {
    char*& made = output(json, "json");
    made = hand_over(write(required(scheduler, "scheduler")));
  });
}

instant checked_time(std::int64_t now) {
  if (!in_range(instant{now})) throw rejection{detail::bad_time()};
  return instant{now};
}

std::string_view snapshot_in(const void* bytes, std::size_t length) {
  const std::span all = list_of(static_cast<const char*>(bytes), length, "bytes");
  return {all.data(), all.size()};
}

}  // namespace

// A function with C's linkage is the same in any namespace.
extern "C" {

const char* allot_version() { return ALLOT_VERSION_TEXT; }

void allot_free(void* answer) {
  if (answer != &no_memory) std::free(answer);
}

allot_error* allot_open(const allot_config* config, allot_scheduler** made) {
  return guarded([&] {
    allot_scheduler*& opened = output(made, "made");
    opened = new allot_scheduler{scenario_of(config)};
  });
}

allot_error* allot_copy(const allot_scheduler* scheduler, allot_scheduler** made) {
  return guarded([&] {
    allot_scheduler*& copied = output(made, "made");
    copied = new allot_scheduler{required(scheduler, "scheduler")};
  });
}

void allot_close(allot_scheduler* scheduler) { delete scheduler; }

allot_error* allot_reconfigure(allot_scheduler* scheduler, int64_t now,
                               const allot_config* config) {
  return guarded([&] {
    required(scheduler, "scheduler").reconfigure(checked_time(now), scenario_of(config));
  });
}

allot_error* allot_submit(allot_scheduler* scheduler, int64_t now, const allot_job* job) {
  return event_with(scheduler, job,
                    [&](auto& to, const auto& wish) { return to->submit(instant{now}, wish); });
}

allot_error* allot_amend(allot_scheduler* scheduler, int64_t now, const allot_job* job) {
  return event_with(scheduler, job,
                    [&](auto& to, const auto& wish) { return to->amend(instant{now}, wish); });
}

allot_error* allot_cancel(allot_scheduler* scheduler, int64_t now, const char* job) {
  return event_about(scheduler, job,
                     [&](auto& to, job_id id) { return to->cancel(instant{now}, id); });
}

allot_error* allot_hold(allot_scheduler* scheduler, int64_t now, const char* job) {
  return event_about(scheduler, job,
                     [&](auto& to, job_id id) { return to->hold(instant{now}, id); });
}

allot_error* allot_lift_hold(allot_scheduler* scheduler, int64_t now, const char* job) {
  return event_about(scheduler, job,
                     [&](auto& to, job_id id) { return to->lift_hold(instant{now}, id); });
}

allot_error* allot_extend(allot_scheduler* scheduler, int64_t now, const char* job,
                          int64_t min_runtime, int64_t time_limit) {
  const extension longer{unless_zero(duration{min_runtime}), unless_zero(duration{time_limit})};
  return event_about(scheduler, job,
                     [&](auto& to, job_id id) { return to->extend(instant{now}, id, longer); });
}

allot_error* allot_released(allot_scheduler* scheduler, int64_t now, const char* job,
                            uint32_t attempt, uint32_t outcome) {
  return event_about(scheduler, job, [&](auto& to, job_id id) {
    return to->released(instant{now}, {id, attempt}, outcome_of(outcome));
  });
}

allot_error* allot_set_idle(allot_scheduler* scheduler, int64_t now, const char* job,
                            uint32_t attempt, int32_t idle) {
  return event_about(scheduler, job, [&](auto& to, job_id id) {
    return to->set_idle(instant{now}, {id, attempt}, idle != 0);
  });
}

allot_error* allot_reconsider(allot_scheduler* scheduler, int64_t now) {
  return event(scheduler, [&](auto& to) { return to->reconsider(instant{now}); });
}

allot_error* allot_decide(allot_scheduler* scheduler, int64_t now, const allot_decision** first) {
  return guarded([&] {
    const allot_decision*& made = output(first, "first");
    // A wake-up of ALLOT_NEVER that is passed on by mistake must not move the clock.
    made = required(scheduler, "scheduler").decide(checked_time(now));
  });
}

allot_error* allot_next_wakeup(const allot_scheduler* scheduler, int64_t* time) {
  return guarded([&] {
    std::int64_t& next = output(time, "time");
    next = std::min(required(scheduler, "scheduler")->next_wakeup(), never).count();
  });
}

allot_error* allot_add_node(allot_scheduler* scheduler, int64_t now, const allot_node* node,
                            uint32_t* number) {
  return event(scheduler, [&](auto& to) {
    status added = to->add_node(instant{now}, node_of(node));
    if (added && number != nullptr) *number = to->view().cluster().size() - 1;
    return added;
  });
}

allot_error* allot_remove_node(allot_scheduler* scheduler, int64_t now, uint32_t node) {
  return event(scheduler, [&](auto& to) { return to->remove_node(instant{now}, node); });
}

allot_error* allot_drain(allot_scheduler* scheduler, int64_t now, uint32_t node, uint64_t gpus) {
  return event(scheduler, [&](auto& to) { return to->drain(instant{now}, node, gpus); });
}

allot_error* allot_fail(allot_scheduler* scheduler, int64_t now, uint32_t node, uint64_t gpus) {
  return event(scheduler, [&](auto& to) { return to->fail(instant{now}, node, gpus); });
}

allot_error* allot_restore(allot_scheduler* scheduler, int64_t now, uint32_t node, uint64_t gpus) {
  return event(scheduler, [&](auto& to) { return to->restore(instant{now}, node, gpus); });
}

allot_error* allot_set_taken(allot_scheduler* scheduler, int64_t now, uint32_t node, double cpus,
                             double memory_gib) {
  return event(scheduler,
               [&](auto& to) { return to->set_taken(instant{now}, node, cpus, memory_gib); });
}

allot_error* allot_book(allot_scheduler* scheduler, int64_t now, const allot_booking* booking) {
  return event(scheduler, [&](auto& to) { return to->book(instant{now}, booking_of(booking)); });
}

allot_error* allot_cancel_booking(allot_scheduler* scheduler, int64_t now, uint64_t id) {
  return event(scheduler, [&](auto& to) { return to->cancel_booking(instant{now}, id); });
}

allot_error* allot_earliest_for(const allot_scheduler* scheduler, int64_t now,
                                const allot_booking* booking, int64_t* time) {
  return guarded([&] {
    std::int64_t& first = output(time, "time");
    const named_scheduler& from = required(scheduler, "scheduler");
    const allot::booking wanted = booking_of(booking);
    const std::optional<instant> found = from->earliest_for(instant{now}, wanted);
    // Only `book` says what is wrong with it.
    if (!found) from.require(from->copy()->book(instant{now}, wanted));
    first = std::min(found.value(), never).count();
  });
}

allot_error* allot_demand(allot_scheduler* scheduler, int64_t now, const char* service,
                          int32_t gpus) {
  return event(scheduler, [&](auto& to) {
    return to->demand(instant{now}, text_of(service, "service"), gpus);
  });
}

allot_error* allot_set_outdated(allot_scheduler* scheduler, int64_t now, const char* service,
                                uint32_t attempt) {
  return event_about(scheduler, service, [&](auto& to, job_id id) {
    return to->set_outdated(instant{now}, {id, attempt});
  });
}

allot_error* allot_set_ready(allot_scheduler* scheduler, int64_t now, const char* service,
                             uint32_t attempt, int32_t serves) {
  return event_about(scheduler, service, [&](auto& to, job_id id) {
    return to->set_ready(instant{now}, {id, attempt}, serves != 0);
  });
}

allot_error* allot_adopt(allot_scheduler* scheduler, int64_t now, const allot_job* job,
                         const allot_past* past) {
  return event_with(scheduler, job, [&](auto& to, const auto& wish) {
    return to->adopt(instant{now}, wish, past_of(past));
  });
}

allot_error* allot_adopt_replica(allot_scheduler* scheduler, int64_t now, const char* service,
                                 uint32_t attempt, const allot_found_run* run) {
  return event_about(scheduler, service, [&](auto& to, job_id id) {
    return to->adopt_replica(instant{now}, {id, attempt}, found_run_of(run));
  });
}

allot_error* allot_seed_usage(allot_scheduler* scheduler, int64_t now, const allot_use* use) {
  return event(scheduler, [&](auto& to) { return to->seed_usage(instant{now}, use_of(use)); });
}

allot_error* allot_relocate(allot_scheduler* scheduler, int64_t now, const allot_placement* runs,
                            size_t count) {
  return guarded([&] {
    named_scheduler& to = required(scheduler, "scheduler");
    std::vector<std::string_view> names;
    std::vector<placement> moves;
    for (const allot_placement& next : list_of(runs, count, "runs")) {
      const job_id id = to.number_of(names.emplace_back(text_of(next.job, "the id")));
      moves.push_back({{id, next.attempt}, block_of(next.slices, next.slice_count)});
    }
    to.require(to->relocate(instant{now}, moves), names);
  });
}

allot_error* allot_snapshot(const allot_scheduler* scheduler, void** bytes, size_t* length) {
  return guarded([&] {
    void*& made = output(bytes, "bytes");
    std::size_t& size = output(length, "length");
    const std::string saved = required(scheduler, "scheduler")->snapshot();
    made = hand_over(saved);
    size = saved.size();
  });
}

allot_error* allot_load(allot_scheduler* scheduler, const void* bytes, size_t length) {
  return guarded(
      [&] { required(scheduler, "scheduler").load(snapshot_in(bytes, length), nullptr); });
}

allot_error* allot_migrate(allot_scheduler* scheduler, const void* bytes, size_t length,
                           char** json) {
  return answer(scheduler, json, [&](named_scheduler& to) {
    migration changed;
    to.load(snapshot_in(bytes, length), &changed);
    return migration_json(changed);
  });
}

allot_error* allot_explain(const allot_scheduler* scheduler, const char* job, int64_t look_until,
                           char** json) {
  return answer(scheduler, json, [&](const named_scheduler& from) {
    return explanation_json(from, text_of(job, "the id"), instant{look_until});
  });
}

allot_error* allot_waiting(const allot_scheduler* scheduler, int64_t look_until, char** json) {
  return answer(scheduler, json, [&](const named_scheduler& from) {
    return waiting_json(from, instant{look_until});
  });
}

allot_error* allot_running(const allot_scheduler* scheduler, char** json) {
  return answer(scheduler, json, running_json);
}

allot_error* allot_usage(const allot_scheduler* scheduler, char** json) {
  return answer(scheduler, json, accounts_json);
}

allot_error* allot_nodes(const allot_scheduler* scheduler, char** json) {
  return answer(scheduler, json, nodes_json);
}

allot_error* allot_warnings(const allot_scheduler* scheduler, char** json) {
  return answer(scheduler, json, warnings_json);
}

allot_error* allot_replay(const allot_config* config, const char* jobs_csv, const char* jobs_path,
                          char** json) {
  return guarded([&] {
    char*& made = output(json, "json");
    made = hand_over(replay_json(replay_of(config, jobs_csv, jobs_path)));
  });
}

}  // extern "C"

}  // namespace allot::runtime::c
