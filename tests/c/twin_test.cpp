// Seeded random calls, sane and wild, go through allot.h and to a C++ twin whose jobs have plain
// numbers. The two must answer and decide alike.

#include <allot/runtime/detail/any_scheduler.hpp>
#include <array>
#include <cfloat>
#include <climits>
#include <map>

#include "c/c_host.hpp"
#include "formats/scenario.hpp"
#include "support/random_trial.hpp"

namespace allot::test {
namespace {

constexpr std::array<const char*, 2> twin_configs{R"(
nodes = [{count = 2, gpus = 8, model = "H100", cpus = 64}, {gpus = 4, model = "B200", cost = 2}]
budgets = {a = 2, b = {share = 1, cap_gpu_hours = 400}}
time_slice = {lend_idle = true}
horizon = {length = "2h", effort = 20}
services = [{name = "chat", min_gpus = 1, max_gpus = 4, warmup = "1m"}])",
                                                  R"(
nodes = [{gpus = 8}]
budgets = {a = 1, b = 3}
time_slice = {grace = "1m"}
horizon = {length = "2h", effort = 20}
services = [{name = "chat", max_gpus = 2}])"};

class twins {
 public:
  twins(const char* policy, std::uint64_t seed, std::map<std::string, int>& accepted)
      : policy_{policy}, dice_{seed}, accepted_{accepted} {
    for (int number = 0; number < 24; ++number) names_.push_back("jöb-" + std::to_string(number));
  }

  void step() {
    now_ += dice_.chance(0.5) ? 0 : dice_.below(hour / 3);
    constexpr std::array calls{&twins::arrive, &twins::arrive,    &twins::arrive, &twins::change,
                               &twins::report, &twins::report,    &twins::report, &twins::tend_node,
                               &twins::book,   &twins::tell_past, &twins::ask,    &twins::restart};
    before_ = c_snapshot(c());
    (this->*calls.at(dice_.below(calls.size())))();
    if (dice_.chance(0.7)) decide();
  }

 private:
  allot_scheduler* c() { return c_.get(); }
  runtime::config setup() const {
    return runtime::read_without_jobs({"config", config_.toml}, {}).setup;
  }

  template <class Value>
  Value one_of(std::initializer_list<Value> all) {
    return all.begin()[dice_.below(all.size())];
  }
  bool is_wild() { return dice_.chance(0.03); }
  std::int64_t length(std::int64_t usual) {
    if (!is_wild()) return usual;
    return one_of<std::int64_t>({INT64_MIN, -1, 1, max_time.count() + 1, INT64_MAX});
  }
  std::int64_t any_length() { return dice_.chance(0.02) ? max_time.count() : length(span()); }
  std::int64_t span() { return one_of<std::int64_t>({0, 0, hour / 6, hour, 3 * hour}); }
  std::int64_t earlier() { return length(std::max<std::int64_t>(now_ - span(), 1)); }
  int count(int usual) { return is_wild() ? one_of({INT_MIN, -1, 0, 65, INT_MAX}) : usual; }
  double amount(double usual) {
    return is_wild() ? one_of<double>({NAN, INFINITY, -1, DBL_MIN, 1e6, DBL_MAX}) : usual;
  }
  const char* account() { return is_wild() ? one_of({"", "c", "a//", "a/b"}) : one_of({"a", "b"}); }
  node_id any_node() { return static_cast<node_id>(count(dice_.below(4))); }
  job_id any_job() { return dice_.chance(0.05) ? first_service_id : dice_.below(names_.size()); }
  const char* name(job_id id) { return id == first_service_id ? "chat" : names_.at(id).c_str(); }
  job_id known_job() {
    std::vector<job_id> all{any_job()};
    twin_->view().each_job([&](const job_record& job) { all.push_back(job.id); });
    return all[dice_.below(all.size())];
  }
  run_id any_run() {
    std::vector<run_id> all;
    twin_->view().each_run([&](const run_record& run) { all.push_back(run.id); });
    if (all.empty() || dice_.chance(0.1)) return {any_job(), dice_.below(3U)};
    return all[dice_.below(all.size())];
  }
  allot_slice any_slice(int gpus) {
    return {any_node(), is_wild() ? dice_.next() : gpu_run(dice_.below(5), std::clamp(gpus, 0, 8))};
  }
  static std::optional<duration> given(std::int64_t value) {
    return value == 0 ? std::nullopt : std::optional{duration{value}};
  }

