#include "hosts/slurm/bridge.hpp"

#include <fmt/core.h>

#include <allot/core/gpu_list.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "hosts/slurm/task.hpp"
#include "os/console.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// Such as `n1:0-3 n2:0-3`.
std::string where_text(const allocation& granted) {
  std::vector<std::string> parts;
  for (const node_gpus& part : granted) {
    parts.push_back(part.node + ":" + detail::fold_numbers(gpus_of(part.gpus), ','));
  }
  return joined(parts, " ");
}

}  // namespace

bridge::bridge(const serve_config& config, database& store, bridge_options options)
    : site_{config, std::move(options), {config, store}},
      log_{site_, store},
      shadow_{site_, store} {}

std::size_t bridge::seed(instant now, const std::vector<sacct_run>& accounted) {
  site_.now = now;
  return log_.seed(accounted);
}

void bridge::reloaded(instant now) {
  site_.scheduler->reconfigure(now, site_.padded_setup());
  site_.requests.forget();
  queue_.retry_refused();
}

std::vector<order> bridge::reconcile(instant now, snapshot seen) {
  site_.now = now;
  storage_trouble_.clear();
  take_in(std::move(seen));
  // Runs go first, or a node that must be idle to change would be refilled before it was seen so.
  runs_.settle_runs();
  if (site_.nodes.follow(now, site_.seen.nodes, *site_.scheduler)) reloaded(now);
  if (site_.options.shadow) {
    if (is_first_cycle_) runs_.adopt_runs();
    follow_nodes_and_queue();
    try_to_store([this] { shadow_.compare(queue_, is_first_cycle_); });
  }
  runs_.adopt_runs();
  follow_nodes_and_queue();
  review_replicas(now);
  static_cast<void>(site_.scheduler->reconsider(now));
  if (!site_.options.shadow) {
    expects_news_ = dispatcher_.dispatch();
    expects_news_ |= queue_.order_holds();
    queue_.order_reasons();
  }
  try_to_store([this] {
    log_.save();
    shadow_.prune();
  });
  is_first_cycle_ = false;
  return std::exchange(site_.orders, {});
}

void bridge::take_in(snapshot seen) {
  site_.filter.forget();
  site_.limits.forget();
  site_.seen = std::move(seen);
  site_.limits.refresh();
  if (is_first_cycle_) log_.close_runs_missed();
  for (auto& [id, job] : site_.jobs) job.line = nullptr;
  for (const job_line& line : site_.seen.jobs) {
    for (const job_id id : ids_of(line)) {
      const auto [found, is_new] = site_.jobs.try_emplace(id);
      found->second.line = &line;
      if (is_new) found->second.past = log_.past_of(id, line.submitted);
    }
  }
}

void bridge::follow_nodes_and_queue() {
  site_.nodes.tell_health(site_.now, *site_.scheduler);
  others_.follow();
  bookings_.follow();
  const facts view = site_.scheduler->view();
  site_.filter.refresh(std::max(site_.now, view.now()), view, site_.time_to_leave());
  queue_.follow();
}

/// Scheduling goes on while the disk is full.
void bridge::try_to_store(const std::function<void()>& write) {
  try {
    write();
  } catch (const storage_error& failure) {
    storage_trouble_ = failure.what();
  }
}

void bridge::review_replicas(instant now) {
  if (site_.options.shadow) return;
  std::vector<replica_sight> live;
  for (auto& [id, job] : site_.jobs) {
    if (!job.replica || !job.run || job.run->is_starting()) continue;
    if (!job.run->notice && site_.roster.is_cancelled(job.replica->port))
      job.run->notice = cause::cancelled;
    if (replica_sight sight = site_.sight_of(job); !sight.machine.empty())
      live.push_back(std::move(sight));
  }
  site_.roster.review(now, *site_.scheduler, live);
}

std::string bridge::output_of(int port) const {
  for (const auto& [id, job] : site_.jobs) {
    if (!job.replica || !job.run || job.replica->port != port) continue;
    const launch what = site_.config.replica_command(service_number(job.run->id.job), port);
    std::string path = std::filesystem::path{what.folder} / replica_output(what);
    boost::replace_all(path, "%x", job.replica->service);
    boost::replace_all(path, "%j", label_of(id));
    return path;
  }
  return "";
}

std::vector<health_check> bridge::health_checks() const {
  std::vector<health_check> due;
  for (const auto& [id, job] : site_.jobs) {
    if (!job.replica || !job.run || site_.now < job.replica->health.next_check()) continue;
    const replica_sight sight = site_.sight_of(job);
    const std::string& path = site_.roster.health_path(sight.service, sight.port);
    if (!sight.is_leaving && !sight.machine.empty() && !path.empty())
      due.push_back({id, sight.machine, sight.port, path});
  }
  return due;
}

