#include "hosts/node/job_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <sstream>
#include <utility>

#include "os/console.hpp"

namespace allot::runtime {
namespace {

// Times are milliseconds since 1970. AUTOINCREMENT keeps the ids of pruned rows from coming back.
constexpr std::string_view node_tables_1 = R"(
  CREATE TABLE submissions (
    id INTEGER PRIMARY KEY, token TEXT, uid INTEGER, user TEXT, at INTEGER, terms BLOB,
    run_order BLOB);
  CREATE INDEX submissions_by_token ON submissions (token);
  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, submission INTEGER, array_index INTEGER, since INTEGER,
    attempts INTEGER, worked INTEGER, last_started INTEGER, cancelled TEXT,
    state TEXT, exit_code INTEGER, note TEXT, ended INTEGER);
  CREATE INDEX jobs_by_submission ON jobs (submission, ended);
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, job INTEGER, service TEXT, attempt INTEGER, account TEXT,
    width INTEGER, gpus TEXT, started INTEGER, funded INTEGER, port INTEGER, master_port INTEGER,
    boot TEXT, ended INTEGER);
  CREATE TABLE gpus_out (gpu TEXT PRIMARY KEY, failed INTEGER, reason TEXT);
)";
constexpr std::string_view node_tables_2 = "ALTER TABLE runs ADD COLUMN protecting_limit INTEGER";
constexpr std::string_view node_tables_3 =
    "ALTER TABLE jobs ADD COLUMN elapsed INTEGER DEFAULT 0; UPDATE jobs SET elapsed = worked";
constexpr std::string_view node_tables_4 = R"(
  ALTER TABLE submissions ADD COLUMN origin INTEGER;
  ALTER TABLE jobs ADD COLUMN held_by TEXT;
  ALTER TABLE jobs ADD COLUMN held_at INTEGER;
  ALTER TABLE jobs ADD COLUMN account TEXT;
  ALTER TABLE runs ADD COLUMN noticed INTEGER;
  ALTER TABLE runs ADD COLUMN launched INTEGER DEFAULT 1;
  ALTER TABLE runs ADD COLUMN exit_code INTEGER;
  ALTER TABLE runs ADD COLUMN note TEXT;
  CREATE INDEX runs_by_job ON runs (job);
  UPDATE jobs SET account = (SELECT account FROM runs WHERE job = jobs.id ORDER BY id DESC LIMIT 1);
)";

/// For a column that SQLite fills in if it is NULL.
std::optional<std::int64_t> id_or_null(auto id) {
  return id != 0 ? std::optional{static_cast<std::int64_t>(id)} : std::nullopt;
}

stored_job job_in(const sql_row& row) {
  stored_job job{.id = row.number<std::uint64_t>("id"),
                 .submission = row.number("submission"),
                 .array_index = row.integer("array_index"),
                 .since = instant{row.number("since")},
                 .attempts = row.number<std::uint32_t>("attempts"),
                 .worked = duration{row.number("worked")},
                 .elapsed = duration{row.number("elapsed")},
                 .last_started = row.time("last_started"),
                 .cancelled = row.text("cancelled"),
                 .account = row.text("account")};
  if (const std::optional<instant> held = row.time("held_at"))
    job.hold = {row.text("held_by"), *held};
  if (const std::optional<instant> ended = row.time("ended")) {
    job.end = {row.text("state"), row.number<int>("exit_code"), row.text("note"), *ended};
  }
  return job;
}

stored_run run_in(const sql_row& row) {
  return {.id = row.number("id"),
          .job = row.number<std::uint64_t>("job"),
          .service = row.text("service"),
          .attempt = row.number<std::uint32_t>("attempt"),
          .account = row.text("account"),
          .width = row.number<int>("width"),
          .gpus = row.text("gpus"),
          .started = instant{row.number("started")},
          .funded = row.time("funded"),
          .port = row.number<int>("port"),
          .master_port = row.number<int>("master_port"),
          .boot = row.text("boot"),
          .protecting_limit = row.time("protecting_limit"),
          .noticed = row.time("noticed"),
          .ended = row.time("ended"),
          .launched = row.number("launched") != 0,
          .exit_code = row.integer("exit_code"),
          .note = row.text("note")};
}

}  // namespace

held_time stored_run::held_within(instant from, instant until) const {
  const instant end = std::min(ended.value_or(until), until);
  const auto since = [&](instant start) {
    return std::max(end - std::max(start, from), duration{});
  };
  return {since(started), funded ? since(*funded) : duration{}};
}

job_store::job_store(database& tables, event_loop& loop, std::string ids_file)
    : tables_{tables}, loop_{loop}, ids_path_{std::move(ids_file)} {
  tables_.migrate("node", {node_tables_1, node_tables_2, node_tables_3, node_tables_4});
}

