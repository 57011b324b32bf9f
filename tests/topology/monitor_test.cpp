#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "gpu_doubles.hpp"
#include "support/catch.hpp"
#include "topology/gpu_monitor.hpp"

namespace allot::test {
namespace {

/// An H100 node of which allot has the last two cards, so that its numbers are not NVML's.
struct watched_node : gpu_doubles {
  watched_node() : gpu_doubles{h100_node()} {
    // LD_LIBRARY_PATH is read only at start, but a library that is loaded answers to its name.
    REQUIRE(dlopen((doubles_folder() / "libnvidia-ml.so.1").c_str(), RTLD_NOW) != nullptr);
  }

  void watch() {
    const std::vector<card> cards = h100_node();
    monitor.emplace(runtime::topology{.gpus = {{.pci = "0000:b9:00.0", .uuid = cards[6].uuid()},
                                               {.pci = "0000:ca:00.0", .uuid = cards[7].uuid()}}});
  }

  std::vector<runtime::gpu_reading> readings() {
    monitor->request_readings();
    while (true) {
      const runtime::gpu_news news = monitor->news(30s);
      for (const std::string& note : news.notes) notes += note + "\n";
      if (!news.answers.empty()) return news.answers.back();
      REQUIRE(!news.notes.empty());
    }
  }

  runtime::gpu_fault next_fault() {
    pollfd readable{.fd = monitor->descriptor(), .events = POLLIN, .revents = 0};
    REQUIRE(poll(&readable, 1, 30'000) == 1);
    const runtime::gpu_news news = monitor->news();
    REQUIRE(news.faults.size() == 1);
    return news.faults.front();
  }

  std::optional<runtime::gpu_monitor> monitor;
  std::string notes;
};

}  // namespace

TEST_CASE("the monitor reads utilisation and processes by UUID") {
  watched_node node;
  node.keep_busy(7);
  node.add_process(6, getpid(), 3U << 20U);
  node.add_process(7, getppid(), ~std::uint64_t{0});
  node.watch();
  const std::vector<runtime::gpu_reading> gpus = node.readings();
  CHECK(gpus.at(0).utilization == 0);
  CHECK(gpus.at(1).utilization == 97);
  CHECK(gpus[0].processes == std::vector{getpid()});
  CHECK(gpus[1].processes == std::vector{getppid()});
  CHECK(node.notes.empty());
}

TEST_CASE("the monitor fetches a list of processes that grows between calls") {
  watched_node node;
  node.watch();
  CHECK(node.readings().at(0).processes.empty());
  node.write("growing", "");
  CHECK(node.readings().at(0).processes.size() == 900);
}

TEST_CASE("an Xid fails a GPU, drains it or is harmless") {
  using runtime::fault_effect;
  watched_node node;
  node.watch();
  node.readings();
  node.raise_xid(2, 79);  // Not one of allot's cards.
  const auto expect = [&](fault_effect effect, const std::vector<unsigned>& xids) {
    for (const unsigned xid : xids) {
      node.raise_xid(7, xid);
      const runtime::gpu_fault fault = node.next_fault();
      CHECK(fault.gpu == 1);
      CHECK(mentions(fault.text, "Xid " + std::to_string(xid)));
      CHECK(fault.effect == effect);
    }
  };
  expect(fault_effect::fail,
         {46, 48, 62, 64, 74, 79, 95, 110, 119, 120, 136, 140, 143, 155, 156, 158});
  expect(fault_effect::drain, {144, 145, 146, 147, 148, 149, 150});
  expect(fault_effect::none, {13, 31, 43, 45, 63, 94, 69, 999});
  // Where the driver gives no advice, an unknown one may be anything.
  node.fail("nvmlDeviceGetFieldValues", 3);
  expect(fault_effect::none, {13, 31, 43, 45, 63, 94});
  expect(fault_effect::drain, {69, 999});
}

TEST_CASE("a GPU that vanishes without an Xid is a fatal fault, reported once") {
  watched_node node;
  node.watch();
  node.readings();
  node.lose(6);
  const runtime::gpu_fault fault = node.next_fault();
  CHECK(fault.gpu == 0);
  CHECK(fault.effect == runtime::fault_effect::fail);
  CHECK(node.monitor->news(1500ms).faults.empty());
  CHECK(!node.readings().at(0).utilization);
}

TEST_CASE("the monitor calls nothing while nobody asks") {
  watched_node node;
  node.watch();
  node.readings();
  while (node.read("calls").find("nvmlEventSetWait") == std::string::npos) {
    std::this_thread::sleep_for(10ms);
  }
  const std::string before = node.read("calls");
  CHECK(node.monitor->news(1200ms).answers.empty());
  CHECK(node.read("calls") == before);
}

TEST_CASE("the monitor says what a driver will not tell, and unknown is not idle") {
  watched_node node;
  node.fail("nvmlDeviceGetUtilizationRates", 3);
  node.fail("nvmlDeviceRegisterEvents", 4);
  node.watch();
  CHECK(!node.readings().at(0).utilization);
  CHECK(mentions(node.notes, "on GPU 0, 1, allot cannot see idleness"));
  CHECK(mentions(node.notes, "cannot see faults"));
}

TEST_CASE("a monitor without NVML ends, and says why") {
  watched_node node;
  node.fail("nvmlInit_v2", 9);
  node.watch();
  const runtime::gpu_news first = node.monitor->news(30s);
  CHECK(mentions(first.failure, "NVML error 9"));
  node.monitor->request_readings();
  CHECK(node.monitor->news(30s).ended);
}

}  // namespace allot::test
