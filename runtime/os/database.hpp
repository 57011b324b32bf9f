#pragma once

#include <sys/types.h>

#include <allot/core/time.hpp>
#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace SQLite {
class Database;
class Statement;
}  // namespace SQLite

namespace allot::runtime {

/// The state cannot be read or written, as on a full disk. The failed change has left no trace.
class storage_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A statement's parameter. Text may hold any bytes, and an empty optional is NULL.
struct sql_value {
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral Number>
  sql_value(Number number) : value{static_cast<std::int64_t>(number)} {}
  sql_value(double number) : value{number} {}
  sql_value(duration time) : value{time.count()} {}
  sql_value(std::string_view text) : value{text} {}
  sql_value(const std::string& text) : value{std::string_view{text}} {}
  sql_value(const char* text) : value{std::string_view{text}} {}
  template <class Value>
  sql_value(const std::optional<Value>& maybe) {
    if (maybe) value = sql_value{*maybe}.value;
  }
  // NOLINTEND(google-explicit-constructor)

  std::variant<std::monostate, std::int64_t, double, std::string_view> value{};
};

/// One row of a result, by the names of its columns. It is good until its visitor returns.
class sql_row {
 public:
  explicit sql_row(const SQLite::Statement& statement) : statement_{statement} {}

  /// These read NULL as 0, or as no text.
  template <std::integral Number = std::int64_t>
  [[nodiscard]] Number number(const char* column) const {
    return static_cast<Number>(integer(column).value_or(0));
  }
  [[nodiscard]] double real(const char* column) const;
  [[nodiscard]] std::string text(const char* column) const;
  /// These are empty for NULL.
  [[nodiscard]] std::optional<std::int64_t> integer(const char* column) const;
  [[nodiscard]] std::optional<duration> time(const char* column) const {
    return std::optional<duration>{integer(column)};
  }

 private:
  const SQLite::Statement& statement_;
};

/// SQLite in WAL mode. A change survives the death of the process once its statement or
/// transaction returns, and a loss of power after the next `flush`. Failures throw `storage_error`.
class database {
 public:
  /// Creates the file if need be, for its owner alone.
  explicit database(std::string file);
  ~database();

  /// Brings one part's tables up to date. Step `n` is the SQL that makes version `n + 1`, so steps
  /// are only ever appended. Refuses tables from a newer allot.
  void migrate(const std::string& part, const std::vector<std::string_view>& steps);

  /// Runs one statement, which is compiled once, and calls `visit` on each row.
  void run(std::string_view sql, std::initializer_list<sql_value> parameters = {},
           const std::function<void(const sql_row&)>& visit = {});

  /// What `read` makes of each row.
  template <class Read>
  [[nodiscard]] auto select(std::string_view sql, std::initializer_list<sql_value> parameters,
                            Read read) {
    std::vector<std::invoke_result_t<Read, const sql_row&>> found;
    run(sql, parameters, [&](const sql_row& row) { found.push_back(read(row)); });
    return found;
  }

  /// The rowid that the last INSERT made.
  [[nodiscard]] std::int64_t inserted() const;

  /// Keeps all that `changes` does, or nothing if it throws. Transactions do not nest.
  void transaction(const std::function<void()>& changes);

  /// Waits until the disk has every change so far. It costs nothing if there are none.
  void flush();

 private:
  /// Turns the library's exceptions into `storage_error`.
  void attempt(const std::function<void()>& work) const;

  std::string file_;
  pid_t owner_;
  std::unique_ptr<SQLite::Database> connection_;
  std::map<std::string, std::unique_ptr<SQLite::Statement>> statements_;
  std::int64_t flushed_changes_ = 0;
};

}  // namespace allot::runtime
