#include "hosts/slurm/hand_back.hpp"

#include <fmt/core.h>

#include <set>
#include <thread>

#include "hosts/slurm/client.hpp"
#include "hosts/slurm/task.hpp"
#include "os/command.hpp"
#include "os/console.hpp"
#include "protocol/state_folder.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr int most_rounds = 3;

/// Slurm holds a job again if it cannot place it, but only when it next schedules.
constexpr duration longest_watch = std::chrono::seconds{5};
constexpr duration watch_pause = std::chrono::milliseconds{300};

bool is_allots(const job_line& line) {
  return line.stage == stage::pending && mark_of(line) != mark_kind::none;
}

/// What Slurm lists afterwards tells whether an order worked, and its exit code does not. Returns
/// the first snapshot for which there is no order left, or the last.
snapshot repeat(const std::string& partition,
                const std::function<order(const job_line&)>& order_for) {
  for (int round = 0;; ++round) {
    snapshot seen = look_at(partition);
    std::vector<order> orders;
    for (const job_line& line : seen.jobs) {
      if (order next = order_for(line); !next.steps.empty()) orders.push_back(std::move(next));
    }
    if (orders.empty() || round == most_rounds) return seen;
    carry_out_all(std::move(orders));
  }
}

void wait_for_slurms_verdict(const std::string& partition, snapshot seen) {
  const auto is_unjudged = [](const job_line& line) {
    return is_allots(line) && !line.held && line.reason == "None";
  };
  for (const instant end = wall_time() + longest_watch;
       std::ranges::any_of(seen.jobs, is_unjudged) && wall_time() < end;
       seen = look_at(partition)) {
    std::this_thread::sleep_for(watch_pause);
  }
}

/// Why a job is not yet back in Slurm's hands, or nothing if it is.
std::string what_is_left(const job_line& line) {
  if (is_allots(line))
    return line.held ? "is still held: " + line.reason : "still has allot's terms";
  if (awaits_requeue(line)) return "left on notice, and has not been requeued";
  const bool has_notice = line.stage != stage::ended && mark_of(line) == mark_kind::interrupted;
  return has_notice ? "has notice, and has yet to leave" : "";
}

}  // namespace

int hand_back_jobs(const std::string& partition, const std::optional<std::string>& state) {
  // A daemon would hold them all again, so this takes its lock.
  std::optional<state_folder> no_daemon_runs;
  try {
    no_daemon_runs.emplace(state);
  } catch (const std::runtime_error& busy) {
    throw std::runtime_error{fmt::format("the daemon must be stopped first: {}", busy.what())};
  }
  std::set<job_id> freed;
  wait_for_slurms_verdict(partition, repeat(partition, [&](const job_line& line) {
                            if (awaits_requeue(line)) return requeue(ids_of(line).at(0));
                            if (!is_allots(line)) return order{};
                            for (const job_id id : ids_of(line)) freed.insert(id);
                            return let_go(line);
                          }));
  const snapshot seen = repeat(partition, [](const job_line& line) {
    const bool is_as_wished = line.held == (holder_of(line) != holder::nobody) && !is_tied(line);
    // A job that Slurm has started meanwhile is no longer allot's either.
    const bool has_started = line.stage == stage::running && mark_of(line) == mark_kind::waiting;
    return (is_allots(line) && is_as_wished) || has_started ? unmark(line) : order{};
  });

  std::string left;
  for (const job_line& line : seen.jobs) {
    const std::string problem = what_is_left(line);
    if (problem.empty()) continue;
    for (const job_id id : ids_of(line)) freed.erase(id);
    left += printable(fmt::format("  {} of {} {}", label_of(line), line.user, problem)) + "\n";
  }
  print(fmt::format("Jobs handed back to Slurm: {}\n", freed.size()));
  if (seen.settings.has_plugin)
    tell("while slurm.conf has allot's job_submit.lua, new jobs will still be held");
  if (left.empty()) return 0;
  print("Not handed back:\n" + left);
  tell("some jobs were not handed back; mend or cancel them, and run this again");
  return exit_failure;
}

}  // namespace allot::runtime::slurm