  void same(const std::string& call, allot_error* error, const status& expected) {
    const c_answer got = answer_to(error);
    INFO(call << " gave " << got.message << "; in C++, " << expected.message);
    REQUIRE(got.code == static_cast<std::uint32_t>(expected.code));
    if (!expected) REQUIRE((c_snapshot(c()) == before_));
    accepted_[call] += expected ? 1 : 0;
  }

  std::pair<allot_job, job<runtime::fields>> any_request() {
    const job_id id = dice_.below(names_.size());
    const bool resumable = dice_.chance(0.6);
    const bool unfunded = dice_.chance(0.2);
    allot_job from = c_job(name(id), count(one_of({1, 1, 2, 4, 8, 16})), account());
    from.user = one_of({"", "ann"});
    from.model = one_of({"", "", "", "H100", "B200|H100", "|"});
    from.nodes = count(one_of({0, 0, 0, 2}));
    from.priority = amount(1 + dice_.below(3));
    from.min_runtime = unfunded ? 0 : any_length();
    from.estimate = any_length();
    from.time_limit = any_length();
    from.cpus = amount(one_of({0, 0, 20}));
    from.memory_gib = amount(0.5);
    from.flags = (resumable ? 0U : ALLOT_NOT_RESUMABLE) | (unfunded ? ALLOT_UNFUNDED : 0U);
    return {from,
            {id,
             from.account,
             from.user,
             from.gpus,
             from.nodes,
             from.model,
             from.priority,
             unfunded ? duration{} : given(from.min_runtime),
             resumable,
             given(from.estimate),
             {},
             given(from.time_limit),
             from.cpus,
             from.memory_gib}};
  }

  void arrive() {
    const auto [from, request] = any_request();
    const instant at{length(now_) == now_ ? now_ : -1};
    if (dice_.chance(0.8))
      return same("submit", allot_submit(c(), at.count(), &from), twin_->submit(at, request));
    same("amend", allot_amend(c(), at.count(), &from), twin_->amend(at, request));
  }

  void change() {
    const job_id id = known_job();
    const instant at{now_};
    const std::int64_t minimum = any_length();
    const std::int64_t limit = any_length();
    switch (dice_.below(6)) {
      case 0: return same("cancel", allot_cancel(c(), now_, name(id)), twin_->cancel(at, id));
      case 1: return same("hold", allot_hold(c(), now_, name(id)), twin_->hold(at, id));
      case 2: return same("lift", allot_lift_hold(c(), now_, name(id)), twin_->lift_hold(at, id));
      case 3: return same("reconsider", allot_reconsider(c(), now_), twin_->reconsider(at));
      default:
        return same("extend", allot_extend(c(), now_, name(id), minimum, limit),
                    twin_->extend(at, id, {given(minimum), given(limit)}));
    }
  }

  void report() {
    const run_id run = any_run();
    const char* const job = name(run.job);
    const instant at{now_};
    const int yes = dice_.below(2);
    const int gpus = count(dice_.below(5));
    const allot_slice part = any_slice(one_of({1, 2}));
    const allot_placement moved{job, run.attempt, &part, 1};
    const std::array<placement, 1> moves{{{run, {{part.node, part.gpus}}}}};
    const auto [code, result] =
        one_of<std::pair<std::uint32_t, outcome>>({{ALLOT_COMPLETED, outcome::completed},
                                                   {ALLOT_PREEMPTED, outcome::preempted},
                                                   {ALLOT_LOST, outcome::lost},
                                                   {ALLOT_NEVER_STARTED, outcome::never_started}});
    switch (dice_.below(10)) {
      case 0:
        return same("idle", allot_set_idle(c(), now_, job, run.attempt, yes),
                    twin_->set_idle(at, run, yes == 1));
      case 1:
        return same("ready", allot_set_ready(c(), now_, job, run.attempt, yes),
                    twin_->set_ready(at, run, yes == 1));
      case 2:
        return same("outdated", allot_set_outdated(c(), now_, job, run.attempt),
                    twin_->set_outdated(at, run));
      case 3:
        return same("demand", allot_demand(c(), now_, "chat", gpus),
                    twin_->demand(at, "chat", gpus));
      case 4:
        return same("relocate", allot_relocate(c(), now_, &moved, 1), twin_->relocate(at, moves));
      default:
        return same("released", allot_released(c(), now_, job, run.attempt, code),
                    twin_->released(at, run, result));
    }
  }

