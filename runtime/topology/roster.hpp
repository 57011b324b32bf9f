#pragma once

#include <string>
#include <vector>

#include "topology/topology.hpp"

/// Which GPU has which index. A GPU that is lost keeps its place, so that no index in a config or
/// a command comes to mean another card.
namespace allot::runtime {

/// Gives `found` a place for each GPU that it had when `roster` was written and lacks now, tells
/// its notes, and returns those of its GPUs that a config `names`. Throws `input_error` for a wrong
/// name, and `std::runtime_error` if there is no GPU, or a lost one leaves it open which are meant.
[[nodiscard]] topology gpus_to_serve(topology& found, const std::vector<std::string>& names,
                                     const std::string& roster);

/// Writes the roster, for real GPUs. A full disk is only logged.
void remember_gpus(const topology& machine, const std::string& roster);

/// The GPUs that indices and UUIDs name; all of them for no names. Throws `input_error`.
[[nodiscard]] std::vector<std::size_t> gpus_called(const std::vector<std::string>& names,
                                                   const topology& machine);

}  // namespace allot::runtime
