#!/usr/bin/env python3
"""Opens the first CUDA device and holds it, idle or busy. It needs only the driver.

First it prints one line of JSON: its process id, the UUID of every device that CUDA shows it, the
UUIDs that allot assigned, and its CPUs.
"""

import argparse
import ctypes
import json
import os
import time
import uuid

# A kernel that watches the GPU's clock for 50 ms.
SPIN = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin() {
  .reg .u64 %now, %until;
  .reg .pred %early;
  mov.u64 %until, %globaltimer;
  add.u64 %until, %until, 50000000;
again:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %until;
  @%early bra again;
  ret;
}
"""


class Cuda:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)

    def call(self, function: str, *arguments: object) -> None:
        if status := self.driver[function](*arguments):
            raise SystemExit(f"{function} gave CUDA error {status}")

    def devices(self) -> list[ctypes.c_int]:
        count = ctypes.c_int()
        self.call("cuDeviceGetCount", ctypes.byref(count))
        devices = [ctypes.c_int() for _ in range(count.value)]
        for index, device in enumerate(devices):
            self.call("cuDeviceGet", ctypes.byref(device), index)
        return devices

    def uuid_of(self, device: ctypes.c_int) -> str:
        digits = ctypes.create_string_buffer(16)
        self.call("cuDeviceGetUuid_v2", digits, device)
        return f"GPU-{uuid.UUID(bytes=digits.raw)}"

    def open(self, device: ctypes.c_int) -> None:
        context = ctypes.c_void_p()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self.call("cuCtxSetCurrent", context)

    def spin(self, seconds: float) -> None:
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), SPIN)
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
            self.call("cuCtxSynchronize")


def main() -> None:
    parser = argparse.ArgumentParser(description="Hold the first CUDA device.")
    parser.add_argument("seconds", type=float)
    parser.add_argument("--busy", action="store_true", help="keep a kernel running")
    given = parser.parse_args()
    cuda = Cuda()
    devices = cuda.devices()
    cuda.open(devices[0])
    facts = {
        "pid": os.getpid(),
        "seen": [cuda.uuid_of(device) for device in devices],
        "assigned": os.environ.get("ALLOT_GPU_UUIDS", "").split(","),
        "cpus": sorted(os.sched_getaffinity(0)),
    }
    print(json.dumps(facts), flush=True)
    if given.busy:
        cuda.spin(given.seconds)
    else:
        time.sleep(given.seconds)


if __name__ == "__main__":
    main()
