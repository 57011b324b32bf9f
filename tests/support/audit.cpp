#include "support/audit.hpp"

#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <map>
#include <set>

namespace allot::test {
namespace {

using sim::ending;
using sim::row;

struct broken_rule {
  std::string text;
};

bool unbroken(const std::vector<int>& numbers) {
  return numbers.back() - numbers.front() + 1 == std::ssize(numbers);
}

class auditor {
 public:
  auditor(const std::string& policy, const runtime::config& setup, const runtime::workload& load,
          const sim::schedule& done)
      : policy_{policy}, setup_{setup}, load_{load}, done_{done} {}

  void check() const {
    check_exclusive();
    check_resources(&node::cpus, &job<runtime::fields>::cpus);
    check_resources(&node::memory_gib, &job<runtime::fields>::memory_gib);
    std::map<std::size_t, std::vector<row>> by_job;
    for (const row& run : done_.runs) by_job[run.owner].push_back(run);
    for (const auto& [job, runs] : by_job) check_job(load_.jobs[job], runs);
    for (std::size_t which = 0; which < load_.services.size(); ++which) check_service(which);
  }

 private:
  static void require(bool holds, const std::string& who, const row& run, const char* rule) {
    if (!holds) throw broken_rule{who + " at " + to_string(run.start) + ": " + rule};
  }

  void check_exclusive() const {
    std::map<int, std::set<std::pair<instant, instant>>> held;
    for (const auto* rows : {&done_.runs, &done_.service_rows}) {
      for (const row& run : *rows) {
        require(run.start <= run.end && run.end <= done_.end, "a row", run, "has a bad end");
        for (const int gpu : gpu_numbers(setup_.machines, done_.gpus(run))) {
          const bool fresh = run.start == run.end || held[gpu].emplace(run.start, run.end).second;
          require(fresh, "a row", run, "shares a GPU");
        }
      }
    }
    for (const auto& [gpu, stretches] : held) {
      instant free_from{};
      for (const auto& [start, end] : stretches) {
        require(start >= std::exchange(free_from, end), "a row", {.start = start}, "shares a GPU");
      }
    }
  }

  void check_resources(std::optional<double> node::*limit,
                       double job<runtime::fields>::*asked) const {
    std::map<std::pair<node_id, instant>, double> changes;
    for (const row& run : done_.runs) {
      const job<runtime::fields>& request = load_.jobs[run.owner].request;
      for (const slice& part : done_.gpus(run)) {
        const double load = request.*asked * std::popcount(part.gpus) / request.gpus;
        changes[{part.node, run.start}] += load;
        changes[{part.node, run.end}] -= load;
      }
    }
    double used = 0;
    for (const auto& [where, change] : changes) {
      require((used += change) <= (setup_.machines[where.first].*limit).value_or(HUGE_VAL) + 1e-6,
              "a node", {.start = where.second}, "is over its CPUs or memory");
    }
  }

  void check_job(const runtime::task& job, const std::vector<row>& runs) const {
    duration worked{};
    instant free_since = job.submit;
    for (const row& run : runs) {
      require(run.start >= std::exchange(free_since, run.end), job.name, run, "starts too early");
      require(is_legal(setup_.machines, job.request, done_.gpus(run),
                       setup_.options.placement.adjacent_nodes),
              job.name, run, "has an illegal block");
      const bool goes_on = job.request.resumable && run.outcome != ending::completed;
      require(goes_on || &run == &runs.back(), job.name, run, "runs again after its end");
      check_contract(job, run);
      check_outages(job, run);
      const instant begins = run.start + (&run == &runs.front() ? duration{} : load_.restart);
      if (run.outcome != ending::lost)
        worked += std::max(std::min(run.notice, run.end) - begins, duration{});
    }
    const bool right =
        runs.back().outcome == ending::completed ? worked == job.length : worked <= job.length;
    require(right, job.name, runs.back(), "did the wrong amount of work");
  }

  void check_contract(const runtime::task& job, const row& run) const {
    const duration minimum = done_.jobs[run.owner].min_runtime;
    const bool contract = policy_ == "fair-share";
    const bool may_borrow =
        contract && setup_.options.time_slice.lend_idle && job.request.resumable;
    if (minimum == duration::zero()) {
      require(run.funded == never, job.name, run, "is charged, though unfunded");
    } else {
      require(may_borrow || run.funded == run.start, job.name, run, "began unprotected");
    }
    require(run.outcome != ending::preempted || run.end == run.notice + load_.checkpoint, job.name,
            run, "was preempted without its notice");
    if (run.notice == never) return;
    const bool displaces = policy_ == "priority" || policy_ == "fair-horizon";
    require(contract || (displaces && run.funded == never), job.name, run, "was interrupted");
    require(run.funded == never || run.notice >= run.funded + minimum, job.name, run,
            "lost its minimum runtime");
  }

