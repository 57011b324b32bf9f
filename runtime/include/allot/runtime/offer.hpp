#pragma once

#include <allot/runtime/detail/scheduler_of.hpp>

namespace allot::runtime {

/// Puts a composition behind allot.h, as the default `policy` of a library that CMake's
/// `allot_add_c_library` makes. Define one at namespace scope.
struct offer {
  /// `recipe` takes the `presets::options` of the config, and returns a policy or a bundle. Its
  /// jobs' data is `fields`, where `id` is the job's own.
  template <class Recipe>
  offer(std::string_view name, Recipe recipe) {
    set_own_scheduler(name, [recipe](const config& setup, const host_rules& rule) {
      return open_preset(recipe, setup, rule);
    });
  }
};

}  // namespace allot::runtime
