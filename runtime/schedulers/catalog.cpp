#include "schedulers/catalog.hpp"

#include <fmt/format.h>

#include <array>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace allot::runtime {
namespace {

struct ready_made {
  std::string_view name;
  std::unique_ptr<any_scheduler> (*open)(const config&, const node_rule&);
};

constexpr std::array<ready_made, 5> catalog{{{"fair-share", open_fair_share},
                                             {"horizon", open_horizon},
                                             {"fifo", open_fifo},
                                             {"backfill", open_backfill},
                                             {"priority", open_priority}}};

}  // namespace

std::vector<std::string_view> policy_names() {
  std::vector<std::string_view> names;
  names.reserve(catalog.size());
  for (const ready_made& next : catalog) names.push_back(next.name);
  return names;
}

bool has_own_scheduler() { return false; }

std::unique_ptr<any_scheduler> open_scheduler(std::string_view policy, const config& setup,
                                              const node_rule& rule) {
  for (const ready_made& next : catalog) {
    if (next.name == policy) return next.open(setup, rule);
  }
  throw input_error{fmt::format("there is no policy {}, only {}{}", in_quotes(policy),
                                fmt::join(policy_names(), ", "),
                                detail::did_you_mean(policy, policy_names()))};
}

}  // namespace allot::runtime
