#include <allot/presets/fair_share.hpp>
#include <allot/runtime/run.hpp>

struct by_deadline {
  using roles = allot::roles<allot::role::ordering>;

  static allot::sort_key key(const auto& view, const allot::job_record& job) {
    return {view.data(job).number("deadline").value_or(HUGE_VAL)};
  }
};

int main(int count, char** arguments) {
  return allot::runtime::run(count, arguments, "deadlines", [](const auto& options) {
    return allot::bundle{by_deadline{}, allot::presets::fair_share(options)};
  });
}
