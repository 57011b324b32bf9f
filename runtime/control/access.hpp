#pragma once

#include "control/identity.hpp"
#include "formats/serve_options.hpp"

/// Who may do what.
namespace allot::runtime {

[[nodiscard]] bool is_admin(const identity& who, const serve_options& options);

/// Throws unless `who` may spend `account`, as a job names it. The nearest budget at or above it
/// that gives a list decides. `budgets` are the names of all of them.
void check_may_spend(const identity& who, const std::string& account,
                     const std::vector<std::string>& budgets, const serve_options& options);

/// The user that a service's commands run as. Throws `input_error` if this daemon cannot be it.
[[nodiscard]] identity user_of(const service_program& program);

/// The daemon's environment, with that user's names and the service's `env`.
[[nodiscard]] std::vector<std::string> environment_of(const service_program& program,
                                                      const identity& user);

}  // namespace allot::runtime