  void check_outages(const runtime::task& job, const row& run) const {
    for (const sim::node_event& event : load_.events) {
      if (event.action == sim::node_action::restore || done_.gpus(run).on(event.node) == 0)
        continue;
      instant restored = never;
      for (const sim::node_event& other : load_.events) {
        const bool restores = other.action == sim::node_action::restore && other.node == event.node;
        if (restores && other.at >= event.at) restored = std::min(restored, other.at);
      }
      require(run.start < event.at || run.start >= restored, job.name, run,
              "starts on a node that is out");
      if (run.start >= event.at || run.end <= event.at) continue;
      require(event.action != sim::node_action::fail, job.name, run, "survives a failure");
      const instant safe =
          run.funded == never ? instant{} : run.funded + done_.jobs[run.owner].min_runtime;
      const instant due = std::max(event.at, safe);
      require(policy_ != "fair-share" || due >= restored || std::min(run.notice, run.end) <= due,
              job.name, run, "has no notice on a drained node");
    }
  }

  [[nodiscard]] std::vector<int> serving_at(std::size_t which, instant time) const {
    for (const row& next : done_.service_rows) {
      const bool covers = next.owner == which && next.start <= time && time < next.end;
      if (covers && next.outcome == ending::serving)
        return gpu_numbers(setup_.machines, done_.gpus(next));
    }
    return {};
  }

  void check_service(std::size_t which) const {
    const service& options = setup_.options.realtime.services[which];
    // GPUs lost in a failure are not the scheduler's choice.
    const bool has_failures =
        std::any_of(load_.events.begin(), load_.events.end(),
                    [](const auto& event) { return event.action == sim::node_action::fail; });
    const duration step = setup_.options.realtime.step;
    for (const row& next : done_.service_rows) {
      if (next.owner != which || next.outcome != ending::serving) continue;
      const int size = done_.gpus(next).count();
      require(size % options.gpus_per_replica == 0 && size <= options.max_gpus.value_or(size),
              options.name, next, "has a wrong number of GPUs");
      if (!options.max_swaps || has_failures) continue;
      for (const instant time : {next.start, next.start + step}) {
        const std::vector<int> before = serving_at(which, time - step);
        const std::vector<int> after = serving_at(which, time);
        std::vector<int> kept;
        std::set_intersection(before.begin(), before.end(), after.begin(), after.end(),
                              std::back_inserter(kept));
        require(std::min(std::ssize(before), std::ssize(after)) - std::ssize(kept) <=
                    *options.max_swaps,
                options.name, next, "swaps too many GPUs");
      }
    }
  }

  const std::string& policy_;
  const runtime::config& setup_;
  const runtime::workload& load_;
  const sim::schedule& done_;
};

}  // namespace

bool is_legal(const cluster& machines, const job<runtime::fields>& request, const block& gpus,
              bool adjacent_nodes) {
  if (gpus.count() != request.gpus) return false;
  std::set<std::pair<std::string, std::string>> domains;
  int partial = 0;
  int largest = 0;
  for (const slice& part : gpus) {
    const node& machine = machines[part.node];
    domains.emplace(machine.model, machine.group.substr(0, machine.group.find('/')));
    const int count = std::popcount(part.gpus);
    if (!unbroken(gpu_numbers(machines, {part}))) return false;
    if (request.nodes > 0 && count != request.gpus / request.nodes) return false;
    partial += count < machine.gpus ? 1 : 0;
    largest = std::max(largest, machine.gpus);
  }
  const std::string listed = "|" + request.model + "|";
  const bool wanted =
      request.model.empty() || listed.find("|" + domains.begin()->first + "|") != std::string::npos;
  if (domains.size() != 1 || !wanted) return false;
  if (request.nodes > 0 || gpus.end() - gpus.begin() == 1) return true;
  return request.gpus > largest && partial <= 1 &&
         (!adjacent_nodes || unbroken(gpu_numbers(machines, gpus)));
}

std::string audit(const std::string& policy, const runtime::config& setup,
                  const runtime::workload& load, const sim::schedule& done) {
  try {
    auditor{policy, setup, load, done}.check();
  } catch (const broken_rule& broken) {
    return broken.text;
  }
  return "";
}

}  // namespace allot::test
