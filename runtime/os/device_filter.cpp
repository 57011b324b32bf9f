#include "os/device_filter.hpp"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstring>

#include "os/descriptor.hpp"

namespace allot::runtime {
namespace {

/// Register 1 points at the access. The answer, in register 0, is "yes" at every early exit.
std::vector<bpf_insn> filter_program(int major, int end, const std::vector<int>& kept) {
  std::vector<bpf_insn> code;
  const auto answer = [&](int allowed) { code.push_back({BPF_ALU64 | BPF_MOV, 0, 0, 0, allowed}); };
  const auto leave = [&] { code.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0}); };
  const auto load = [&](std::int16_t offset) {
    code.push_back({BPF_LDX | BPF_MEM | BPF_W, 2, 1, offset, 0});
  };
  const auto leave_unless = [&](int comparison, int value) {
    code.push_back({static_cast<std::uint8_t>(BPF_JMP | comparison), 2, 0, 1, value});
    leave();
  };
  answer(1);
  load(offsetof(bpf_cgroup_dev_ctx, access_type));
  leave_unless(BPF_JSET, BPF_DEVCG_DEV_CHAR);
  load(offsetof(bpf_cgroup_dev_ctx, major));
  leave_unless(BPF_JEQ, major);
  load(offsetof(bpf_cgroup_dev_ctx, minor));
  leave_unless(BPF_JLT, end);
  for (const int minor : kept) leave_unless(BPF_JNE, minor);
  answer(0);
  leave();
  return code;
}

/// The kernel wants every unused byte to be zero, which a union's initialiser does not promise.
template <class Fill>
int call_bpf(bpf_cmd command, Fill fill) {
  bpf_attr arguments;
  std::memset(&arguments, 0, sizeof arguments);
  fill(arguments);
  return static_cast<int>(::syscall(SYS_bpf, command, &arguments, sizeof arguments));
}

}  // namespace

void attach_device_filter(const std::string& folder, int major, int end,
                          const std::vector<int>& kept) {
  const std::string what = "cannot filter the devices of a cgroup";
  const std::vector<bpf_insn> code = filter_program(major, end, kept);
  const descriptor group{checked(::open(folder.c_str(), O_RDONLY | O_CLOEXEC), what)};
  const auto load = [&](bpf_attr& given) {
    given.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    given.insns = reinterpret_cast<std::uintptr_t>(code.data());
    given.insn_cnt = static_cast<unsigned>(code.size());
    given.license = reinterpret_cast<std::uintptr_t>("Apache-2.0");
  };
  const descriptor program{checked(call_bpf(BPF_PROG_LOAD, load), what)};
  const auto attach = [&](bpf_attr& given) {
    given.target_fd = static_cast<unsigned>(group.get());
    given.attach_bpf_fd = static_cast<unsigned>(program.get());
    given.attach_type = BPF_CGROUP_DEVICE;
    // The filters of the cgroups above go on to hold, and none below can replace this one.
    given.attach_flags = BPF_F_ALLOW_MULTI;
  };
  checked(call_bpf(BPF_PROG_ATTACH, attach), what);
}

}  // namespace allot::runtime
