"""How long jobs wait for `allot serve` itself, beside task-spooler. Exits 1 if a target is missed.

python3 benchmarks/node.py build/allot
"""

import argparse
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

SAMPLES = 300
STREAM = 1000
SLOTS = 8
IDLE_SECONDS = 10
# A job that prints the time. What it takes to load and to exit counts against the queue.
STAMP = ["date", "+%s.%N"]


def call(*command: str) -> None:
    """Leaner than subprocess, whose own cost would hide the difference between the queues."""
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=quiet)
    if os.waitpid(child, 0)[1] != 0:
        raise SystemExit(f"{' '.join(command)} failed")


@dataclass
class Queue:
    run: list[str]
    submit: list[str]
    socket: str
    # A pattern for the files that hold its jobs' output.
    logs: str
    # Lets this many jobs run at once.
    set_slots: Callable[[int], None]
    # Returns when every job has ended.
    finish: Callable[[], None]

    def server(self) -> Path:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(self.socket)
            peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        return Path(f"/proc/{struct.unpack('3i', peer)[0]}")


def start_allot(program: str, cleanup: ExitStack) -> Queue:
    os.environ["ALLOT_STATE"] = "state"
    command = [program, "serve", "--virtual-gpus", str(SLOTS)]
    daemon = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    cleanup.callback(daemon.terminate)
    assert daemon.stderr
    if "serving" not in (said := daemon.stderr.readline()):
        raise SystemExit(said)
    open_gpus = SLOTS

    def set_slots(slots: int) -> None:
        nonlocal open_gpus
        open_gpus = slots
        call(program, "drain")
        call(program, "restore", *map(str, range(slots)))

    def finish() -> None:
        call(program, "run", "--gpus", str(open_gpus), "--", "true")

    return Queue(
        [program, "run", "--"],
        [program, "submit", "--"],
        "state/socket",
        "state/logs/*",
        set_slots,
        finish,
    )


def start_spooler(cleanup: ExitStack) -> Queue:
    os.environ.update(TS_SOCKET=os.path.abspath("tsp.socket"), TMPDIR=os.getcwd())
    call("tsp", "-S", str(SLOTS))
    cleanup.callback(call, "tsp", "-K")
    return Queue(
        ["tsp", "-f"],
        ["tsp"],
        os.environ["TS_SOCKET"],
        "ts-out.*",
        lambda slots: call("tsp", "-S", str(slots)),
        lambda: call("tsp", "-w"),
    )


def take_stamps(queue: Queue, count: int) -> list[float]:
    times = []
    for log in Path().glob(queue.logs):
        times += [float(word) for word in log.read_text().split()]
        log.unlink()
    if len(times) != count:
        raise SystemExit(f"{len(times)} jobs ran, not {count}")
    return sorted(times)


def round_trips(queues: list[Queue]) -> list[float]:
    """The queues take turns, so that other load slows both alike."""
    lengths: list[list[float]] = [[] for _ in queues]
    for _ in range(SAMPLES):
        for queue, own in zip(queues, lengths, strict=True):
            time.sleep(0.01)
            began = time.perf_counter()
            call(*queue.run, "true")
            own.append(time.perf_counter() - began)
    return [1000 * median(own) for own in lengths]


def submit_to_start(queue: Queue) -> float:
    calls = []
    for _ in range(SAMPLES):
        time.sleep(0.02)
        calls.append(time.time())
        call(*queue.submit, *STAMP)
    queue.finish()
    return 1000 * median(b - a for a, b in zip(calls, take_stamps(queue, SAMPLES), strict=True))


def exit_to_next_start(queue: Queue) -> float:
    queue.set_slots(1)
    call(*queue.submit, "sh", "-c", "until [ -e go ]; do sleep 0.1; done; rm go")
    for _ in range(SAMPLES):
        call(*queue.submit, *STAMP)
    Path("go").touch()
    queue.finish()
    queue.set_slots(SLOTS)
    return 1000 * median(b - a for a, b in pairwise(take_stamps(queue, SAMPLES)))


def jobs_a_second(queue: Queue) -> float:
    """Each job has its own call of the client, one after the other."""
    began = time.perf_counter()
    for _ in range(STREAM):
        call(*queue.submit, "true")
    queue.finish()
    return STREAM / (time.perf_counter() - began)


def status_total(process: Path, *keys: str) -> int:
    threads = (thread.read_text() for thread in process.glob("task/*/status"))
    lines = (line.split() for text in threads for line in text.splitlines())
    return sum(int(words[1]) for words in lines if words[0].rstrip(":") in keys)


def idle_costs(servers: list[Path]) -> tuple[list[float], list[float]]:
    """Resident megabytes, and the times that the kernel ran each server."""
    switches = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    time.sleep(2)  # allot's last write reaches the disk a second after the last job.
    before = [status_total(server, *switches) for server in servers]
    time.sleep(IDLE_SECONDS)
    return (
        [status_total(server, "VmRSS") * 1024 / 1e6 for server in servers],
        [
            status_total(server, *switches) - was
            for server, was in zip(servers, before, strict=True)
        ],
    )


def disk_flush() -> float:
    lengths = []
    with open("probe", "wb", buffering=0) as probe:
        for _ in range(SAMPLES):
            probe.write(bytes(4096))
            began = time.perf_counter()
            os.fdatasync(probe.fileno())
            lengths.append(time.perf_counter() - began)
    return 1000 * median(lengths)


def report(what: str, figures: list[float], least: float = 0, most: float = float("inf")) -> bool:
    met = least <= figures[0] <= most
    target = f"at least {least:g}" if least else f"at most {most:.3g}"
    print(f"{what:28}{figures[0]:8.1f}{figures[1]:8.1f}  {target:14}{'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description="Time allot serve beside task-spooler.")
    parser.add_argument("allot", type=Path, help="the program, such as build/allot")
    parser.add_argument("--folder", default="/var/tmp", help="where state goes: a disk, not tmpfs")
    given = parser.parse_args()
    program = str(given.allot.resolve())
    with ExitStack() as cleanup:
        os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(dir=given.folder)))
        queues = [start_allot(program, cleanup), start_spooler(cleanup)]
        servers = [queue.server() for queue in queues]
        print(f"{len(os.sched_getaffinity(0))} cores; the disk flushes in {disk_flush():.2f} ms\n")
        print(f"{'':28}{'allot':>8}{'tsp':>8}  target")
        trips = round_trips(queues)
        met = [
            report("run true and wait, ms", trips, most=4 * trips[1]),
            report("submit to start, ms", list(map(submit_to_start, queues)), most=10),
            report("exit to next start, ms", list(map(exit_to_next_start, queues)), most=10),
            report("jobs a second", list(map(jobs_a_second, queues)), least=200),
        ]
        memory, wakeups = idle_costs(servers)
        met.append(report("idle memory, MB", memory, most=30))
        met.append(report(f"idle wake-ups in {IDLE_SECONDS} s", wakeups, most=0))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
