#pragma once

#include <allot/policy/caps.hpp>
#include <allot/policy/shares.hpp>
#include <initializer_list>

namespace allot {

/// GPU-time budgets: a tree of accounts with shares and hard caps.
///
///     budgets{{"language", 60_percent}, {"vision/*", 1}, {"guests", 5_percent, 500}}
struct budgets {
  budgets() = default;
  budgets(std::initializer_list<budget> given) : lines{given} {}
  explicit budgets(std::vector<budget> given) : lines{std::move(given)} {}

  std::vector<budget> lines;

  [[nodiscard]] auto parts() const { return bundle{shares{lines}, caps{}}; }
};

}  // namespace allot
