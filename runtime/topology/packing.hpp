#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "topology/gpu_monitor.hpp"
#include "topology/topology.hpp"

/// Values as bytes, between a process and its own fork. Nothing is stored in this form.
namespace allot::runtime {

inline auto packed_fields(gpu_device& gpu) {
  auto& [model, name, pci, uuid, memory, numa, cpus, nvlink, fabric, index] = gpu;
  return std::tie(model, name, pci, uuid, memory, numa, cpus, nvlink, fabric, index);
}
inline auto packed_fields(gpu_reading& one) { return std::tie(one.utilization, one.processes); }
inline auto packed_fields(gpu_fault& one) {
  return std::tie(one.gpu, one.xid, one.fatal, one.text);
}
inline auto packed_fields(gpu_news& all) { return std::tie(all.faults, all.answers, all.notes); }

/// Calls `copy` with the address and size of each plain part of `value`, whether to read or write.
template <class Value, class Copy>
void copy_parts(Value& value, Copy& copy) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    copy(&value, sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t size = value.size();
    copy_parts(size, copy);
    value.resize(size);
    for (auto& item : value) copy_parts(item, copy);
  } else {
    std::apply([&copy](auto&... field) { (copy_parts(field, copy), ...); }, packed_fields(value));
  }
}

template <class Value>
[[nodiscard]] std::string pack_value(Value value) {
  std::string bytes;
  auto copy = [&bytes](const void* part, std::size_t size) {
    bytes.append(static_cast<const char*>(part), size);
  };
  copy_parts(value, copy);
  return bytes;
}

template <class Value>
[[nodiscard]] Value unpack_value(std::string_view bytes) {
  Value value{};
  auto copy = [&bytes](void* part, std::size_t size) {
    if (size > bytes.size()) throw std::logic_error{"a probe's message is cut short"};
    std::memcpy(part, bytes.data(), size);
    bytes.remove_prefix(size);
  };
  copy_parts(value, copy);
  return value;
}

}  // namespace allot::runtime
