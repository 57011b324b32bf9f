#include <dlfcn.h>

#include <allot/version.hpp>

#include "c/c_host.hpp"
#include "os/descriptor.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

using namespace std::string_view_literals;

constexpr const char* two_teams = R"([[nodes]]
gpus = 8
name = "gpu-a"
[budgets]
language = "60%"
vision = "40%"
)";

void submit_to(const c_scheduler& it, std::int64_t now, const allot_job& job) {
  REQUIRE(succeeds(allot_submit(it.get(), now, &job)));
}

TEST_CASE("the C library gives the headers' version") {
  CHECK(allot_version() == std::to_string(ALLOT_VERSION_MAJOR) + "." +
                               std::to_string(ALLOT_VERSION_MINOR) + "." +
                               std::to_string(ALLOT_VERSION_PATCH));
}

TEST_CASE("in C, a job from a newer header is taken unless it sets what is new") {
  const c_scheduler it = c_open(c_config(two_teams));
  struct {
    allot_job job = c_job("newer", 1, "vision");
    std::int64_t more = 1;
  } newer;
  newer.job.size = sizeof newer;
  CHECK(fails(allot_submit(it.get(), 0, &newer.job), ALLOT_INVALID, "sets a member that allot"));
  newer.more = 0;
  CHECK(succeeds(allot_submit(it.get(), 0, &newer.job)));
  CHECK(c_json(allot_waiting, it.get(), 0).size() == 1);
}

TEST_CASE("in C, messages and decisions name jobs, and decisions outlast them") {
  const c_scheduler it = c_open(c_config(two_teams));
  allot_job long_one = c_job("größe/a name that is too long to be kept inline", 8, "language");
  long_one.flags = ALLOT_UNFUNDED | ALLOT_NOT_RESUMABLE;
  submit_to(it, 0, long_one);
  CHECK(fails(allot_submit(it.get(), 0, &long_one), ALLOT_DUPLICATE, "job \"größe/a name"));
  CHECK(fails(allot_cancel(it.get(), 0, "b"), ALLOT_UNKNOWN, "job \"b\" was never submitted"));
  const allot_job misplaced = c_job("b", 1, "job 12");
  CHECK(fails(allot_submit(it.get(), 0, &misplaced), ALLOT_UNKNOWN, "account \"job 12\""));
  REQUIRE(c_decide(it.get(), 0) != nullptr);

  submit_to(it, 1, c_job("b", 8, "vision"));
  const allot_decision* notice = c_decide(it.get(), 1);
  REQUIRE(notice != nullptr);
  REQUIRE(succeeds(allot_released(it.get(), 2, notice->job, notice->attempt, ALLOT_PREEMPTED)));
  REQUIRE(succeeds(allot_cancel(it.get(), 2, "b")));
  CHECK(notice->job == std::string_view{long_one.id});
  CHECK(notice->for_job == "b"sv);
  CHECK(notice->cause == "unfunded"sv);
}

TEST_CASE("in C, a snapshot that 0.2.0 took from Python loads, with its jobs' names") {
  const std::string saved = runtime::read_file(source_dir() / "tests/c/from-0.2.0.snapshot");
  const c_scheduler it = c_open(c_config(two_teams));
  REQUIRE(succeeds(allot_load(it.get(), saved.data(), saved.size())));
  REQUIRE(succeeds(allot_released(it.get(), 2 * hour, "größe", 1, ALLOT_COMPLETED)));
  const allot_decision* next = c_decide(it.get(), 2 * hour);
  CHECK((next != nullptr && next->job == "second"sv && next->sequence == 2));
}

TEST_CASE("in C, answers say who runs, who waits and why") {
  const c_scheduler it = c_open(c_config(two_teams));
  allot_job first = c_job("first", 6, "language");
  first.min_runtime = 4 * hour;
  submit_to(it, 0, first);
  c_decide(it.get(), 0);
  submit_to(it, hour, c_job("second", 8, "vision"));
  c_decide(it.get(), hour);

  const nlohmann::json why = c_json(allot_explain, it.get(), "second", ALLOT_NEVER);
  CHECK(why.at("cause") == "reservation");
  CHECK(why.at("in_the_way").at(0).at("job") == "first");
  CHECK(why.at("latest_start_s") == 4 * 3600 + 300);
  CHECK(why.at("expected_start_s") == 4 * 3600);
  const nlohmann::json brief = c_json(allot_explain, it.get(), "second", 2 * hour);
  CHECK(brief.at("expected_start_s").is_null());
  CHECK(brief.at("not_before_s") >= 2 * 3600);
  char* json = nullptr;
  CHECK(fails(allot_explain(it.get(), "third", 0, &json), ALLOT_UNKNOWN, "job \"third\""));

  CHECK(c_json(allot_waiting, it.get(), 0).at(0).at("expected_start_s").is_null());
  CHECK(c_json(allot_waiting, it.get(), ALLOT_NEVER).at(0).at("expected_start_s") == 4 * 3600);
  CHECK(c_json(allot_running, it.get()).at(0).at("slices").at(0).at("gpus").size() == 6);
  CHECK(c_json(allot_usage, it.get()).at(0).at("used_gpu_hours") == 6);
  CHECK(c_json(allot_nodes, it.get()).at(0).at("free") == nlohmann::json{6, 7});
}

