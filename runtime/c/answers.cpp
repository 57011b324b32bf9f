#include "c/answers.hpp"

#include <allot/engine/detail/events/refusals.hpp>

#include "formats/usage_json.hpp"
#include "formats/why.hpp"
#include "study/replay/study.hpp"
#include "study/report/results.hpp"
#include "text/json.hpp"

namespace allot::runtime::c {
namespace {

json gpus_json(gpu_mask gpus) {
  json numbers = json::array();
  while (gpus != 0) numbers.push_back(detail::take_bit(gpus));
  return numbers;
}

auto before(instant look_until) {
  return [look_until](instant reached) { return reached < look_until; };
}

}  // namespace

std::string explanation_json(const named_scheduler& from, std::string_view job,
                             instant look_until) {
  const facts view = from->view();
  const job_id id = from.number_of(job);
  why_report report{.job = std::string{job}, .at = view.now()};
  const std::optional<explanation> found = from->explain_while(id, [&](instant reached) {
    if (reached >= look_until) report.not_before = reached;
    return !report.not_before;
  });
  if (!found) from.require(detail::unknown_job(id), {&job, 1});
  report.details = found.value();
  report.state = to_string(found->state);
  report.account = view.accounts().name(view.find(id)->account);
  report.booked = booking_in_the_way_of(*found, view);
  report.name_of = [&from](job_id other) { return std::string{from.name_of(other)}; };
  return why_json(report);
}

std::string waiting_json(const named_scheduler& from, instant look_until) {
  const facts view = from->view();
  json jobs = json::array();
  for (const waiting_job& line : from->waiting_while(before(look_until))) {
    const job_record& job = *view.find(line.job);
    jobs.push_back({{"job", from.name_of(line.job)},
                    {"account", view.accounts().name(job.account)},
                    {"gpus", job.size.gpus},
                    {"cause", to_string(line.why)},
                    {"expected_start_s", seconds_or_null(line.expected_start)}});
  }
  return json_text(jobs);
}

std::string running_json(const named_scheduler& from) {
  const facts view = from->view();
  std::vector<const run_record*> runs;
  view.each_run([&](const run_record& run) { runs.push_back(&run); });
  std::ranges::sort(runs, {}, &run_record::sequence);
  json lines = json::array();
  for (const run_record* run : runs) {
    json slices = json::array();
    for (const slice& part : run->gpus)
      slices.push_back({{"node", part.node}, {"gpus", gpus_json(part.gpus)}});
    lines.push_back({{"job", from.name_of(run->id.job)},
                     {"attempt", run->id.attempt},
                     {"replica", run->is_replica()},
                     {"account", view.accounts().name(run->account)},
                     {"slices", std::move(slices)},
                     {"started_s", seconds_or_null(run->started)},
                     {"funded_s", seconds_or_null(run->funded_at)},
                     {"deadline_s", seconds_or_null(run->deadline)}});
  }
  return json_text(lines);
}

std::string accounts_json(const named_scheduler& from) {
  json accounts = json::array();
  for (const account_usage& line : from->usage()) accounts.push_back(usage_json(line));
  return json_text(accounts);
}

std::string nodes_json(const named_scheduler& from) {
  const facts view = from->view();
  json nodes = json::array();
  for (node_id id = 0; id < view.cluster().size(); ++id) {
    if (!view.cluster().has(id)) continue;
    const node& next = view.cluster()[id];
    nodes.push_back({{"node", id},
                     {"name", next.name},
                     {"model", next.model},
                     {"group", next.group},
                     {"gpus", next.gpus},
                     {"healthy", gpus_json(view.healthy_on(id))},
                     {"free", gpus_json(view.free_on(id))}});
  }
  return json_text(nodes);
}

std::string warnings_json(const named_scheduler& from) { return json_text(from.warnings()); }

std::string migration_json(const migration& changed) {
  return json_text({{"made_afresh", changed.made_afresh}, {"dropped", changed.dropped}});
}

std::string replay_json(const scenario& given) {
  json rows;
  study plan{.policies = {given.setup.policy}};
  plan.on_schedule = [&](const sim::schedule& done) {
    rows = schedule_json(given.setup.machines, given.load, done);
  };
  const comparison done = run_study(plan, given);
  std::vector<std::string> notes = given.notes;
  for (const auto* more : {&done.columns[0].warnings, &done.assumptions})
    notes.insert(notes.end(), more->begin(), more->end());
  return json_text({{"figures", column_json(done.columns[0])},
                    {"schedule", std::move(rows)},
                    {"start_s", given.start ? seconds_or_null(given.start->time) : json{}},
                    {"start_has_zone", given.start && given.start->has_zone},
                    {"notes", notes}});
}

}  // namespace allot::runtime::c
