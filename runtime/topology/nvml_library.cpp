#include "topology/nvml_library.hpp"

namespace allot::runtime::nvml {

library::library() { require(nvmlInit_v2()); }

std::string library::explain(int status) const {
  if (status == call_missing) return "the driver is too old";
  const auto describe = reinterpret_cast<const char* (*)(int)>(dlsym(file, "nvmlErrorString"));
  const char* words = describe != nullptr ? describe(status) : nullptr;
  const std::string number = "NVML error " + std::to_string(status);
  // The toolkit's stub answers with a page of advice.
  const bool one_line = words != nullptr && std::strchr(words, '\n') == nullptr;
  return one_line ? words + (" (" + number + ")") : number;
}

void library::require(int status) const {
  if (status != 0) throw probe_error{explain(status)};
}

}  // namespace allot::runtime::nvml
