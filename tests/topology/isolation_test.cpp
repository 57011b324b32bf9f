#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "served_doubles.hpp"

namespace allot::test {
namespace {

/// The device files of the doubles' cards, and the one that all share, open to every user. False
/// where they cannot be made, or could reach a real GPU.
bool make_device_files(const gpu_doubles& machine, const std::vector<card>& cards) {
  std::filesystem::permissions(machine.folder(), std::filesystem::perms::all);
  std::vector<unsigned> minors{255};
  for (const card& next : cards) minors.push_back(next.minor_number());
  bool usable = runtime::read_file("/proc/devices").find("\n195 ") == std::string::npos;
  for (const unsigned number : minors) {
    const std::string file = machine.folder() / ("nvidia" + std::to_string(number));
    usable = usable && mknod(file.c_str(), S_IFCHR, makedev(195, number)) == 0 &&
             chmod(file.c_str(), 0666) == 0 && !std::ifstream{file} && errno == ENXIO;
  }
  if (!usable) WARN("Skipped: it needs root, device files and no NVIDIA driver");
  return usable;
}

/// With no driver behind them, a file that may be opened gives "No such device or address".
constexpr const char* try_device_files = R"(cd $GPU_DOUBLES
for file in nvidia*; do LC_ALL=C cat $file 2>&1 | grep -q 'No such device' && echo $file; done; true)";

}  // namespace

TEST_CASE("an isolated job opens only its own GPUs, and CUDA counts them from 0") {
  const std::optional<std::string> python = python_with("ctypes");
  const std::vector<card> cards = first_cards(4);
  const gpu_doubles machine{cards};
  if (!python || !make_device_files(machine, cards)) return;
  daemon_options options = detecting("[runtime]\nisolate = true\ngpus = ['1', '2', '3']");
  options.start = false;
  test_daemon node{options};
  const bool in_version_2 = GENERATE(false, true);
  if (in_version_2) {
    // Where version 1 has the devices, this hides it from the daemon, which then takes version 2.
    node.write("in-version-2",
               "#!/bin/sh\n[ $1 = serve ] || exec '" + program().string() +
                   "' \"$@\"\nexec unshare --mount sh -c 'umount /sys/fs/cgroup/devices;"
                   " exec \"$0\" \"$@\"' '" +
                   program().string() + "' \"$@\"\n");
    node.options.binary = node.folder() / "in-version-2";
    std::filesystem::permissions(node.options.binary, std::filesystem::perms::owner_all);
  }
  node.start();
  node.options.binary = program();
  if (node.process().err().find("isolate is set, but") != std::string::npos) {
    WARN("Skipped: " << node.process().err());
    return;
  }
  const runtime::identity ann{61001, 61001};
  const runtime::identity bob{61002, 61002};
  const std::string first = node.submit("cat /proc/self/cgroup > groups; exec sleep 600", {}, ann);
  REQUIRE(node.reaches(first, "running"));
  CHECK(node.allot({"run", "--gpus", "2", "--", "sh", "-c", try_device_files}, bob).out ==
        "nvidia12\nnvidia13\nnvidia255\n");
  const nlohmann::json facts = job_facts(node, *python, 2);
  CHECK(facts["seen"] == words{cards[2].uuid(), cards[3].uuid()});
  CHECK(facts["assigned"] == facts["seen"]);
  const std::string groups = node.read("groups");
  CHECK(mentions(groups.substr(in_version_2 ? groups.rfind("0::") : 0), "/allot-"));
}

TEST_CASE("a reload cannot turn isolation on") {
  const test_daemon node{{.config = "[runtime]\nisolate = false"}};
  node.write("allot.toml", "[runtime]\nisolate = true");
  const reply refusal = node.allot({"reload"});
  CHECK(refusal.code == 2);
  CHECK(mentions(refusal.err, "a change of isolate needs a restart"));
}

TEST_CASE("the hardware check tries isolation") {
  const std::optional<std::string> python = python_with("ctypes");
  const std::vector<card> cards = first_cards(2);
  gpu_doubles machine{cards};
  machine.set("PYTHONDONTWRITEBYTECODE", "1");
  if (!python) return;
  // With no device files, the doubles let every job see every card.
  const bool holds = GENERATE(true, false);
  if (holds && !make_device_files(machine, cards)) return;
  const reply report = child_process{
      {{*python, workload("hardware_check"), program(), "--only",
        "isolation"}}}.finish();
  if (report.out.find("1 skipped") != std::string::npos) {
    WARN("Skipped: " << report.out);
    return;
  }
  CHECK(mentions(report.out, holds ? "1 passed, 0 failed" : "0 passed, 1 failed"));
}

TEST_CASE("without isolate, a job can open every GPU") {
  const std::vector<card> cards = first_cards(2);
  const gpu_doubles machine{cards};
  if (!make_device_files(machine, cards)) return;
  const test_daemon node{detecting()};
  CHECK(node.allot({"run", "--", "sh", "-c", try_device_files}).out ==
        "nvidia14\nnvidia15\nnvidia255\n");
}

}  // namespace allot::test
