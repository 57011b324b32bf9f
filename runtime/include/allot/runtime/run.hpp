#pragma once

#include <allot/runtime/detail/program.hpp>
#include <allot/runtime/detail/scheduler_of.hpp>

namespace allot::runtime {

/// All of `main` for a program with every command of `allot`, and one more `policy`, called `name`,
/// as its default. Returns the exit code.
///
/// `recipe` takes the `presets::options` of the scenario or the config, and returns a policy or a
/// bundle. Its jobs' data is `fields`. A command that uses it prints its `warnings()` on stderr.
template <class Recipe>
[[nodiscard]] int run(int count, char** arguments, std::string_view name, Recipe recipe) {
  set_own_scheduler(name, [name, recipe](const config& setup, const host_rules& rule) {
    std::unique_ptr<any_scheduler> opened = open_preset<saving::no_snapshots>(recipe, setup, rule);
    tell_warnings_once(name, opened->warnings());
    return opened;
  });
  return run_program(count, arguments);
}

}  // namespace allot::runtime
