"""Compares `allot topo` with sources that share no code with it."""

import re
import shutil
from pathlib import Path

from trial import Machine, Skipped, require


def smi(machine: Machine, *arguments: str) -> str:
    if not shutil.which("nvidia-smi"):
        raise Skipped("nvidia-smi is not on the PATH")
    return machine.output("nvidia-smi", *arguments)


def smi_gpus(machine: Machine) -> dict[str, list[str]]:
    """Each UUID's index, PCI address, memory and name."""
    fields = "--query-gpu=uuid,index,pci.bus_id,memory.total,name"
    lines = smi(machine, fields, "--format=csv,noheader,nounits").splitlines()
    gpus = {row[0]: row[1:] for row in (line.split(", ", 4) for line in lines)}
    for gpu in machine.gpus:
        require(gpu["uuid"] in gpus, f"nvidia-smi does not list {gpu['uuid']}")
    return gpus


def devices(machine: Machine) -> str:
    listed = smi_gpus(machine)
    for gpu in machine.gpus:
        _, pci, memory, name = listed[gpu["uuid"]]
        ours = (gpu["pci"].zfill(len(pci)), str(gpu["memory_mib"]), gpu["name"])
        theirs = (pci.lower(), memory if memory.isdigit() else "None", name)
        require(ours == theirs, f"allot has {ours}, and nvidia-smi {theirs}")
    return f"nvidia-smi has the same UUID, address, memory and name for {len(machine.gpus)} GPUs"


def nvlink(machine: Machine) -> str:
    if len(machine.gpus) < 2:
        raise Skipped("it takes two GPUs")
    listed = smi_gpus(machine)
    rows = re.findall(r"^GPU(\d+)\s+(.*)", smi(machine, "topo", "-m"), re.MULTILINE)
    joined = {int(index): {int(index)} for index, _ in rows}
    for index, cells in rows:
        for (other, _), cell in zip(rows, cells.split(), strict=False):
            if cell.startswith("NV"):
                group = joined[int(index)] | joined[int(other)]
                joined.update(dict.fromkeys(group, group))
    index_of = {gpu["index"]: int(listed[gpu["uuid"]][0]) for gpu in machine.gpus}
    linked = 0
    for one in machine.gpus:
        for two in machine.gpus[: one["index"]]:
            ours = one["nvlink_group"] is not None and one["nvlink_group"] == two["nvlink_group"]
            theirs = index_of[two["index"]] in joined[index_of[one["index"]]]
            require(ours == theirs, f"nvidia-smi disagrees on GPUs {two['index']}, {one['index']}")
            linked += ours
    return f"nvidia-smi has the same {linked} linked pairs"


def numa(machine: Machine) -> str:
    compared = 0
    for gpu in machine.gpus:
        device = Path("/sys/bus/pci/devices") / gpu["pci"]
        if not (device / "numa_node").exists() or "0x10de" not in (device / "vendor").read_text():
            continue
        if (node := int((device / "numa_node").read_text())) >= 0:
            require(gpu["numa"] == node, f"{gpu['pci']} is on node {node}, not {gpu['numa']}")
            compared += 1
    if not compared:
        raise Skipped("the kernel gives no NUMA node for these GPUs")
    return f"the kernel has the same node for {compared} GPUs"
