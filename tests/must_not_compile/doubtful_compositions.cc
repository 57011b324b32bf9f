// This compiles, under -Werror too, but each macro makes a mistake that must get a warning.

#include <allot/engine/scheduler.hpp>
#include <allot/policy/budgets.hpp>
#include <allot/policy/fair_share.hpp>

struct counter {
  using roles = allot::roles<allot::role::observer<allot::event::started>>;

  static void observe(const allot::event::started& /*what*/, allot::no_state& /*own*/,
                      const auto& /*view*/) {}
#ifdef UNLISTED_EVENT
  static void observe(const allot::event::released& /*what*/, allot::no_state& /*own*/,
                      const auto& /*view*/) {}
#endif
};

/// It takes any event, and would not compile for most.
struct generic {
  using roles = allot::roles<allot::role::observer<allot::event::started>>;

  static auto observe(const auto& what, allot::no_state& /*own*/, const auto& /*view*/) {
    return what.run.width;
  }
};

int main() {
#ifdef UNRANKED_BUDGETS
  const allot::bundle<> ranks;
#else
  const allot::fair_share ranks;
#endif
  const auto scheduler =
      allot::make_scheduler(allot::cluster::uniform(1, 1), allot::budgets{{"a", 9}, {"b", 1}},
                            ranks, counter{}, generic{});
  return static_cast<int>(scheduler.warnings().size());
}
