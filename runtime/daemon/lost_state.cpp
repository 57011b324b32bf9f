#include "daemon/lost_state.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "os/console.hpp"

namespace allot::runtime {
namespace {

std::string consent_file(const state_folder& folder) { return folder.path() + "/accept-loss"; }

bool has_contents(const std::string& path) {
  return std::filesystem::exists(path) && !std::filesystem::is_empty(path);
}

}  // namespace

std::string last_ids_file(const state_folder& folder) { return folder.path() + "/last-ids"; }

/// It looks before SQLite does, which would delete the journal of an empty database.
std::string database_to_open(const state_folder& folder) {
  std::string file = folder.database_file();
  if (has_contents(file)) return file;
  for (const std::string& trace :
       {folder.path() + "/logs", folder.path() + "/runs", last_ids_file(folder), file + "-wal"}) {
    if (!has_contents(trace)) continue;
    require_consent(folder,
                    fmt::format("{} is {}, but {} shows that it has been used", file,
                                std::filesystem::exists(file) ? "empty" : "missing", trace));
    // SQLite would delete it, and it may be all that is left.
    static_cast<void>(std::rename((file + "-wal").c_str(), (file + "-wal.lost").c_str()));
    break;
  }
  return file;
}

void require_consent(const state_folder& folder, const std::string& loss) {
  if (std::filesystem::exists(consent_file(folder))) return tell(loss + "; going on, as agreed");
  throw std::runtime_error{fmt::format(
      "{}. Put a backup in the database's place; or, to go on without what is lost, run "
      "`touch {}` and start again",
      loss, consent_file(folder))};
}

void forget_consent(const state_folder& folder) { ::unlink(consent_file(folder).c_str()); }

}  // namespace allot::runtime
