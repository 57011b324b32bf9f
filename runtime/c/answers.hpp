#pragma once

#include "c/named_scheduler.hpp"

/// The C interface's rare answers, as JSON text.
namespace allot::runtime::c {

/// Throws a `rejection` if there is no such job.
[[nodiscard]] std::string explanation_json(const named_scheduler& from, std::string_view job,
                                           instant look_until);
[[nodiscard]] std::string waiting_json(const named_scheduler& from, instant look_until);
[[nodiscard]] std::string running_json(const named_scheduler& from);
[[nodiscard]] std::string accounts_json(const named_scheduler& from);
[[nodiscard]] std::string nodes_json(const named_scheduler& from);
[[nodiscard]] std::string warnings_json(const named_scheduler& from);
[[nodiscard]] std::string migration_json(const migration& changed);
[[nodiscard]] std::string replay_json(const scenario& given);

}  // namespace allot::runtime::c
