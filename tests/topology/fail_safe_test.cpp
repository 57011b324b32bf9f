#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "hosts/node/process_tree.hpp"
#include "served_doubles.hpp"

namespace allot::test {
namespace {

bool warns_of(const test_daemon& node, const std::string& text) {
  return eventually(
      [&] { return node.queue()["warnings"].dump().find(text) != std::string::npos; });
}

bool daemon_logs(test_daemon& node, const std::string& text) {
  return eventually([&] { return node.process().err().find(text) != std::string::npos; });
}

bool has_not_run(const test_daemon& node, const std::string& job) {
  return node.job(job)["started_s"].is_null() && node.state_of(job) == "waiting";
}

/// The daemon's one child that has NVML.
pid_t monitor_of(test_daemon& node) {
  static_cast<void>(node.queue());
  for (const runtime::seen_process& child : runtime::descendants_of(node.process().pid())) {
    const std::string maps = runtime::read_file("/proc/" + std::to_string(child.id) + "/maps");
    if (maps.find("libnvidia-ml") != std::string::npos) return child.id;
  }
  throw std::runtime_error{"there is no monitor"};
}

words uuids_served(const test_daemon& node) {
  words uuids;
  const nlohmann::json queue = node.queue();
  for (const nlohmann::json& gpu : queue["gpus"]) {
    uuids.push_back(gpu["uuid"].is_string() ? gpu["uuid"].get<std::string>() : "");
  }
  return uuids;
}

/// As after a reboot, when neither the bus nor the driver has any trace of a card.
void replace_cards(const gpu_doubles& machine, const std::vector<card>& cards) {
  std::ostringstream lines;
  for (const card& next : cards) lines << next << '\n';
  machine.write("cards", lines.str());
  machine.write("machine.xml", hwloc_export(cards));
}

}  // namespace

TEST_CASE("an Xid that may need a reset starts nothing more, and spares the job") {
  const gpu_doubles machine{first_cards(1)};
  const test_daemon node{detecting()};
  const std::string job = node.submit("exec sleep 600");
  REQUIRE(node.reaches(job, "running"));
  machine.raise_xid(0, 145);
  CHECK(gpu_becomes(node, 0, "drained"));
  CHECK(warns_of(node, "Xid 145"));
  CHECK(node.state_of(job) == "running");
}

TEST_CASE("a fault whose event was missed shows in the driver's advice") {
  const auto [action, state] =
      GENERATE(std::pair{"1", "failed"}, std::pair{"2", "failed"}, std::pair{"4", "drained"});
  const gpu_doubles machine{first_cards(2)};
  machine.write("recovery-0", action);
  const test_daemon node{detecting()};
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out == "1\n");
  CHECK(gpu_becomes(node, 0, state));
  CHECK(warns_of(node, "a fault that needs a re"));

  REQUIRE(node.allot({"restore", "0"}).code == 0);
  const std::string wide = node.submit("true", {"--gpus", "2"});
  CHECK(gpu_becomes(node, 0, state));
  CHECK(has_not_run(node, wide));
  machine.mend("recovery-0");
  REQUIRE(node.allot({"restore", "0"}).code == 0);
  CHECK(node.allot({"wait", wide}).code == 0);
}

TEST_CASE("a failed NVML call does not free an occupied GPU") {
  const gpu_doubles machine{first_cards(1)};
  machine.add_process(0, getpid(), 1U << 30U);
  const test_daemon node{detecting()};
  const std::string job = node.submit("true");
  REQUIRE(gpu_becomes(node, 0, "occupied"));
  machine.fail("nvmlDeviceGetComputeRunningProcesses_v3", 999);
  CHECK(gpu_becomes(node, 0, "unknown"));
  CHECK(warns_of(node, "its processes cannot be listed"));
  machine.remove_process(0, getpid());
  CHECK(has_not_run(node, job));
  machine.mend("fail-nvmlDeviceGetComputeRunningProcesses_v3");
  CHECK(node.allot({"wait", job}).code == 0);
}

