#include "hosts/node/job_manager.hpp"

namespace allot::runtime {

void job_manager::announce(job_event what, const live_job& job, const std::string& reason) {
  job_entry facts = entry(job.row.id).value();
  if (what != job_event::end) facts.state = what == job_event::start ? "running" : "leaving";
  events_.announce(what, facts, *job.terms, reason);
}

void job_manager::watch_notice(live_job& job) {
  live_run& run = *job.run;
  run.on_notice = [this, &job](std::string_view why) { note_notice(job, why); };
  // The supervisor gives this one by itself.
  const std::optional<instant> limit = limit_at(run.row);
  if (!limit) return;
  run.limit_watch =
      node_.base.loop.at(*limit, [this, &job] { note_notice(job, time_limit_notice); });
}

void job_manager::note_notice(live_job& job, std::string_view why) {
  stored_run& row = job.run->row;
  if (why.empty() || row.noticed) return;
  row.noticed = wall_time();
  node_.store.later([this, row] { node_.store.save(row, std::nullopt); });
  node_.wake();
  announce_notice(job, why);
}

void job_manager::announce_notice(const live_job& job, std::string_view why) {
  if (why.empty()) return;
  const bool cancelled = why == to_string(cause::cancelled) && !job.row.cancelled.empty();
  announce(job_event::notice, job,
           cancelled ? job.row.cancelled : run_report{.notice = std::string{why}}.reason());
}

}  // namespace allot::runtime
