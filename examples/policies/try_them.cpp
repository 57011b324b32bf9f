// Replays a week through fair-share with and without each policy of this folder, and puts each
// through the conformance check. It fails unless all conform and do what they are for.

#include <allot/presets/fair_share.hpp>
#include <allot/sim/simulator.hpp>
#include <allot/sim/synthetic.hpp>
#include <allot/testing/conformance.hpp>
#include <iostream>
#include <map>

#include "avoid_flaky.hpp"
#include "decayed_use.hpp"
#include "earliest_deadline.hpp"
#include "least_attained.hpp"
#include "per_user_limit.hpp"
#include "power_cap.hpp"

namespace {

using namespace allot;
using namespace std::chrono_literals;

/// 64 GPUs, asked for `demand` times over. The first node fails every six hours.
sim::workload<order> week(double demand) {
  sim::workload<order> load =
      sim::synthetic_lab<order>(
          {.gpus = 64, .teams = 2, .researchers_per_team = 2, .demand = demand, .length = 7 * 24h})
          .load;
  load.services.clear();
  for (sim::task<order>& job : load.jobs) {
    job.request.account = "lab";
    job.request.data.deadline = job.submit + job.length * 2 + (job.submit % 2s < 1s ? 2h : 200h);
  }
  for (instant at = 3h; at < load.until; at += 6h) {
    load.events.push_back({at, 0, sim::node_action::fail});
    load.events.push_back({at + 10min, 0, sim::node_action::restore});
  }
  return load;
}

/// Nobody says how long their job is.
sim::workload<order> unlabelled_week() {
  sim::workload<order> load = week(1.5);
  for (sim::task<order>& job : load.jobs) job.request.min_runtime = 30min;
  return load;
}

/// One team has the cluster to itself for three days. From then on, two want all of it.
sim::workload<order> after_a_binge() {
  sim::workload<order> load{.until = 7 * 24h};
  for (int node = 0; node < 8; ++node) {
    load.jobs.push_back({.length = 72h, .request = {.account = "early", .gpus = 8}});
    for (const char* team : {"late", "early"})
      load.jobs.push_back(
          {.submit = 96h, .length = 1000h, .request = {.account = team, .gpus = 8}});
  }
  return load;
}

int hours_shut_out(const sim::workload<order>& load, const sim::schedule& done) {
  instant back = done.end;
  for (const sim::row& run : done.runs) {
    if (run.start >= 96h && load.jobs[run.owner].request.account == "early")
      back = std::min(back, run.start);
  }
  return static_cast<int>(to_hours(back - 96h));
}

int mean_minutes_to_end(const sim::workload<order>& load, const sim::schedule& done) {
  duration total{};
  for (const sim::task<order>& job : load.jobs) total += done.end - job.submit;
  for (const sim::row& run : done.runs) {
    if (run.outcome == sim::ending::completed) total -= done.end - run.end;
  }
  return static_cast<int>(total / std::ssize(load.jobs) / 1min);
}

/// The most GPUs that the jobs of one user held at once, or those of all.
template <bool ByUser>
int peak_gpus(const sim::workload<order>& load, const sim::schedule& done) {
  std::map<std::pair<std::string, instant>, int> changes;
  for (const sim::row& run : done.runs) {
    const job<order>& request = load.jobs[run.owner].request;
    changes[{ByUser ? request.user : "", run.start}] += request.gpus;
    changes[{ByUser ? request.user : "", run.end}] -= request.gpus;
  }
  int held = 0;
  int most = 0;
  for (const auto& change : changes) most = std::max(most, held += change.second);
  return most;
}

int late_jobs(const sim::workload<order>& load, const sim::schedule& done) {
  auto late = std::count_if(load.jobs.begin(), load.jobs.end(),
                            [&](const auto& job) { return job.request.data.deadline < done.end; });
  for (const sim::row& run : done.runs) {
    const instant deadline = load.jobs[run.owner].request.data.deadline;
    if (run.outcome == sim::ending::completed && run.end <= deadline && deadline < done.end) --late;
  }
  return static_cast<int>(late);
}

int lost_runs(const sim::workload<order>& /*load*/, const sim::schedule& done) {
  const auto lost = [](const sim::row& run) { return run.outcome == sim::ending::lost; };
  return static_cast<int>(std::count_if(done.runs.begin(), done.runs.end(), lost));
}

/// `count` is what the policy should lower.
bool try_one(const char* name, const auto& policy, const sim::workload<order>& load,
             const char* figure, auto count) {
  const auto with_policy = [&](const presets::options& given) {
    return bundle{policy, presets::fair_share(given)};
  };
  const cluster machines = cluster::uniform(8, 8, "H100");
  const int without =
      count(load, sim::simulate(make_scheduler<order>(machines, presets::fair_share()), load));
  const int with =
      count(load, sim::simulate(make_scheduler<order>(machines, with_policy({})), load));
  const auto set_deadline = [](job<order>& request, instant submit, double chance) {
    request.data.deadline = submit + 1min * static_cast<int>(chance * 600);
  };
  const status conforms =
      testing::check_conformance<order>(with_policy, {.seeds = 5, .decorate = set_deadline});
  std::cout << name << ": " << figure << ' ' << with << ", against " << without
            << " under fair-share alone; " << (conforms ? "it conforms" : conforms.message) << '\n';
  return conforms && with < without;
}

}  // namespace

int main() {
  bool all = try_one("per_user_limit", per_user_limit{16}, week(1), "most GPUs of one user",
                     peak_gpus<true>);
  all &= try_one("earliest_deadline", earliest_deadline{}, week(1.5), "late jobs", late_jobs);
  all &= try_one("power_cap", power_cap{14'000}, week(1), "most GPUs in use", peak_gpus<false>);
  all &= try_one("avoid_flaky", avoid_flaky{}, week(0.5), "runs lost to failures", lost_runs);
  all &= try_one("decayed_use", decayed_use{12h}, after_a_binge(), "hours shut out after a binge",
                 hours_shut_out);
  all &= try_one("least_attained", least_attained{}, unlabelled_week(),
                 "mean minutes from submission to end", mean_minutes_to_end);
  return all ? 0 : 1;
}
