// A double of libnvidia-ml.so.1. Like the real one, it ignores CUDA_VISIBLE_DEVICES.

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "board.hpp"
#include "topology/nvml_library.hpp"

namespace allot::test {
namespace {

namespace nvml = runtime::nvml;

constexpr int nvml_uninitialized = 1;
constexpr int nvml_not_found = 6;
constexpr int nvml_version_mismatch = 25;
constexpr int p2p_not_supported = 5;

std::vector<card> started_cards;
std::atomic<std::uint64_t> registered_cards = 0;
int xid_fifo = -1;

nvml::device handle_of(std::size_t number) {
  return reinterpret_cast<nvml::device>(&started_cards.at(number));
}
const card& card_of(nvml::device handle) { return *reinterpret_cast<const card*>(handle); }
std::size_t number_of(nvml::device handle) {
  return static_cast<std::size_t>(&card_of(handle) - started_cards.data());
}

std::string file_of(const std::string& kind, nvml::device handle) {
  return board_file(kind + "-" + std::to_string(number_of(handle)));
}

bool is_lost(nvml::device handle) { return std::filesystem::exists(file_of("lost", handle)); }

template <class Answer>
int with_card(const char* function, nvml::device handle, Answer answer) {
  if (const int status = enter(function)) return status;
  return is_lost(handle) ? nvml::gpu_is_lost : answer(card_of(handle));
}

/// A process that has ended, even one that nobody has reaped, has let go of its GPU.
bool is_alive(const std::string& pid) {
  std::string line;
  std::getline(std::ifstream{"/proc/" + pid + "/stat"}, line);
  return !line.empty() && line[line.rfind(')') + 2] != 'Z';
}

std::vector<nvml::process_info> processes_on(nvml::device handle) {
  std::vector<nvml::process_info> found;
  const std::string prefix = file_of("process", handle) + "-";
  for (const auto& entry : std::filesystem::directory_iterator{board_file("")}) {
    const std::string file = entry.path();
    if (!file.starts_with(prefix)) continue;
    const auto pid = static_cast<unsigned>(std::stoul(file.substr(prefix.size())));
    // An id that no process can have stands for one from the PID namespace above.
    if (pid < 5'000'000 && !is_alive(std::to_string(pid))) continue;
    found.push_back({.pid = pid});
    std::ifstream{file} >> found.back().memory;
  }
  if (std::filesystem::exists(board_file("growing"))) {
    static unsigned extra = 0;
    extra = std::min(3 * extra + 20, 900U);
    for (unsigned at = 0; at < extra; ++at) found.push_back({.pid = 5'000'000 + at});
  }
  return found;
}

void hold(const card& one) {
  const std::string file = board_file("held-nvidia" + std::to_string(one.minor_number()));
  flock(open(file.c_str(), O_RDONLY | O_CREAT, 0644), LOCK_SH);
}

}  // namespace

extern "C" {

int nvmlInitWithFlags(unsigned flags) {
  if (const int status = enter("nvmlInit_v2")) return status;
  started_cards = read_cards();
  if ((flags & nvml::attach_no_gpu) == 0) std::ranges::for_each(started_cards, hold);
  return 0;
}

int nvmlInit_v2() { return nvmlInitWithFlags(0); }

const char* nvmlErrorString(int status) {
  return status == nvml::gpu_is_lost ? "GPU is lost" : "the double says no";
}

int nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return write_text_to(version, size, "a test double");
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(started_cards.size());
  return enter(__func__);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml::device* handle) {
  if (started_cards.empty()) return nvml_uninitialized;
  *handle = handle_of(index);
  return with_card(__func__, *handle, [](const card& one) {
    hold(one);
    return 0;
  });
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvml::device* handle) {
  for (unsigned index = 0; index < started_cards.size(); ++index) {
    if (strcasecmp(started_cards[index].address.substr(4).c_str(), address) != 0) continue;
    return nvmlDeviceGetHandleByIndex_v2(index, handle);
  }
  return nvml_not_found;
}

int nvmlDeviceGetMinorNumber(nvml::device handle, unsigned* number) {
  *number = card_of(handle).minor_number();
  return with_card(__func__, handle, [](const card&) { return 0; });
}

int nvmlDeviceGetFieldValues(nvml::device handle, int /*count*/, nvml::field_value* field) {
  return with_card(__func__, handle, [&](const card&) {
    field->status = field->id == nvml::recovery_action_field ? 0 : nvml::not_supported;
    std::ifstream{file_of("recovery", handle)} >> field->value;
    return 0;
  });
}

int nvmlDeviceGetName(nvml::device handle, char* name, unsigned size) {
  return with_card(__func__, handle,
                   [&](auto& one) { return write_text_to(name, size, one.name); });
}

int nvmlDeviceGetUUID(nvml::device handle, char* uuid, unsigned size) {
  return with_card(__func__, handle,
                   [&](auto& one) { return write_text_to(uuid, size, one.uuid()); });
}

int nvmlDeviceGetPciInfo_v3(nvml::device handle, nvml::pci_info* pci) {
  return with_card(__func__, handle, [&](const card& one) {
    pci->id = one.pci_device << 16U | 0x10deU;
    return write_text_to(pci->address.data(), pci->address.size(), one.address);
  });
}

int nvmlDeviceGetMemoryInfo(nvml::device handle, nvml::memory_info* memory) {
  return with_card(__func__, handle, [&](const card& one) {
    for (const nvml::process_info& next : processes_on(handle)) memory->used += next.memory;
    memory->total = std::uint64_t{one.mib} << 20U;
    return 0;
  });
}

int nvmlDeviceGetMigMode(nvml::device handle, unsigned* current, unsigned* pending) {
  return with_card(__func__, handle, [&](const card& one) {
    *current = one.mig ? 1 : 0;
    *pending = 1;  // What a reset would bring does not matter yet.
    return 0;
  });
}

int nvmlDeviceGetP2PStatus(nvml::device from, nvml::device to, int kind, int* status) {
  return with_card(__func__, from, [&](const card& one) {
    const bool linked = one.links != 0 && one.links == card_of(to).links;
    // Any two cards are peers over PCI.
    *status = linked || kind != nvml::p2p_over_nvlink ? nvml::p2p_ok : p2p_not_supported;
    return 0;
  });
}

int nvmlDeviceGetGpuFabricInfoV(nvml::device handle, nvml::fabric_info* fabric) {
  return with_card(__func__, handle, [&](const card& one) {
    if (fabric->version != nvml::fabric_info{}.version) return nvml_version_mismatch;
    int state = nvml::fabric_completed;
    std::ifstream{file_of("fabric", handle)} >> state >> fabric->status;
    fabric->state = static_cast<unsigned char>(state);
    fabric->cluster.back() = static_cast<unsigned char>(one.cluster);
    fabric->clique = one.cluster != 0 ? 32766 : 0;
    return 0;
  });
}

/// The GPU's own memory, which is not what a job should be bound to.
int nvmlDeviceGetNumaNodeId(nvml::device handle, unsigned* node) {
  *node = 16 + static_cast<unsigned>(number_of(handle));
  return enter(__func__);
}

int nvmlDeviceGetUtilizationRates(nvml::device handle, nvml::utilization_info* rates) {
  return with_card(__func__, handle, [&](const card& one) {
    std::error_code never;
    const auto last = std::filesystem::last_write_time(file_of("busy", handle), never);
    const auto sampled_from = std::chrono::file_clock::now() - std::chrono::seconds{1};
    rates->gpu = !never && last > sampled_from ? 97 : 0;
    return one.mig ? nvml::not_supported : 0;
  });
}

int nvmlDeviceGetComputeRunningProcesses_v3(nvml::device handle, unsigned* count,
                                            nvml::process_info* processes) {
  return with_card(__func__, handle, [&](const card&) {
    const std::vector<nvml::process_info> found = processes_on(handle);
    const bool fits = found.size() <= *count;
    if (fits) std::copy(found.begin(), found.end(), processes);
    *count = static_cast<unsigned>(found.size());
    return fits ? 0 : nvml::insufficient_size;
  });
}

int nvmlEventSetCreate(nvml::event_set* /*events*/) {
  xid_fifo = open(board_file("xids").c_str(), O_RDWR);
  return enter(__func__);
}

int nvmlDeviceRegisterEvents(nvml::device handle, std::uint64_t types, nvml::event_set /*events*/) {
  return with_card(__func__, handle, [&](const card&) {
    if ((types & nvml::xid_events) != 0) registered_cards |= std::uint64_t{1} << number_of(handle);
    return 0;
  });
}

int nvmlEventSetWait_v2(nvml::event_set /*events*/, nvml::event_info* event, unsigned timeout_ms) {
  if (const int status = enter(__func__)) return status;
  const auto any_lost = [] {
    return std::any_of(started_cards.begin(), started_cards.end(),
                       [](card& one) { return is_lost(reinterpret_cast<nvml::device>(&one)); });
  };
  pollfd readable{.fd = xid_fifo, .events = POLLIN, .revents = 0};
  xid_event next;
  const bool woken = !any_lost() && poll(&readable, 1, static_cast<int>(timeout_ms)) > 0 &&
                     read(xid_fifo, &next, sizeof next) == sizeof next;
  if (any_lost()) return nvml::gpu_is_lost;
  if (!woken || (registered_cards >> next.card & 1U) == 0) return nvml::timed_out;
  *event = {.source = handle_of(next.card), .type = nvml::xid_events, .xid = next.xid};
  return 0;
}
}

}  // namespace allot::test
