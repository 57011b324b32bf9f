#include "hosts/node/job_changes.hpp"

#include <fmt/core.h>

#include "daemon/access.hpp"
#include "daemon/event_log.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

std::string live_jobs_in_words(const std::vector<live_job*>& jobs) {
  std::vector<job_id> ids;
  ids.reserve(jobs.size());
  for (const live_job* job : jobs) ids.push_back(job->row.id);
  return jobs_in_words(ids);
}

std::string none_chosen(const request& asked) {
  if (!job_filter{asked}.takes_all()) return "no job that runs or waits is selected";
  return asked.ids().size() == 1 ? "it has ended already" : "all have ended already";
}

}  // namespace

std::vector<live_job*> job_changes::chosen(const request& asked) const {
  const identity& who = asked.from->who();
  const bool admin = is_admin(who, node_.base.config.options);
  const auto check_owner = [&](job_id id, uid_t owner) {
    if (owner == who.uid || admin) return;
    throw std::runtime_error{fmt::format("job {} is not yours; nothing is changed", id)};
  };
  job_filter filter{asked};
  std::vector<live_job*> found;
  const auto consider = [&](live_job* job) {
    if (job == nullptr || !filter.takes(job->terms->row.user, job->terms->name)) return;
    check_owner(job->row.id, job->terms->row.uid);
    found.push_back(job);
  };
  if (asked.body.has("id")) {
    for (const job_id id : asked.ids()) {
      const uid_t owner = requests_.owner_of(id);
      if (filter.takes_all()) check_owner(id, owner);
      consider(jobs_.find(id));
    }
    return found;
  }
  if (filter.takes_all()) throw input_error{"name jobs by their ids, --mine, --name or --user"};
  // Names such as `python` are everybody's, and an administrator means only their own by one.
  if (filter.users.empty()) filter.users = {who.name};
  for (const auto& [id, job] : jobs_.all()) consider(jobs_.find(id));
  return found;
}

void job_changes::acknowledge(const request& asked, const std::vector<live_job*>& changed,
                              const std::string& done) const {
  if (!changed.empty()) {
    const std::string what = done + " " + live_jobs_in_words(changed);
    log_event(asked.from->who().name + " " + what);
    if (!job_filter{asked}.takes_all()) asked.from->say(what);
  }
  node_.store.when_durable([peer = asked.from](const std::string& trouble) {
    trouble.empty() ? peer->finish() : peer->refuse(trouble);
  });
}

void job_changes::cancel(const request& asked) {
  const std::vector<live_job*> jobs = chosen(asked);
  if (jobs.empty()) asked.from->say(none_chosen(asked));
  jobs_.cancel(jobs, "it was cancelled by " + asked.from->who().name);
  acknowledge(asked, jobs, "cancelled");
}

void job_changes::hold(const request& asked) {
  const std::string& caller = asked.from->who().name;
  std::vector<live_job*> waiting;
  std::vector<live_job*> started;
  for (live_job* job : chosen(asked)) (jobs_.has_gpus(*job) ? started : waiting).push_back(job);
  if (!started.empty() || waiting.empty()) {
    const std::string why =
        started.empty() ? none_chosen(asked)
                        : "only a waiting job can be held, and not " + live_jobs_in_words(started);
    if (waiting.empty() && job_filter{asked}.takes_all()) throw input_error{why};
    asked.from->say(why);
  }
  // An owner's hold must not take the place of an administrator's.
  std::erase_if(waiting, [&](const live_job* job) {
    return job->row.hold && caller == job->terms->row.user;
  });
  jobs_.set_hold(waiting, job_hold{.by = caller});
  acknowledge(asked, waiting, "held");
}

void job_changes::release(const request& asked) {
  const identity& who = asked.from->who();
  std::vector<live_job*> jobs = chosen(asked);
  std::erase_if(jobs, [](const live_job* job) { return !job->row.hold; });
  if (jobs.empty()) asked.from->say("none of those jobs is under an `allot hold`");
  const bool admin = is_admin(who, node_.base.config.options);
  for (const live_job* job : jobs) {
    if (admin || job->row.hold->by == who.name) continue;
    throw std::runtime_error{fmt::format(
        "{} has held job {}, so only an administrator may release it; nothing is changed",
        job->row.hold->by, job->row.id)};
  }
  jobs_.set_hold(jobs, std::nullopt);
  acknowledge(asked, jobs, "released");
}

}  // namespace allot::runtime
