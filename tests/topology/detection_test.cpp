#include <algorithm>

#include "support/daemon.hpp"
#include "topo_command.hpp"

namespace allot::test {

TEST_CASE("topo describes an H100, a B200 and a B300 node") {
  const auto [cards, model, mib, first] =
      GENERATE(std::tuple{h100_node(), "H100", 81559, "0000:53:00.0"},
               std::tuple{b200_node(), "B200", 183359, "0000:8f:00.0"},
               std::tuple{b300_node(), "B300", 275040, "0000:1a:00.0"});
  const gpu_doubles machine{cards};
  const topo_result topo;
  REQUIRE(topo.gpus.size() == 8);
  CHECK(topo.messages.empty());
  CHECK(topo.gpus[0]["pci"] == first);
  CHECK(topo.gpus[0]["uuid"] == "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0");
  CHECK(topo.gpus[7]["model"] == model);
  CHECK(topo.gpus[7]["memory_mib"] == mib);
  CHECK(topo.gpus[7]["cpus"].dump() == "[1,17]");
  CHECK(topo.all("index") == "[0,1,2,3,4,5,6,7]");
  CHECK(topo.all("cuda_index") == "[0,1,2,3,4,5,6,7]");
  CHECK(topo.all("nvlink_group") == "[0,0,0,0,0,0,0,0]");
  // Not the node of the GPU's own memory, and no fabric for a cluster UUID of zeros.
  CHECK(topo.all("numa") == "[0,0,0,0,1,1,1,1]");
  CHECK(topo.gpus[0]["fabric"].is_null());
}

TEST_CASE("topo prints a table") {
  std::vector<card> cards = h100_node();
  cards.resize(3);
  cards[2].links = 0;
  const gpu_doubles machine{cards};
  shell user;
  REQUIRE(user.allot("topo") == 0);
  CHECK(user.out == R"(GPU  Model  Memory     PCI           NUMA  CPUs  NVLink  CUDA  UUID
0    H100   81559 MiB  0000:53:00.0  0     0,16  0-1     0     GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0
1    H100   81559 MiB  0000:64:00.0  0     0,16  0-1     1     GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1
2    H100   81559 MiB  0000:75:00.0  0     0,16  none    2     GPU-a2a2a2a2-a2a2-a2a2-a2a2-a2a2a2a2a2a2
)");
}

TEST_CASE("a bus number can repeat across domains, and a cluster UUID joins hosts") {
  const gpu_doubles machine{gb300_tray()};
  const topo_result topo;
  CHECK(topo.all("pci") == R"(["0008:06:00.0","0009:06:00.0","0018:06:00.0","0019:06:00.0"])");
  CHECK(topo.all("numa") == "[0,0,1,1]");
  CHECK(topo.gpus[0]["model"] == "GB300");
  CHECK(topo.gpus[3]["fabric"] == "00000000-0000-0000-0000-000000000007.32766");
}

TEST_CASE("two GPUs can share a bus, and NUMA numbers can have gaps") {
  std::vector<card> cards = h100_node();
  cards.resize(2);
  cards[0].address = "00000000:00:1E.0";
  cards[0].numa = 8;
  cards[1].address = "00000000:00:1B.0";
  const gpu_doubles machine{cards};
  const topo_result topo;
  CHECK(topo.all("pci") == R"(["0000:00:1b.0","0000:00:1e.0"])");
  CHECK(topo.all("numa") == "[0,8]");
}

TEST_CASE("GPUs are in PCI order, whatever order NVML and CUDA have") {
  std::vector<card> cards = h100_node();
  cards[5].speed = 1;
  std::reverse(cards.begin(), cards.end());
  const gpu_doubles machine{cards};
  const topo_result topo;
  CHECK(topo.all("cuda_index") == "[0,1,2,3,4,5,6,7]");
  CHECK(topo.all("numa") == "[0,0,0,0,1,1,1,1]");
  for (std::size_t at = 0; at < 8; ++at) CHECK(topo.gpus[at]["uuid"] == cards[7 - at].uuid());
}

TEST_CASE("NVLink groups come from the driver, never from the model") {
  std::vector<card> cards = b200_node();
  SECTION("seven GPUs") {
    cards.erase(cards.begin() + 2);
    const gpu_doubles machine{cards};
    CHECK(topo_result{}.all("nvlink_group") == "[0,0,0,0,0,0,0]");
  }
  SECTION("one GPU off the fabric") {
    cards[2].links = 0;
    const gpu_doubles machine{cards};
    CHECK(topo_result{}.all("nvlink_group") == "[0,0,1,0,0,0,0,0]");
  }
  SECTION("bridged pairs") {
    for (std::size_t at = 0; at < 8; ++at) cards[at].links = 1 + static_cast<int>(at / 2);
    const gpu_doubles machine{cards};
    CHECK(topo_result{}.all("nvlink_group") == "[0,0,1,1,2,2,3,3]");
  }
  SECTION("a driver that cannot tell") {
    const gpu_doubles machine{cards};
    machine.fail("nvmlDeviceGetP2PStatus", 3);
    CHECK(topo_result{}.all("nvlink_group") == "[null,null,null,null,null,null,null,null]");
  }
}

TEST_CASE("an inherited CUDA_VISIBLE_DEVICES means what CUDA takes it to mean") {
  std::vector<card> cards = h100_node();
  cards[7].speed = 1;
  gpu_doubles machine{cards};
  const auto [list, order, left] = GENERATE(
      std::tuple{"2,3", "PCI_BUS_ID", "[2,3]"}, std::tuple{"2,3", "FASTEST_FIRST", "[1,2]"},
      std::tuple{"GPU-a6a6,GPU-a4", "PCI_BUS_ID", "[4,6]"},
      std::tuple{"5,-1,6", "PCI_BUS_ID", "[5]"}, std::tuple{"", "PCI_BUS_ID", "[]"});
  machine.set("CUDA_VISIBLE_DEVICES", list);
  machine.set("CUDA_DEVICE_ORDER", order);
  const topo_result topo;
  CHECK(topo.all("cuda_index") == left);
  CHECK(mentions(topo.messages, "are left out: not in CUDA_VISIBLE_DEVICES"));
}

TEST_CASE("a card in MIG mode is left out with a message, and the others keep their indices") {
  std::vector<card> cards = h100_node();
  cards[1].mig = true;
  const gpu_doubles machine{cards};
  const topo_result topo;
  CHECK(topo.all("cuda_index") == "[0,2,3,4,5,6,7]");
  CHECK(topo.messages ==
        "allot: the GPU at 0000:64:00.0 is left out: in MIG mode, and allot hands out only whole "
        "GPUs\n");
}

TEST_CASE("a GPU that CUDA passes over shifts the indices of the others") {
  std::vector<card> cards = h100_node();
  cards.resize(4);
  cards[0].cuda_by_index = cards[0].cuda_by_uuid = false;
  cards[2].cuda_by_index = false;
  const gpu_doubles machine{cards};
  const topo_result topo;
  CHECK(topo.all("cuda_index") == "[0,null,1]");
  CHECK(
      mentions(topo.messages, "0000:53:00.0 is left out: listed by NVML, but not offered by CUDA"));
}

TEST_CASE("a GPU that has fallen off the bus does not hide the others") {
  std::vector<card> cards = h100_node();
  cards[3].cuda_by_index = cards[3].cuda_by_uuid = false;
  const gpu_doubles machine{cards};
  machine.lose(3);
  const topo_result topo;
  CHECK(topo.all("cuda_index") == "[0,1,2,3,4,5,6]");
  CHECK(mentions(topo.messages, "GPU 3 of nvidia-smi is left out: GPU is lost"));
  CHECK(mentions(topo.messages, "0000:86:00.0 is left out: on the PCI bus, but not offered"));
}

TEST_CASE("without NVML, CUDA's GPUs are still handed out") {
  const gpu_doubles machine{b300_node()};
  machine.write("libnvidia-ml.so.1", "not a library");
  const topo_result topo;
  CHECK(topo.all("numa") == "[0,0,0,0,1,1,1,1]");
  CHECK(topo.gpus[0]["model"] == "B300");
  CHECK(topo.gpus[0]["nvlink_group"].is_null());
  CHECK(mentions(topo.messages, "NVML cannot be used"));
}

TEST_CASE("without CUDA there is no GPU, and topo says why and what else to do") {
  const gpu_doubles machine{h100_node()};
  const auto [status, cause] =
      GENERATE(std::pair{34, "stub"}, std::pair{802, "nvidia-fabricmanager"},
               std::pair{803, "the double says no (CUDA error 803)"}, std::pair{0, "libcuda.so.1"});
  status != 0 ? machine.fail("cuInit", status) : machine.write("libcuda.so.1", "not a library");
  const topo_result topo;
  CHECK(topo.gpus.empty());
  CHECK(mentions(topo.messages, cause));
  CHECK(mentions(topo.messages, "0000:ca:00.0 are left out"));
  CHECK(mentions(topo.messages, "--virtual-gpus"));
}

TEST_CASE("hwloc's plug-ins that would start a driver are never loaded") {
  gpu_doubles machine{h100_node()};
  machine.set("HWLOC_XMLFILE", std::nullopt);
  const reply topo =
      child_process{{.command = {"env", "LD_DEBUG=files", program(), "topo"}}}.finish();
  CHECK(mentions(topo.out, "H100"));
  CHECK(topo.err.find("libhwloc") != std::string::npos);
  CHECK(topo.err.find("hwloc_opencl") == std::string::npos);
  CHECK(topo.err.find("hwloc_gl") == std::string::npos);
}

}  // namespace allot::test
