#include <fmt/core.h>

#include <algorithm>

#include "topology/gpu_facts.hpp"
#include "topology/nvml_library.hpp"
#include "topology/probe_process.hpp"

namespace allot::runtime {
namespace {

struct nvml_card {
  nvml::device handle = nullptr;
  gpu_device gpu{};
};

std::string fabric_of(const nvml::library& driver, nvml::device card) {
  nvml::fabric_info fabric;
  if (driver.nvmlDeviceGetGpuFabricInfoV(card, &fabric) != 0) return {};
  // A plain eight-GPU board completes too, with a cluster of zeros that every such board shares.
  const bool joins_hosts = fabric.state == nvml::fabric_completed && fabric.status == 0 &&
                           fabric.cluster != decltype(fabric.cluster){};
  return joins_hosts ? fmt::format("{}.{}", uuid_digits(fabric.cluster), fabric.clique) : "";
}

nvml_card read_nvml_card(const nvml::library& driver, unsigned index) {
  nvml::device card = nullptr;
  driver_text name{};
  driver_text uuid{};
  nvml::pci_info pci;
  driver.require(driver.nvmlDeviceGetHandleByIndex_v2(index, &card));
  driver.require(driver.nvmlDeviceGetUUID(card, uuid.data(), driver_text_size));
  driver.require(driver.nvmlDeviceGetPciInfo_v3(card, &pci));
  driver.nvmlDeviceGetName(card, name.data(), driver_text_size);
  gpu_device gpu{.model = gpu_model(text_in(name), pci.id >> 16U),
                 .name = text_in(name),
                 .pci = plain_pci_address(text_in(pci.address)),
                 .uuid = text_in(uuid),
                 .fabric = fabric_of(driver, card)};
  if (nvml::memory_info memory; driver.nvmlDeviceGetMemoryInfo(card, &memory) == 0) {
    gpu.memory_mib = static_cast<std::int64_t>(memory.total >> 20U);
  }
  if (unsigned minor = 0; driver.nvmlDeviceGetMinorNumber(card, &minor) == 0) {
    gpu.minor = static_cast<int>(minor);
  }
  return {card, gpu};
}

bool is_in_mig_mode(const nvml::library& driver, nvml::device card) {
  unsigned current = 0;
  unsigned pending = 0;
  return driver.nvmlDeviceGetMigMode(card, &current, &pending) == 0 && current == nvml::mig_enabled;
}

/// On a board with switches every link ends at a switch, so ask about pairs and not about links.
void group_by_peer_status(const nvml::library& driver, std::vector<nvml_card>& cards) {
  bool answered = false;
  const std::vector<int> groups = linked_groups(cards.size(), [&](auto from, auto to) {
    int status = 0;
    const bool known = driver.nvmlDeviceGetP2PStatus(cards[from].handle, cards[to].handle,
                                                     nvml::p2p_over_nvlink, &status) == 0;
    answered = answered || known;
    return known && status == nvml::p2p_ok;
  });
  if (!answered) return;
  for (std::size_t at = 0; at < cards.size(); ++at) cards[at].gpu.nvlink_group = groups[at];
}

driver_survey read_nvml() {
  const nvml::library driver;
  driver_text version{};
  driver.nvmlSystemGetDriverVersion(version.data(), driver_text_size);
  driver_survey found{.version = text_in(version)};
  unsigned count = 0;
  driver.require(driver.nvmlDeviceGetCount_v2(&count));
  std::vector<nvml_card> cards;
  for (unsigned index = 0; index < count; ++index) {
    try {
      cards.push_back(read_nvml_card(driver, index));
    } catch (const probe_error& failure) {
      found.notes.push_back(
          fmt::format("GPU {} of nvidia-smi is left out: {}", index, failure.what()));
    }
  }
  std::ranges::sort(cards, {}, [](const nvml_card& card) { return pci_order(card.gpu); });
  group_by_peer_status(driver, cards);
  for (const nvml_card& card : cards) {
    found.gpus.push_back(card.gpu);
    if (is_in_mig_mode(driver, card.handle)) found.in_mig_mode.push_back(card.gpu.pci);
  }
  return found;
}

}  // namespace

driver_survey survey_nvml() { return probe(read_nvml); }

bool nvml_is_installed() try {
  return probe([] { return open_driver_library(nvml::library_name) != nullptr; });
} catch (const probe_error&) {
  return false;
}

}  // namespace allot::runtime
