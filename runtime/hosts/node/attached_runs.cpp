#include "hosts/node/attached_runs.hpp"

#include <fmt/core.h>

#include "daemon/words.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

constexpr const char* client_gone = "it was cancelled when its `allot run` ended";

std::string notice_comment(job_id id, duration grace, std::string_view reason) {
  return fmt::format("job {} has notice, and is killed in {}: {}", id, rough_length(grace), reason);
}

/// `note` is the host's reason, for a job that the scheduler does not have.
message wait_comments(const any_scheduler& scheduler, job_id id, const std::string& note,
                      const std::vector<std::string>& warnings) {
  outlook future{scheduler, foresight::brief};
  const std::optional<explanation> why = future.explain(id);
  std::string text = why ? why->summary : note;
  if (why && why->expected_start) {
    text += " Expected start in " + rough_length(*why->expected_start - wall_time()) + ".";
  } else if (const std::optional<instant> earliest = future.not_before()) {
    text += " It is not expected within " + rough_length(*earliest - wall_time()) + ".";
  }
  message made;
  made.add("comment", fmt::format("job {}: {}", id, text));
  if (why && why->why == cause::drain) made.add("comment", warnings);
  return made;
}

}  // namespace

attached_runs::attached_runs(node_state& node, job_manager& jobs, job_requests& requests)
    : node_{node},
      jobs_{jobs},
      requests_{requests},
      patience_{node.base.loop.after(restart_time, [this] { cancel_abandoned(); })} {
  jobs_.on_change = [this](live_job& job) { show_state(job); };
}

void attached_runs::attach(request& asked) {
  if (asked.files.size() != 3) throw input_error{"`allot run` must send its three streams"};
  const job_requests::intake made = requests_.take_in(asked);
  const job_id id = made.ids.front();
  const std::shared_ptr<client>& peer = asked.from;
  live_job* job = jobs_.find(id);
  if (job == nullptr) return finish(*peer, id);

  job->attached = {peer, std::move(asked.files), asked.body.has("terminal"),
                   asked.body.has("chatty")};
  job->watchers.add(peer, [this, id, &to = *peer] { finish(to, id); });
  peer->when_gone([this, id] {
    if (live_job* left = jobs_.find(id)) jobs_.withdraw(*left, client_gone);
  });
  descriptor log;
  try {
    log = log_folder::open_to_append(node_.logs.path_of(id), peer->who().uid);
  } catch (const std::system_error& failure) {
    peer->say(std::string{"the job will have no log: "} + failure.what());
  }
  peer->send(message{}.add("id", static_cast<std::int64_t>(id)), std::move(log));
  if (!made.warning.empty()) job->attached->comment(fmt::format("job {}: {}", id, made.warning));
  jobs_.queue(*job);
  show_state(*job);
}

void attached_runs::cancel_abandoned() {
  for (auto& [id, job] : jobs_.all()) {
    if (job.terms->attached && !job.attached) jobs_.withdraw(job, client_gone);
  }
}

void attached_runs::finish(client& peer, job_id id) const {
  const job_entry job = requests_.entry(id);
  const int exit_code = job.exit_code.value_or(exit_failure);
  // A program that ended by itself has said all that there is to say.
  const bool by_itself = job.state == "completed" || job.state == "failed";
  if (by_itself && job.note != run_report::memory_reason()) return peer.finish("", exit_code);
  peer.refuse(fmt::format("job {}: {}", id, job.note), exit_code);
}

void attached_runs::show_state(live_job& job) {
  if (!job.attached) return;
  job.attached->reminders = {};
  if (job.run != nullptr) show_protection(job);
  job.attached->peer->send(message{}.add_flag(job.run != nullptr ? "running" : "waiting", true));
  if (job.run == nullptr && job.attached->chatty) {
    unexplained_.push_back(job.row.id);
    node_.wake();
  }
}

void attached_runs::show_protection(live_job& job) {
  attachment& to = job.attached.value();
  const facts known = node_.scheduler->view();
  const job_record* record = known.find(job.row.id);
  if (!to.chatty || record == nullptr || !record->is_running() || job.run->has_notice) return;
  const instant until = known[record->run].safe_until;
  const std::optional<instant> limit = jobs_.limit_at(job.run->row);
  // The supervisor gives this notice by itself, so there is no decision to hear.
  if (limit) {
    const std::string line =
        notice_comment(job.row.id, known[record->run].grace, time_limit_reason);
    to.reminders[1] = node_.base.loop.at(*limit, [&to, line] { to.comment(line); });
  }
  std::string terms = "unprotected";
  if (until >= never) {
    terms = "to its end";
  } else if (until > wall_time()) {
    terms = fmt::format("protected until {} ({})", clock_time(until),
                        rough_length(until - wall_time()));
  }
  if (until > wall_time() && until < limit.value_or(never)) {
    to.reminders[0] = node_.base.loop.at(until, [&to, id = job.row.id] {
      to.comment(
          fmt::format("job {} is no longer protected; it goes on until its GPUs are needed", id));
    });
  }
  to.comment(fmt::format("job {} runs on GPU {}, {}", job.row.id, job.run->where(), terms));
}

void attached_runs::hear(const decision& next) {
  live_job* job = jobs_.find(next.run.job);
  if (job == nullptr || !job->attached || job->run == nullptr) return;
  if (next.what == action::fund) return show_protection(*job);
  job->attached->reminders = {};
  job->attached->comment(
      notice_comment(job->row.id, next.until - wall_time(), notice_reason(next.why)));
}

bool attached_runs::is_waiting(job_id id) const {
  const live_job* job = jobs_.find(id);
  return job != nullptr && job->attached && !jobs_.has_gpus(*job);
}

void attached_runs::explain_waits(const host& served) {
  for (const job_id id : std::exchange(unexplained_, {})) {
    if (!is_waiting(id)) continue;
    const auto prepare = [this, id, &served] {
      return [this, id, note = requests_.entry(id).note, warnings = served.warnings()] {
        return wait_comments(*node_.scheduler, id, note, warnings);
      };
    };
    node_.base.aside.start(jobs_.find(id)->terms->row.uid, prepare,
                           [this, id](const message& made) {
                             if (!is_waiting(id)) return;
                             for (const std::string& line : made.list("comment"))
                               jobs_.find(id)->attached.value().comment(line);
                           });
  }
}

}  // namespace allot::runtime
