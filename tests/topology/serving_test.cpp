#include <sched.h>
#include <unistd.h>

#include <csignal>

#include "served_doubles.hpp"

namespace allot::test {

TEST_CASE("index against PCI order: a job's CUDA device has the UUID that was assigned") {
  const std::optional<std::string> python = python_with("ctypes");
  if (!python) return;
  std::vector<card> cards = first_cards(3);
  cards[1].speed = 1;
  const gpu_doubles machine{{cards[2], cards[0], cards[1]}};
  test_daemon node{detecting()};
  node.options.environment = {"CUDA_DEVICE_ORDER=FASTEST_FIRST", "CUDA_VISIBLE_DEVICES=0,1,2"};
  for (const card& next : cards) {
    const nlohmann::json facts = job_facts(node, *python, 1);
    CHECK(facts["assigned"] == words{next.uuid()});
    CHECK(facts["seen"] == facts["assigned"]);
    REQUIRE(node.allot({"drain", next.uuid()}).code == 0);
  }
}

TEST_CASE("nested visibility: a daemon hands out only the GPUs that it inherits") {
  const std::optional<std::string> python = python_with("ctypes");
  if (!python) return;
  const std::vector<card> cards = h100_node();
  gpu_doubles machine{cards};
  machine.set("CUDA_VISIBLE_DEVICES", "2,3");
  const test_daemon node{detecting()};
  CHECK(job_facts(node, *python, 2)["seen"] == words{cards[2].uuid(), cards[3].uuid()});
  CHECK(node.allot({"submit", "--gpus", "3", "--", "true"}).code != 0);
}

TEST_CASE("MIG: the daemon leaves the card out, and says so") {
  const std::optional<std::string> python = python_with("ctypes");
  if (!python) return;
  std::vector<card> cards = first_cards(3);
  cards[1].mig = true;
  const gpu_doubles machine{cards};
  test_daemon node{detecting()};
  CHECK(mentions(node.process().err(), "0000:3c:00.0 is left out: in MIG mode"));
  CHECK(node.queue()["gpus"].size() == 2);
  CHECK(job_facts(node, *python, 2)["seen"] == words{cards[0].uuid(), cards[2].uuid()});
}

TEST_CASE("the CUDA example tells its assigned GPUs from others") {
  const std::string which_gpu = build_dir() / "examples/workloads/which_gpu";
  if (!std::filesystem::exists(which_gpu)) {
    WARN("Skipped: there is no nvcc");
    return;
  }
  const gpu_doubles machine{b200_node()};
  const test_daemon node{detecting()};
  CHECK(mentions(node.allot({"run", "--gpus", "2", "--", which_gpu, "--no-kernel"}).out,
                 "these are the assigned GPUs"));
  const reply strayed =
      node.allot({"run", "--", "env", "CUDA_VISIBLE_DEVICES=7", which_gpu, "--no-kernel"});
  CHECK(strayed.code == 1);
  CHECK(mentions(strayed.out + strayed.err, "not the assigned GPUs"));
}

TEST_CASE("placement keeps a job inside an NVLink group and a NUMA node") {
  std::vector<card> cards = h100_node();
  std::string expected;
  SECTION("one GPU is off the fabric") {
    cards.resize(4);
    cards[0].links = 0;
    expected = "1-3";
  }
  SECTION("the first socket has two GPUs") {
    cards.resize(5);
    cards[2].numa = cards[3].numa = 1;
    expected = "2-4";
  }
  const gpu_doubles machine{cards};
  const test_daemon node{detecting()};
  const std::string job = node.submit("exec sleep 600", {"--gpus", "3"});
  REQUIRE(node.reaches(job, "running"));
  CHECK(node.job(job)["on"] == expected);
}

TEST_CASE("a job runs on the CPUs near its GPU") {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (!CPU_ISSET(0, &allowed) || !CPU_ISSET(1, &allowed)) {
    WARN("Skipped: it needs CPUs 0 and 1");
    return;
  }
  const gpu_doubles machine{h100_node()};
  const test_daemon node{detecting()};
  REQUIRE(node.allot({"drain", "0,1,2,3"}).code == 0);
  CHECK(mentions(node.allot({"run", "--", "sh", "-c", "taskset -cp $$"}).out,
                 CPU_ISSET(17, &allowed) ? ": 1,17\n" : ": 1\n"));
}

TEST_CASE("the daemon loads neither driver library, and leaves NVML alone while idle") {
  const gpu_doubles machine{h100_node()};
  test_daemon node{detecting("[runtime]\nidle_after = '200ms'")};
  REQUIRE(node.allot({"run", "--", "true"}).code == 0);
  const std::string maps =
      runtime::read_file("/proc/" + std::to_string(node.process().pid()) + "/maps");
  CHECK(maps.find("libc") != std::string::npos);
  CHECK(maps.find("libcuda") == std::string::npos);
  CHECK(maps.find("libnvidia") == std::string::npos);
  CHECK(eventually([&] {
    const std::string before = machine.read("calls");
    usleep(700'000);
    return machine.read("calls") == before;
  }));
}

TEST_CASE("a job that leaves its GPU idle is flagged, and yields first") {
  const unsigned idle = GENERATE(0U, 1U);
  const gpu_doubles machine{first_cards(2)};
  machine.keep_busy(1 - idle);
  const test_daemon node{detecting("[runtime]\nidle_after = '500ms'")};
  words jobs;
  for (const char* gpu : {"0", "1"}) {
    jobs.push_back(node.submit("exec sleep 600", {"--resumable", "--min-runtime", "100ms"}));
    REQUIRE(node.reaches(jobs.back(), "running"));
    REQUIRE(node.job(jobs.back())["on"] == gpu);
  }
  REQUIRE(eventually([&] {
    return node.job(jobs[idle])["idle"] == true && node.job(jobs[1])["protected_until_s"].is_null();
  }));
  CHECK(node.job(jobs[1 - idle])["idle"] == false);
  CHECK(mentions(node.allot({"queue"}).out, "idle"));

  REQUIRE(node.reaches(node.submit("exec sleep 600", {"--priority", "10"}), "running"));
  CHECK(node.state_of(jobs[idle]) == "waiting");
  CHECK(node.state_of(jobs[1 - idle]) == "running");
}

TEST_CASE("a GPU with a foreign process takes no job until that has gone") {
  const gpu_doubles machine{first_cards(2)};
  const test_daemon node{detecting()};
  machine.add_process(0, getpid(), 1U << 30U);
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out == "1\n");
  CHECK(node.queue()["gpus"][0]["foreign_pids"] == std::vector{getpid()});
  const reply queue = node.allot({"queue"});
  CHECK(mentions(queue.out + queue.err, "process " + std::to_string(getpid())));

  const std::string wide = node.submit("true", {"--gpus", "2"});
  CHECK(node.state_of(wide) == "waiting");
  machine.remove_process(0, getpid());
  CHECK(node.allot({"wait", wide}).code == 0);
}

TEST_CASE("a fatal Xid takes a GPU out until it is restored, and another Xid does not") {
  const gpu_doubles machine{first_cards(2)};
  test_daemon node{detecting()};
  const std::string job = node.submit("exec sleep 600", {"--resumable"});
  REQUIRE(node.reaches(job, "running"));

  machine.raise_xid(0, 31);
  REQUIRE(eventually([&] { return node.process().err().find("Xid 31") != std::string::npos; }));
  CHECK(node.queue()["gpus"][0]["state"] == "busy");

  machine.raise_xid(0, 48);
  REQUIRE(eventually([&] { return node.job(job)["on"] == "1"; }));
  CHECK(node.job(job)["attempt"] == 2);
  CHECK(mentions(node.queue()["warnings"].dump(), "Xid 48"));

  node.stop(SIGKILL);
  node.start();
  CHECK(gpu_becomes(node, 0, "failed"));
  REQUIRE(node.allot({"restore", "0"}).code == 0);
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out == "0\n");
}

TEST_CASE("a GPU that falls off the bus of an idle node is taken out") {
  const gpu_doubles machine{first_cards(2)};
  const test_daemon node{detecting()};
  REQUIRE(gpu_becomes(node, 0, "free"));
  machine.lose(0);
  CHECK(gpu_becomes(node, 0, "failed"));
  // CUDA no longer counts the lost one.
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES", "ALLOT_GPU_UUIDS"}).out ==
        "0\n" + first_cards(2)[1].uuid() + "\n");
}

TEST_CASE("without a GPU, serve says so and offers virtual ones") {
  const gpu_doubles machine{{}};
  const test_daemon node{{.start = false}};
  const reply refusal = node.allot({"serve"});
  CHECK(refusal.code == 1);
  CHECK(mentions(refusal.err, "--virtual-gpus"));
}

}  // namespace allot::test
