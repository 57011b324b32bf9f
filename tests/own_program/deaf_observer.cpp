#include <allot/presets/baselines.hpp>
#include <allot/runtime/run.hpp>

/// It has a hook for `released`, but lists only `started`.
struct deaf_observer {
  using roles = allot::roles<allot::role::observer<allot::event::started>>;
  using state = int;

  static void observe(const allot::event::started& /*what*/, state& runs, const auto& /*view*/) {
    ++runs;
  }
  static void observe(const allot::event::released& /*what*/, state& runs, const auto& /*view*/) {
    --runs;
  }
};

int main(int count, char** arguments) {
  return allot::runtime::run(count, arguments, "deaf", [](const auto& options) {
    return allot::bundle{deaf_observer{}, allot::presets::fifo(options)};
  });
}
