#include "os/database.hpp"
#include "os/http.hpp"
#include "os/process.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace allot::test {
namespace {

runtime::command_result run_to_end(const std::string& script, duration limit) {
  runtime::event_loop loop;
  runtime::command_result result;
  const runtime::subscription running = runtime::run_in_background(
      loop, {{"sh", "-c", script}}, limit, 1'000'000, [&](const runtime::command_result& ended) {
        result = ended;
        loop.stop();
      });
  loop.run();
  return result;
}

}  // namespace

TEST_CASE("a background command gives its output, and is stopped at its limits") {
  const runtime::command_result done = run_to_end("seq 100000; echo oops >&2; exit 3", 1min);
  CHECK(done.out.size() == 588'895);
  CHECK(done.err == "oops\n");
  CHECK(done.exit_code == 3);
  CHECK(run_to_end("sleep 600", 50ms).timed_out);
  CHECK(run_to_end("exec yes", 1min).exit_code == 137);
}

TEST_CASE("a health probe passes only on a good answer in time") {
  const int port = runtime::free_port();
  const auto page = [](const runtime::page_receiver& deliver) { deliver("up 1\n"); };
  const auto is_healthy = [&](const std::string& path, bool served, duration limit) {
    runtime::event_loop loop;
    const auto server = served ? runtime::serve_metrics(loop, port, page) : nullptr;
    bool healthy = false;
    const auto probe =
        runtime::probe_health(loop, "localhost", port, path, limit, [&](bool answer) {
          healthy = answer;
          loop.stop();
        });
    loop.run();
    return healthy;
  };
  CHECK(is_healthy("/metrics", true, 1min));
  CHECK(!is_healthy("/other", true, 1min));
  CHECK(!is_healthy("/metrics", false, 1min));
  runtime::event_loop never_runs;
  const auto stalled = runtime::serve_metrics(never_runs, port, page);
  CHECK(!is_healthy("/metrics", false, 50ms));
}

TEST_CASE("a database keeps any bytes, rolls back, and migrates one step at a time") {
  const scratch place;
  const std::string file = place.folder() / "test.db";
  const std::string odd{"a\0'); DROP TABLE t; --\xff", 23};
  {
    runtime::database first{file};
    first.migrate("test", {"CREATE TABLE t (text)"});
    first.transaction([&] { first.run("INSERT INTO t VALUES (?)", {odd}); });
    const auto fails_halfway = [&] {
      first.run("INSERT INTO t VALUES ('undone')");
      first.run("INSERT INTO missing VALUES (1)");
    };
    CHECK_THROWS_AS(first.transaction(fails_halfway), runtime::storage_error);
    first.flush();
  }
  runtime::database second{file};
  second.migrate("test", {"CREATE TABLE t (text)", "ALTER TABLE t ADD COLUMN more DEFAULT 7"});
  std::vector<std::pair<std::string, std::int64_t>> rows;
  second.run("SELECT * FROM t", {}, [&](const runtime::sql_row& row) {
    rows.emplace_back(row.text("text"), row.number("more"));
  });
  CHECK(rows == decltype(rows){{odd, 7}});
  CHECK(
      mentions(message_of<runtime::storage_error>([&] { second.migrate("test", {""}); }), "newer"));
  CHECK(std::filesystem::status(file + "-wal").permissions() == std::filesystem::perms{0600});
}

}  // namespace allot::test
