#include <functional>
#include <tuple>

#include "c/c_host.hpp"

namespace allot::test {
namespace {

constexpr const char* one_node = "[[nodes]]\ngpus = 8\n[[services]]\nname = \"chat\"\n";

/// Calls `function` with each pointer in turn null, and each text in turn not UTF-8.
template <class... Arguments>
void spoil_each(allot_error* (*function)(Arguments...), std::type_identity_t<Arguments>... good) {
  [&]<std::size_t... At>(std::index_sequence<At...>) {
    const auto spoil = [&]<std::size_t One>(std::integral_constant<std::size_t, One>) {
      std::tuple<Arguments...> given{good...};
      auto& spoilt = std::get<One>(given);
      using type = std::remove_reference_t<decltype(spoilt)>;
      INFO("argument " << One);
      if constexpr (std::is_pointer_v<type>) {
        if (std::exchange(spoilt, nullptr) == nullptr) return;
        CHECK(fails(std::apply(function, given), ALLOT_INVALID, " is NULL"));
      }
      if constexpr (std::is_same_v<type, const char*>) {
        spoilt = "caf\xE9";
        CHECK(fails(std::apply(function, given), ALLOT_INVALID, " is not UTF-8"));
      }
    };
    (spoil(std::integral_constant<std::size_t, At>{}), ...);
  }
  (std::index_sequence_for<Arguments...>{});
}

TEST_CASE("in C, every null pointer and text that is not UTF-8 is an error that changes nothing") {
  const allot_config config = c_config(one_node);
  const c_scheduler owner = c_open(config);
  allot_scheduler* const it = owner.get();
  const allot_job job = c_job("a", 1);
  REQUIRE(succeeds(allot_submit(it, 0, &job)));
  const std::string before = c_snapshot(it);

  const auto as_it_is = [](auto&) {};
  const auto node = sized<allot_node>(as_it_is);
  const auto booking = sized<allot_booking>(as_it_is);
  const auto past = sized<allot_past>(as_it_is);
  const auto run = sized<allot_found_run>(as_it_is);
  const auto use = sized<allot_use>(as_it_is);
  const allot_placement moved{"a", 1, nullptr, 0};
  allot_scheduler* made = nullptr;
  const allot_decision* first = nullptr;
  std::int64_t time = 0;
  void* bytes = nullptr;
  std::size_t length = 0;
  char* json = nullptr;

  spoil_each(allot_open, &config, &made);
  spoil_each(allot_copy, it, &made);
  spoil_each(allot_reconfigure, it, 1, &config);
  for (const auto event : {allot_submit, allot_amend}) spoil_each(event, it, 1, &job);
  for (const auto event : {allot_cancel, allot_hold, allot_lift_hold})
    spoil_each(event, it, 1, "a");
  spoil_each(allot_extend, it, 1, "a", hour, 0);
  spoil_each(allot_released, it, 1, "a", 1, ALLOT_LOST);
  for (const auto event : {allot_set_idle, allot_set_ready}) spoil_each(event, it, 1, "a", 1, 1);
  spoil_each(allot_reconsider, it, 1);
  spoil_each(allot_decide, it, 1, &first);
  spoil_each(allot_next_wakeup, it, &time);
  spoil_each(allot_add_node, it, 1, &node, nullptr);
  spoil_each(allot_remove_node, it, 1, 0);
  for (const auto event : {allot_drain, allot_fail, allot_restore}) spoil_each(event, it, 1, 0, 1);
  spoil_each(allot_set_taken, it, 1, 0, 1, 1);
  spoil_each(allot_book, it, 1, &booking);
  spoil_each(allot_cancel_booking, it, 1, 1);
  spoil_each(allot_earliest_for, it, 1, &booking, &time);
  spoil_each(allot_demand, it, 1, "chat", 1);
  spoil_each(allot_set_outdated, it, 1, "chat", 1);
  spoil_each(allot_adopt, it, 1, &job, &past);
  spoil_each(allot_adopt_replica, it, 1, "chat", 1, &run);
  spoil_each(allot_seed_usage, it, 1, &use);
  spoil_each(allot_relocate, it, 1, &moved, 1);
  spoil_each(allot_snapshot, it, &bytes, &length);
  spoil_each(allot_load, it, before.data(), before.size());
  spoil_each(allot_migrate, it, before.data(), before.size(), &json);
  spoil_each(allot_explain, it, "a", 0, &json);
  spoil_each(allot_waiting, it, 0, &json);
  for (const auto question : {allot_running, allot_usage, allot_nodes, allot_warnings})
    spoil_each(question, it, &json);
  spoil_each(allot_replay, &config, nullptr, nullptr, &json);
  CHECK(fails(allot_replay(&config, "\xFF", nullptr, &json), ALLOT_INVALID, "jobs is not UTF-8"));
  allot_close(nullptr);
  allot_free(nullptr);

  CHECK((made == nullptr && bytes == nullptr && json == nullptr));
  CHECK((c_snapshot(it) == before));
}

TEST_CASE("in C, a bad member of a job is named") {
  const c_scheduler it = c_open(c_config(one_node));
  static const allot_pair unnamed{nullptr, "1"};
  static const allot_pair own_id{"id", "b"};
  const std::vector<std::pair<std::function<void(allot_job&)>, const char*>> cases{
      {[](allot_job& job) { job.id = nullptr; }, "job.id is NULL"},
      {[](allot_job& job) { job.id = ""; }, "job.id is empty"},
      {[](allot_job& job) { job.id = "chat"; }, "is a service's name"},
      {[](allot_job& job) { job.id = "\xC0\xAF"; }, "job.id is not UTF-8"},
      {[](allot_job& job) { job.account = "\xED\xA0\x80"; }, "job.account is not UTF-8"},
      {[](allot_job& job) { job.user = "\xF0\x9F"; }, "job.user is not UTF-8"},
      {[](allot_job& job) { job.model = "\x80"; }, "job.model is not UTF-8"},
      {[](allot_job& job) { job.gpus = 0; }, "at least 1 GPU"},
      {[](allot_job& job) { job.flags = 4; }, "job.flags has 0x4"},
      {[](allot_job& job) { job.flags = ALLOT_UNFUNDED, job.min_runtime = 1; }, "no min_runtime"},
      {[](allot_job& job) { job.field_count = 1; }, "job.fields is NULL"},
      {[](allot_job& job) { job.field_count = 1, job.fields = &unnamed; }, "name is NULL"},
      {[](allot_job& job) { job.field_count = 1, job.fields = &own_id; }, "cannot be called id"},
      {[](allot_job& job) { job.size = 0; }, "job.size is 0"},
      {[](allot_job& job) { job.size = sizeof(void*); }, "job.size is 8"},
      {[](allot_job& job) { job.size = SIZE_MAX - 7; }, "set it to the sizeof the job"}};
  for (const auto& [spoil, message] : cases) {
    allot_job job = c_job("a", 1);
    spoil(job);
    CHECK(fails(allot_submit(it.get(), 0, &job), ALLOT_INVALID, message));
  }
  CHECK(c_json(allot_waiting, it.get(), 0).empty());
}

TEST_CASE("in C, a bad config is an error with its place") {
  const auto opening = [](const allot_config& config) {
    allot_scheduler* made = nullptr;
    allot_error* const error = allot_open(&config, &made);
    CHECK(made == nullptr);
    return error;
  };
  CHECK(fails(opening(c_config(nullptr)), ALLOT_INVALID, "needs its toml or its path"));
  CHECK(fails(opening(c_config("# caf\xE9")), ALLOT_INVALID, "config is not UTF-8"));
  CHECK(fails(opening(c_config("")), ALLOT_BAD_CONFIG, "config:1: there are no nodes"));
  CHECK(fails(opening(c_config("[[nodes]]\ngpus = ")), ALLOT_BAD_CONFIG, "config:2: this is not"));
  CHECK(fails(opening(c_config("[[nodes]]\ngpus = 65")), ALLOT_BAD_CONFIG, "1 to 64 GPUs"));
  CHECK(fails(opening(c_config(one_node, "fair-shore")), ALLOT_BAD_CONFIG, "\"fair-share\"?"));

  std::string deep;
  for (int part = 0; part < 200'000; ++part) deep += "a.";
  deep += "a = 1";
  CHECK(fails(opening(c_config(deep.c_str())), ALLOT_BAD_CONFIG, "over 1,000 parts"));

  allot_config missing = c_config(nullptr);
  missing.path = "/no/caf\xE9.toml";
  CHECK(fails(opening(missing), ALLOT_BAD_CONFIG, "/no/caf\uFFFD.toml: cannot open it"));

  const c_scheduler it = c_open(c_config(one_node));
  const allot_config other = c_config(one_node, "fifo");
  CHECK(fails(allot_reconfigure(it.get(), 0, &other), ALLOT_BAD_CONFIG, "policy cannot change"));
  const allot_job job = c_job("search", 1);
  REQUIRE(succeeds(allot_submit(it.get(), 0, &job)));
  const std::string more = std::string{one_node} + "[[services]]\nname = \"search\"\n";
  const allot_config clashing = c_config(more.c_str());
  CHECK(fails(allot_reconfigure(it.get(), 0, &clashing), ALLOT_BAD_CONFIG, "the name of a job"));
  const c_scheduler restarted = c_open(clashing);
  const std::string saved = c_snapshot(it.get());
  CHECK(fails(allot_load(restarted.get(), saved.data(), saved.size()), ALLOT_BAD_CONFIG,
              "the name of a job"));
  CHECK(c_json(allot_waiting, restarted.get(), 0).empty());
}

TEST_CASE("in C, a snapshot that is cut or changed anywhere is an error that changes nothing") {
  const c_scheduler it = c_open(c_config(one_node));
  const allot_job job = c_job("a", 2);
  REQUIRE(succeeds(allot_submit(it.get(), 0, &job)));
  REQUIRE(c_decide(it.get(), 0) != nullptr);
  const std::string good = c_snapshot(it.get());
  for (std::size_t at = 0; at < good.size(); ++at) {
    // On the heap and with no NUL after it, so that a read beyond its end shows.
    const std::vector<char> cut(good.data(), good.data() + at);
    REQUIRE(fails(allot_load(it.get(), cut.data(), at), ALLOT_INVALID, "cannot be loaded"));
    std::string changed = good;
    changed[at] = static_cast<char>(changed[at] ^ (1 << at % 8));
    char* json = nullptr;
    REQUIRE(fails(allot_migrate(it.get(), changed.data(), changed.size(), &json), ALLOT_INVALID,
                  "cannot be loaded"));
  }
  CHECK((c_snapshot(it.get()) == good));
}

TEST_CASE("in C, deciding at ALLOT_NEVER is an error that leaves the clock") {
  const c_scheduler it = c_open(c_config("[[nodes]]\ngpus = 8"));
  const allot_decision* first = nullptr;
  CHECK(fails(allot_decide(it.get(), ALLOT_NEVER, &first), ALLOT_INVALID, "from 0 to 2^48"));
  const allot_job job = c_job("a", 1);
  REQUIRE(succeeds(allot_submit(it.get(), 0, &job)));
  CHECK(c_decide(it.get(), 0)->until == hour);
}

}  // namespace
}  // namespace allot::test
