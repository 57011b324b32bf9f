// Replays a week through fair-share with and without each policy of this folder, and puts each
// through the conformance check. It fails unless all four conform and do what they are for.

#include <allot/presets/fair_share.hpp>
#include <allot/sim/simulator.hpp>
#include <allot/sim/synthetic.hpp>
#include <allot/testing/conformance.hpp>
#include <iostream>
#include <map>

#include "avoid_flaky.hpp"
#include "earliest_deadline.hpp"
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
bool try_one(const char* name, const auto& policy, double demand, const char* figure, auto count) {
  const auto with_policy = [&](const presets::options& given) {
    return bundle{policy, presets::fair_share(given)};
  };
  const cluster machines = cluster::uniform(8, 8, "H100");
  const sim::workload<order> load = week(demand);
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
  bool all =
      try_one("per_user_limit", per_user_limit{16}, 1, "most GPUs of one user", peak_gpus<true>);
  all &= try_one("earliest_deadline", earliest_deadline{}, 1.5, "late jobs", late_jobs);
  all &= try_one("power_cap", power_cap{14'000}, 1, "most GPUs in use", peak_gpus<false>);
  all &= try_one("avoid_flaky", avoid_flaky{}, 0.5, "runs lost to failures", lost_runs);
  return all ? 0 : 1;
}
