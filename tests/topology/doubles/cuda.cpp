// A double of libcuda.so.1: what allot calls, and what the hardware check needs to load a GPU.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>

#include "board.hpp"

namespace allot::test {
namespace {

constexpr int cuda_not_initialized = 3;
constexpr int cuda_no_device = 100;
constexpr int cuda_invalid_device = 101;

struct seen_card {
  card facts;
  /// Its place in the file, and so in NVML.
  std::size_t number;
};

/// Fixed by the first cuInit, as in the real driver, and of no use in a fork of that process.
struct {
  pid_t process = 0;
  std::vector<seen_card> devices;
  std::size_t current = 0;
} session;

std::vector<seen_card> cards_in_cuda_order() {
  std::vector<seen_card> cards;
  for (const card& next : read_cards()) cards.push_back({next, cards.size()});
  std::erase_if(cards, [](const seen_card& next) {
    const std::string device = board_file("nvidia" + std::to_string(next.facts.minor_number()));
    return access(board_file("lost-" + std::to_string(next.number)).c_str(), F_OK) == 0 ||
           (!std::ifstream{device} && errno == EPERM);
  });
  const char* order = variable("CUDA_DEVICE_ORDER");
  const int by_speed = order != nullptr && std::string{order} == "PCI_BUS_ID" ? 0 : -1;
  std::sort(cards.begin(), cards.end(), [by_speed](const auto& left, const auto& right) {
    return std::pair{left.facts.speed * by_speed, left.facts.address} <
           std::pair{right.facts.speed * by_speed, right.facts.address};
  });
  return cards;
}

std::vector<seen_card> visible_cards() {
  const std::vector<seen_card> cards = cards_in_cuda_order();
  std::vector<seen_card> indexed = cards;
  std::erase_if(indexed, [](const seen_card& next) { return !next.facts.cuda_by_index; });
  const char* list = variable("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) {
    // Left to itself, CUDA takes one MIG instance and drops every whole GPU.
    for (const seen_card& next : indexed) {
      if (next.facts.mig) return {next};
    }
    return indexed;
  }
  std::vector<seen_card> visible;
  std::istringstream entries{list};
  for (std::string entry; std::getline(entries, entry, ',');) {
    const std::size_t before = visible.size();
    for (std::size_t at = 0; at < indexed.size(); ++at) {
      if (entry == std::to_string(at)) visible.push_back(indexed[at]);
    }
    for (const seen_card& next : cards) {
      const bool named = entry.starts_with("GPU-") && next.facts.uuid().starts_with(entry);
      if (named && next.facts.cuda_by_uuid) visible.push_back(next);
    }
    if (visible.size() == before) break;  // An entry that selects nothing ends the list.
  }
  return visible;
}

template <class Answer>
int with_device(const char* function, int device, Answer answer) {
  if (const int status = enter(function)) return status;
  if (session.process != getpid()) return cuda_not_initialized;
  if (device < 0 || device >= std::ssize(session.devices)) return cuda_invalid_device;
  answer(session.devices[static_cast<std::size_t>(device)]);
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
  if (const int status = enter(__func__)) return status;
  if (session.process == 0) session = {getpid(), visible_cards()};
  if (session.process != getpid()) return cuda_not_initialized;
  for (const seen_card& next : session.devices) {
    int status = 0;
    if (std::ifstream{board_file("cuda-" + std::to_string(next.number))} >> status) return status;
  }
  return session.devices.empty() ? cuda_no_device : 0;
}

int cuGetErrorString(int /*status*/, const char** words) {
  *words = "the double says no";
  return 0;
}

int cuDeviceGetCount(int* count) {
  return with_device(__func__, 0,
                     [&](auto&) { *count = static_cast<int>(session.devices.size()); });
}

int cuDeviceGet(int* device, int index) {
  return with_device(__func__, index, [&](auto&) { *device = index; });
}

int cuDeviceGetName(char* name, int size, int device) {
  return with_device(__func__, device, [&](const seen_card& one) {
    write_text_to(name, static_cast<std::size_t>(size),
                  one.facts.name + (one.facts.mig ? " MIG 1g.10gb" : ""));
  });
}

int cuDeviceGetPCIBusId(char* address, int size, int device) {
  return with_device(__func__, device, [&](const seen_card& one) {
    write_text_to(address, static_cast<std::size_t>(size), one.facts.address.substr(4));
  });
}

int cuDeviceGetUuid_v2(std::array<unsigned char, 16>* uuid, int device) {
  return with_device(__func__, device, [&](const seen_card& one) {
    uuid->fill(static_cast<unsigned char>(one.facts.serial));
    if (one.facts.mig) uuid->back() ^= 0xffU;  // An instance has a UUID of its own.
  });
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  constexpr unsigned reserved_mib = 480;
  return with_device(__func__, device, [&](const seen_card& one) {
    *bytes = std::size_t{one.facts.mib - reserved_mib} << 20U;
  });
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  return with_device(__func__, device, [&](const seen_card& one) {
    session.current = one.number;
    *context = &session;
    const std::string file = "process-" + std::to_string(one.number) + "-";
    std::ofstream{board_file(file + std::to_string(getpid()))} << (512U << 20U);
  });
}

int cuCtxSetCurrent(void* /*context*/) { return enter(__func__); }
int cuModuleLoadData(void** /*module*/, const void* /*image*/) { return enter(__func__); }
int cuModuleGetFunction(void** /*kernel*/, void* /*module*/, const char* /*name*/) {
  return enter(__func__);
}

/// It runs nothing, so the arguments after the first are left unread.
int cuLaunchKernel(void* /*kernel*/) {
  std::ofstream{board_file("busy-" + std::to_string(session.current))} << "yes";
  return enter(__func__);
}

int cuCtxSynchronize() { return usleep(50'000); }
}

}  // namespace allot::test