void bridge::checked(instant now, job_id replica, bool healthy) {
  const auto found = site_.jobs.find(replica);
  if (found == site_.jobs.end()) return;
  tracked_job& job = found->second;
  if (!job.replica || !job.run || job.line == nullptr || job.replica->health.has_failed()) return;
  job.replica->health.note(now, healthy, site_.sight_of(job).warm_at);
  review_replicas(now);
  if (job.replica->health.has_failed()) {
    tell(fmt::format("the replica of {} in job {} failed its health check", job.replica->service,
                     label_of(replica)));
  }
}

job_entry bridge::entry_for(job_id id, const tracked_job& job) const {
  const job_line& line = *job.line;
  job_entry made{.id = id,
                 .attempt = job.past.attempts,
                 .name = line.name,
                 .user = line.user,
                 .account = line.account,
                 .gpus = job.run ? job.run->gpus.count() : line.gpus,
                 .where = line.granted ? where_text(*line.granted) : "",
                 .submitted = line.submitted};
  const facts view = site_.scheduler->view();
  const job_record* record = view.find(id);
  if (record != nullptr) made.account = view.accounts().name(record->account);
  if (const auto index = task_index(id)) made.array_index = static_cast<int>(*index);
  if (job.run && job.replica) {
    made.id = job.run->id.job;
    made.attempt = job.run->id.attempt;
    made.note = "Slurm job " + label_of(id);
    site_.roster.describe(site_.now, site_.sight_of(job), made);
  }
  if (job.run) {
    if (job.run->is_starting() && !job.replica) made.state = "starting";
    if (made.where.empty()) made.where = joined(site_.nodes.names_of(job.run->gpus), " ");
  } else if (line.stage == stage::pending && record == nullptr) {
    made.state = "held";
    made.note = queue_.note(id);
  } else if (line.stage == stage::pending) {
    std::vector<std::string> clauses;
    if (site_.is_expedited(line)) {
      clauses.emplace_back(terms_of(line).expedited ? "an administrator has expedited it"
                                                    : "its QOS expedites it");
    }
    if (!job.doubt.empty()) {
      clauses.push_back(queue_.remarks(id).at(0));
    } else if (queue_.why(id) == cause::rule) {
      clauses.emplace_back(wait_words(cause::rule));
    }
    made.note = joined(clauses, "; ");
  } else {
    made.state = lower_case(line.state);
    if (record == nullptr) made.note = "Slurm lists it as " + line.state;
    if (!line.nodes.empty()) made.started = line.start;
    if (line.stage == stage::ended) {
      made.ended = line.end;
      made.exit_code = line.exit_code;
    }
  }
  return made;
}

std::vector<job_entry> bridge::entries(bool ended) const {
  std::vector<job_entry> all;
  for (const auto& [id, job] : site_.jobs) {
    if (job.line == nullptr || !site_.is_ours(*job.line)) continue;
    if (ended || !job.is_at(stage::ended)) all.push_back(entry_for(id, job));
  }
  return all;
}

std::optional<job_entry> bridge::entry(job_id id) const {
  auto found = site_.jobs.find(id);
  if (found == site_.jobs.end() && id <= UINT32_MAX) {
    // An array's own number stands for its first task that waits.
    const auto array = static_cast<std::uint32_t>(id);
    const auto end = site_.jobs.lower_bound(task_id(array + 1, 0));
    found = std::find_if(site_.jobs.lower_bound(task_id(array, 0)), end,
                         [](const auto& task) { return task.second.is_at(stage::pending); });
    if (found == end) return std::nullopt;
  }
  if (found == site_.jobs.end() || found->second.line == nullptr) return std::nullopt;
  job_entry made = entry_for(found->first, found->second);
  if (!site_.is_ours(*found->second.line)) {
    made.state = lower_case(found->second.line->state);
    made.note =
        "Slurm schedules it, since it takes no GPU in the partition " + site_.options.partition;
  } else if (site_.must_leave_alone(found->second)) {
    made.note = "it started under Slurm's own terms, so allot will not interrupt it";
  } else if (const job_record* record = site_.scheduler->view().find(found->first)) {
    if (const std::string advice = advice_against_kill(*record); !advice.empty())
      made.note += (made.note.empty() ? "" : "; ") + advice;
  }
  return made;
}

std::vector<std::string> bridge::warnings() const {
  std::vector<std::string> lines = site_.nodes.warnings();
  if (site_.options.shadow) {
    lines.emplace_back("this daemon only watches, and Slurm decides; see `allot shadow`");
  } else if (!site_.seen.settings.has_plugin) {
    lines.emplace_back(
        "slurm.conf lacks JobSubmitPlugins=lua, so new jobs can start before allot holds them");
  }
  if (site_.options.order_only)
    lines.emplace_back("this daemon only orders the queue, and interrupts no job");
  if (std::string newer = site_.seen.settings.speaks.warning(); !newer.empty())
    lines.push_back(std::move(newer));
  if (!storage_trouble_.empty()) lines.push_back(storage_trouble_);
  return lines;
}

}  // namespace allot::runtime::slurm
