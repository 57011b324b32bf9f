#include "formats/scenario.hpp"

#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "text/input_error.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

/// `more` begins on line 6.
scenario scenario_with(const std::string& more, const std::string& demand = "") {
  const scratch files;
  files.write("scenario.toml",
              "[[nodes]]\ngpus = 8\n[workload]\njobs = \"j.csv\"\ndemand = \"d.csv\"\n" + more);
  files.write("j.csv", "id,submit,duration,gpus\na,0,2h,1\n");
  files.write("d.csv", "time,service,gpus\n" + demand);
  return read_scenario(files.folder());
}

std::string scenario_error(const std::string& more, const std::string& demand = "") {
  return message_of<input_error>([&] { scenario_with(more, demand); });
}

TEST_CASE("a file with no name is refused at its line") {
  const scratch files;
  files.write("scenario.toml", "[[nodes]]\ngpus = 8\n[workload]\njobs = \"\"\n");
  CHECK(mentions(message_of<input_error>([&] { return read_scenario(files.folder()); }),
                 ":4: jobs is empty"));
}

TEST_CASE("a scenario's options reach the policies") {
  const scenario read = scenario_with(R"(exact_estimates = true
    restart = 90
    [[nodes]]
    count = 2
    gpus = 4
    cost = 1.5
    [budgets]
    "z" = "60%"
    "a" = { share = 2, cap_gpu_hours = 500 }
    [time_slice]
    grace = "1m30s"
    rotate = true
    [[services]]
    name = "chat"
    repeat = "1d"
    forecast = "exact"
    [[events]]
    at = "2h"
    node = 2
    action = "fail")",
                                      "12h,chat,6\n0,chat,2\n");
  const presets::options& options = read.setup.options;
  CHECK(read.setup.machines.capacity() == 20 * cost_scale);
  CHECK((options.budgets.lines.at(0).account == "z" &&
         options.budgets.lines.at(1).cap_gpu_hours == 500));
  CHECK((options.time_slice.grace == 90s && options.time_slice.rotate && read.load.restart == 90s));
  CHECK(options.realtime.services.at(0).forecast == forecast::exact);
  CHECK(read.load.services.at(0).curve.at(37h) == 6);
  CHECK(read.load.jobs.at(0).request.estimate == 2h);
  CHECK(read.load.events.at(0).action == sim::node_action::fail);
}

TEST_CASE("a wrong scenario names the line, the cause and the fix") {
  CHECK(mentions(
      scenario_error("chekpoint = 1"),
      "scenario.toml:6: [workload] has no key \"chekpoint\"; did you mean \"checkpoint\"?"));
  CHECK(mentions(scenario_error("[timeslice]"),
                 ":6: a scenario has no key \"timeslice\"; did you mean \"time_slice\"?"));
  CHECK(mentions(scenario_error("until = \"1d\""), "move it above the first section"));
  CHECK(mentions(scenario_error("restart = 2m"), ":6: this is not valid TOML"));
  CHECK(mentions(scenario_error("restart = \"2x\""), ":6: restart: \"2x\" is not a duration"));
  CHECK(mentions(scenario_error("checkpoint = \"6m\""), ":6: checkpoint is longer than the grace"));
  CHECK(mentions(scenario_error("[[nodes]]\ngpus = 65"), ":7: a node has 1 to 64 GPUs"));
  CHECK(mentions(scenario_error("[[nodes]]\nmodel = \"H100\""), ":6: [[nodes]] needs gpus"));
  CHECK(mentions(scenario_error("[[nodes]]\ngpus = 8\ncount = 999999999"),
                 ":8: a cluster has at most"));
  CHECK(mentions(scenario_error("[budgets]\na = \"60%\"\nb = \"50%\""),
                 ":8: the budgets under the cluster add up to 110%"));
  CHECK(mentions(scenario_error("[budgets]\n\"a/x\" = \"60%\"\n\"b/x\" = \"50%\""),
                 ":8: the budgets under"));
  CHECK(mentions(scenario_error("[budgets]\na = \"60\""), ":7: \"a\": it must be a percentage"));
  CHECK(mentions(scenario_error("[budgets]\na = { cap = 3 }"),
                 ":7: the budget \"a\" has no key \"cap\""));
  CHECK(mentions(scenario_error("[fair_share]\nwindow = 0"), ":7: the window must be"));
  CHECK(mentions(scenario_error("[horizon]\nstep = \"2d\""), ":6: the length must be"));
  CHECK(mentions(scenario_error("[time_slice]\nrotate = \"yes\""),
                 ":7: rotate must be true or false"));
  CHECK(mentions(scenario_error("[[events]]\nat = 0\nnode = 1\naction = \"drain\""),
                 ":8: there is no node 1"));
  CHECK(mentions(scenario_error("[[events]]\nat = 0\nnode = 0\naction = \"drian\""),
                 "did you mean \"drain\"?"));
}

TEST_CASE("wrong services and demand name the line too") {
  const std::string chat = "[[services]]\nname = \"chat\"\n";
  CHECK(mentions(scenario_error(chat, "0,caht,1\n"),
                 "d.csv:2: service: \"caht\" is not under [[services]]"));
  CHECK(
      mentions(scenario_error(chat, "0,chat,1\n5,chat,-1\n"), "d.csv:3: gpus: \"-1\" is negative"));
  CHECK(mentions(scenario_error(chat, "0,chat,1\n0,chat,2\n"),
                 "d.csv:3: line 2 gives this service another level"));
  CHECK(mentions(scenario_error(chat + "repeat = \"1h\"", "2h,chat,1\n"),
                 "d.csv:2: time: 2h is not before"));
  CHECK(mentions(scenario_error(chat + "min_gpus = 4\nmax_gpus = 2"),
                 ":8: the service \"chat\" has min_gpus above max_gpus"));
  CHECK(mentions(scenario_error(chat + "min_gpus = 5\n[[services]]\nname = \"b\"\nmin_gpus = 4"),
                 ":11: the min_gpus"));
  CHECK(mentions(scenario_error(chat + "gpus_per_replica = 9"), ":8: the gpus_per_replica"));
  CHECK(mentions(scenario_error(chat + chat), ":9: the service \"chat\" is listed twice"));
  CHECK(mentions(scenario_error(chat + "account = \"prod\"\n[budgets]\nproduct = 1"),
                 ":8: the account \"prod\" is not under"));
}

}  // namespace
}  // namespace allot::test
