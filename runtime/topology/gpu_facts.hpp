#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "topology/topology.hpp"

/// One form for the facts that each library gives in its own.
namespace allot::runtime {

/// The short name of a known model, else the name itself. The PCI device id, or 0, stands in where
/// the name says nothing.
[[nodiscard]] std::string gpu_model(std::string_view name, unsigned pci_device);

/// In lower case, and with four digits of domain unless it needs more.
[[nodiscard]] std::string plain_pci_address(std::string_view address);

/// A key to sort by.
[[nodiscard]] inline auto pci_order(const gpu_device& gpu) {
  return std::pair{gpu.pci.size(), gpu.pci};
}

/// In groups of 8, 4, 4, 4 and 12 hex digits.
[[nodiscard]] std::string uuid_digits(const std::array<unsigned char, 16>& bytes);

/// A number for each of `count` GPUs, from 0 in order, the same for those that a chain of links
/// joins.
[[nodiscard]] std::vector<int> linked_groups(
    std::size_t count, const std::function<bool(std::size_t, std::size_t)>& linked);

}  // namespace allot::runtime
