#include "hosts/node/job_requests.hpp"

#include <fmt/format.h>

#include <allot/engine/kill_risk.hpp>
#include <csignal>

#include "daemon/access.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

/// A minimum runtime can cover the limit too.
bool is_protected_to_its_limit(const job_record& job, const submission& terms) {
  return !job.resumable && terms.time_limit && *terms.time_limit <= job.shield();
}

/// What an admitted job can count on, to follow "job 7".
std::string protection_text(const job_record& job, const submission& terms, bool may_borrow) {
  if (job.shield() == forever) return "will run to its end, under this policy";
  if (is_protected_to_its_limit(job, terms)) {
    return "will run to its end, or to its time limit of " + to_string(terms.time_limit.value());
  }
  const std::string risk = fmt::format(
      "it may get {}, and SIGKILL {} later, when others need its GPUs; {}",
      signal_name(terms.notice_signal), to_string(job.protection.grace),
      job.resumable ? "it then queues again" : "it then ends, since it is not --resumable");
  if (!job.is_funded()) return "is free and unprotected: at any time " + risk;
  const std::string promise =
      fmt::format("is protected for {} from {}", to_string(job.shield()),
                  may_borrow && job.resumable ? "when it is funded, and may borrow idle GPUs before"
                                              : "its start");
  // The warning says the rest.
  return job.can_be_killed() ? promise : promise + "; after that " + risk;
}

/// Why it could be ended, and the options that avoid that. Empty if it could not.
std::string kill_warning(const job_record& job, const submission& terms) {
  if (!job.can_be_killed() || is_protected_to_its_limit(job, terms)) return "";
  std::string remedy;
  if (job.limit.effect == limit_effect::refused) {
    remedy = "a shorter --time-limit, or ";
  } else if (job.limit.longest > duration::zero()) {
    remedy = fmt::format("a --time-limit of up to {}{}, or ", to_string(job.limit.longest),
                         terms.request.min_runtime ? " and no --min-runtime" : "");
  }
  return fmt::format("{} To avoid that, give it {}--resumable if it saves its work on {}.",
                     kill_risk(job), remedy, signal_name(terms.notice_signal));
}

}  // namespace

job_entry job_requests::entry(job_id id) const {
  if (std::optional<job_entry> found = jobs_.entry(id)) return *std::move(found);
  throw input_error{fmt::format("there is no job {}", id)};
}

uid_t job_requests::owner_of(job_id id) const {
  const std::optional<stored_job> row = node_.store.job(id);
  if (!row) throw input_error{fmt::format("there is no job {}", id)};
  return node_.store.submission(row->submission).uid;
}

/// Asks the scheduler about a stand-in, so that a job which must wait for others is refused now if
/// it ever will be. Returns the terms that it was given.
job_record job_requests::try_terms(const submission& terms) const {
  any_scheduler& scheduler = *node_.scheduler;
  job<fields> stand_in = terms.request;
  stand_in.id = 0;
  if (const status admitted = scheduler.submit(wall_time(), stand_in); !admitted) {
    const bool by_default = admitted.code == error_code::unknown && !terms.row.terms.has("account");
    throw input_error{admitted.message +
                      (by_default ? "; give --account one that `allot usage` lists" : "")};
  }
  job_record record = *scheduler.view().find(stand_in.id);
  deliver(scheduler.cancel(wall_time(), stand_in.id));
  return record;
}

job_requests::intake job_requests::take_in(const request& asked) {
  const identity& who = asked.from->who();
  const std::string token = asked.body.text("token");
  if (token.empty() || token.size() > 64) throw input_error{"the request has no token"};
  intake made;
  for (const stored_job& row : node_.store.jobs_of(who.uid, token)) made.ids.push_back(row.id);
  if (!made.ids.empty()) return made;
  if (asked.body.has("id"))
    throw input_error{"job " + asked.body.text("id") + " is no longer known"};

  new_submission given{asked};
  const serve_config& config = node_.base.config;
  check_may_spend(who, given.terms.request.account, config.budget_names(), config.options);
  for (const job_id earlier : given.terms.after) static_cast<void>(entry(earlier));
  const job_record offered = try_terms(given.terms);
  made.protection =
      protection_text(offered, given.terms, config.setup.options.time_slice.lend_idle);
  made.warning = kill_warning(offered, given.terms);
  try {
    jobs_.add(given, token);
  } catch (const storage_error& failure) {
    throw storage_error{std::string{"the job is not queued: "} + failure.what()};
  }
  for (const stored_job& row : given.jobs) made.ids.push_back(row.id);
  return made;
}

void job_requests::submit(const request& asked) {
  node_.store.when_durable([peer = asked.from, made = take_in(asked)](const std::string& trouble) {
    const std::string jobs =
        made.ids.size() == 1 ? fmt::format("job {}", made.ids.front())
                             : fmt::format("each of jobs {}-{}", made.ids.front(), made.ids.back());
    if (!made.protection.empty()) peer->say(jobs + " " + made.protection);
    if (!made.warning.empty()) peer->say(made.warning);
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
    job->watchers.add(asked.from, one_less);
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
  const bool admin = is_admin(who, node_.base.config.options);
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
  node_.store.when_durable([peer = asked.from](const std::string& trouble) {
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
  const std::string path = node_.logs.path_of(id);
  live_job* followed = asked.body.has("follow") ? jobs_.find(id) : nullptr;
  if (followed != nullptr) log_folder::open_to_append(path, owner).reset();
  asked.from->send({}, log_folder::open_to_read(path));
  if (followed == nullptr) return asked.from->finish();
  followed->watchers.add(asked.from, [&peer = *asked.from] { peer.finish(); });
}

}  // namespace allot::runtime
