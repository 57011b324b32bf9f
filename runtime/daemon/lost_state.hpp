#pragma once

#include "protocol/state_folder.hpp"

/// A daemon that has lost some of its records starts only when its administrator says so.
namespace allot::runtime {

/// The file in which a daemon notes, outside its database, the last ids that it has given out.
[[nodiscard]] std::string last_ids_file(const state_folder& folder);

/// The path of the database. Throws if that is missing or empty, though the folder has been used.
[[nodiscard]] std::string database_to_open(const state_folder& folder);

/// Throws, with how to go on, unless the administrator has agreed to go on after `loss`.
void require_consent(const state_folder& folder, const std::string& loss);

/// That consent is for one start.
void forget_consent(const state_folder& folder);

}  // namespace allot::runtime
