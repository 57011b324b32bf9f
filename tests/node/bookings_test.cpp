#include <fmt/chrono.h>

#include "formats/values.hpp"
#include "node/scripts.hpp"
#include "os/event_loop.hpp"

namespace allot::test {
namespace {

/// Such as `2027-03-14T09:00:00Z`, this long from now.
std::string date_in(duration wait) {
  const std::time_t seconds =
      std::chrono::ceil<std::chrono::seconds>(runtime::wall_time() + wait).count();
  return fmt::format("{:%FT%TZ}", fmt::gmtime(seconds));
}

/// Four lines, or five with an account.
std::string booking_at(const std::string& at, const std::string& length = "1h",
                       const std::string& account = "") {
  return fmt::format("[[bookings]]\nat = {}\nlength = '{}'\nnodes = [0]\n{}", at, length,
                     account.empty() ? "" : "account = '" + account + "'\n");
}

const std::string no_bookings = "# none\n";

reply reload_with(const test_daemon& node, const std::string& config) {
  node.write("allot.toml", config);
  return node.allot({"reload"});
}

nlohmann::json why_json(const test_daemon& node, const std::string& id) {
  return node.allot({"why", id, "--json"}).json();
}

bool waits_for_booking(const test_daemon& node, const std::string& id) {
  return node.state_of(id) == "waiting" && why_json(node, id).at("cause") == "booking";
}

std::string earliest_in(const std::string& message) {
  const std::string_view before = "the earliest time that works is ";
  REQUIRE(mentions(message, before));
  return message.substr(message.find(before) + before.size(), 25);
}

}  // namespace

TEST_CASE("a booking keeps other accounts off the machine until a reload cancels it") {
  test_daemon node{{.config = booking_at(date_in(-5h)) + booking_at(date_in(-1min), "1h", "lab")}};
  const std::string other = node.submit("true", {"--account", "other"});
  CHECK(node.reaches(node.submit("true", {"--account", "lab"}), "completed"));
  CHECK(waits_for_booking(node, other));
  CHECK(why_json(node, other).at("booking").at("account") == "lab");

  REQUIRE(node.allot({"reload"}).code == 0);
  CHECK(waits_for_booking(node, other));
  REQUIRE(reload_with(node, no_bookings).code == 0);
  CHECK(node.reaches(other, "completed"));
}

TEST_CASE("a booking that a reload adds gives a running job notice, and the job goes on after it") {
  const std::string slices = "[time_slice]\ndefault_min_runtime = '100ms'\ngrace = '500ms'\n";
  const test_daemon node{one_gpu(slices)};
  const std::string job = node.submit(until_file("never"), {"--resumable"});
  REQUIRE(node.reaches(job, "running"));
  // A loaded machine may take so long over the reload that the time has come too near.
  std::string at;
  REQUIRE(eventually(
      [&] { return reload_with(node, slices + booking_at(at = date_in(2s), "1s")).code == 0; }));
  REQUIRE(eventually([&] { return node.job(job).at("attempt") == 2; }));
  REQUIRE(node.reaches(job, "running"));
  CHECK(node.job(job).at("started_s") >= to_seconds(runtime::parse_date(at).time + 1s));
}

TEST_CASE("a booking that would break a promise is refused with a time that works") {
  const std::string kept = booking_at(date_in(30h));
  test_daemon node{{.config = kept, .environment = {"TZ=XYZ-5:30"}}};
  const std::string job = node.submit("sleep 600", {"--resumable", "--min-runtime", "2h"});
  REQUIRE(node.reaches(job, "running"));

  const reply answer = reload_with(node, booking_at(date_in(1h)) + "[budgets]\nnew = 1\n");
  CHECK(refused(answer, 2, "allot.toml:1: the booking cannot begin then, since job " + job));
  const std::string earliest = earliest_in(answer.err);
  CHECK(earliest.ends_with("+05:30"));
  CHECK(near(to_seconds(runtime::parse_date(earliest).time),
             node.job(job).at("protected_until_s").get<double>() + 300, 1));

  // Neither the new budget has come, nor has the old booking gone.
  CHECK(!mentions(node.allot({"usage"}).out, "new"));
  CHECK(waits_for_booking(node, node.submit("true", {"--time-limit", "2d"})));

  CHECK(reload_with(node, booking_at(earliest)).code == 0);
}

TEST_CASE("a booking that overlaps another or breaks a cap is refused with a time that works") {
  const std::string at = date_in(1h);
  const std::string config =
      "[budgets]\nlab = { share = 1, cap_gpu_hours = 10 }\n" + booking_at(at, "8h", "lab");
  const test_daemon node{one_gpu(config)};
  const instant ends = runtime::parse_date(at).time + 8h;

  const reply overlaps = reload_with(node, config + booking_at(date_in(2h)));
  CHECK(refused(overlaps, 2,
                "allot.toml:8: the booking cannot begin then, since the booking on line 3"));
  CHECK(runtime::parse_date(earliest_in(overlaps.err)).time == ends);

  const reply over_cap = reload_with(node, config + booking_at(date_in(20h), "8h", "lab"));
  CHECK(refused(over_cap, 2, "the cap of \"lab\" is 10"));
  const std::string earliest = earliest_in(over_cap.err);
  // Then no week holds more than 10 of the 16 hours.
  CHECK(near(to_seconds(runtime::parse_date(earliest).time), to_seconds(ends + 7 * 24h - 10h), 1));
  CHECK(refused(reload_with(node, config + booking_at(date_in(20h), "11h", "lab")), 2,
                "no later time works"));
  CHECK(reload_with(node, config + booking_at(earliest, "8h", "lab")).code == 0);
}

TEST_CASE("a booking that has begun holds through a restart, beside its account's protected job") {
  test_daemon node{{.config = booking_at(date_in(-1min), "3h", "lab")}};
  const std::string own = node.submit("sleep 600", {"--account", "lab", "--min-runtime", "1h"});
  const std::string other = node.submit("true", {"--account", "other"});
  REQUIRE(node.reaches(own, "running"));
  node.stop(SIGKILL);
  node.start();
  CHECK(waits_for_booking(node, other));
  CHECK(node.state_of(own) == "running");
  CHECK(node.queue().at("warnings").empty());
}

TEST_CASE("a booking that has come too near holds through a restart") {
  const std::string booking = booking_at(date_in(1h));
  test_daemon node{{.config = "[time_slice]\ngrace = '1s'\n" + booking}};
  const std::string job = node.submit("sleep 600", {"--resumable", "--min-runtime", "1s"});
  REQUIRE(node.reaches(job, "running"));
  node.stop(SIGKILL);
  node.write("allot.toml", "[time_slice]\ngrace = '2h'\n" + booking);
  node.start();
  CHECK(node.queue().at("warnings").empty());
  CHECK(waits_for_booking(node, node.submit("true", {"--min-runtime", "3h"})));
}

TEST_CASE("a daemon starts without a new booking that would break a promise, and says so") {
  test_daemon node{{.config = no_bookings}};
  REQUIRE(node.reaches(node.submit("sleep 600", {"--min-runtime", "2h"}), "running"));
  node.stop(SIGTERM);
  node.write("allot.toml", booking_at(date_in(-1min)));
  node.start();
  CHECK(mentions(node.process().err(), "allot.toml:1: nothing is booked"));
  CHECK(mentions(node.allot({"queue"}).err, "the earliest time that works is 2"));
  CHECK(node.reaches(node.submit("true"), "completed"));
  REQUIRE(reload_with(node, no_bookings).code == 0);
  CHECK(node.queue().at("warnings").empty());
}

TEST_CASE("a booking that is wrong in itself stops a start and a reload") {
  const auto [keys, expected] = GENERATE(table<std::string, std::string>({
      {"length = '1h'\nnodes = [1]", "there is no node 1"},
      {"length = 0\nnodes = [0]", "the booking needs a length above 0s"},
      {"length = '1h'\nnodes = [0]\naccount = 'lap'", "there is no account \"lap\""},
  }));
  test_daemon node{{.config = no_bookings}};
  const std::string config = "[budgets]\nlab = 1\n[[bookings]]\nat = " + date_in(1h) + "\n" + keys;
  CHECK(refused(reload_with(node, config), 2, "allot.toml:3: " + expected));
  node.stop(SIGTERM);
  CHECK(refused(node.allot({"serve", "--virtual-gpus", "1", "--config", "allot.toml"}), 2,
                "allot.toml:3: " + expected));
}

TEST_CASE("a booking's time is local unless it has an offset, and must have one reading") {
  const test_daemon node{{.config = no_bookings, .environment = {"TZ=CET-1CEST,M3.5.0,M10.5.0/3"}}};
  const auto ends = [&](const std::string& at) {
    return earliest_in(reload_with(node, booking_at(at) + booking_at(at)).err);
  };
  CHECK(ends("2090-01-10T09:00:00") == "2090-01-10T10:00:00+01:00");
  CHECK(ends("'2090-07-10 09:00'") == "2090-07-10T10:00:00+02:00");
  CHECK(ends("2090-07-10T09:00:00-04:00") == "2090-07-10T16:00:00+02:00");
  CHECK(ends("'2090-07-10T09:00:00Z'") == "2090-07-10T12:00:00+02:00");
  CHECK(ends("2090-07-10") == "2090-07-10T01:00:00+02:00");
  CHECK(refused(reload_with(node, booking_at("2090-03-26T02:30:00")), 2, "skip that time"));
  CHECK(refused(reload_with(node, booking_at("2090-10-29T02:30:00")), 2, "repeat that time"));
}

}  // namespace allot::test
