#include "hosts/slurm/pending_queue.hpp"

#include <fmt/core.h>

#include "hosts/slurm/replicas.hpp"
#include "hosts/slurm/task.hpp"
#include "os/console.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

/// Slurm takes one message for each record, so a long queue gets its reasons over several cycles.
constexpr std::size_t reasons_each_cycle = 50;

/// The pause after a job's first failed start. It doubles with each, up to about ten minutes.
constexpr duration first_pause = std::chrono::seconds{5};
constexpr int most_doublings = 7;

/// How long a job keeps off nodes where Slurm did not start it, once it may try again.
constexpr duration avoid_time = std::chrono::seconds{10};

/// Whether the job is on allot's hold, as it must be before the scheduler hears of it.
bool is_on_hold(const job_line& line) { return line.held && mark_of(line) == mark_kind::waiting; }

/// Whether a hold that allot finds is somebody's own wish, and must outlast allot's.
bool is_persons_hold(const job_line& line, instant now) {
  if (mark_of(line) == mark_kind::none) return line.held;
  // Slurm keeps this reason until the next release, but the delay shows that the requeue is new.
  const bool requeued = line.reason == "job requeued in held state" && line.eligible > now;
  return mark_of(line) == mark_kind::released && line.held &&
         (requeued || line.state == "SPECIAL_EXIT");
}

/// The tasks of an array ask for the same, so what one shows holds for all.
std::uint32_t family_of(const job_line& line) { return line.array != 0 ? line.array : line.number; }

/// All that could change Slurm's mind about a job, and an administrator's wish to try it anyway.
std::string terms_to_refuse(const job_line& line, const site_rules& rules) {
  const auto partition = rules.partitions.find(line.partition);
  return fmt::format("{} {} {} {} {} {} {} {} {} {}", line.account, line.qos, line.gpus,
                     line.min_nodes, line.total.cpus, line.limit.value_or(duration{}).count(),
                     line.constraint, line.licenses, terms_of(line).expedited,
                     partition != rules.partitions.end() ? partition->second.listed : "");
}

bool begins_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [text](std::string_view start) { return text.starts_with(start); });
}

/// Whether a start may have failed only for want of room, or of an answer.
bool may_pass(std::string_view reason) {
  return reason.empty() ||
         begins_with_any(reason,
                         {"None", "Resources", "Priority", "ReqNodeNotAvail", "Nodes required",
                          "JobHeld", "job requeued", "no answer", "Socket", "Unable to contact"});
}

}  // namespace

bool is_lasting(std::string_view reason) {
  return begins_with_any(reason, {"QOS", "Assoc", "Max", "Partition", "Invalid", "Account",
                                  "BadConstraints", "Licenses", "JobArrayTaskLimit"});
}

/// Brings what is kept for each array up to date, and forgets the lessons of jobs that have gone.
void pending_queue::follow_families() {
  std::set<std::uint32_t> families;
  std::map<std::uint32_t, int> before = std::exchange(throttles_, {});
  for (const job_line& line : site_.seen.jobs) {
    if (line.tasks.size() > 1 || line.throttle > 0) throttles_[line.array] = line.throttle;
    if (!lessons_.empty() && line.stage == stage::pending) families.insert(family_of(line));
    if (before.contains(line.array)) throttles_.try_emplace(line.array, before[line.array]);
  }
  std::erase_if(lessons_, [&](const auto& entry) { return !families.contains(entry.first); });
}

void pending_queue::follow() {
  follow_families();
  const std::vector<job_id> were_expedited = std::exchange(site_.expedited, {});
  std::map<std::uint32_t, int> tasks_going;
  for (const auto& [id, job] : site_.jobs) {
    if (job.run && job.line != nullptr) ++tasks_going[job.line->array];
  }
  for (auto& [id, job] : site_.jobs) {
    std::string& note = jobs_[id].note;
    if (job.run || job.line == nullptr) continue;
    const job_line& line = *job.line;
    // In shadow, a job that Slurm has only just started is first tried as one that waits.
    const bool waits =
        job.is_at(stage::pending) || (site_.options.shadow && site_.awaits_adoption(job));
    if (!waits || !site_.is_ours(line)) {
      withdraw(id);
      continue;
    }
    note = obstacle(id, job);
    const int throttle = line.array != 0 ? throttles_[line.array] : 0;
    if (note.empty() && throttle > 0 && tasks_going[line.array]++ >= throttle) {
      note = fmt::format("its array runs {} at a time", throttle);
    }
    if (note.empty()) {
      submit(id, job);
      if (note.empty() && site_.is_expedited(line)) site_.expedited.push_back(id);
    } else {
      withdraw(id);
    }
  }
  site_.has_newly_expedited |= !std::ranges::includes(were_expedited, site_.expedited);
}