  void tend_node() {
    const instant at{now_};
    const auto [id, gpus] = any_slice(one_of({1, 8}));
    const double cpus = amount(8);
    const double memory = amount(16);
    const std::vector<int> sides{0, 0, 1, 1};
    const auto from = sized<allot_node>([&](allot_node& made) {
      made.gpus = count(4);
      made.model = "H100";
      made.name = one_of({"x", "y"});
      made.cost = amount(1.5);
      made.cpus = cpus;
      made.numa = made.gpus == 4 ? sides.data() : nullptr;
    });
    const node added{.gpus = from.gpus,
                     .model = from.model,
                     .name = from.name,
                     .cost = from.cost,
                     .numa = from.gpus == 4 ? sides : std::vector<int>{},
                     .cpus = cpus};
    switch (dice_.below(10)) {
      case 0: return same("drain", allot_drain(c(), now_, id, gpus), twin_->drain(at, id, gpus));
      case 1: return same("fail", allot_fail(c(), now_, id, gpus), twin_->fail(at, id, gpus));
      case 2: return same("remove", allot_remove_node(c(), now_, id), twin_->remove_node(at, id));
      case 3:
        return same("add", allot_add_node(c(), now_, &from, nullptr), twin_->add_node(at, added));
      case 4:
        return same("taken", allot_set_taken(c(), now_, id, cpus, memory),
                    twin_->set_taken(at, id, cpus, memory));
      default:
        return same("restore", allot_restore(c(), now_, id, ALLOT_ALL_GPUS),
                    twin_->restore(at, id, all_gpus));
    }
  }

  void book() {
    const instant at{now_};
    const booking wanted{dice_.below(3U), instant{length(now_ + span())}, duration{any_length()},
                         {any_node()},    one_of({"", account()}),        dice_.chance(0.3)};
    const allot_booking from{sizeof from,
                             wanted.external ? ALLOT_EXTERNAL : 0U,
                             wanted.id,
                             wanted.at.count(),
                             wanted.length.count(),
                             wanted.nodes.data(),
                             1,
                             wanted.account.c_str()};
    std::int64_t first = 0;
    const bool is_sound = answer_to(allot_earliest_for(c(), now_, &from, &first)).code == 0;
    REQUIRE((twin_->earliest_for(at, wanted) ==
             (is_sound ? std::optional{instant{first}} : std::nullopt)));
    if (dice_.chance(0.5))
      return same("book", allot_book(c(), now_, &from), twin_->book(at, wanted));
    same("unbook", allot_cancel_booking(c(), now_, wanted.id),
         twin_->cancel_booking(at, wanted.id));
  }

