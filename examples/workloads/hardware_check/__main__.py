"""Checks allot on this machine's GPUs, and prints a report. Exits 1 if a check fails.

    python3 examples/workloads/hardware_check build/allot

It starts daemons of its own in temporary folders, and needs the GPUs to itself.
"""

import argparse
import json
import platform
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import detection
import jobs
import workloads
from trial import Failed, Machine, Skipped

CHECKS: list[Callable[[Machine], str]] = [
    detection.devices,
    detection.nvlink,
    detection.numa,
    jobs.assignment,
    jobs.nesting,
    jobs.isolation,
    jobs.orphans,
    jobs.idleness,
    jobs.intruders,
    jobs.faults,
    jobs.reset,
    jobs.restart,
    workloads.kernel,
    workloads.training,
    workloads.service,
]


def outcome(check: Callable[[Machine], str], machine: Machine) -> tuple[str, str]:
    try:
        return "ok", check(machine)
    except Skipped as why:
        return "skipped", str(why)
    except (Failed, OSError, subprocess.TimeoutExpired) as why:
        return "FAILED", str(why)
    except (LookupError, ValueError) as why:
        return "FAILED", f"an answer could not be read: {why!r}"


def describe(machine: Machine) -> None:
    """Prints what is being checked, and fills in the machine's GPUs."""
    topology = json.loads(machine.output(machine.allot, "topo", "--json"))
    machine.gpus = topology["gpus"]
    print(f"{machine.output(machine.allot, '--version').strip()} on {platform.platform()}")
    print(f"driver: {topology['driver'] or 'unknown'}")
    for name, count in Counter(gpu["name"] for gpu in machine.gpus).items():
        print(f"GPUs: {count} x {name}")
    for note in topology["notes"]:
        print(f"note: {note}")
    if not machine.gpus:
        raise Failed("there is no GPU to check")
    print()


def main() -> int:
    names = [check.__name__ for check in CHECKS]
    parser = argparse.ArgumentParser(description="Check allot on this machine's GPUs.")
    parser.add_argument("allot", type=Path, help="the program, such as build/allot")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=names,
        default=names,
        metavar="CHECK",
        help=f"any of: {', '.join(names)}",
    )
    parser.add_argument(
        "--patience",
        type=float,
        default=180,
        metavar="SECONDS",
        help="how long any one step may take",
    )
    given = parser.parse_args()
    machine = Machine(given.allot.resolve(), given.patience, gpus=[])
    try:
        describe(machine)
    except (Failed, OSError, subprocess.TimeoutExpired) as why:
        print(f"FAILED: {why}")
        return 1
    counts: Counter[str] = Counter()
    for check in CHECKS:
        if check.__name__ in given.only:
            verdict, detail = outcome(check, machine)
            counts[verdict] += 1
            print(f"{verdict:7}  {check.__name__:10}  {detail}", flush=True)
    print(f"\n{counts['ok']} passed, {counts['FAILED']} failed, {counts['skipped']} skipped")
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
