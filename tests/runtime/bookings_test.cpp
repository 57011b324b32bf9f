#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

/// Both nodes are booked for `y` from 1 h to 3 h. `more` begins on line 14.
struct booked_site : shell {
  explicit booked_site(const std::string& more = "") {
    write("scenario.toml", R"([[nodes]]
        count = 2
        gpus = 4
        [workload]
        jobs = "jobs.csv"
        [budgets]
        x = 1
        y = { share = 1, cap_gpu_hours = 40 }
        [[bookings]]
        at = "1h"
        length = "2h"
        nodes = [1, 0]
        account = "y"
        )" + more);
    write("jobs.csv", "id,submit,duration,gpus,account\nother,90m,1h,4,x\nown,90m,1h,4,y\n");
  }
};

TEST_CASE("only its account starts in a booking, and why names the booking") {
  booked_site user;
  REQUIRE(user.allot("simulate . --schedule runs.csv") == 0);
  CHECK(mentions(user.read("runs.csv"), "\nown,5400,"));
  CHECK(mentions(user.read("runs.csv"), "\nother,10800,"));

  REQUIRE(user.allot("simulate . --why other") == 0);
  CHECK(mentions(user.out, R"(for "y", until 3h (in 1h30m))"));
  REQUIRE(user.allot("simulate . --why other --json") == 0);
  const auto why = nlohmann::json::parse(user.out);
  CHECK(why["cause"] == "booking");
  CHECK(why["booking"] == nlohmann::json{{"account", "y"}, {"from_s", 3600}, {"until_s", 10800}});
}

TEST_CASE("a bad booking is reported at its line by every command") {
  const auto [keys, expected] = GENERATE(table<std::string, std::string>({
      {"at = '5h'\nlength = '1h'\nnodes = [2]", ":14: there is no node 2"},
      {"at = '5h'\nlength = '1h'\nnodes = [-1]", ":17: there is no node -1"},
      {"at = '5h'\nlength = '1h'\nnodes = ['a']", ":17: nodes must be a list of whole numbers"},
      {"at = '5h'\nlength = '1h'\nnodes = []", ":14: booking 2 names no nodes"},
      {"at = '5h'\nlength = '1h'", ":14: [[bookings]] needs nodes"},
      {"at = '5h'\nlength = 0\nnodes = [0]", ":14: booking 2 needs a length above 0s"},
      {"at = '-5h'\nlength = '1h'\nnodes = [0]", ":15: at: \"-5h\" is negative"},
      {"at = 2027-03-14T09:00:00\nlength = '1h'\nnodes = [0]", ":15: a scenario's booking counts"},
      {"at = '2027-03-14 09:00'\nlength = '1h'\nnodes = [0]", ":15: a scenario's booking counts"},
      {"at = '5h'\nlength = '1h'\nnodes = [0]\naccount = 'z'", ":14: there is no account \"z\""},
      {"at = '5h'\nlength = '1h'\nnodes = [0]\naccount = ''", ":18: account is empty"},
      {"at = '2h'\nlength = '2h'\nnodes = [0]",
       ":14: booking 2 cannot begin then, since booking 1"},
      {"at = '5h'\nlength = '7h'\nnodes = [0]\naccount = 'y'",
       ":14: the booking needs 28 GPU-hours"},
  }));
  booked_site user{"[[bookings]]\n" + keys};
  for (const char* command :
       {"simulate . --policy fifo", "simulate . --why own", "compare . --report r.html",
        "compare . --set time_slice.grace=1m,2m"}) {
    CAPTURE(keys, command);
    CHECK(user.allot(command) == 2);
    CHECK(mentions(user.err, "scenario.toml" + expected));
    CHECK(user.out.empty());
  }
}

TEST_CASE("a sweep can vary a booking, and refuses a value that breaks one") {
  booked_site user;
  REQUIRE(user.allot("compare . --json --set bookings.length=2h,3h") == 0);
  const auto swept = nlohmann::json::parse(user.out);
  CHECK(swept.at("fair-share bookings.length=2h")["end_s"] == 4 * 3600);
  CHECK(swept.at("fair-share bookings.length=3h")["end_s"] == 5 * 3600);

  CHECK(user.allot("compare . --set nodes.count=2,1") == 2);
  CHECK(mentions(user.err, "with nodes.count=1: ./scenario.toml:9: there is no node 1"));
}

}  // namespace
}  // namespace allot::test
