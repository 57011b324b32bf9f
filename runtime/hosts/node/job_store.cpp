#include "hosts/node/job_store.hpp"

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

stored_job job_in(const sql_row& row) {
  stored_job job{.id = row.number<std::uint64_t>("id"),
                 .submission = row.number("submission"),
                 .array_index = row.integer("array_index"),
                 .since = instant{row.number("since")},
                 .attempts = row.number<std::uint32_t>("attempts"),
                 .worked = duration{row.number("worked")},
                 .elapsed = duration{row.number("elapsed")},
                 .last_started = row.time("last_started"),
                 .cancelled = row.text("cancelled")};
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
          .protecting_limit = row.time("protecting_limit")};
}

}  // namespace

job_store::job_store(database& tables, event_loop& loop) : tables_{tables}, loop_{loop} {
  tables_.migrate("node", {node_tables_1, node_tables_2, node_tables_3});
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
  } catch (const storage_error& failure) {
    tell(trouble = failure.what());
  }
  for (const auto& then : std::exchange(awaiting_disk_, {})) then(trouble);
}

void job_store::add(stored_submission& made, const std::string& token, const message& order,
                    std::vector<stored_job>& jobs) {
  tables_.transaction([&] {
    tables_.run("INSERT INTO submissions VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                {token, made.uid, made.user, made.at, made.terms.bytes(), order.bytes()});
    made.id = tables_.inserted();
    for (stored_job& job : jobs) {
      job.submission = made.id;
      tables_.run("INSERT INTO jobs (submission, array_index, since) VALUES (?, ?, ?)",
                  {made.id, job.array_index, job.since});
      job.id = static_cast<std::uint64_t>(tables_.inserted());
    }
  });
}

void job_store::save(const stored_job& job) {
  tables_.run(
      "UPDATE jobs SET since = ?, attempts = ?, worked = ?, elapsed = ?, last_started = ?,"
      " cancelled = ? WHERE id = ?",
      {job.since, job.attempts, job.worked, job.elapsed, job.last_started, job.cancelled, job.id});
  if (!job.end) return;
  tables_.run("UPDATE jobs SET state = ?, exit_code = ?, note = ?, ended = ? WHERE id = ?",
              {job.end->state, job.end->exit_code, job.end->note, job.end->at, job.id});
  tables_.run(
      "UPDATE submissions SET run_order = NULL WHERE id = ?1 AND NOT EXISTS"
      " (SELECT 1 FROM jobs WHERE submission = ?1 AND ended IS NULL)",
      {job.submission});
}

stored_submission job_store::submission(std::int64_t id) {
  stored_submission found;
  tables_.run("SELECT uid, user, at, terms FROM submissions WHERE id = ?", {id},
              [&](const sql_row& row) {
                found = {id, row.number<uid_t>("uid"), row.text("user"), instant{row.number("at")},
                         message{row.text("terms")}};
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

std::vector<stored_job> job_store::jobs(bool ended) {
  return tables_.select("SELECT * FROM jobs WHERE (ended IS NOT NULL) = ? ORDER BY id", {ended},
                        job_in);
}

std::vector<stored_job> job_store::jobs_of(uid_t uid, const std::string& token) {
  return tables_.select(
      "SELECT * FROM jobs WHERE submission ="
      " (SELECT id FROM submissions WHERE token = ? AND uid = ?) ORDER BY id",
      {token, uid}, job_in);
}

void job_store::add(stored_run& run) {
  tables_.run("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)",
              {run.job, run.service, run.attempt, run.account, run.width, run.gpus, run.started,
               run.funded, run.port, run.master_port, run.boot, run.protecting_limit});
  run.id = tables_.inserted();
}

void job_store::save(const stored_run& run, std::optional<instant> ended) {
  tables_.run("UPDATE runs SET funded = ?, ended = ?, protecting_limit = ? WHERE id = ?",
              {run.funded, ended, run.protecting_limit, run.id});
}

std::vector<stored_run> job_store::open_runs() {
  return tables_.select("SELECT * FROM runs WHERE ended IS NULL ORDER BY id", {}, run_in);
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
