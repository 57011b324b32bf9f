// Each case is a mistake that must stop the build with a plain message.

#include <allot/engine/scheduler.hpp>

struct policy {
#if defined(MISSPELT_HOOK)
  using roles = allot::roles<allot::role::ordering>;
  static allot::sort_key kye(const auto& /*view*/, const allot::job_record& /*job*/) { return {}; }
#elif defined(UNSTATED_ROLE)
  using roles = allot::roles<>;
  static void upkeep(auto& /*cycle*/) {}
#endif
};

int main() { static_cast<void>(allot::make_scheduler(allot::cluster::uniform(1, 1), policy{})); }
