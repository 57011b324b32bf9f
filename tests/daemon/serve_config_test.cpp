#include "daemon/serve_config.hpp"

#include "formats/scenario.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "text/input_error.hpp"

namespace allot::test {

TEST_CASE("one file is both a scenario and a daemon's config") {
  const scratch place;
  place.write("demand.csv", "time,service,gpus\n0,chat,1\n1h,chat,2\n");
  place.write("jobs.csv", "id,submit,duration,gpus\na,0,1h,1\n");
  place.write("both.toml", R"(until = "1d"
      [[nodes]]
      gpus = 8
      [budgets]
      lab = { share = "50%", users = ["ann"], groups = ["ml"] }
      [runtime]
      admins = ["@wheel"]
      gpus = [0, "GPU-1"]
      metrics = "127.0.0.1:9464"
      keep = "7d"
      [[services]]
      name = "chat"
      command = ["serve", "--port", "{port}"]
      env = { THREADS = 4 }
      health = "http://localhost:{port}/health"
      curve = "demand.csv"
      [[changes]]
      at = "1h"
      job = "a"
      action = "hold"
      [workload]
      jobs = "jobs.csv"
      demand = "demand.csv")");
  const std::string file = place.folder() / "both.toml";
  CHECK(runtime::read_scenario(file).setup.machines.gpus() == 8);

  const runtime::serve_config config =
      runtime::read_serve_config(file, cluster::uniform(1, 2), 100h);
  using list = std::vector<std::string>;
  CHECK(config.setup.machines.gpus() == 2);
  CHECK(config.options.members.at(0).groups == list{"ml"});
  CHECK(config.options.gpus == list{"0", "GPU-1"});
  CHECK(config.options.metrics == 9464);
  CHECK(config.options.keep == 7 * 24h);
  CHECK(config.options.services.at(0).env == list{"THREADS=4"});
  CHECK(config.options.services.at(0).health == "/health");
  CHECK(config.setup.options.realtime.services.at(0).curve.next_change(100h) == 101h);
}

TEST_CASE("a slip in a daemon's config is reported at its line") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>(
      {{"[runtime]\nadmin = []", "\"admins\""},
       {"[runtime]\nmetrics = \"0.0.0.0:9464\"", "only on 127.0.0.1"},
       {"[runtime]\nmetrics = 70000", "a port"},
       {"[runtime]\ngpus = []", "no GPU"},
       {"[runtime]\nkeep = 0", "at least"},
       {"[budgets]\nlab = { users = \"ann\" }", "a list of words"},
       {"[[services]]\ncommand = \"serve --port 80\"", "a list of words"},
       {"[[bookings]]\nat = \"10h\"", "only a scenario counts from its start"},
       {"[[bookings]]\nat = 10:00:00", "needs a date and time"},
       {"[[bookings]]\nat = \"03/04/2090 10:00\"", "the day or the month first"},
       {"[[bookings]]\nat = \"2090-02-30 10:00\"", "is not a date"},
       {"[[services]]\ncommand = []", "a program"},
       {"[[services]]\nhealth = \"http://example.org/\"", "a path"},
       {"[[services]]\nhealth = \"/a\\r\\nb\"", "a path"},
       {"[[services]]\nenv = { \"A=B\" = \"c\" }", "environment"},
       {"[[services]]\nmin_gpus = 3\nname = \"chat\"", "does not fit"}}));
  const scratch place;
  place.write("allot.toml", text);
  const std::string said = message_of<runtime::input_error>([&] {
    static_cast<void>(
        runtime::read_serve_config(place.folder() / "allot.toml", cluster::uniform(1, 2), {}));
  });
  CHECK(mentions(said, "allot.toml:2:"));
  CHECK(mentions(said, expected));
}

}  // namespace allot::test
