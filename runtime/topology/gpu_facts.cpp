#include "topology/gpu_facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/uuid/uuid_io.hpp>
#include <cctype>

#include "text/text.hpp"

namespace allot::runtime {
namespace {

struct known_model {
  std::string_view word;
  unsigned pci_device;
};

constexpr std::array<known_model, 9> known_models{{{"H100", 0x2330},
                                                   {"H100", 0x2331},
                                                   {"H100", 0x2321},
                                                   {"H200", 0x2335},
                                                   {"H200", 0x233b},
                                                   {"B200", 0x2901},
                                                   {"B300", 0x3182},
                                                   {"GB200", 0x2941},
                                                   {"GB300", 0x31c2}}};

/// A GB200 is no B200, and a GH200 no H200.
bool has_word(std::string_view name, std::string_view word) {
  std::string words = fmt::format(" {} ", name);
  const auto separates = [](unsigned char letter) { return std::isalnum(letter) == 0; };
  std::ranges::replace_if(words, separates, ' ');
  return words.find(fmt::format(" {} ", word)) != std::string::npos;
}

}  // namespace

std::string gpu_model(std::string_view name, unsigned pci_device) {
  for (const known_model& next : known_models) {
    if (has_word(name, next.word)) return std::string{next.word};
  }
  for (const known_model& next : known_models) {
    if (next.pci_device == pci_device) return std::string{next.word};
  }
  return std::string{name};
}

std::string plain_pci_address(std::string_view address) {
  constexpr std::string_view shortest = "0000:00:00.0";
  while (address.size() > shortest.size() && address.starts_with('0')) address.remove_prefix(1);
  return lower_case(address);
}

std::string uuid_digits(const std::array<unsigned char, 16>& bytes) {
  boost::uuids::uuid id{};
  std::ranges::copy(bytes, id.begin());
  return boost::uuids::to_string(id);
}

std::vector<int> linked_groups(std::size_t count,
                               const std::function<bool(std::size_t, std::size_t)>& linked) {
  constexpr int unreached = -1;
  std::vector<int> groups(count, unreached);
  const auto spread = [&](const auto& self, std::size_t from, int group) -> void {
    groups[from] = group;
    for (std::size_t to = 0; to < count; ++to) {
      if (groups[to] == unreached && linked(from, to)) self(self, to, group);
    }
  };
  int next_group = 0;
  for (std::size_t gpu = 0; gpu < count; ++gpu) {
    if (groups[gpu] == unreached) spread(spread, gpu, next_group++);
  }
  return groups;
}

}  // namespace allot::runtime
