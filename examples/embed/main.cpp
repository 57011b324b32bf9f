// A day of a cluster manager that embeds allot: work already running, repeated events, a restart,
// and a node that replaces another.

#include "manager.hpp"

int main() {
  using namespace std::chrono_literals;
  agents fleet;
  std::string saved;
  {
    manager first{fleet};
    first.found_running(9h, {1, "pretrain", "language", 16, 4h}, {{0, 0xff}, {1, 0xff}}, 6h);
    const workflow detector{2, "detector", "vision", 8, 2h};
    first.submit(9h, detector);
    first.submit(9h, detector);
    first.run_until(9h + 30min);
    std::cout << "Why does detector wait? " << first.why(detector.number) << '\n';
    saved = first.save();
  }

  manager second{fleet};
  second.resume(9h + 30min, saved.substr(0, saved.size() / 2));
  second.resume(9h + 30min, saved);
  second.run_until(10h + 2min);
  second.exited(10h + 2min, "pretrain");
  second.exited(10h + 2min, "pretrain");
  second.run_until(11h);

  second.node_joined(11h, "gpu-c");
  second.retire(11h, 0);
  second.remove(11h, 0);
  second.run_until(12h + 4min);
  second.exited(12h + 4min, "detector");
  second.remove(12h + 4min, 0);
  second.run_until(13h);
}
