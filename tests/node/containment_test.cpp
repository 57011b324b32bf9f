#include <fmt/core.h>
#include <sys/stat.h>

#include "node/scripts.hpp"
#include "os/cgroup.hpp"
#include "topology/affinity.hpp"

namespace allot::test {
namespace {

bool enforces(test_daemon& node, const std::string& flag) {
  const bool said = node.process().err().find(flag + " is counted, but") != std::string::npos;
  if (said) WARN("Skipped: " << node.process().err());
  return !said;
}

/// `tail` keeps the whole line in memory.
std::string take_mib(int mib) {
  return "head -c " + std::to_string(mib) + "M /dev/zero | tail >/dev/null";
}

/// The folder of the cgroup that a job wrote to a file, as /proc gives it.
std::filesystem::path cgroup_in(const test_daemon& node, const std::string& file,
                                const char* controller) {
  const std::string line = node.await_line(file);
  return runtime::cgroup::own(controller).folder() + line.substr(line.rfind('/'));
}

std::optional<runtime::identity> other_user() {
  return ::geteuid() == 0 ? std::optional{user_number(61001)} : std::nullopt;
}

}  // namespace

TEST_CASE("a job that outgrows its memory is killed, and says so") {
  test_daemon node;
  if (!enforces(node, "--memory")) return;
  const words small{"--memory", "64M"};
  const std::string greedy =
      node.submit("grep allot- /proc/self/cgroup > group; " + take_mib(256), small, other_user());
  CHECK(node.allot({"wait", greedy}).code == 137);
  CHECK(mentions(node.job(greedy).at("note").get<std::string>(), "lack of memory"));
  CHECK(mentions(node.allot({"logs", greedy}).out, "the job's limit is 64 MiB"));
  CHECK_FALSE(std::filesystem::exists(cgroup_in(node, "group", "memory")));

  CHECK(node.allot({"wait", node.submit(take_mib(16), small)}).code == 0);
  CHECK(node.allot({"wait", node.submit(take_mib(256))}).code == 0);
  const std::string killed = node.submit("kill -KILL $$", small);
  CHECK(node.allot({"wait", killed}).code == 137);
  CHECK_FALSE(mentions(node.job(killed).at("note").get<std::string>(), "memory"));
}

TEST_CASE("a limit on memory holds while no daemon runs") {
  test_daemon node;
  if (!enforces(node, "--memory")) return;
  const std::string job = node.submit(
      "grep allot- /proc/self/cgroup > group; " + until_file("go") + "; " + take_mib(256),
      {"--memory", "64M"});
  const std::filesystem::path group = cgroup_in(node, "group", "memory");
  node.stop(SIGKILL);
  CHECK(std::filesystem::exists(group));
  node.write("go", "");
  CHECK(eventually([&] { return !std::filesystem::exists(group); }));
  node.start();
  CHECK(node.allot({"wait", job}).code == 137);
  CHECK(mentions(node.job(job).at("note").get<std::string>(), "lack of memory"));
}

TEST_CASE("the cgroup of a run whose supervisor is killed is removed") {
  test_daemon node;
  if (!enforces(node, "--memory")) return;
  const std::string job = node.submit(
      "grep allot- /proc/self/cgroup > group; echo $PPID > parent; sleep 600", {"--memory", "64M"});
  ::kill(std::stoi(node.await_line("parent")), SIGKILL);
  REQUIRE(node.reaches(job, "lost"));
  CHECK(eventually([&] { return !std::filesystem::exists(cgroup_in(node, "group", "memory")); }));
}

TEST_CASE("jobs get CPUs of their own, and cannot take more") {
  test_daemon node;
  if (!enforces(node, "--cpus")) return;
  if (runtime::allowed_cpus().size() < 2) {
    WARN("Skipped: it needs two CPUs");
    return;
  }
  for (const std::string name : {"a", "b"}) {
    const std::string script = fmt::format(
        "taskset -cp 0-1023 $$; nproc > count-{0}; grep Cpus_allowed_list /proc/self/status > {0}; "
        "exec sleep 600",
        name);
    static_cast<void>(node.submit(script, {"--cpus", "1"}, other_user()));
    CHECK(node.await_line("count-" + name) == "1");
  }
  CHECK(node.await_line("a") != node.await_line("b"));
}

TEST_CASE("a daemon that cannot enforce limits says so at its start, and runs the jobs") {
  if (!can_be_other_users()) return;
  test_daemon node{{.config = "[runtime]\nisolate = true", .user = other_user()}};
  const std::string said = node.process().err();
  CHECK(mentions(said, "--memory is counted, but not enforced: "));
  CHECK(mentions(said, "--cpus is counted, but not enforced: "));
  CHECK(mentions(said, "isolate is set, but jobs can open each other's GPUs: "));
  CHECK(mentions(node.queue().at("warnings").dump(), "isolate is set"));
  CHECK(node.allot({"wait", node.submit(take_mib(32), {"--memory", "8M", "--cpus", "1"})}).code ==
        0);
}

TEST_CASE("a job has its submitter's resource limits, up to the daemon's") {
  test_daemon node{{.start = false}};
  const auto under = [&](const std::string& limits, const words& arguments) {
    runtime::launch what = node.command(arguments);
    what.command.insert(what.command.begin(), {"sh", "-c", limits + R"(; exec "$0" "$@")"});
    return what;
  };
  const child_process daemon{under("ulimit -n 300", {"serve", "--virtual-gpus", "1"})};
  REQUIRE(eventually([&] { return node.allot({"queue"}).code == 0; }));
  const words report{"run", "--", "sh", "-c", "ulimit -Sn; ulimit -Hn; ulimit -St"};
  CHECK(
      child_process{under("ulimit -n 200; ulimit -Sn 100; ulimit -St 777", report)}.finish().out ==
      "100\n200\n777\n");
  CHECK(child_process{under("ulimit -n 400; ulimit -St 9", report)}.finish().out ==
        "300\n300\n9\n");
}

TEST_CASE("a job's output file is written as its owner") {
  if (!can_be_other_users()) return;
  const test_daemon node;
  const std::string job = node.submit("echo out; echo err >&2", {"--output", "mine"}, other_user());
  CHECK(node.allot({"wait", job}).code == 0);
  CHECK(node.read("mine") == "out\nerr\n");
  struct stat file {};
  REQUIRE(::stat((node.folder() / "mine").c_str(), &file) == 0);
  CHECK(file.st_uid == 61001);

  // A link that is made while the job waits leads no further than its owner may go.
  node.write("root's", "precious\n");
  const std::string gate = node.submit(until_file("go"));
  const std::string late =
      node.submit("echo spoilt", {"--after", gate, "--output", "link"}, other_user());
  std::filesystem::create_symlink("root's", node.folder() / "link");
  node.write("go", "");
  CHECK(node.allot({"wait", late}).code == 126);
  CHECK(mentions(node.job(late).at("note").get<std::string>(), "Permission denied"));
  CHECK(node.read("root's") == "precious\n");
}

TEST_CASE("a log over its limit keeps its start and its end, and the job goes on") {
  const test_daemon node{{.config = "[runtime]\nmax_log_size = '1M'"}};
  const std::string job = node.submit("seq 1000000; " + until_file("go") + "; seq 2000000 3000000");
  static_cast<void>(node.await_line("go.pid"));
  const std::string file = node.state() + "/logs/" + job + ".log";
  CHECK(eventually([&] {
    struct stat found {};
    return ::stat(file.c_str(), &found) == 0 && found.st_size > 6'000'000 &&
           found.st_blocks * 512 < found.st_size / 2;
  }));
  node.write("go", "");
  CHECK(node.allot({"wait", job}).code == 0);
  const std::string log = node.allot({"logs", job}).out;
  CHECK(log.size() <= 1U << 20U);
  CHECK(log.find('\0') == std::string::npos);
  CHECK(log.starts_with("1\n2\n3\n"));
  CHECK(log.ends_with("\n2999999\n3000000\n"));
  const std::size_t cut = log.find("\nallot: output is left out here");
  CHECK(cut != std::string::npos);
  CHECK(cut == log.rfind("\nallot: "));
}

}  // namespace allot::test