TEST_CASE("in C, a scenario's folder opens, and what only a replay uses is pointed out") {
  const std::string folder = source_dir() / "examples/maintenance-drain";
  const allot_pair smaller{"nodes.count", "3"};
  const c_scheduler it = c_open(sized<allot_config>([&](allot_config& config) {
    config.path = folder.c_str();
    config.settings = &smaller;
    config.setting_count = 1;
  }));
  CHECK(c_json(allot_nodes, it.get()).size() == 3);
  CHECK(mentions(c_json(allot_warnings, it.get()).dump(), "[[events]] are only for replays"));
}

TEST_CASE("in C, a roll-out waits for a new replica only if the host reports readiness") {
  const bool awaits = GENERATE(false, true);
  allot_config config =
      c_config("[[nodes]]\ngpus = 8\n[[services]]\nname = \"chat\"\nmin_gpus = 1");
  config.flags = awaits ? ALLOT_AWAITS_READY : 0;
  const c_scheduler it = c_open(config);
  const allot_decision* start = c_decide(it.get(), 0);
  REQUIRE((start != nullptr && start->replica == 1 && start->job == "chat"sv));
  REQUIRE(succeeds(allot_set_ready(it.get(), 1, "chat", 1, 1)));
  REQUIRE(succeeds(allot_set_outdated(it.get(), 1, "chat", 1)));
  c_decide(it.get(), 1);
  c_decide(it.get(), 60'000);
  CHECK(c_json(allot_running, it.get()).at(0).at("deadline_s").is_null() == awaits);
}

TEST_CASE("in C, a replay has the figures and the runs of allot simulate") {
  const std::string folder = source_dir() / "examples/squatting";
  shell user;
  REQUIRE(user.allot("simulate '" + folder + "' --json --schedule runs.csv") == 0);
  const auto config = sized<allot_config>([&](allot_config& made) { made.path = folder.c_str(); });
  const nlohmann::json found = c_json(allot_replay, &config, nullptr, nullptr);
  CHECK(found.at("figures") == nlohmann::json::parse(user.out));
  CHECK(std::ssize(found.at("schedule")) == std::ranges::count(user.read("runs.csv"), '\n') - 1);

  const allot_config bare = c_config("[[nodes]]\ngpus = 8");
  const nlohmann::json own =
      c_json(allot_replay, &bare, "id,submit,duration,gpus\n=a,1m,1h,9", nullptr);
  CHECK(own.at("schedule").at(0).at("job") == "=a");
  CHECK(mentions(own.at("notes").dump(), "jobs:2: fair-share rejects"));
}

TEST_CASE("a composition of one's own works behind allot.h, and its exceptions stay inside") {
  const std::string file = build_dir() / "tests/c/libown_library.so";
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  const auto own = [library]<class Function>(Function* /*ready_made*/, const char* name) {
    return reinterpret_cast<Function*>(dlsym(library, name));
  };
  const allot_config config = c_config("[[nodes]]\ngpus = 8");
  allot_scheduler* it = nullptr;
  REQUIRE(succeeds(own(allot_open, "allot_open")(&config, &it)));
  const c_scheduler owner{it, own(allot_close, "allot_close")};
  const auto submit = [&](const char* id, allot_pair field) {
    allot_job job = c_job(id, 8);
    job.fields = &field;
    job.field_count = 1;
    return own(allot_submit, "allot_submit")(it, 0, &job);
  };
  REQUIRE(succeeds(submit("later", {"deadline", "20"})));
  REQUIRE(succeeds(submit("sooner", {"deadline", "10"})));
  const allot_decision* first = nullptr;
  REQUIRE(succeeds(own(allot_decide, "allot_decide")(it, 0, &first)));
  CHECK(first->job == "sooner"sv);

  CHECK(fails(submit("its id", {"throws", "error"}), ALLOT_INTERNAL, "its id"));
  CHECK(fails(submit("odd", {"throws", "number"}), ALLOT_INTERNAL, "no std::exception"));
  allot_error* const full = submit("greedy", {"throws", "memory"});
  CHECK(full->code == ALLOT_NO_MEMORY);
  own(allot_free, "allot_free")(full);
}

}  // namespace
}  // namespace allot::test
