#include "hosts/slurm/dispatcher.hpp"

#include <fmt/core.h>

#include "hosts/slurm/task.hpp"
#include "os/console.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {

/// Slurm looks for jobs that are past their limits twice a minute.
constexpr duration slurm_timeout_delay = std::chrono::minutes{1};

/// How long a notice waits for Slurm to tell a job's options.
constexpr duration inquiry_patience = std::chrono::seconds{5};

void dispatcher::decide() {
  const std::span<const decision> made = site_.scheduler->decide(site_.now);
  const std::vector<decision> decisions{made.begin(), made.end()};
  for (const decision& next : decisions) accept(next);
  // The scheduler does not ask the filter again for GPUs that it has been handing over.
  for (const decision& next : decisions) {
    if (next.what != action::start || next.is_replica()) continue;
    tracked_job& job = site_.jobs.at(next.run.job);
    if (job.run && !site_.filter.permits(next.run.job, next.gpus)) runs_.revoke(job);
  }
}

void dispatcher::accept(const decision& next) {
  auto found = site_.jobs.find(next.run.job);
  if (next.is_replica()) {
    found = std::ranges::find_if(site_.jobs, [&](const auto& entry) {
      return entry.second.run && entry.second.run->id == next.run;
    });
    if (found == site_.jobs.end()) return replicas_.accept(next);
  }
  if (found == site_.jobs.end()) return;
  auto& [id, job] = *found;
  if (next.what == action::start) {
    job.run = {.id = next.run, .gpus = next.gpus, .funded = next.funded};
  } else if (!job.run) {
    return;
  } else if (next.what == action::fund) {
    job.run->funded = true;
    if (job.run->slurm_start) log_.edit(id, *job.run->slurm_start).funded = site_.now;
  } else if (job.run->is_starting()) {
    runs_.overtake(id, job);
  } else {
    job.run->notice = next.why;
  }
}

bool dispatcher::dispatch() {
  decide();
  for (auto& [id, job] : site_.jobs) {
    const job_line& line = *job.line;
    // A job whose time limit allot has cut must save and come back, not time out.
    if (job.run && !job.run->notice && line.stage == stage::running &&
        site_.now >= line.end - site_.time_to_leave() && terms_of(line).limit)
      job.run->notice = cause::booking;
    const bool is_live = line.stage == stage::pending || line.stage == stage::running;
    if (is_live && line.comment == replica_comment && site_.is_ours(line) &&
        (!(job.run && job.replica) || job.replica->health.has_failed())) {
      site_.orders.push_back(cancel(id));
    } else if (job.run && job.run->notice) {
      order_stop(id, job);
    } else if (awaits_requeue(line) && site_.is_ours(line)) {
      site_.orders.push_back(requeue(id));
    }
  }
  replicas_.order_submissions();
  bool any_starts = false;
  for (auto& [id, job] : site_.jobs) {
    if (!job.run || !job.run->is_starting()) continue;
    any_starts = true;
    if (job.is_at(stage::pending)) order_release(id, job);
  }
  return any_starts || !site_.orders.empty();
}

tie dispatcher::tie_for(job_id id, const tracked_job& job) const {
  const block& gpus = job.run.value().gpus;
  tie made{.nodes = site_.nodes.names_of(gpus)};
  own_terms terms = terms_of(*job.line);
  terms.waited = std::max(site_.now - job.past.since, duration{});
  terms.uninterrupted = site_.options.order_only;
  // Slurm refuses a list of required nodes to a job of several segments, and may not show those.
  const settings& site = site_.seen.settings;
  if (site.has_blocks && site.speaks.has_segments() && made.nodes.size() > 1) {
    terms.excluded = terms.excluded.value_or(job.line->excluded);
    made.others.emplace();
    for (const node_line& node : site_.seen.nodes) {
      if (std::ranges::count(made.nodes, node.name) == 0) made.others->push_back(node.name);
    }
  }
  made.limit = site_.filter.cut_limit(*job.line, gpus);
  if (made.limit) terms.limit = job.line->limit.value_or(forever);
  const auto is_liked = [&](const slice& part) {
    return meets_constraint(job.line->preference, site_.nodes[part.node].features);
  };
  made.drops_preference = !std::ranges::all_of(gpus, is_liked);
  if (made.drops_preference) terms.preference = job.line->preference;
  const job_record* record = site_.scheduler->view().find(id);
  made.mark = released_mark(terms, record != nullptr ? warning_of_kill(*record) : "");
  return made;
}