TEST_CASE("a doubt costs no running job its GPU") {
  const gpu_doubles machine{first_cards(1)};
  const test_daemon node{detecting()};
  const std::string job = node.submit("exec sleep 600", {"--resumable", "--min-runtime", "1ms"});
  REQUIRE(node.reaches(job, "running"));
  machine.fail("nvmlDeviceGetComputeRunningProcesses_v3", 999);
  REQUIRE(warns_of(node, "in doubt"));
  const std::string urgent = node.submit("true", {"--priority", "10"});
  CHECK(has_not_run(node, urgent));
  CHECK(node.state_of(job) == "running");
  CHECK(node.job(job)["attempt"] == 1);
  machine.mend("fail-nvmlDeviceGetComputeRunningProcesses_v3");
  CHECK(node.allot({"wait", urgent}).code == 0);
}

TEST_CASE("a job can be cancelled while every GPU is in doubt") {
  const gpu_doubles machine{first_cards(1)};
  const test_daemon node{detecting()};
  const std::string job = node.submit("exec sleep 600");
  REQUIRE(node.reaches(job, "running"));
  machine.fail("nvmlDeviceGetComputeRunningProcesses_v3", 999);
  REQUIRE(warns_of(node, "in doubt"));
  REQUIRE(node.allot({"cancel", job}).code == 0);
  CHECK(node.reaches(job, "cancelled"));
}

TEST_CASE("a monitor that dies is reported and replaced, and nothing starts meanwhile") {
  const gpu_doubles machine{first_cards(2)};
  test_daemon node{detecting()};
  const pid_t monitor = monitor_of(node);
  machine.fail("nvmlInit_v2", 18);
  kill(monitor, SIGKILL);
  CHECK(daemon_logs(node, "monitor has ended"));
  CHECK(warns_of(node, "NVML error 18"));
  const std::string job = node.submit("true");
  CHECK(gpu_becomes(node, 0, "unknown"));
  CHECK(has_not_run(node, job));

  machine.mend("fail-nvmlInit_v2");
  CHECK(node.allot({"wait", job}).code == 0);
  CHECK(daemon_logs(node, "GPUs 0, 1 are no longer in doubt"));
  machine.raise_xid(1, 62);
  CHECK(gpu_becomes(node, 1, "failed"));
}

TEST_CASE("a monitor that stalls is reported and replaced, and nothing starts meanwhile") {
  const gpu_doubles machine{first_cards(1)};
  test_daemon node{detecting()};
  const pid_t monitor = monitor_of(node);
  machine.write("hang-nvmlInit_v2", "");
  kill(monitor, SIGSTOP);
  const std::string job = node.submit("true");
  CHECK(warns_of(node, "the GPU driver does not answer"));
  CHECK(eventually([&] { return !is_alive(monitor); }));
  CHECK(node.job(job)["ended_s"].is_null());
  machine.mend("hang-nvmlInit_v2");
  CHECK(node.allot({"wait", job}).code == 0);
}

TEST_CASE("a broken fabric keeps jobs waiting, and fails none") {
  const auto [file, text, cause] = GENERATE(std::tuple{"fail-cuInit", "802", "fabricmanager"},
                                            std::tuple{"fabric-0", "2 0", "fabricmanager"},
                                            std::tuple{"fabric-0", "3 999", "could not join"});
  const bool from_the_start = GENERATE(false, true);
  const gpu_doubles machine{first_cards(1)};
  if (from_the_start) machine.write(file, text);
  const test_daemon node{detecting()};
  machine.write(file, text);
  const words jobs{node.submit("test $CUDA_VISIBLE_DEVICES = 0"), node.submit("true")};
  CHECK(warns_of(node, cause));
  CHECK(gpu_becomes(node, 0, "unknown"));
  for (const std::string& job : jobs) CHECK(has_not_run(node, job));
  CHECK(mentions(node.allot({"why", jobs[0]}).err, cause));
  machine.mend(file);
  CHECK(node.allot({"wait", jobs[0], jobs[1]}).code == 0);
}

