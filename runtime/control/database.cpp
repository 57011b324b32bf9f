#include "control/database.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include "control/descriptor.hpp"

namespace allot::runtime {
namespace {

struct parameter_binder {
  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, place); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, place, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, place, value); }
  int operator()(std::string_view value) const {
    const char* bytes = value.empty() ? "" : value.data();
    return value.find('\0') == std::string_view::npos
               ? sqlite3_bind_text64(statement, place, bytes, value.size(), nullptr, SQLITE_UTF8)
               : sqlite3_bind_blob64(statement, place, bytes, value.size(), nullptr);
  }

  sqlite3_stmt* statement;
  int place;
};

}  // namespace

bool sql_row::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t sql_row::number(int column) const { return sqlite3_column_int64(statement_, column); }
double sql_row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string sql_row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

std::optional<duration> sql_row::time(int column) const {
  return is_null(column) ? std::nullopt : std::optional{duration{number(column)}};
}

database::database(std::string file) : file_{std::move(file)}, handle_{nullptr, sqlite3_close} {
  // SQLite would let everybody read a new file, and it holds people's environments.
  descriptor{checked(::open(file_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
                     "cannot open " + file_)}
      .reset();
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(file_.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  handle_.reset(opened);
  if (result != SQLITE_OK) fail();
  sqlite3_busy_timeout(opened, 1000);
  run("PRAGMA journal_mode = WAL");
  // Commits do not wait for the disk. `flush` does, once for all that have been made.
  run("PRAGMA synchronous = NORMAL");
  run("CREATE TABLE IF NOT EXISTS schema_versions (part TEXT PRIMARY KEY, version INTEGER)");
}

void database::migrate(const std::string& part, const std::vector<std::string_view>& steps) {
  std::size_t version = 0;
  run("SELECT version FROM schema_versions WHERE part = ?", {part},
      [&](const sql_row& row) { version = static_cast<std::size_t>(row.number(0)); });
  if (version > steps.size()) {
    throw storage_error{
        fmt::format("{} is from a newer allot: its {} tables are at version {}, and "
                    "this one reads up to {}",
                    file_, part, version, steps.size())};
  }
  if (version == steps.size()) return;
  transaction([&] {
    for (; version < steps.size(); ++version) {
      const std::string sql{steps[version]};
      if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
    }
    run("INSERT OR REPLACE INTO schema_versions VALUES (?, ?)", {part, version});
  });
}

void database::run(std::string_view sql, std::initializer_list<sql_value> parameters,
                   const std::function<void(const sql_row&)>& visit) {
  auto found = statements_.find(sql);
  if (found == statements_.end()) {
    sqlite3_stmt* compiled = nullptr;
    if (sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &compiled,
                           nullptr) != SQLITE_OK) {
      fail();
    }
    found = statements_.try_emplace(std::string{sql}, compiled, sqlite3_finalize).first;
  }
  sqlite3_stmt* statement = found->second.get();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> in_use{statement, sqlite3_reset};
  for (int place = 0; const sql_value& next : parameters) {
    if (std::visit(parameter_binder{statement, ++place}, next.value) != SQLITE_OK) fail();
  }
  for (int step = 0; (step = sqlite3_step(statement)) != SQLITE_DONE;) {
    if (step != SQLITE_ROW) fail();
    if (visit) visit(sql_row{statement});
  }
}

std::int64_t database::inserted() const { return sqlite3_last_insert_rowid(handle_.get()); }

void database::transaction(const std::function<void()>& changes) {
  const bool outermost = sqlite3_get_autocommit(handle_.get()) != 0;
  run(outermost ? "BEGIN IMMEDIATE" : "SAVEPOINT nested");
  try {
    changes();
    run(outermost ? "COMMIT" : "RELEASE nested");
  } catch (...) {
    // This fails if SQLite has rolled back by itself, as it may on a full disk.
    sqlite3_exec(handle_.get(), outermost ? "ROLLBACK" : "ROLLBACK TO nested; RELEASE nested",
                 nullptr, nullptr, nullptr);
    throw;
  }
}

void database::flush() {
  const std::int64_t changes = sqlite3_total_changes(handle_.get());
  if (changes == flushed_changes_) return;
  sqlite3_file* log = nullptr;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
  if (log != nullptr && log->pMethods != nullptr &&
      log->pMethods->xSync(log, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY) != SQLITE_OK) {
    throw storage_error{"cannot write " + file_ + " through to its disk"};
  }
  flushed_changes_ = changes;
}

void database::fail() const {
  const bool from_system = sqlite3_errcode(handle_.get()) == SQLITE_IOERR;
  const int error = from_system ? sqlite3_system_errno(handle_.get()) : 0;
  throw storage_error{fmt::format("cannot use {}: {}{}", file_, sqlite3_errmsg(handle_.get()),
                                  error != 0 ? ": " + std::generic_category().message(error) : "")};
}

}  // namespace allot::runtime
