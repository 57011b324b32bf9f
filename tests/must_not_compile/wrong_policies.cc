// Each case is a mistake that must stop the build with a plain message.

#include <allot/engine/scheduler.hpp>

struct other {
#if defined(TWO_PLANNERS)
  using roles = allot::roles<allot::role::planner>;
  static void plan(auto& /*cycle*/) {}
#else
  using roles = allot::roles<>;
  explicit other(int /*option*/) {}
#endif
};

struct policy {
#if defined(MISSPELT_HOOK)
  using roles = allot::roles<allot::role::ordering>;
  static allot::sort_key kye(const auto& /*view*/, const allot::job_record& /*job*/) { return {}; }
#elif defined(WRONG_SIGNATURE)
  using roles = allot::roles<allot::role::gate>;
  static bool refuse(const auto& /*view*/, const allot::job_record& /*job*/) { return false; }
#elif defined(UNSTATED_ROLE)
  using roles = allot::roles<>;
  static void upkeep(auto& /*cycle*/) {}
#elif defined(UNSTATED_GUARANTEE)
  using roles = allot::roles<>;
  static bool honours_claim(const auto& /*view*/, const allot::job_record& /*job*/) { return true; }
#elif defined(REFINER_OF_NOTHING)
  using roles = allot::roles<allot::role::refiner>;
#elif defined(MISSPELT_BOUND)
  using roles = allot::roles<allot::role::filter, allot::role::bounds>;
  static bool allows(const auto& /*view*/, const auto& /*job*/, auto /*node*/) { return true; }
  static bool narows(const auto& /*view*/, const auto& /*job*/) { return false; }
#elif defined(MISSING_DEPENDENCY)
  using roles = allot::roles<>;
  using needs = allot::needs<other>;
#elif defined(UNSTATED_DEPENDENCY)
  using roles = allot::roles<allot::role::setup>;
  static void set_up(auto& cycle) { static_cast<void>(allot::policy_of<other>(cycle)); }
#elif defined(TWO_PLANNERS)
  using roles = allot::roles<allot::role::planner>;
  using needs = allot::needs<other>;
  static void plan(auto& /*cycle*/) {}
#elif defined(UNSAVED_STATE)
  using roles = allot::roles<>;
  using state = int;
#endif
};

int main() {
  const auto scheduler = allot::make_scheduler(allot::cluster::uniform(1, 1), policy{});
#if defined(UNSAVED_STATE)
  static_cast<void>(scheduler.snapshot());
#endif
}
