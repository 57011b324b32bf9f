#include "os/database.hpp"

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Transaction.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include "os/descriptor.hpp"

namespace allot::runtime {
namespace {

struct parameter_binder {
  void operator()(std::monostate /*null*/) const { statement.bind(place); }
  void operator()(auto number) const { statement.bind(place, number); }
  void operator()(std::string_view text) const {
    if (text.find('\0') == std::string_view::npos) return statement.bind(place, std::string{text});
    statement.bind(place, text.data(), static_cast<int>(text.size()));  // as a blob
  }

  SQLite::Statement& statement;
  int place;
};

}  // namespace

double sql_row::real(const char* column) const { return statement_.getColumn(column).getDouble(); }
std::string sql_row::text(const char* column) const {
  return statement_.getColumn(column).getString();
}

std::optional<std::int64_t> sql_row::integer(const char* column) const {
  const SQLite::Column value = statement_.getColumn(column);
  return value.isNull() ? std::nullopt : std::optional{value.getInt64()};
}

database::database(std::string file) : file_{std::move(file)}, owner_{::getpid()} {
  // SQLite would let everybody read a new file, and it holds people's environments.
  descriptor{checked(::open(file_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
                     "cannot open " + file_)}
      .reset();
  constexpr int busy_timeout_ms = 1000;
  attempt([&] {
    connection_ =
        std::make_unique<SQLite::Database>(file_, SQLite::OPEN_READWRITE, busy_timeout_ms);
  });
  run("PRAGMA journal_mode = WAL");
  // Commits do not wait for the disk. `flush` does, once for all that have been made.
  run("PRAGMA synchronous = NORMAL");
  run("CREATE TABLE IF NOT EXISTS schema_versions (part TEXT PRIMARY KEY, version INTEGER)");
}

database::~database() = default;

void database::migrate(const std::string& part, const std::vector<std::string_view>& steps) {
  std::size_t version = 0;
  run("SELECT version FROM schema_versions WHERE part = ?", {part},
      [&](const sql_row& row) { version = row.number<std::size_t>("version"); });
  if (version > steps.size()) {
    throw storage_error{
        fmt::format("{} is from a newer allot: its {} tables are at version {}, and "
                    "this one reads up to {}",
                    file_, part, version, steps.size())};
  }
  if (version == steps.size()) return;
  transaction([&] {
    for (; version < steps.size(); ++version) connection_->exec(std::string{steps[version]});
    run("INSERT OR REPLACE INTO schema_versions VALUES (?, ?)", {part, version});
  });
}

void database::run(std::string_view sql, std::initializer_list<sql_value> parameters,
                   const std::function<void(const sql_row&)>& visit) {
  attempt([&] {
    auto& compiled = statements_[std::string{sql}];
    if (!compiled) compiled = std::make_unique<SQLite::Statement>(*connection_, std::string{sql});
    // One that is left halfway would hold its lock on the file.
    const auto reset = [](SQLite::Statement* used) { used->tryReset(); };
    const std::unique_ptr<SQLite::Statement, decltype(reset)> statement{compiled.get()};
    for (int place = 0; const sql_value& next : parameters) {
      std::visit(parameter_binder{*statement, ++place}, next.value);
    }
    while (statement->executeStep()) {
      if (visit) visit(sql_row{*statement});
    }
  });
}

std::int64_t database::inserted() const { return connection_->getLastInsertRowid(); }

void database::transaction(const std::function<void()>& changes) {
  attempt([&] {
    SQLite::Transaction whole{*connection_, SQLite::TransactionBehavior::IMMEDIATE};
    changes();
    whole.commit();
  });
}

void database::flush() {
  const std::int64_t changes = connection_->getTotalChanges();
  if (changes == flushed_changes_) return;
  sqlite3_file* log = nullptr;
  sqlite3_file_control(connection_->getHandle(), "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
  if (log != nullptr && log->pMethods != nullptr &&
      log->pMethods->xSync(log, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY) != SQLITE_OK) {
    throw storage_error{"cannot write " + file_ + " through to its disk"};
  }
  flushed_changes_ = changes;
}

void database::attempt(const std::function<void()>& work) const try {
  // SQLite's locks do not pass to a fork, so one could damage the file.
  if (::getpid() != owner_)
    throw std::logic_error{"only the process that opened it may use " + file_};
  work();
} catch (const SQLite::Exception& failure) {
  const bool from_system = connection_ && failure.getErrorCode() == SQLITE_IOERR;
  const int error = from_system ? sqlite3_system_errno(connection_->getHandle()) : 0;
  std::string more = error != 0 ? ": " + std::generic_category().message(error) : "";
  if (failure.getErrorCode() == SQLITE_CORRUPT || failure.getErrorCode() == SQLITE_NOTADB) {
    more = "; put a backup in its place, or move it away to go on without it";
  }
  throw storage_error{fmt::format("cannot use {}: {}{}", file_, failure.what(), more)};
}

}  // namespace allot::runtime