/// Notes any doubt that Slurm would start the job. Returns why it surely would not, if so.
std::string pending_queue::weigh_limits(tracked_job& job) {
  const job_line& line = *job.line;
  limit_verdict verdict = site_.limits.judge(line);
  job.doubt = std::move(verdict.doubt);
  if (const auto found = lessons_.find(family_of(line)); found != lessons_.end()) {
    lesson& learnt = found->second;
    // A release rewrites some terms, so they are taken once the job is on hold again.
    if (learnt.terms.empty() && is_on_hold(line))
      learnt.terms = terms_to_refuse(line, site_.seen.rules);
    const bool changed =
        is_on_hold(line) && learnt.terms != terms_to_refuse(line, site_.seen.rules);
    if (changed || !verdict.objection.empty()) {
      lessons_.erase(found);
    } else {
      job.doubt = "Slurm has refused it (" + learnt.reason + ")";
    }
  }
  return std::move(verdict.objection);
}

std::vector<std::string> pending_queue::remarks(job_id id) const {
  std::vector<std::string> all;
  const job_record* record = site_.scheduler->view().find(id);
  if (record == nullptr) return all;
  if (const std::string& doubt = site_.jobs.at(id).doubt; !doubt.empty())
    all.push_back("it takes only free GPUs, since " + doubt);
  if (std::string warning = warning_of_kill(*record); !warning.empty())
    all.push_back(std::move(warning));
  return all;
}

/// Why the job must neither rank nor reserve for now, if it must not.
std::string pending_queue::obstacle(job_id id, tracked_job& job) {
  const job_line& line = *job.line;
  if (line.stage != stage::pending) return "";
  const pending_job& own = jobs_[id];
  if (site_.now > own.retry_at + avoid_time) job.avoided.clear();
  const std::string objection = weigh_limits(job);
  if (site_.now < own.retry_at && objection.empty()) {
    return fmt::format("Slurm did not start it ({}), so it will be tried again", own.failure);
  }
  if (line.comment == replica_comment) return "it is a replica that no service needs";
  if (!site_.options.shadow && !is_on_hold(line)) return "it is being put on hold";

  std::string found;
  if (holder_of(line) == holder::administrator) {
    found = "an administrator holds it";
  } else if (holder_of(line) == holder::owner || (site_.options.shadow && line.held)) {
    found = "its owner holds it, until scontrol release";
  } else if (std::string unmet = unmet_dependency(id, site_.jobs, site_.now); !unmet.empty()) {
    found = std::move(unmet);
  } else if (line.eligible > site_.now) {
    found = line.was_requeued ? "Slurm delays it after its requeue" : "it waits for its begin time";
  }
  // A job's age counts from when it first could run.
  if (!found.empty() && !line.was_requeued) job.past.since = site_.now;
  if (found.empty() && !objection.empty()) found = "Slurm would not start it: " + objection;
  if (found.empty() && !site_.filter.has_nodes(id)) {
    found = "too few nodes suit its constraints and its size, outside reservations";
  }
  return found;
}

void pending_queue::submit(job_id id, tracked_job& job) {
  pending_job& own = jobs_[id];
  const allot::job<fields> request = site_.request_for(id, *job.line);
  const bool answered = !own.refusal.empty() || site_.scheduler->view().find(id) != nullptr;
  if (!answered || !own.asked || !same_request(*own.asked, request)) {
    // A record that was not asked for here has the terms of the job's last run.
    if (!own.asked) withdraw(id);
    std::string refusal = ask(request, job);
    if (!refusal.empty()) withdraw(id);
    own.asked = request;
    own.refusal = std::move(refusal);
  }
  if (!own.refusal.empty()) own.note = "refused: " + own.refusal;
}

