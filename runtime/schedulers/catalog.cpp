#include "schedulers/catalog.hpp"

#include <fmt/format.h>

#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct listing {
  std::string name;
  scheduler_opener open;
  bool is_own = false;
};

/// The default comes first.
std::vector<listing>& catalog() {
  static std::vector<listing> all{{"fair-share", open_fair_share},
                                  {"horizon", open_horizon},
                                  {"fair-horizon", open_fair_horizon},
                                  {"fair-tree", open_fair_tree},
                                  {"fifo", open_fifo},
                                  {"backfill", open_backfill},
                                  {"priority", open_priority}};
  return all;
}

}  // namespace

void set_own_scheduler(std::string_view name, scheduler_opener open) {
  std::erase_if(catalog(), [name](const listing& next) { return next.name == name; });
  catalog().insert(catalog().begin(), {std::string{name}, std::move(open), true});
}

bool has_own_scheduler() { return catalog().front().is_own; }

std::string_view default_policy() { return catalog().front().name; }

std::vector<std::string_view> policy_names() {
  std::vector<std::string_view> names;
  for (const listing& next : catalog()) names.emplace_back(next.name);
  return names;
}

std::unique_ptr<any_scheduler> open_scheduler(std::string_view policy, const config& setup,
                                              const host_rules& rule) {
  for (const listing& next : catalog()) {
    if (next.name == policy) return next.open(setup, rule);
  }
  throw input_error{fmt::format("there is no policy {}, only {}{}", in_quotes(policy),
                                fmt::join(policy_names(), ", "),
                                detail::did_you_mean(policy, policy_names()))};
}

}  // namespace allot::runtime
