#include "os/limits.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <sstream>

namespace allot::runtime {

std::vector<std::string> own_limits() {
  std::vector<std::string> all;
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    if (rlimit own{}; ::getrlimit(resource, &own) == 0) {
      all.push_back(fmt::format("{} {} {}", resource, own.rlim_cur, own.rlim_max));
    }
  }
  return all;
}

void adopt_limits(const std::vector<std::string>& limits) {
  for (const std::string& entry : limits) {
    int resource = 0;
    rlimit wanted{};
    rlimit own{};
    std::istringstream words{entry};
    if (!(words >> resource >> wanted.rlim_cur >> wanted.rlim_max)) continue;
    if (::getrlimit(resource, &own) != 0) continue;
    wanted.rlim_max = std::min(wanted.rlim_max, own.rlim_max);
    wanted.rlim_cur = std::min(wanted.rlim_cur, wanted.rlim_max);
    ::setrlimit(resource, &wanted);
  }
}

}  // namespace allot::runtime
