#include <fmt/format.h>

#include "topo_command.hpp"
#include "topology/gpu_facts.hpp"

namespace allot::test {
namespace {

topo_result topo_of_export(const std::string& xml) {
  const scratch files;
  files.write("node.xml", xml);
  return topo_result{"--xml " + (files.folder() / "node.xml").string()};
}

std::string replaced(std::string text, std::string_view part, std::string_view by) {
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += by.size()) {
    text.replace(at, part.size(), by);
  }
  return text;
}

/// A matrix of NVLink bandwidths, with a link between each of the pairs of rows.
std::string link_matrix(const std::vector<std::string>& rows,
                        const std::vector<std::pair<std::size_t, std::size_t>>& pairs) {
  std::vector<int> values(rows.size() * rows.size());
  for (const auto& [from, to] : pairs) {
    values[from * rows.size() + to] = values[to * rows.size() + from] = 25000;
  }
  const std::string indexes = fmt::format("{} ", fmt::join(rows, " "));
  const std::string numbers = fmt::format("{} ", fmt::join(values, " "));
  return fmt::format(R"(<distances2hetero nbobjs="{}" kind="25" name="NVLinkBandwidth">
<indexes length="{}">{}</indexes>
<u64values length="{}">{}</u64values>
</distances2hetero>
)",
                     rows.size(), indexes.size(), indexes, numbers.size(), numbers);
}

}  // namespace

TEST_CASE("a model is a whole word of the name, else its PCI id, else the name") {
  using runtime::gpu_model;
  CHECK(gpu_model("NVIDIA H100 NVL", 0) == "H100");
  CHECK(gpu_model("NVIDIA H200", 0) == "H200");
  CHECK(gpu_model("NVIDIA GB200", 0) == "GB200");
  CHECK(gpu_model("NVIDIA GB300", 0) == "GB300");
  CHECK(gpu_model("NVIDIA GH200 480GB", 0x2342) == "NVIDIA GH200 480GB");
  CHECK(gpu_model("NVIDIA Graphics Device", 0x3182) == "B300");
  CHECK(gpu_model("Tesla T4", 0x1eb8) == "Tesla T4");
}

TEST_CASE("a PCI domain can have more than four digits") {
  CHECK(runtime::plain_pci_address("00010000:8F:00.0") == "10000:8f:00.0");
  CHECK(runtime::pci_order({.pci = "ffff:01:00.0"}) < runtime::pci_order({.pci = "10000:01:00.0"}));
}

TEST_CASE("an export with only PCI devices gives models and NUMA nodes, and null for the rest") {
  const topo_result topo = topo_of_export(hwloc_export(b300_node()));
  CHECK(topo.all("numa") == "[0,0,0,0,1,1,1,1]");
  CHECK(topo.gpus[4].dump() ==
        R"({"cpus":[1,17],"cuda_index":4,"fabric":null,"index":4,"memory_mib":null,"model":"B300",)"
        R"("name":null,"numa":1,"nvlink_group":null,"pci":"0000:9a:00.0","uuid":null})");
}

TEST_CASE("an export's GPUs count once each, in PCI order and not the tree's") {
  std::vector<card> cards = h100_node();
  cards.resize(4);
  for (const auto& [at, numa] : {std::pair{0U, 3}, {1, 1}, {2, 7}, {3, 5}}) cards[at].numa = numa;
  std::swap(cards[0], cards[3]);
  const std::string others =
      R"(<object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1a03:2000] [1a03:2000] 52"/>
<object type="PCIDev" pci_busid="0000:53:00.1" pci_type="0403 [10de:22ba] [10de:0000] a1"/>
)";
  const topo_result topo =
      topo_of_export(hwloc_export(cards, {.os_devices = true, .in_sockets = others}));
  CHECK(topo.all("numa") == "[3,1,7,5]");
  CHECK(topo.gpus[0]["uuid"] == cards[3].uuid());
  CHECK(topo.gpus[0]["memory_mib"] == 81559);
}