void job_store::later(std::function<void()> write, std::function<void()> then) {
  unwritten_.emplace_back(std::move(write), std::move(then));
}

void job_store::catch_up() {
  if (unwritten_.empty()) return;
  tables_.transaction([this] {
    for (const auto& [write, then] : unwritten_) write();
  });
  for (const auto& [write, then] : std::exchange(unwritten_, {})) {
    if (then) then();
  }
  // Nobody waits for these, so they can share the next wait for the disk.
  if (!next_flush_) next_flush_ = loop_.after(std::chrono::seconds{1}, [this] { flush(); });
}

void job_store::when_durable(std::function<void(const std::string&)> then) {
  if (awaiting_disk_.empty()) loop_.post([this] { flush(); });
  awaiting_disk_.push_back(std::move(then));
}

void job_store::flush() {
  next_flush_.reset();
  std::string trouble;
  try {
    tables_.flush();
    note_ids();
  } catch (const storage_error& failure) {
    tell(trouble = failure.what());
  }
  for (const auto& then : std::exchange(awaiting_disk_, {})) then(trouble);
}

/// This follows the database's flush, so it is never ahead of the disk, and needs none of its own.
void job_store::note_ids() {
  if (!ids_file_) {
    ids_file_ = descriptor{::open(ids_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  }
  const last_ids last = ids_in_tables();
  const std::string line = fmt::format("{:20} {:20}\n", last.job, last.run);
  // On a full disk the last line stays, and still holds.
  [[maybe_unused]] const ssize_t ignored = ::pwrite(ids_file_.get(), line.data(), line.size(), 0);
}

last_ids job_store::ids_in_tables() {
  last_ids last;
  tables_.run("SELECT name, seq FROM sqlite_sequence", {}, [&](const sql_row& row) {
    if (row.text("name") == "jobs") last.job = row.number("seq");
    if (row.text("name") == "runs") last.run = row.number("seq");
  });
  return last;
}

last_ids job_store::ids_given_out() const {
  last_ids last;
  return std::istringstream{read_file(ids_path_)} >> last.job >> last.run ? last : last_ids{};
}

void job_store::skip_ids(last_ids used) {
  const last_ids known = ids_in_tables();
  tables_.run("DELETE FROM sqlite_sequence WHERE name IN ('jobs', 'runs')");
  tables_.run("INSERT INTO sqlite_sequence VALUES ('jobs', ?), ('runs', ?)",
              {std::max(used.job, known.job), std::max(used.run, known.run)});
}

void job_store::add(stored_submission& made, const std::string& token, const message& order) {
  tables_.run("INSERT INTO submissions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
              {token, made.uid, made.user, made.at, made.terms.bytes(), order.bytes(),
               id_or_null(made.origin)});
  made.id = tables_.inserted();
  if (made.origin == 0) made.origin = made.id;
}

void job_store::add_revision(stored_submission& made) {
  tables_.run(
      "INSERT INTO submissions SELECT NULL, token, uid, user, at, ?, NULL, ? FROM submissions"
      " WHERE id = ?",
      {made.terms.bytes(), made.origin, made.id});
  made.id = tables_.inserted();
}

void job_store::add(stored_job& job) {
  tables_.run("INSERT INTO jobs (id, submission, array_index, since) VALUES (?, ?, ?, ?)",
              {id_or_null(job.id), job.submission, job.array_index, job.since});
  job.id = static_cast<std::uint64_t>(tables_.inserted());
}

void job_store::save(const stored_job& job) {
  const job_hold hold = job.hold.value_or(job_hold{});
  tables_.run(
      "UPDATE jobs SET submission = ?, since = ?, attempts = ?, worked = ?, elapsed = ?,"
      " last_started = ?, cancelled = ?, held_by = ?, held_at = ?, account = ? WHERE id = ?",
      {job.submission, job.since, job.attempts, job.worked, job.elapsed, job.last_started,
       job.cancelled, hold.by, job.hold ? std::optional{hold.at} : std::nullopt, job.account,
       job.id});
  if (!job.end) return;
  tables_.run("UPDATE jobs SET state = ?, exit_code = ?, note = ?, ended = ? WHERE id = ?",
              {job.end->state, job.end->exit_code, job.end->note, job.end->at, job.id});
}

stored_submission job_store::submission(std::int64_t id) {
  stored_submission found;
  tables_.run("SELECT uid, user, at, terms, origin FROM submissions WHERE id = ?", {id},
              [&](const sql_row& row) {
                found = {id,
                         row.number<uid_t>("uid"),
                         row.text("user"),
                         instant{row.number("at")},
                         message{row.text("terms")},
                         row.integer("origin").value_or(id)};
              });
  if (found.id != id) throw storage_error{"a job's submission is missing from the database"};
  return found;
}

message job_store::order_of(std::int64_t submission) {
  message found;
  tables_.run("SELECT run_order FROM submissions WHERE id = ?", {submission},
              [&](const sql_row& row) { found = message{row.text("run_order")}; });
  return found;
}

std::optional<stored_job> job_store::job(std::uint64_t id) {
  const auto found = tables_.select("SELECT * FROM jobs WHERE id = ?", {id}, job_in);
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

std::vector<stored_job> job_store::open_jobs() {
  return tables_.select("SELECT * FROM jobs WHERE ended IS NULL ORDER BY id", {}, job_in);
}

std::vector<stored_job> job_store::jobs_in(row_slice rows) {
  return tables_.select("SELECT * FROM jobs WHERE id > ? AND id <= ? ORDER BY id",
                        {rows.after, rows.last}, job_in);
}

bool job_store::move_on(std::string_view table, row_slice& rows) {
  rows.after = rows.last;
  tables_.run(
      fmt::format(
          "SELECT max(id) AS last FROM (SELECT id FROM {} WHERE id > ? ORDER BY id LIMIT 32)",
          table),
      {rows.after},
      [&](const sql_row& row) { rows.last = row.integer("last").value_or(rows.after); });
  return rows.last > rows.after;
}

std::vector<stored_job> job_store::jobs_of(uid_t uid, const std::string& token) {
  return tables_.select(
      "SELECT * FROM jobs WHERE submission IN"
      " (SELECT id FROM submissions WHERE token = ? AND ? IN (uid, 0)) ORDER BY id",
      {token, uid}, job_in);
}

void job_store::add(stored_run& run) {
  tables_.run(
      "INSERT INTO runs (id, job, service, attempt, account, width, gpus, started, funded, port,"
      " master_port, boot, protecting_limit) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {id_or_null(run.id), run.job, run.service, run.attempt, run.account, run.width, run.gpus,
       run.started, run.funded, run.port, run.master_port, run.boot, run.protecting_limit});
  run.id = tables_.inserted();
}

void job_store::save(const stored_run& run, std::optional<instant> ended) {
  tables_.run(
      "UPDATE runs SET funded = ?, ended = ?, protecting_limit = ?, noticed = ?, launched = ?,"
      " exit_code = ?, note = ? WHERE id = ?",
      {run.funded, ended, run.protecting_limit, run.noticed, run.launched, run.exit_code, run.note,
       run.id});
}

std::vector<stored_run> job_store::open_runs() {
  return tables_.select("SELECT * FROM runs WHERE ended IS NULL ORDER BY id", {}, run_in);
}

std::vector<stored_run> job_store::runs_of(std::uint64_t job) {
  return tables_.select("SELECT * FROM runs WHERE job = ? AND launched ORDER BY id", {job}, run_in);
}

std::vector<stored_run> job_store::unfunded_runs(row_slice rows, instant since) {
  return tables_.select(
      "SELECT * FROM runs WHERE id > ? AND id <= ? AND job != 0 AND launched"
      " AND funded IS NOT started AND (ended IS NULL OR ended > ?)",
      {rows.after, rows.last, since}, run_in);
}

std::vector<stored_job> job_store::jobs_that_ran(row_slice rows, instant from, instant until) {
  return tables_.select(
      "SELECT * FROM jobs WHERE id IN (SELECT job FROM runs WHERE job > ? AND job <= ? AND launched"
      " AND started < ? AND (ended IS NULL OR ended >= ?)) ORDER BY id",
      {rows.after, rows.last, until, from}, job_in);
}

std::vector<stored_run> job_store::replicas_that_ran(row_slice rows, instant from, instant until) {
  return tables_.select(
      "SELECT * FROM runs WHERE id > ? AND id <= ? AND job = 0 AND launched AND started < ?"
      " AND (ended IS NULL OR ended >= ?)",
      {rows.after, rows.last, until, from}, run_in);
}

void job_store::each_charge(instant since,
                            const std::function<void(const stored_run&, instant)>& visit) {
  tables_.run("SELECT * FROM runs WHERE ended > ? AND funded IS NOT NULL ORDER BY id", {since},
              [&](const sql_row& row) { visit(run_in(row), instant{row.number("ended")}); });
}

std::optional<stored_run> job_store::replica(const std::string& service,
                                             std::optional<std::int64_t> number) {
  std::optional<stored_run> found;
  tables_.run(
      "SELECT * FROM runs WHERE job = 0 AND service = ? AND attempt = coalesce(?, attempt)"
      " ORDER BY id DESC LIMIT 1",
      {service, number}, [&](const sql_row& row) { found = run_in(row); });
  return found;
}

}  // namespace allot::runtime