TEST_CASE("run says at a terminal why no GPU can start it") {
  const gpu_doubles machine{first_cards(1)};
  const test_daemon node{detecting()};
  machine.fail("cuInit", 802);
  const runtime::descriptor screen{posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  REQUIRE(unlockpt(screen.get()) == 0);
  const runtime::descriptor terminal{ioctl(screen.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY)};
  child_process client{node.command({"run", "--", "true"}), terminal.get()};
  std::string shown;
  CHECK(eventually([&] {
    return (shown += runtime::read_rest(screen.get())).find("fabricmanager") != std::string::npos;
  }));
  machine.mend("fail-cuInit");
  CHECK(client.finish().code == 0);
}

TEST_CASE("a job that is cancelled while CUDA is tried never runs") {
  const gpu_doubles machine{first_cards(1)};
  const test_daemon node{detecting()};
  machine.write("hang-cuInit", "");
  const std::string job = node.submit("touch ran");
  REQUIRE(node.allot({"cancel", job}).code == 0);
  machine.mend("hang-cuInit");
  CHECK(node.allot({"run", "--", "true"}).code == 0);
  CHECK(node.state_of(job) == "cancelled");
  CHECK_FALSE(std::filesystem::exists(node.folder() / "ran"));
}

TEST_CASE("a GPU on which CUDA fails holds back no other") {
  const bool from_the_start = GENERATE(false, true);
  const gpu_doubles machine{first_cards(2)};
  if (from_the_start) machine.write("cuda-0", "802");
  const test_daemon node{detecting()};
  machine.write("cuda-0", "802");
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out == "1\n");
  CHECK(warns_of(node, "GPU 0 is in doubt"));
  const std::string wide = node.submit("test $CUDA_VISIBLE_DEVICES = 0,1", {"--gpus", "2"});
  CHECK(has_not_run(node, wide));
  machine.mend("cuda-0");
  CHECK(node.allot({"wait", wide}).code == 0);
}

TEST_CASE("after a GPU is lost, a job still gets the card that it is told") {
  const std::optional<std::string> python = python_with("ctypes");
  if (!python) return;
  const std::vector<card> cards = first_cards(4);
  const gpu_doubles machine{cards};
  // The lost one is not the daemon's, so it hears nothing of it.
  const test_daemon node{detecting("[runtime]\ngpus = ['1', '2']")};
  REQUIRE(gpu_becomes(node, 0, "free"));
  machine.write("lost-0", "");
  const nlohmann::json facts = job_facts(node, *python, 2);
  CHECK(facts["assigned"] == words{cards[1].uuid(), cards[2].uuid()});
  CHECK(facts["seen"] == facts["assigned"]);
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out == "0\n");
}

