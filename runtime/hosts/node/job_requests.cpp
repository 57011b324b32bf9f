#include "hosts/node/job_requests.hpp"

#include <fmt/format.h>

#include <allot/engine/kill_risk.hpp>
#include <csignal>
#include <filesystem>

#include "daemon/access.hpp"
#include "daemon/event_log.hpp"
#include "text/input_error.hpp"
#include "text/table.hpp"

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

stored_job job_requests::row_of(job_id id) const {
  if (const auto live = jobs_.all().find(id); live != jobs_.all().end()) return live->second.row;
  if (std::optional<stored_job> row = node_.store.job(id)) return *std::move(row);
  throw input_error{fmt::format("there is no job {}", id)};
}

uid_t job_requests::owner_of(job_id id) const {
  if (const live_job* job = jobs_.find(id)) return job->terms->row.uid;
  return node_.store.submission(row_of(id).submission).uid;
}

identity job_requests::owner_for(const stored_submission& row, const identity& caller) const {
  if (caller.uid == row.uid) return caller;
  const message order = node_.store.order_of(row.origin);
  identity owner = order.bytes().empty() ? identity{row.uid, static_cast<gid_t>(-1)}
                                         : run_order::decode(order).what.user.value();
  owner.name = row.user;
  return owner;
}

std::string job_requests::protection_of(const job_record& job, const submission& terms) const {
  return protection_text(job, terms, node_.base.config.setup.options.time_slice.lend_idle);
}

/// Asks the scheduler about a stand-in, so that a job which must wait for others is refused now if
/// it ever will be.
job_record job_requests::admit(const submission& terms, const identity& owner) const {
  const serve_config& config = node_.base.config;
  const std::string& account = terms.request.account;
  check_may_spend(owner, account, config.budget_names(), config.options);
  for (const job_id earlier : terms.after) static_cast<void>(row_of(earlier));
  any_scheduler& scheduler = *node_.scheduler;
  if (const status admitted = scheduler.submit(wall_time(), terms.request_for(0)); !admitted) {
    throw input_error{explained(admitted, terms, owner)};
  }
  job_record record = *scheduler.view().find(0);
  deliver(scheduler.cancel(wall_time(), 0));
  return record;
}

std::string job_requests::explained(const status& refusal, const submission& terms,
                                    const identity& owner) const {
  const node& here = node_.scheduler->view().cluster()[this_node];
  if (terms.request.cpus > here.cpus.value_or(terms.request.cpus)) {
    return fmt::format("--cpus is above the {:g} that this machine gives to jobs", *here.cpus);
  }
  if (terms.request.memory_gib > here.memory_gib.value_or(terms.request.memory_gib)) {
    return fmt::format("--memory is above the {} that this machine gives to jobs",
                       memory_text(*here.memory_gib));
  }
  return with_own_advice(refusal.message, owner, terms.request.account, node_.base.config);
}

job_requests::intake job_requests::taken_before(const request& asked) const {
  const std::string token = asked.body.text("token");
  if (token.empty() || token.size() > 64) throw input_error{"the request has no token"};
  intake made;
  for (const stored_job& row : node_.store.jobs_of(asked.from->who().uid, token)) {
    made.ids.push_back(row.id);
  }
  return made;
}

void job_requests::check_room(const std::vector<new_submission>& all) const {
  const auto most = static_cast<std::size_t>(node_.base.config.options.max_jobs_per_user);
  std::map<uid_t, std::size_t> added;
  for (const new_submission& next : all) {
    const stored_submission& row = next.terms.row;
    const std::size_t has = jobs_.count_of(row.uid);
    if ((added[row.uid] += next.jobs.size()) + has <= most || most == 0) continue;
    throw std::runtime_error{
        fmt::format("{} has {} waiting or running, and max_jobs_per_user is {}; nothing is queued",
                    row.user, so_many(has, "job"), as_count(static_cast<double>(most)))};
  }
}

std::vector<job_id> job_requests::store(const request& asked, std::vector<new_submission>& all) {
  check_room(all);
  try {
    node_.store.tables().transaction(
        [&] { store_submissions(node_.store, all, asked.body.text("token")); });
  } catch (const storage_error& failure) {
    throw storage_error{std::string{"the job is not queued: "} + failure.what()};
  }
  std::vector<job_id> ids;
  for (const new_submission& next : all) {
    for (const stored_job& row : next.jobs) ids.push_back(row.id);
  }
  log_event(asked.from->who().name + " submitted " + jobs_in_words(ids));
  for (const new_submission& next : all) jobs_.add(next);
  return ids;
}

job_requests::intake job_requests::take_in(const request& asked) {
  const identity& who = asked.from->who();
  if (intake earlier = taken_before(asked); !earlier.ids.empty()) return earlier;
  if (asked.body.has("id"))
    throw input_error{"job " + asked.body.text("id") + " is no longer known"};

  std::vector<new_submission> all;
  all.push_back(submission_in(
      asked, asked.body.has("account") ? "" : default_account(who, node_.base.config)));
  const job_record offered = admit(all[0].terms, who);
  const std::vector<job_id> ids = store(asked, all);
  return {ids, protection_of(offered, all[0].terms), kill_warning(offered, all[0].terms)};
}

void job_requests::acknowledge(const request& asked, const intake& made) const {
  node_.store.when_durable([peer = asked.from, made](const std::string& trouble) {
    const std::string jobs = (made.ids.size() == 1 ? "" : "each of ") + jobs_in_words(made.ids);
    if (!made.protection.empty()) peer->say(jobs + " " + made.protection);
    if (!made.warning.empty()) peer->say(made.warning);
    if (!trouble.empty())
      peer->say(jobs + " is queued, but may not outlast a power cut: " + trouble);
    peer->finish(fmt::format("{}\n", fmt::join(made.ids, "\n")),
                 trouble.empty() ? 0 : exit_failure);
  });
}

void job_requests::submit(const request& asked) { acknowledge(asked, take_in(asked)); }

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

/// For what is sent to an `allot run` itself.
void job_requests::signal(const request& asked) {
  const job_id id = asked.ids().front();
  const std::int64_t number = asked.body.number("signal").value_or(0);
  const std::array passed{SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2};
  if (std::ranges::count(passed, number) == 0) throw input_error{"that signal is not passed on"};
  if (owner_of(id) != asked.from->who().uid) throw std::runtime_error{"that job is not yours"};
  if (const live_job* job = jobs_.find(id); job != nullptr && job->run != nullptr) {
    job->run->link.value().signal(static_cast<int>(number));
  }
  asked.from->finish();
}

void job_requests::send_log(const request& asked) {
  const job_id id = asked.ids().front();
  const stored_job row = row_of(id);
  const submission terms{node_.store.submission(row.submission)};
  const uid_t owner = terms.row.uid;
  if (const uid_t reader = asked.from->who().uid; reader != owner && reader != 0) {
    throw std::runtime_error{
        fmt::format("job {} is not yours, and only its owner may read its log", id)};
  }
  const std::string path = node_.logs.path_of(id);
  live_job* followed = asked.body.has("follow") ? jobs_.find(id) : nullptr;
  if (followed != nullptr) log_folder::open_to_append(path, owner).reset();
  message more;
  if (const std::string output = terms.output_for(row); !output.empty()) {
    const std::filesystem::path folder = node_.store.order_of(terms.row.origin).text("folder");
    more.add("output", (folder / output).string());
  }
  asked.from->send(more, log_folder::open_to_read(path));
  if (followed == nullptr) return asked.from->finish();
  followed->watchers.add(asked.from, [&peer = *asked.from] { peer.finish(); });
}

}  // namespace allot::runtime