  void tell_past() {
    const instant at{now_};
    const auto [from, request] = any_request();
    const allot_slice part = any_slice(dice_.chance(0.7) ? from.gpus : 1);
    const bool funded = dice_.chance(0.7);
    const allot_found_run run{sizeof run,
                              &part,
                              1,
                              earlier(),
                              funded ? earlier() : ALLOT_NEVER,
                              dice_.chance(0.2) ? length(now_ + 60'000) : 0,
                              "drain"};
    const found_run found{{{part.node, part.gpus}},
                          instant{run.started},
                          funded ? given(run.funded) : std::nullopt,
                          given(run.deadline),
                          cause::drain};
    const bool runs = dice_.chance(0.6);
    const bool held = dice_.chance(0.2);
    const allot_past past{sizeof past,
                          held ? ALLOT_HELD : 0U,
                          earlier(),
                          any_length(),
                          static_cast<std::uint32_t>(count(1)),
                          runs ? &run : nullptr};
    const allot_use use{sizeof use,   account(), "",          earlier(),
                        length(now_), amount(2), any_length()};
    const run_id replica{any_job() % 4 == 0 ? first_service_id : any_job(), 1000 + dice_.below(3U)};
    switch (dice_.below(4)) {
      case 0:
        return same("seed", allot_seed_usage(c(), now_, &use),
                    twin_->seed_usage(at, {use.account, instant{use.start}, instant{use.end},
                                           use.gpus, "", given(use.time_limit)}));
      case 1:
        return same("adopt_replica",
                    allot_adopt_replica(c(), now_, name(replica.job), replica.attempt, &run),
                    twin_->adopt_replica(at, replica, found));
      default:
        return same("adopt", allot_adopt(c(), now_, &from, &past),
                    twin_->adopt(at, request,
                                 {instant{past.since}, past.attempts, duration{past.worked},
                                  runs ? std::optional{found} : std::nullopt, held}));
    }
  }

  void ask() {
    const nlohmann::json queue = c_json(allot_waiting, c(), 0);
    const std::vector<waiting_job> expected = twin_->waiting(false);
    REQUIRE(queue.size() == expected.size());
    for (std::size_t at = 0; at < queue.size(); ++at)
      REQUIRE(queue[at].at("job") == name(expected[at].job));
    for (const auto question : {allot_running, allot_usage, allot_nodes, allot_warnings})
      REQUIRE(c_json(question, c()).is_array());
    if (expected.empty()) return;
    const job_id id = expected[dice_.below(expected.size())].job;
    const auto why = twin_->explain_while(id, [&](instant at) { return at.count() < now_ + hour; });
    REQUIRE(c_json(allot_explain, c(), name(id), now_ + hour).at("summary") == why.value().summary);
  }

  void restart() {
    if (dice_.chance(0.4)) {
      allot_scheduler* copied = nullptr;
      REQUIRE(succeeds(allot_copy(c(), &copied)));
      c_.reset(copied);
    } else if (dice_.chance(0.7)) {
      c_ = c_open(config_);
      REQUIRE(succeeds(allot_load(c(), before_.data(), before_.size())));
      // Until its next decision, a loaded scheduler may word a cap's refusal differently.
      REQUIRE(twin_->load(twin_->snapshot(), nullptr));
    } else {
      config_.toml = twin_configs.at(dice_.below(twin_configs.size()));
      REQUIRE(succeeds(allot_reconfigure(c(), now_, &config_)));
      twin_->reconfigure(instant{now_}, setup());
    }
  }

  void decide() {
    const allot_decision* got = c_decide(c(), now_);
    for (const decision& expected : twin_->decide(instant{now_})) {
      REQUIRE(got != nullptr);
      compare(*got, expected);
      got = got->next;
    }
    REQUIRE(got == nullptr);
    std::int64_t wakeup = 0;
    REQUIRE(succeeds(allot_next_wakeup(c(), &wakeup)));
    REQUIRE(wakeup == std::min(twin_->next_wakeup(), never).count());
  }

  void compare(const allot_decision& got, const decision& expected) {
    const auto text = [](const char* from) { return std::string{from != nullptr ? from : "none"}; };
    block gpus;
    for (const allot_slice& part : std::span{got.slices, got.slice_count})
      gpus.add({part.node, part.gpus});
    REQUIRE(got.action == 1 + static_cast<std::uint32_t>(expected.what));
    REQUIRE(text(got.job) == name(expected.run.job));
    REQUIRE((got.attempt == expected.run.attempt && got.sequence == expected.sequence));
    REQUIRE((gpus == expected.gpus && instant{got.until} == std::min(expected.until, never)));
    REQUIRE((got.funded == 1) == expected.funded);
    REQUIRE((got.replica == 1) == expected.is_replica());
    REQUIRE(text(got.cause) == to_string(expected.why));
    REQUIRE(text(got.for_job) == (expected.for_job ? name(*expected.for_job) : "none"));
    REQUIRE(((got.for_booking != nullptr ? std::optional{*got.for_booking} : std::nullopt) ==
             expected.for_booking));
    ++accepted_["action " + std::to_string(got.action)];
  }

  const char* policy_;
  detail::random dice_;
  std::map<std::string, int>& accepted_;
  allot_config config_ = c_config(twin_configs[0], policy_);
  c_scheduler c_ = c_open(config_);
  std::unique_ptr<runtime::any_scheduler> twin_ = runtime::open_scheduler(policy_, setup());
  std::vector<std::string> names_;
  std::string before_;
  std::int64_t now_ = hour;
};

TEST_CASE("random calls through allot.h are answered and decided as in C++") {
  std::map<std::string, int> accepted;
  for (const std::string_view policy : runtime::policy_names()) {
    for (std::uint64_t seed = 0; seed < seeds(policy == "fair-share" ? 16 : 3); ++seed) {
      INFO(policy << ", seed " << seed);
      const std::string named{policy};
      twins pair{named.c_str(), seed, accepted};
      for (int step = 0; step < 400; ++step) pair.step();
    }
  }
  // Each event, and the three actions.
  CHECK(accepted.size() == 27);
  for (const auto& [call, times] : accepted) {
    INFO(call);
    CHECK(times > 0);
  }
}

}  // namespace
}  // namespace allot::test
