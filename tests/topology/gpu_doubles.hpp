#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "doubles/board.hpp"
#include "support/scratch.hpp"

namespace allot::test {

/// Eight GPUs on one board of switches, four to each of two sockets.
[[nodiscard]] std::vector<card> h100_node();
[[nodiscard]] std::vector<card> b200_node();
[[nodiscard]] std::vector<card> b300_node();

/// Four GPUs of an NVL72 rack, on the same bus of four PCI domains.
[[nodiscard]] std::vector<card> gb300_tray();

/// What an export holds besides its PCI devices.
struct export_extras {
  /// OS devices for CUDA and NVML, as from an hwloc that was built with them.
  bool os_devices = false;
  std::string version = "2.9.0";
  /// More XML for each socket, and after the machine.
  std::string in_sockets{};
  std::string at_end{};
};

/// An hwloc export with a socket for each NUMA node, in order of appearance, and no cores. Socket
/// `s` has the CPUs `s` and `s + 16`. Card `c` has `gp_index` 100 + c, and its NVML device 200 + c.
[[nodiscard]] std::string hwloc_export(const std::vector<card>& cards,
                                       const export_extras& extras = {});

/// While it lives, this process's children find these cards through hwloc, CUDA and NVML.
class gpu_doubles : public scratch {
 public:
  explicit gpu_doubles(const std::vector<card>& cards);
  gpu_doubles(const gpu_doubles&) = delete;
  gpu_doubles& operator=(const gpu_doubles&) = delete;
  ~gpu_doubles();

  /// Sets a variable, or with no value removes it, until the end of the test.
  void set(const std::string& name, const std::optional<std::string>& value);

  void fail(const std::string& function, int status) const;
  /// Takes back what a file of the board says, such as `lost-0`.
  void mend(const std::string& file) const { std::filesystem::remove(folder() / file); }
  /// Whether no process has the card open in NVML.
  [[nodiscard]] bool can_reset(const card& one) const;
  void add_process(unsigned card, int pid, std::uint64_t bytes) const;
  void remove_process(unsigned card, int pid) const;
  void keep_busy(unsigned card) const;
  void raise_xid(unsigned card, unsigned xid) const;
  void lose(unsigned card) const;

 private:
  std::map<std::string, std::optional<std::string>> earlier_;
  int xids_ = -1;
};

/// The folder with the two libraries.
[[nodiscard]] std::filesystem::path doubles_folder();

}  // namespace allot::test
