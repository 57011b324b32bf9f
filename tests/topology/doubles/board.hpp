#pragma once

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <string>
#include <vector>

/// The machine that the doubles of libcuda and libnvidia-ml pretend to drive. It lives in the
/// folder that `GPU_DOUBLES` names, so that a test can change it under other processes:
///
///   cards               one `card` a line, in NVML's order
///   fail-FUNCTION       the status that this function returns
///   hang-FUNCTION       this function does not return while the file is there
///   lost-CARD           it has fallen off the bus
///   cuda-CARD           the status of cuInit for a process that can see it
///   recovery-CARD       the action that the driver advises for it
///   fabric-CARD         its state in the fabric, and then its status
///   held-nvidiaMINOR    locked by each process that has it open in NVML, which bars a reset
///   nvidiaMINOR         if there is one, its device file; CUDA hides a card that it may not open
///   process-CARD-PID    the bytes that the process holds there, for as long as it lives
///   busy-CARD           when a kernel last ran there
///   growing             the list of processes is longer at each of the first calls
///   xids                a FIFO of `xid_event`s
///   calls               every call so far, one a line
namespace allot::test {

struct card {
  std::string name{};
  unsigned pci_device = 0;
  /// As NVML prints it, such as `00000000:8F:00.0`.
  std::string address{};
  unsigned mib = 0;
  /// Every byte of its UUID is this.
  unsigned serial = 0;
  /// Cards with the same number are NVLink peers, unless it is 0.
  int links = 1;
  /// The last byte of its cluster's UUID.
  unsigned cluster = 0;
  /// CUDA lists the fastest first, unless it is told to follow PCI order.
  int speed = 0;
  bool mig = false;
  bool cuda_by_index = true;
  bool cuda_by_uuid = true;
  /// The NUMA node that it hangs from. Only hwloc knows this.
  int numa = 0;

  /// Like a real one, it has nothing to do with the card's index.
  [[nodiscard]] unsigned minor_number() const { return 15 - serial % 16; }

  [[nodiscard]] std::string uuid() const {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text = "GPU";
    for (const int bytes : {4, 2, 2, 2, 6}) {
      text += '-';
      for (int at = 0; at < bytes; ++at) text += {digits[serial / 16], digits[serial % 16]};
    }
    return text;
  }
};

struct xid_event {
  unsigned card = 0;
  unsigned xid = 0;
};

inline std::ostream& operator<<(std::ostream& out, const card& one) {
  return out << std::quoted(one.name) << ' ' << one.pci_device << ' ' << one.address << ' '
             << one.mib << ' ' << one.serial << ' ' << one.links << ' ' << one.cluster << ' '
             << one.speed << ' ' << one.mig << ' ' << one.cuda_by_index << ' ' << one.cuda_by_uuid;
}

inline std::istream& operator>>(std::istream& in, card& one) {
  return in >> std::quoted(one.name) >> one.pci_device >> one.address >> one.mib >> one.serial >>
         one.links >> one.cluster >> one.speed >> one.mig >> one.cuda_by_index >> one.cuda_by_uuid;
}

inline const char* variable(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
}

inline std::string board_file(const std::string& name) {
  const char* folder = variable("GPU_DOUBLES");
  return (folder != nullptr ? folder : ".") + ("/" + name);
}

inline std::vector<card> read_cards() {
  std::vector<card> cards;
  std::ifstream in{board_file("cards")};
  for (card next; in >> next;) cards.push_back(next);
  return cards;
}

/// Records a call, and gives the status that the test wants from it.
inline int enter(const std::string& function) {
  std::ofstream{board_file("calls"), std::ios::app} << function + "\n";
  while (access(board_file("hang-" + function).c_str(), F_OK) == 0) usleep(10'000);
  int status = 0;
  std::ifstream{board_file("fail-" + function)} >> status;
  return status;
}

inline int write_text_to(char* buffer, std::size_t size, const std::string& text) {
  buffer[text.copy(buffer, size - 1)] = '\0';
  return 0;
}

}  // namespace allot::test
