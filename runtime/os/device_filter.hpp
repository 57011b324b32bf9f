#pragma once

#include <string>
#include <vector>

namespace allot::runtime {

/// `cgroup::deny_devices` for version 2, where it takes a BPF program. Throws `std::system_error`.
void attach_device_filter(const std::string& folder, int major, int end,
                          const std::vector<int>& kept);

}  // namespace allot::runtime
