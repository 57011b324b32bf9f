#include "replay/replay.hpp"

#include "replay/parallel.hpp"

namespace allot::runtime {

std::vector<result> run_policies(const std::vector<std::string>& policies, const config& setup,
                                 const workload& load) {
  std::vector<result> results(policies.size());
  in_parallel(policies.size(), [&](std::size_t at) {
    std::atomic<double> unwatched;
    results[at] = {policies[at], replay(policies[at], setup, load, unwatched)};
    results[at].figures = figures_of(results[at].schedule, setup, load);
  });
  return results;
}

}  // namespace allot::runtime
