#include "gpu_doubles.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/descriptor.hpp"
#include "support/paths.hpp"

namespace allot::test {
namespace {

std::vector<card> board_of(const card& kind, const std::vector<unsigned>& buses) {
  std::vector<card> cards;
  for (const unsigned bus : buses) {
    card& next = cards.emplace_back(kind);
    next.address = fmt::format("00000000:{:02X}:00.0", bus);
    next.serial = 0xa0 + static_cast<unsigned>(cards.size() - 1);
    next.numa = cards.size() * 2 > buses.size() ? 1 : 0;
  }
  return cards;
}

std::string sets_xml(unsigned cpus, unsigned nodes) {
  return fmt::format(
      R"(cpuset="{0:#x}" complete_cpuset="{0:#x}" nodeset="{1:#x}" complete_nodeset="{1:#x}")",
      cpus, nodes);
}

std::string card_xml(const card& one, std::size_t number, bool os_devices) {
  std::string xml = fmt::format(
      R"(<object type="PCIDev" gp_index="{}" pci_busid="{}" pci_type="0302 [10de:{:04x}] [10de:0000] a1">
)",
      100 + number, one.address.substr(4), one.pci_device);
  if (os_devices) {
    xml += fmt::format(R"(<object type="OSDev" gp_index="{}" name="cuda{}" osdev_type="5">
<info name="CUDAGlobalMemorySize" value="{}"/>
</object>
<object type="OSDev" gp_index="{}" name="nvml{}" osdev_type="1">
<info name="GPUModel" value="{}"/>
<info name="NVIDIAUUID" value="{}"/>
</object>
)",
                       300 + number, number, one.mib * 1024, 200 + number, number, one.name,
                       one.uuid());
  }
  return xml + "</object>\n";
}

void change_variable(const std::string& name, const std::optional<std::string>& value) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

}  // namespace

std::vector<card> h100_node() {
  return board_of({.name = "NVIDIA H100 80GB HBM3", .pci_device = 0x2330, .mib = 81559},
                  {0x53, 0x64, 0x75, 0x86, 0x97, 0xa8, 0xb9, 0xca});
}

std::vector<card> b200_node() {
  return board_of({.name = "NVIDIA B200", .pci_device = 0x2901, .mib = 183359},
                  {0x8f, 0x90, 0x96, 0x97, 0xc4, 0xc5, 0xcb, 0xcc});
}

std::vector<card> b300_node() {
  return board_of({.name = "NVIDIA B300 SXM6 AC", .pci_device = 0x3182, .mib = 275040},
                  {0x1a, 0x3c, 0x5e, 0x70, 0x9a, 0xbc, 0xde, 0xf0});
}

std::vector<card> gb300_tray() {
  std::vector<card> cards = board_of(
      {.name = "NVIDIA GB300", .pci_device = 0x31c2, .mib = 284208, .cluster = 7}, {6, 6, 6, 6});
  auto next = cards.begin();
  for (const char* domain : {"08", "09", "18", "19"}) (next++)->address.replace(6, 2, domain);
  return cards;
}

std::string hwloc_export(const std::vector<card>& cards, const export_extras& extras) {
  std::vector<int> nodes;
  for (const card& next : cards) {
    if (std::count(nodes.begin(), nodes.end(), next.numa) == 0) nodes.push_back(next.numa);
  }
  if (nodes.empty()) nodes.push_back(0);
  std::string sockets;
  unsigned all_cpus = 0;
  unsigned all_nodes = 0;
  for (unsigned socket = 0; socket < nodes.size(); ++socket) {
    const unsigned cpus = 0x10001U << socket;
    const unsigned node = 1U << static_cast<unsigned>(nodes[socket]);
    sockets += fmt::format(R"(<object type="Package" os_index="{0}" gp_index="1{0}" {1}>
<object type="NUMANode" os_index="{2}" gp_index="2{0}" {1} local_memory="1073741824"/>
)",
                           socket, sets_xml(cpus, node), nodes[socket]);
    for (const unsigned cpu : {socket, socket + 16}) {
      sockets += fmt::format("<object type=\"PU\" os_index=\"{}\" gp_index=\"{}\" {}/>\n", cpu,
                             400 + cpu, sets_xml(1U << cpu, node));
    }
    for (std::size_t at = 0; at < cards.size(); ++at) {
      if (cards[at].numa == nodes[socket]) sockets += card_xml(cards[at], at, extras.os_devices);
    }
    sockets += extras.in_sockets + "</object>\n";
    all_cpus |= cpus;
    all_nodes |= node;
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" gp_index="1" {} allowed_cpuset="{:#x}" allowed_nodeset="{:#x}">
<info name="hwlocVersion" value="{}"/>
{}</object>
{}</topology>
)",
                     sets_xml(all_cpus, all_nodes), all_cpus, all_nodes, extras.version, sockets,
                     extras.at_end);
}

std::filesystem::path doubles_folder() { return build_dir() / "tests/topology/doubles"; }

gpu_doubles::gpu_doubles(const std::vector<card>& cards) {
  std::ostringstream lines;
  for (const card& next : cards) lines << next << '\n';
  write("cards", lines.str());
  write("machine.xml", hwloc_export(cards));
  mkfifo((folder() / "xids").c_str(), 0600);
  xids_ = open((folder() / "xids").c_str(), O_RDWR | O_CLOEXEC);
  set("GPU_DOUBLES", folder());
  set("HWLOC_XMLFILE", folder() / "machine.xml");
  set("LD_LIBRARY_PATH", folder().string() + ":" + doubles_folder().string());
  set("CUDA_VISIBLE_DEVICES", std::nullopt);
  set("CUDA_DEVICE_ORDER", std::nullopt);
}

gpu_doubles::~gpu_doubles() {
  close(xids_);
  for (const auto& [name, value] : earlier_) change_variable(name, value);
}

void gpu_doubles::set(const std::string& name, const std::optional<std::string>& value) {
  const char* earlier = variable(name.c_str());
  earlier_.emplace(name, earlier != nullptr ? std::optional<std::string>{earlier} : std::nullopt);
  change_variable(name, value);
}

void gpu_doubles::fail(const std::string& function, int status) const {
  write("fail-" + function, std::to_string(status));
}

bool gpu_doubles::can_reset(const card& one) const {
  const std::string file = folder() / fmt::format("held-nvidia{}", one.minor_number());
  const runtime::descriptor held{open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  return flock(held.get(), LOCK_EX | LOCK_NB) == 0;
}

void gpu_doubles::add_process(unsigned card, int pid, std::uint64_t bytes) const {
  write(fmt::format("process-{}-{}", card, pid), std::to_string(bytes));
}

void gpu_doubles::remove_process(unsigned card, int pid) const {
  std::filesystem::remove(folder() / fmt::format("process-{}-{}", card, pid));
}

void gpu_doubles::keep_busy(unsigned card) const {
  const std::string file = fmt::format("busy-{}", card);
  write(file, "");
  std::filesystem::last_write_time(folder() / file,
                                   std::chrono::file_clock::now() + std::chrono::hours{1});
}

void gpu_doubles::raise_xid(unsigned card, unsigned xid) const {
  const xid_event event{card, xid};
  if (::write(xids_, &event, sizeof event) < 0) throw std::runtime_error{"cannot raise an Xid"};
}

void gpu_doubles::lose(unsigned card) const {
  write(fmt::format("lost-{}", card), "");
  raise_xid(card, 0);  // Wakes whoever waits, to find it gone.
}

}  // namespace allot::test