TEST_CASE("a lost GPU shifts no index in the config") {
  const std::vector<card> cards = first_cards(3);
  const gpu_doubles machine{cards};
  daemon_options options = detecting("[runtime]\ngpus = ['1', '2']");
  options.start = false;
  test_daemon node{options};
  SECTION("it is lost before the first start") { machine.write("lost-0", ""); }
  SECTION("it has left no trace since the last") {
    node.start();
    node.stop(SIGTERM);
    replace_cards(machine, {cards[1], cards[2]});
  }
  node.start();
  CHECK(uuids_served(node) == words{cards[1].uuid(), cards[2].uuid()});
  CHECK(node.allot({"run", "--gpus", "2", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out ==
        "0,1\n");
}

TEST_CASE("a daemon serves the rest when one of its GPUs has gone, and takes it back") {
  const std::vector<card> cards = first_cards(3);
  const gpu_doubles machine{cards};
  const std::string second = GENERATE_REF(std::string{"2"}, cards[2].uuid());
  test_daemon node{detecting("[runtime]\ngpus = ['1', '" + second + "']")};
  node.stop(SIGTERM);
  replace_cards(machine, {cards[0], cards[1]});
  node.start();
  CHECK(mentions(node.process().err(), "has gone, and keeps its index"));
  CHECK(gpu_becomes(node, 1, "unknown"));
  CHECK(node.allot({"run", "--", "printenv", "ALLOT_GPU_UUIDS"}).out == cards[1].uuid() + "\n");

  const std::string wide = node.submit("test $CUDA_VISIBLE_DEVICES = 1,2", {"--gpus", "2"});
  CHECK(has_not_run(node, wide));
  replace_cards(machine, cards);
  REQUIRE(node.allot({"restore", "1"}).code == 0);
  CHECK(node.allot({"wait", wide}).code == 0);
}

TEST_CASE("a new card takes the index of the one that it replaces") {
  std::vector<card> cards = first_cards(2);
  const gpu_doubles machine{cards};
  test_daemon node{detecting()};
  node.stop(SIGTERM);
  cards[0].serial = 0xbb;
  replace_cards(machine, cards);
  node.start();
  CHECK(uuids_served(node) == words{cards[0].uuid(), cards[1].uuid()});
}

TEST_CASE("where nothing tells which GPU is lost, indices are refused and UUIDs work") {
  const std::vector<card> cards = first_cards(3);
  const gpu_doubles machine{cards};
  machine.write("lost-0", "");
  machine.write("machine.xml", hwloc_export({}));
  test_daemon node{{.config = "[runtime]\ngpus = ['1']", .arguments = {}, .start = false}};
  const reply refusal = node.allot({"serve", "--config", "allot.toml"});
  CHECK(refusal.code == 1);
  CHECK(mentions(refusal.err, "give UUIDs"));

  node.write("allot.toml",
             "[runtime]\ngpus = ['" + cards[0].uuid() + "', '" + cards[1].uuid() + "']");
  node.start();
  CHECK(uuids_served(node) == words{cards[1].uuid()});
}

TEST_CASE("a damaged list of GPUs is named") {
  const gpu_doubles machine{first_cards(1)};
  test_daemon node{detecting()};
  node.stop(SIGTERM);
  node.write("state/gpus.json", GENERATE("{\"gpus\": [", "[]", R"({"visible": "", "gpus": [7]})"));
  const reply refusal = node.allot({"serve"});
  CHECK(refusal.code == 1);
  CHECK(mentions(refusal.err, "gpus.json is damaged"));
}

TEST_CASE("a drained GPU can be reset while the daemon watches the others") {
  const std::vector<card> cards = first_cards(2);
  const gpu_doubles machine{cards};
  const test_daemon node{detecting()};
  const std::string job = node.submit("exec sleep 600");
  REQUIRE(node.reaches(job, "running"));
  REQUIRE(node.allot({"drain", "0"}).code == 0);
  REQUIRE(gpu_becomes(node, 0, "drained"));
  CHECK_FALSE(machine.can_reset(cards[0]));

  REQUIRE(node.allot({"cancel", job}).code == 0);
  REQUIRE(node.reaches(job, "cancelled"));
  CHECK(node.allot({"run", "--", "true"}).code == 0);
  CHECK(machine.can_reset(cards[0]));
  CHECK_FALSE(machine.can_reset(cards[1]));

  machine.raise_xid(1, 48);
  CHECK(eventually([&] { return machine.can_reset(cards[1]); }));
  REQUIRE(node.allot({"restore"}).code == 0);
  CHECK(node.allot({"run", "--gpus", "2", "--", "true"}).code == 0);
  CHECK_FALSE(machine.can_reset(cards[0]));
}

TEST_CASE("a job's own processes are not foreign, whatever namespace the driver counts in") {
  const gpu_doubles machine{first_cards(1)};
  const test_daemon node{detecting()};
  const words own_namespace{"unshare", "--user", "--map-root-user", "--pid", "--fork"};
  words trial = own_namespace;
  trial.emplace_back("true");
  if (child_process{{.command = trial}}.finish().code != 0) {
    WARN("Skipped: it needs a PID namespace");
    return;
  }
  std::string script = "echo $ALLOT_RUN > mark; exec";
  for (const std::string& word : own_namespace) script += " " + word;
  static_cast<void>(node.submit(script + " --kill-child sh -c 'echo $$ > inner; exec sleep 600'"));
  machine.add_process(0, std::stoi(node.await_line("inner")), 1);
  machine.add_process(0, 6'000'000, 1);
  // As a container engine would start it.
  const child_process marked{
      {.command = {"sleep", "600"}, .environment = {"ALLOT_RUN=" + node.await_line("mark")}}};
  machine.add_process(0, marked.pid(), 1);
  machine.add_process(0, getpid(), 1);
  CHECK(
      eventually([&] { return node.queue()["gpus"][0]["foreign_pids"] == std::vector{getpid()}; }));
}

}  // namespace allot::test
