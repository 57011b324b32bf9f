#pragma once

#include "daemon/serve_config.hpp"
#include "os/identity.hpp"

/// Who may do what.
namespace allot::runtime {

[[nodiscard]] bool is_admin(const identity& who, const serve_options& options);

/// Throws unless `who` may spend `account`, as a job names it. The nearest budget at or above it
/// that gives a list decides. `budgets` are the names of all of them.
void check_may_spend(const identity& who, const std::string& account,
                     const std::vector<std::string>& budgets, const serve_options& options);

/// What a job of `who` spends if it names no account. Their login, unless a budget is clearly
/// meant.
[[nodiscard]] std::string default_account(const identity& who, const serve_config& config);

/// Throws `input_error` if the config's `default_account` is one that no job could name.
void check_default_account(const serve_config& config, const std::string& file, std::size_t line);

/// The scheduler's refusal of a job of `who` under `account`. The scheduler does not know who may
/// spend what, so this puts its own advice in place of any suggestion.
[[nodiscard]] std::string with_own_advice(const std::string& refusal, const identity& who,
                                          const std::string& account, const serve_config& config);

/// That refusal with no suggestion at all, for anybody's eyes.
[[nodiscard]] std::string without_advice(const std::string& refusal);

}  // namespace allot::runtime
