#include "topology/gpu_faults.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace allot::runtime {
namespace {

struct known_xids {
  int first;
  int last;
  fault_effect effect;
  std::string_view meaning;
};

/// After NVIDIA's catalogue of Xids.
constexpr auto xid_catalogue = std::to_array<known_xids>({
    {13, 13, fault_effect::none, "an exception in a job's kernel"},
    {31, 31, fault_effect::none, "a bad memory access by a job"},
    {43, 43, fault_effect::none, "a job's fault stopped its work"},
    {45, 45, fault_effect::none, "a job's work was cleared away"},
    {63, 63, fault_effect::none, "a memory row was marked for remapping"},
    {68, 68, fault_effect::none, "an exception in the video decoder"},
    {94, 94, fault_effect::none, "a contained memory error"},
    {109, 109, fault_effect::none, "a job's context took too long to switch"},
    {46, 46, fault_effect::fail, "it stopped processing"},
    {48, 48, fault_effect::fail, "a double-bit memory error"},
    {62, 62, fault_effect::fail, "a microcontroller halted"},
    {64, 64, fault_effect::fail, "a memory row could not be remapped"},
    {74, 74, fault_effect::fail, "an NVLink error"},
    {xid_off_the_bus, xid_off_the_bus, fault_effect::fail, "fallen off the bus"},
    {95, 95, fault_effect::fail, "an uncontained memory error"},
    {110, 110, fault_effect::fail, "a security fault"},
    {119, 119, fault_effect::fail, "its system processor timed out"},
    {120, 120, fault_effect::fail, "its system processor failed"},
    {136, 136, fault_effect::fail, "a link could not be trained"},
    {140, 140, fault_effect::fail, "an unrecovered memory error"},
    {143, 143, fault_effect::fail, "it could not initialise"},
    // Some of these leave the work unharmed. If not, the driver advises a reset too.
    {144, 150, fault_effect::drain, "an NVLink error"},
    {155, 156, fault_effect::fail, "an NVLink error"},
    {158, 158, fault_effect::fail, "a fatal timeout"},
});

}  // namespace

gpu_fault fault_of_xid(int gpu, int xid, bool driver_advises) {
  for (const known_xids& known : xid_catalogue) {
    if (xid < known.first || xid > known.last) continue;
    return {gpu, known.effect, fmt::format("Xid {} ({})", xid, known.meaning)};
  }
  // Jobs can raise many of the others at will, so the driver's word counts wherever it gives one.
  return {gpu, driver_advises ? fault_effect::none : fault_effect::drain,
          fmt::format("Xid {}", xid)};
}

}  // namespace allot::runtime