/// Queues the job, or changes it if it is queued. Returns why that was refused, if it was.
std::string pending_queue::ask(const job<fields>& request, tracked_job& job) const {
  if (std::string objection = site_.requests.objection(*job.line, request); !objection.empty())
    return objection;
  any_scheduler& engine = *site_.scheduler;
  if (engine.view().find(request.id) == nullptr)
    return engine.adopt(site_.now, request, job.past).message;
  const status answer = engine.amend(site_.now, request);
  job.past.since = engine.view().find(request.id)->since;
  return answer.message;
}

void pending_queue::withdraw(job_id id) {
  jobs_[id].asked.reset();
  jobs_[id].refusal.clear();
  if (site_.scheduler->view().find(id) != nullptr)
    static_cast<void>(site_.scheduler->cancel(site_.now, id));
}

void pending_queue::back_off(job_id id, const std::string& reason) {
  pending_job& own = jobs_[id];
  own.failure = reason;
  own.retry_at = site_.now + first_pause * (1 << std::min(own.failed_starts++, most_doublings));
  tracked_job& job = site_.jobs.at(id);
  if (!may_pass(reason) || own.failed_starts > 1) lessons_[family_of(*job.line)] = {reason};
  const std::vector<std::string> nodes = site_.nodes.names_of(job.run.value().gpus);
  job.avoided.insert(job.avoided.end(), nodes.begin(), nodes.end());
  tell(printable(
      fmt::format("Slurm did not start job {} on {}: {}", label_of(id), joined(nodes), reason)));
}

void pending_queue::started(job_id id) {
  jobs_[id].failed_starts = 0;
  tracked_job& job = site_.jobs.at(id);
  job.avoided.clear();
  job.doubt.clear();
  lessons_.erase(family_of(*job.line));
}

void pending_queue::forget(job_id id) {
  withdraw(id);
  jobs_.erase(id);
}

void pending_queue::retry_refused() {
  lessons_.clear();
  for (auto& [id, own] : jobs_) {
    if (!own.refusal.empty()) own.asked.reset();
  }
}

bool pending_queue::order_holds() {
  bool any = false;
  for (const job_line& line : site_.seen.jobs) {
    if (line.stage != stage::pending || line.comment == replica_comment) continue;
    if (line.tasks.size() <= 1 && site_.jobs.at(ids_of(line).at(0)).run) continue;
    if (!site_.is_ours(line)) {
      // It has moved to another partition, or has given up its GPUs.
      if (mark_of(line) == mark_kind::none) continue;
      site_.orders.push_back(let_go(line));
      site_.orders.back().steps.push_back(unmark(line).steps.at(0));
    } else if (!is_on_hold(line)) {
      site_.orders.push_back(hold(line, "new", is_persons_hold(line, site_.now)));
      any = true;
    }
  }
  return any;
}

void pending_queue::order_reasons() {
  for (const waiting_job& next : site_.scheduler->waiting(false)) {
    if (const auto found = jobs_.find(next.job); found != jobs_.end()) found->second.why = next.why;
  }
  std::map<std::pair<std::string, int>, std::vector<const job_line*>> batches;
  std::size_t count = 0;
  for (const job_line& line : site_.seen.jobs) {
    if (line.stage != stage::pending || !is_on_hold(line) || !site_.is_ours(line)) continue;
    // A reason also holds, so none may go to a record with a task that is being released.
    const std::vector<job_id> ids = ids_of(line);
    if (std::ranges::any_of(ids, [&](job_id id) { return site_.jobs.at(id).run.has_value(); }))
      continue;
    pending_job& own = jobs_[ids.at(0)];
    std::vector<std::string> clauses = remarks(ids.at(0));
    clauses.emplace(clauses.begin(), own.note.empty() ? wait_words(own.why) : own.note);
    const std::string mark = waiting_mark(joined(clauses, "; "), terms_of(line).expedited);
    if (line.admin_comment == mark) continue;
    // Causes come and go as jobs end, so the longer a job has waited, the less often it is told.
    const duration pause =
        std::min<duration>((site_.now - line.submitted) / 10, std::chrono::minutes{5});
    if (line.admin_comment != new_job_mark && site_.now - own.shown_at < pause) continue;
    own.shown_at = site_.now;
    batches[{mark, tasks_to_keep(line)}].push_back(&line);
    if (++count == reasons_each_cycle) break;
  }
  for (const auto& [key, lines] : batches) site_.orders.push_back(show_mark(lines, key.first));
}

}  // namespace allot::runtime::slurm