void dispatcher::order_release(job_id id, tracked_job& job) {
  live_run& run = job.run.value();
  const job_line& line = *job.line;
  if (run.released) {
    // Slurm gives a reason once it has looked at the job, and passed it over.
    if (run.boosted || line.held || line.reason == "None") return;
    site_.orders.push_back(boost(id, line));
    site_.orders.back().done = [&run](const command_result& result, instant /*now*/) {
      run.boosted = succeeded(result);
    };
    return;
  }
  site_.orders.push_back(release(id, line, tie_for(id, job), site_.seen.settings.speaks));
  site_.orders.back().done = [&run](const command_result& result, instant now) {
    if (succeeded(result)) {
      run.released = now;
    } else {
      ++run.refusals;
      run.last_refusal =
          result.timed_out ? "no answer" : result.err.substr(0, result.err.find('\n'));
    }
  };
}

/// Empty while Slurm is being asked.
std::optional<submit_options> dispatcher::options_of(tracked_job& job) {
  if (job.replica) return submit_options{};
  live_run& run = job.run.value();
  if (!run.inquiry) run.inquiry = {.began = site_.now};
  option_inquiry& asked = *run.inquiry;
  order for_line = ask_for_submit_line(*job.line, site_.seen.settings);
  if (for_line.steps.empty()) asked.from_line.emplace();
  if (!job.line->is_batch) asked.from_script.emplace();

  if ((asked.from_script && asked.from_line) || site_.now > asked.began + inquiry_patience) {
    const submit_options script = asked.from_script.value_or(submit_options{});
    submit_options all = asked.from_line.value_or(submit_options{});
    if (!all.signal) all.signal = script.signal;
    all.starts_steps = script.starts_steps;
    // Where it cannot be told from the site's default, a job is rather requeued than lost.
    all.asks_requeue |=
        script.asks_requeue || !asked.has_line || site_.seen.settings["JobRequeue"] == "0";
    return all;
  }
  if (!asked.from_script) {
    site_.orders.push_back(ask_for_script(*job.line));
    site_.orders.back().done = [&asked](const command_result& result, instant /*now*/) {
      if (succeeded(result)) asked.from_script = read_directives(result.out);
    };
  }
  if (!asked.from_line) {
    for_line.done = [&asked](const command_result& result, instant /*now*/) {
      const std::size_t at = result.out.find(" SubmitLine=");
      const std::string_view text = std::string_view{result.out}.substr(at + 1);
      asked.has_line = succeeded(result) && !trimmed(text).empty();
      asked.from_line = read_submit_line(asked.has_line ? text : "");
    };
    site_.orders.push_back(std::move(for_line));
  }
  return std::nullopt;
}

void dispatcher::order_stop(job_id id, tracked_job& job) {
  if (!job.is_at(stage::running) || site_.must_leave_alone(job)) return;
  const job_line& line = *job.line;
  // Notice would cut short what Slurm adds for a suspension, and hide that the job timed out.
  if (runs_to_its_end(log_.find(id, line.start)) && line.limit &&
      site_.now < line.end + slurm_timeout_delay)
    return;
  live_run& run = *job.run;
  const duration grace = site_.config.setup.options.time_slice.grace;
  if (job.replica) job.replica->dismissed = std::min(job.replica->dismissed, site_.now);
  if (run.signalled) {
    if (site_.now >= std::min(*run.signalled, job.replica ? job.replica->dismissed : never) + grace)
      site_.orders.push_back(mark_of(line) == mark_kind::interrupted ? requeue(id) : cancel(id));
    if (!line.has_steps && std::exchange(run.script_awaits_signal, false))
      site_.orders.push_back(signal_script(id));
    return;
  }
  if (job.replica && !site_.roster.take_off(site_.now, site_.sight_of(job), grace)) return;
  const std::optional<submit_options> own = options_of(job);
  if (!own) return;
  const job_record* record = site_.scheduler->view().find(id);
  const bool has_timed_out = line.limit && site_.now >= line.end;
  const bool comes_back =
      (record != nullptr && record->resumable) ||
      (line.can_requeue && !has_timed_out && (own->asks_requeue || own->signal));
  const std::string_view why = to_string(run.notice.value_or(cause::none));
  site_.orders.push_back(
      notify(*job.line, fmt::format("allot needs this job's GPUs ({}), and will {} it within {}",
                                    why, comes_back ? "requeue" : "cancel", to_string(grace))));
  // Its steps are then somebody's look into the job, and its work is in the script.
  run.script_awaits_signal = line.is_batch && line.has_steps && !own->starts_steps && !own->signal;
  order notice = give_notice(id, *job.line, why, comes_back, own->signal);
  notice.done = [this, id, why, &job, &run](const command_result& result, instant now) {
    if (!succeeded(result)) return;
    // Stored now, since the run may end while no daemon runs.
    detail::count_run(job.past, outcome::preempted, {}, run.notice.value_or(cause::none), now);
    run_row& row = log_.edit(id, run.slurm_start.value_or(instant{}));
    row.since = job.past.since;
    row.signalled = run.signalled = now;
    tell(fmt::format("gave job {} notice: {}", label_of(id), why));
  };
  if (notice.steps.empty()) return notice.done({}, site_.now);
  site_.orders.push_back(std::move(notice));
}

}  // namespace allot::runtime::slurm
