// allot's side of kube.py. It reads from stdin:
//
//     ROUNDS PAUSE_MS NODES GPUS CPUS MEMORY_GIB    the last three for each node
//     ACCOUNT GPUS CPUS MEMORY_GIB                  a line for each job
//
// Each round gives all the jobs to an empty cluster, with a pause before each. It prints how many
// started, the GPUs that they hold, and the seconds that `submit` and `decide` took.
#include <allot/presets/fair_share.hpp>
#include <iostream>
#include <thread>

namespace {

using namespace allot;
using namespace std::chrono_literals;

void require(const status& answer) {
  if (!answer) throw std::runtime_error{answer.message};
}

void play_round(auto& scheduler, std::vector<job<>>& jobs, duration pause, instant& now) {
  std::vector<run_id> started;
  started.reserve(jobs.size());
  std::chrono::duration<double> took{};
  for (job<>& next : jobs) {
    next.id += jobs.size();
    // With a second between jobs, the scheduler's ticks are timed too.
    now += 1s;
    std::this_thread::sleep_for(pause);
    const auto began = std::chrono::steady_clock::now();
    require(scheduler.submit(now, next));
    for (const decision& made : scheduler.decide(now)) {
      if (made.what == action::start) started.push_back(made.run);
    }
    took += std::chrono::steady_clock::now() - began;
  }
  std::cout << started.size() << ' ' << scheduler.view().held_gpus() << ' ' << took.count() << '\n';
  for (const run_id run : started) require(scheduler.released(now, run, outcome::completed));
}

}  // namespace

int main() try {
  int rounds = 0;
  int pause_ms = 0;
  std::size_t nodes = 0;
  node each{.model = "H100", .cpus = 0, .memory_gib = 0};
  if (!(std::cin >> rounds >> pause_ms >> nodes >> each.gpus >> *each.cpus >> *each.memory_gib)) {
    throw std::runtime_error{
        "the input must begin with ROUNDS PAUSE_MS NODES GPUS CPUS MEMORY_GIB"};
  }
  std::vector<job<>> jobs;
  for (job<> next; std::cin >> next.account >> next.gpus >> next.cpus >> next.memory_gib;) {
    next.id = jobs.size();
    next.user = next.account;
    jobs.push_back(next);
  }
  auto scheduler = make_scheduler(cluster{std::vector<node>(nodes, each)}, presets::fair_share());
  instant now{};
  for (int round = 0; round < rounds; ++round) play_round(scheduler, jobs, duration{pause_ms}, now);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