TEST_CASE("a GPU that is as near to one NUMA node as to another has none") {
  const std::string gpu =
      R"(<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0300 [10de:1eb8] [10de:0000] a1">
<info name="PCIDevice" value="TU104GL [Tesla T4]"/>
</object>
</object>
</topology>)";
  const topo_result topo =
      topo_of_export(replaced(hwloc_export(h100_node()), "</object>\n</topology>", gpu));
  CHECK(topo.all("numa") == "[null,0,0,0,0,1,1,1,1]");
  CHECK(topo.gpus[0]["model"] == "Tesla T4");
}

TEST_CASE("switches join an export's GPUs, and CPUs do not") {
  const std::vector<card> cards = gb300_tray();
  const auto groups = [&](const std::string& last, const std::string& very_last) {
    const std::string matrix =
        link_matrix({"OSDev:200", "OSDev:201", "OSDev:202", "OSDev:203", last, very_last},
                    {{0, 1}, {1, 4}, {2, 4}, {3, 5}});
    const std::string switches =
        R"(<object type="PCIDev" gp_index="500" pci_busid="0000:c1:00.0" pci_type="0680 [10de:22a3] [10de:0000] a1"/>
<object type="PCIDev" gp_index="501" pci_busid="0000:c2:00.0" pci_type="0680 [10de:22a3] [10de:0000] a1"/>
<object type="PCIDev" gp_index="100")";
    const std::string xml = hwloc_export(cards, {.os_devices = true, .at_end = matrix});
    return topo_of_export(replaced(xml, R"(<object type="PCIDev" gp_index="100")", switches))
        .all("nvlink_group");
  };
  CHECK(groups("PCIDev:500", "PCIDev:501") == "[0,0,0,0]");
  CHECK(groups("Package:10", "Package:11") == "[0,0,1,2]");
}

TEST_CASE("an export without links proves that there are none only if it asked NVML for them") {
  const auto groups = [](const std::string& version) {
    return topo_of_export(hwloc_export(gb300_tray(), {.os_devices = true, .version = version}))
        .all("nvlink_group");
  };
  CHECK(groups("2.12.0") == "[0,1,2,3]");
  CHECK(groups("2.4.1") == "[null,null,null,null]");
}

TEST_CASE("UUIDs that were blanked out do not make an export's GPUs one") {
  std::vector<card> cards = gb300_tray();
  cards[0].serial = cards[1].serial = cards[2].serial = 0;
  const topo_result topo = topo_of_export(hwloc_export(cards, {.os_devices = true}));
  CHECK(topo.all("uuid") == "[null,null,null,\"" + cards[3].uuid() + "\"]");
}

TEST_CASE("an export may have comments, a byte-order mark and Windows line ends") {
  gpu_doubles environment{{}};
  environment.set("HWLOC_LIBXML", GENERATE("0", "1"));
  const std::string commented = replaced(hwloc_export(b200_node()), "<!DOCTYPE",
                                         "<!-- The <topology> of\n  node 7 -->\n<!DOCTYPE");
  CHECK(topo_of_export("\xEF\xBB\xBF" + replaced(commented, "\n", "\r\n")).gpus.size() == 8);
}

TEST_CASE("a bad export is an error, and never this machine") {
  const gpu_doubles machine{h100_node()};
  const std::string good = hwloc_export(h100_node());
  const auto [text, cause] = GENERATE_COPY(
      std::pair{std::string{"<nvidia_smi_log/>"}, "not an hwloc export"},
      std::pair{good.substr(0, good.size() / 2), "hwloc cannot read"},
      std::pair{replaced(good, "cpuset=", "other="), "hwloc cannot read"},
      std::pair{replaced(replaced(good, "\"2.0\"", "\"3.0\""), "PCIDev", "New"), "version 3"});
  shell user;
  user.write("node.xml", text);
  CHECK(user.allot("topo --xml node.xml") == 2);
  CHECK(user.out.empty());
  CHECK(mentions(user.err, "node.xml: "));
  CHECK(mentions(user.err, cause));
  CHECK(user.allot("topo --xml missing.xml") == 2);
}

TEST_CASE("an export without GPUs says so") {
  CHECK(mentions(topo_of_export(hwloc_export({})).messages, "lists no NVIDIA GPU"));
}

}  // namespace allot::test
