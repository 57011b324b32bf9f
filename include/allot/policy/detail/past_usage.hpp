#pragma once

#include <allot/core/past.hpp>
#include <allot/engine/facts.hpp>
#include <allot/parts/usage_ledger.hpp>

namespace allot::detail {

/// Each account's own use, step by step: less its children's, and less that of runs that go on.
[[nodiscard]] inline std::vector<past_use> past_usage(const facts& view,
                                                      const usage_ledger& books) {
  std::vector<std::vector<const run_record*>> running(view.accounts().size());
  view.each_run([&](const run_record& run) {
    if (run.is_funded()) running[index_of(run.account)].push_back(&run);
  });
  std::vector<past_use> all;
  for (std::size_t at = 1; at < view.accounts().size(); ++at) {
    const auto account = static_cast<account_id>(at);
    std::vector<gpu_time> below;
    for (const account_id child : view.accounts().children(account)) {
      std::size_t step = 0;
      books.each_step(child, view.now(), [&](instant /*from*/, instant /*until*/, gpu_time amount) {
        if (step == below.size()) below.push_back(0);
        below[step++] += amount;
      });
    }
    std::size_t step = 0;
    books.each_step(account, view.now(), [&](instant from, instant until, gpu_time amount) {
      if (!below.empty()) amount -= below[step++];
      for (const run_record* run : running[at]) {
        amount -= run->rate * std::max(until - std::max(from, run->funded_at), duration{}).count();
      }
      const double gpus =
          static_cast<double>(amount) / static_cast<double>((until - from).count() * cost_scale);
      if (amount > 0) all.push_back({view.accounts().name(account), from, until, gpus});
    });
  }
  return all;
}

}  // namespace allot::detail
