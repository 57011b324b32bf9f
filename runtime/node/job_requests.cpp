#include "node/job_requests.hpp"

#include <fmt/format.h>

#include <csignal>

#include "control/access.hpp"
#include "formats/input_error.hpp"

namespace allot::runtime {

job_entry job_requests::entry(job_id id) const {
  if (std::optional<job_entry> found = jobs_.entry(id)) return *std::move(found);
  throw input_error{fmt::format("there is no job {}", id)};
}

uid_t job_requests::owner_of(job_id id) const {
  const std::optional<stored_job> row = parts_.store.job(id);
  if (!row) throw input_error{fmt::format("there is no job {}", id)};
  return parts_.store.submission(row->submission).uid;
}

/// Asks the scheduler about a stand-in, so that a job which must wait for others is refused now if
/// it ever will be. Returns what the job can count on.
std::string job_requests::try_terms(const submission& terms) const {
  any_scheduler& scheduler = *parts_.scheduler;
  job<fields> stand_in = terms.request;
  stand_in.id = 0;
  if (const status admitted = scheduler.submit(wall_time(), stand_in); !admitted) {
    const bool by_default = admitted.code == error_code::unknown && !terms.row.terms.has("account");
    throw input_error{admitted.message +
                      (by_default ? "; give --account one that `allot usage` lists" : "")};
  }
  const job_record record = *scheduler.view().find(stand_in.id);
  deliver(scheduler.cancel(wall_time(), stand_in.id));
  return protection_text(record, parts_.base.config.setup.options.time_slice.lend_idle);
}

job_requests::intake job_requests::take_in(const request& asked) {
  const identity& who = asked.from->who();
  const std::string token = asked.body.text("token");
  if (token.empty() || token.size() > 64) throw input_error{"the request has no token"};
  intake made;
  for (const stored_job& row : parts_.store.jobs_of(who.uid, token)) made.ids.push_back(row.id);
  if (!made.ids.empty()) return made;
  if (asked.body.has("id"))
    throw input_error{"job " + asked.body.text("id") + " is no longer known"};

  job_application given{asked};
  const serve_config& config = parts_.base.config;
  std::vector<std::string> budgets;
  for (const budget& line : config.setup.options.budgets.lines) budgets.push_back(line.account);
  check_may_spend(who, given.terms.request.account, budgets, config.options);
  for (const job_id earlier : given.terms.after) static_cast<void>(entry(earlier));
  made.protection = try_terms(given.terms);
  try {
    jobs_.add(given, token);
  } catch (const storage_error& failure) {
    throw storage_error{std::string{"the job is not queued: "} + failure.what()};
  }
  for (const stored_job& row : given.jobs) made.ids.push_back(row.id);
  return made;
}

void job_requests::submit(const request& asked) {
  parts_.store.when_durable([peer = asked.from, made = take_in(asked)](const std::string& trouble) {
    const std::string jobs =
        made.ids.size() == 1 ? fmt::format("job {}", made.ids.front())
                             : fmt::format("each of jobs {}-{}", made.ids.front(), made.ids.back());
    if (!made.protection.empty()) peer->say(jobs + " " + made.protection);
    if (!trouble.empty())
      peer->say(jobs + " is queued, but may not outlast a power cut: " + trouble);
    peer->finish(fmt::format("{}\n", fmt::join(made.ids, "\n")),
                 trouble.empty() ? 0 : exit_failure);
  });
}

void job_requests::wait(const request& asked) {
  const auto ids = std::make_shared<const std::vector<job_id>>(asked.ids());
  for (const job_id id : *ids) static_cast<void>(entry(id));
  const auto left = std::make_shared<std::size_t>(1);
  const auto one_less = [this, ids, left, &peer = *asked.from, as_json = asked.body.has("json")] {
    if (--*left == 0) finish_wait(peer, *ids, as_json);
  };
  for (const job_id id : *ids) {
    live_job* job = jobs_.find(id);
    if (job == nullptr) continue;
    ++*left;
    job->when_ended(asked.from, one_less);
  }
  one_less();
}

void job_requests::finish_wait(client& peer, const std::vector<job_id>& ids, bool as_json) const {
  std::vector<job_entry> ended;
  message failures;
  int exit_code = 0;
  for (const job_id id : ids) {
    const job_entry& job = ended.emplace_back(entry(id));
    if (job.exit_code != 0) failures.add("say", fmt::format("job {}: {}", id, job.note));
    if (exit_code == 0) exit_code = job.exit_code.value_or(exit_failure);
  }
  peer.send(failures);
  peer.finish(as_json ? ended_jobs_json(ended) : "", exit_code);
}

void job_requests::cancel(const request& asked) {
  const identity& who = asked.from->who();
  const bool admin = is_admin(who, parts_.base.config.options);
  const std::vector<job_id> ids = asked.ids();
  std::vector<live_job*> chosen;
  for (const job_id id : ids) {
    if (owner_of(id) != who.uid && !admin) {
      throw std::runtime_error{fmt::format("job {} is not yours; nothing is cancelled", id)};
    }
    if (live_job* job = jobs_.find(id)) chosen.push_back(job);
  }
  if (chosen.empty())
    asked.from->say(ids.size() == 1 ? "it has ended already" : "all have ended already");
  jobs_.cancel(chosen, "it was cancelled by " + who.name);
  parts_.store.when_durable([peer = asked.from](const std::string& trouble) {
    trouble.empty() ? peer->finish() : peer->refuse(trouble);
  });
}

/// For the keys that interrupt and quit, in an `allot run` with no pty.
void job_requests::signal(const request& asked) {
  const job_id id = asked.ids().front();
  const std::int64_t number = asked.body.number("signal").value_or(0);
  if (number != SIGINT && number != SIGQUIT)
    throw input_error{"only SIGINT and SIGQUIT are passed on"};
  if (owner_of(id) != asked.from->who().uid) throw std::runtime_error{"that job is not yours"};
  if (const live_job* job = jobs_.find(id); job != nullptr && job->run != nullptr) {
    job->run->link.value().signal(static_cast<int>(number));
  }
  asked.from->finish();
}

void job_requests::send_log(const request& asked) {
  const job_id id = asked.ids().front();
  const uid_t owner = owner_of(id);
  if (const uid_t reader = asked.from->who().uid; reader != owner && reader != 0) {
    throw std::runtime_error{
        fmt::format("job {} is not yours, and only its owner may read its log", id)};
  }
  const std::string path = parts_.logs.path_of(id);
  live_job* followed = asked.body.has("follow") ? jobs_.find(id) : nullptr;
  if (followed != nullptr) log_folder::open_to_append(path, owner).reset();
  asked.from->send({}, log_folder::open_to_read(path));
  if (followed == nullptr) return asked.from->finish();
  followed->when_ended(asked.from, [&peer = *asked.from] { peer.finish(); });
}

}  // namespace allot::runtime
