#include "hosts/slurm/client.hpp"

#include <fmt/format.h>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/task.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::size_t largest_answer = std::size_t{1} << 30;

/// Up to this many new runs, a query for each costs Slurm less than a listing of all jobs.
constexpr std::size_t few_runs = 4;

/// Other users can read a process's arguments, but not its environment, so fences go there.
launch with_variable(launch what, std::string_view name, const std::string& value) {
  set_variable(what.environment, name, value);
  return what;
}

std::string failure_of(const launch& what, const command_result& result) {
  const auto shown = std::span{what.command}.first(std::min<std::size_t>(what.command.size(), 3));
  const std::string_view said = result.err.empty() ? result.out : result.err;
  const std::string cause = result.timed_out ? "it did not answer in time"
                            : said.empty()   ? fmt::format("exit code {}", result.exit_code)
                                             : std::string{said.substr(0, said.find('\n'))};
  return printable(fmt::format("`{:.60}` failed: {:.200}", joined(shown, " "), cause));
}

}  // namespace

void client::survey(listener done) {
  done_ = std::move(done);
  const std::string fence = random_fence();
  to_ask_ = {{with_variable(slurm_command({"squeue", "--noheader", "--all", "--states=all",
                                           "--array-unique"}),
                            "SQUEUE_FORMAT2", job_format(fence)),
              [this, fence](const std::string& text) {
                found_.jobs = read_jobs(text, fence);
                ask_about_allocations(false);
              }},
             {slurm_command({"squeue", "--noheader", "--array-unique", "--states=pending",
                             "--partition=" + partition_, "--format=%A %x"}),
              [this](const std::string& text) { read_exclusions(text, found_.jobs); }},
             {slurm_command({"squeue", "--noheader", "--all", "--steps", "--format=%i"}),
              [this](const std::string& text) { read_steps(text, found_.jobs); }},
             {slurm_command({"sinfo", "--noheader", "--Node", "--partition=" + partition_,
                             "--Format=" + node_format("~~")}),
              [this](const std::string& text) {
                found_.nodes = read_nodes(text, "~~");
                ask_about_cluster();
              }},
             {slurm_command({"scontrol", "--oneliner", "show", "reservation"}),
              [this](const std::string& text) { found_.reservations = read_reservations(text); }}};
  next_query();
}

void client::ask_about_cluster() {
  const auto is_new = [&](const node_line& node) { return !groups_.contains(node.name); };
  if (std::ranges::any_of(found_.nodes, is_new)) {
    to_ask_.push_back(
        {slurm_command({"scontrol", "show", "topology"}), [this](const std::string& text) {
           groups_ = read_groups(text);
           for (const node_line& node : found_.nodes) groups_.try_emplace(node.name);
         }});
  }
  if (wall_time() - settings_read_at_ > std::chrono::minutes{5}) {
    to_ask_.push_back({slurm_command({"scontrol", "show", "config"}),
                       [this](const std::string& text) { settings_ = read_settings(text); }});
    // A partition that does not exist is reported for having no nodes.
    to_ask_.push_back(
        {slurm_command({"scontrol", "--all", "--oneliner", "show", "partition", partition_}),
         [this](const std::string& text) {
           read_partition(text, settings_);
           settings_read_at_ = wall_time();
         },
         true});
  }
}

void client::ask_about_allocations(bool one_by_one) {
  std::vector<const job_line*> unknown;
  for (const job_line& job : found_.jobs) {
    if (job.stage != stage::running || !job.takes_gpus()) continue;
    if (!allocations_.contains({job.number, job.start})) unknown.push_back(&job);
  }
  const std::string fence = random_fence();
  const auto show = [&](std::vector<std::string> which) {
    which.insert(which.begin(), {"scontrol", "--all", "--details", "show", "job"});
    return with_variable(slurm_command(std::move(which)), "SLURM_TIME_FORMAT", "%s" + fence);
  };
  // A job that has ended meanwhile shows no GPUs. If it does run, the next survey asks again.
  const auto keep = [this](const job_line& job, allocation gpus) {
    if (!gpus.empty() || job.gpus == 0) allocations_[{job.number, job.start}] = std::move(gpus);
  };
  if (unknown.size() > few_runs && !one_by_one) {
    to_ask_.push_back({show({}), [this, fence, unknown, keep](const std::string& text) {
                         auto all = read_allocations(text, fence);
                         for (const job_line* job : unknown) {
                           if (all.contains(job->number)) keep(*job, std::move(all[job->number]));
                         }
                         ask_about_allocations(true);
                       }});
    return;
  }
  for (const job_line* job : unknown) {
    to_ask_.push_back(
        {show({label_of(*job)}),
         [fence, job, keep](const std::string& text) { keep(*job, read_allocation(text, fence)); },
         true});
  }
}

void client::fill_in() {
  found_.settings = settings_;
  for (node_line& node : found_.nodes) node.group = groups_[node.name];
  decltype(allocations_) current;
  for (job_line& job : found_.jobs) {
    const auto known = allocations_.find({job.number, job.start});
    if (job.stage != stage::running || known == allocations_.end()) continue;
    job.granted = known->second;
    current.insert(*known);
  }
  allocations_ = std::move(current);
}

void client::next_query() {
  if (to_ask_.empty()) {
    fill_in();
    return finish();
  }
  ++queries_;
  run(to_ask_.front().what, [this](const command_result& result) {
    const query asked = std::move(to_ask_.front());
    to_ask_.pop_front();
    try {
      if (!succeeded(result)) throw bad_answer{failure_of(asked.what, result)};
      asked.read(result.out);
    } catch (const bad_answer& wrong) {
      if (!asked.optional || result.timed_out) trouble_ = wrong.what();
    }
    return trouble_.empty() ? next_query() : finish();
  });
}

void client::carry_out(std::vector<order> orders, duration fresh_for, listener done) {
  done_ = std::move(done);
  to_do_.assign(std::make_move_iterator(orders.begin()), std::make_move_iterator(orders.end()));
  stale_at_ = wall_time() + fresh_for;
  next_step(0);
}

void client::next_step(std::size_t step) {
  if (to_do_.empty() || (step == 0 && wall_time() > stale_at_)) return finish();
  ++changes_;
  run(to_do_.front().steps.at(step), [this, step](const command_result& result) {
    const order& current = to_do_.front();
    if (succeeded(result) && step + 1 < current.steps.size()) return next_step(step + 1);
    if (!succeeded(result)) trouble_ = failure_of(current.steps[step], result);
    if (current.done) current.done(result, wall_time());
    to_do_.pop_front();
    next_step(0);
  });
}

void client::run(const launch& what, const std::function<void(const command_result&)>& done) {
  try {
    running_ = run_in_background(loop_, what, patience_, largest_answer, done);
  } catch (const std::system_error& failure) {
    running_ = loop_.after(
        {}, [done, cause = std::string{failure.what()}] { done({.exit_code = 1, .err = cause}); });
  }
}

void client::finish() { std::exchange(done_, {})(std::exchange(trouble_, {})); }

}  // namespace allot::runtime::slurm
