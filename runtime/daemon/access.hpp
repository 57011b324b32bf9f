#pragma once

#include "formats/serve_options.hpp"
#include "os/identity.hpp"

/// Who may do what.
namespace allot::runtime {

[[nodiscard]] bool is_admin(const identity& who, const serve_options& options);

/// Throws unless `who` may spend `account`, as a job names it. The nearest budget at or above it
/// that gives a list decides. `budgets` are the names of all of them.
void check_may_spend(const identity& who, const std::string& account,
                     const std::vector<std::string>& budgets, const serve_options& options);

}  // namespace allot::runtime
