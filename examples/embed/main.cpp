// A day of a cluster manager that embeds allot: work already running, repeated events, a crash
// between a decision and its launch, a wait for CPUs, and a node that replaces another.

#include "manager.hpp"

int main() {
  using namespace std::chrono_literals;
  agents fleet;
  saved_state disk;
  {
    manager first{fleet, disk};
    first.found_running(9h, {"pretrain", "language", 16, 192, 4h}, {{0, 0xff}, {1, 0xff}}, 6h);
    const workflow detector{"detector", "vision", 4, 90, 2h};
    first.submit(9h, detector);
    first.submit(9h, detector);
    first.amend(9h, {"detector", "vison", 4, 90, 2h});
    first.run_until(9h + 30min);
    std::cout << "Why does detector wait? " << first.why("detector") << '\n';
    first.run_until(10h + 2min);
    first.exited(10h + 2min, fleet.tasks.at("pretrain"));
    first.decide_and_save(10h + 2min);
    std::cout << "The manager crashes before it has sent its orders.\n";
  }

  manager second{fleet, disk};
  second.recover(10h + 3min);
  second.exited(10h + 3min, fleet.tasks.at("pretrain"));
  second.submit(10h + 3min, {"labels", "vision", 1, 90, 10min});
  second.submit(10h + 3min, {"tracker", "vision", 1, 24, 10min});
  second.run_until(10h + 5min);
  std::cout << "Why does tracker wait? " << second.why("tracker") << '\n';
  second.exited(10h + 10min, fleet.tasks.at("labels"));
  second.run_until(10h + 20min);
  second.exited(10h + 20min, fleet.tasks.at("tracker"));
  second.run_until(11h);

  second.node_joined(11h, "gpu-c");
  second.retire(11h, 0);
  second.remove(11h, 0);
  second.run_until(12h + 4min);
  second.exited(12h + 4min, fleet.tasks.at("detector"));
  second.remove(12h + 4min, 0);
  second.run_until(13h);
}
