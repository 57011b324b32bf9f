#include "support/trial.hpp"

#include <algorithm>
#include <allot/core/gpu_list.hpp>

#include "schedulers/simulation.hpp"
#include "support/audit.hpp"

namespace allot::test {

void trial::add(const entry& job) {
  load.jobs.push_back({job.name,
                       job.submit,
                       job.length,
                       {.account = job.account,
                        .user = job.user,
                        .gpus = job.gpus,
                        .nodes = job.nodes,
                        .model = job.model,
                        .priority = job.priority,
                        .min_runtime = job.min_runtime,
                        .resumable = job.resumable,
                        .estimate = job.estimate,
                        .time_limit = job.time_limit,
                        .cpus = job.cpus,
                        .memory_gib = job.memory_gib}});
}

void trial::add(int count, entry job, duration gap) {
  const std::string stem = job.name;
  for (int number = 0; number < count; ++number, job.submit += gap) {
    job.name = stem + std::to_string(number);
    add(job);
  }
}

void trial::serve(const service& options) {
  setup.options.realtime.services.push_back(options);
  load.services.push_back(
      {options.name, options.curve, options.max_gpus, options.warmup, options.account});
}

void trial::run(const std::string& policy) {
  std::atomic<double> progress;
  done = runtime::replay(policy, setup, load, progress);
  figures = runtime::figures_of(done, setup, load);
  if (const std::string broken = audit(policy, setup, load, done); !broken.empty()) FAIL(broken);
}

void trial::run(instant until, const std::string& policy) {
  load.until = until;
  run(policy);
}

explanation trial::why(const std::string& name, instant at, const std::string& policy) const {
  return runtime::replay_to(at, id(name), policy, setup, load).why.value();
}

job_id trial::id(const std::string& name) const {
  for (job_id at = 0; at < load.jobs.size(); ++at) {
    if (load.jobs[at].name == name) return at;
  }
  throw std::invalid_argument{"no job " + name};
}

std::vector<sim::row> trial::runs(const std::string& name) const {
  std::vector<sim::row> own;
  std::copy_if(done.runs.begin(), done.runs.end(), std::back_inserter(own),
               [wanted = id(name)](const sim::row& run) { return run.owner == wanted; });
  return own;
}

instant trial::start(const std::string& name) const {
  return runs(name).empty() ? never : runs(name).front().start;
}

instant trial::notice(const std::string& name) const { return runs(name).at(0).notice; }

std::string trial::gpus(const std::string& name, std::size_t run) const {
  return gpu_list(setup.machines, done.gpus(runs(name).at(run)));
}

std::string trial::rejection(const std::string& name) const {
  for (const sim::rejection& refused : done.rejections) {
    if (refused.job == id(name)) return refused.reason.message;
  }
  return "";
}

const sim::account_figures& trial::account(const std::string& name) const {
  for (const sim::account_figures& next : figures.accounts) {
    if (next.account == name) return next;
  }
  throw std::invalid_argument{"no account " + name};
}

int trial::held(const std::string& account, instant at) const {
  int total = 0;
  for (const sim::row& run : done.runs) {
    const auto& request = load.jobs[run.owner].request;
    if (request.account == account && run.start <= at && at < run.end) total += request.gpus;
  }
  return total;
}

int trial::serving(std::size_t service, instant at) const {
  for (const sim::row& row : done.service_rows) {
    const bool covers = row.start <= at && at < row.end;
    if (row.owner == service && covers && row.outcome == sim::ending::serving)
      return done.gpus(row).count();
  }
  return 0;
}

int trial::notices() const {
  return static_cast<int>(std::count_if(done.runs.begin(), done.runs.end(),
                                        [](const sim::row& run) { return run.notice != never; }));
}

}  // namespace allot::test
