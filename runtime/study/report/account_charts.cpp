#include "study/report/account_charts.hpp"

#include <algorithm>
#include <allot/sim/detail/percentile.hpp>

#include "study/report/term_history.hpp"

namespace allot::runtime {

void account_charts::climb(std::string_view account, auto visit) {
  if (!tree_.find(account) && !account_tree::check(account)) return;
  tree_.climb(tree_.add(account), [&](account_id id) {
    if (id != account_id::root) visit(accounts_.ensure(id));
  });
}

account_charts::account_charts(const workload& load, const sim::schedule& done) : end_{done.end} {
  const term_history terms{load, done};
  for (const sim::row& run : done.runs) {
    const shown_terms had = terms.of(run);
    const instant funded = std::clamp(run.funded, run.start, run.end);
    climb(had.account, [&](gathered& own) {
      own.unfunded.add(run.start, funded, had.gpus);
      own.funded.add(funded, run.end, had.gpus);
    });
  }
  for (const sim::row& held : done.service_rows) {
    climb(load.services[held.owner].account,
          [&](gathered& own) { own.services.add(held.start, held.end, done.gpus(held).count()); });
  }
}

void account_charts::add_claim(std::string_view account, instant from, instant until, int gpus) {
  climb(account, [&](gathered& own) { own.claimed.add(from, until, gpus); });
}

void account_charts::add_wait(std::string_view account, double seconds) {
  climb(account, [&](gathered& own) { own.waits.push_back(seconds); });
}

void account_charts::set_share(std::string_view account, double share) {
  accounts_.ensure(tree_.add(account)).share = share;
}

std::vector<account_chart> account_charts::finish(int gpus, std::size_t boxes) {
  // From 40 to 150 accounts, each keeps its room and the page grows. More than that must share.
  const std::size_t count = std::max<std::size_t>(tree_.size() - 1, 1);
  const std::size_t room = boxes * std::clamp<std::size_t>(count, 40, 150) / (250 * count);
  std::vector<account_chart> made;
  for (std::size_t at = 1; at < tree_.size(); ++at) {
    const auto id = static_cast<account_id>(at);
    gathered& own = accounts_.ensure(id);
    const double allowance = own.share * gpus;
    made.push_back({.account = tree_.name(id),
                    .share = own.share,
                    .owed_gpu_hours = own.claimed.integral_up_to(allowance),
                    .wait_p90_s = sim::detail::percentile(own.waits, 0.9),
                    .owed = curve_of(own.claimed, end_, room, allowance),
                    .funded = curve_of(own.funded, end_, room),
                    .unfunded = curve_of(own.unfunded, end_, room),
                    .services = curve_of(own.services, end_, room)});
  }
  return made;
}

}  // namespace allot::runtime
