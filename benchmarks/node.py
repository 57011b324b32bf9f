"""How long jobs wait for `allot serve` itself: beside task-spooler, and with a long queue.

Exits 1 if a target is missed.

python3 benchmarks/node.py build/allot
"""

import argparse
import json
import os
import random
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
from math import inf
from pathlib import Path
from statistics import median

SAMPLES = 300
STREAM = 1000
SLOTS = 8
IDLE_SECONDS = 10
# A job that prints the time. What it takes to load and to exit counts against the queue.
STAMP = ["date", "+%s.%N"]

WAITING = 20_000
ACCOUNTS = 1000
USERS = 200
FIRST_UID = 60_000
SIZES = [1] * 6 + [2, 2, 4, 8]
READ_SAMPLES = 9


def spawn(*command: str) -> int:
    """Leaner than subprocess, whose own cost would hide the difference between the queues."""
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
    return os.posix_spawnp(command[0], command, os.environ, file_actions=quiet)


def call(*command: str) -> None:
    if os.waitpid(spawn(*command), 0)[1] != 0:
        raise SystemExit(f"{' '.join(command)} failed")


def timed_call(*command: str) -> float:
    """In milliseconds."""
    began = time.perf_counter()
    call(*command)
    return 1000 * (time.perf_counter() - began)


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
    with open("daemon.log", "w") as log:
        daemon = cleanup.enter_context(subprocess.Popen(command, stderr=log))
    cleanup.callback(daemon.terminate)
    while "serving" not in (said := Path("daemon.log").read_text()):
        if daemon.poll() is not None:
            raise SystemExit(said)
        time.sleep(0.01)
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
            own.append(timed_call(*queue.run, "true"))
    return [median(own) for own in lengths]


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


def report(what: str, figures: list[float], least: float = 0, most: float = inf) -> bool:
    met = least <= figures[0] <= most
    target = f"at least {least:g}" if least else f"at most {most:.3g}"
    verdict = f"  {target:14}{'met' if met else 'MISSED'}" if least or most < inf else ""
    print(f"{what:28}" + "".join(f"{figure:8.1f}" for figure in figures) + verdict)
    return met


def beside_spooler(program: str, cleanup: ExitStack) -> list[bool]:
    queues = [start_allot(program, cleanup), start_spooler(cleanup)]
    servers = [queue.server() for queue in queues]
    print(f"\n{'':28}{'allot':>8}{'tsp':>8}  target")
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
    return met


def send_job(queue: Queue, uid: int, terms: dict[str, object]) -> None:
    """Sends what `allot submit` would, since starting a client for each job takes minutes."""
    request = {"command": "submit", "protocol": 1, "token": os.urandom(16).hex(), "folder": "/"}
    values = [*request.items(), *terms.items(), ("argument", "/bin/sleep"), ("argument", "1h")]
    body = "".join(f"{name}={value}\0" for name, value in values).encode()
    with socket.socket(socket.AF_UNIX) as link:
        own_uid = os.geteuid()
        os.seteuid(uid)
        link.connect(queue.socket)
        os.seteuid(own_uid)
        link.sendall(struct.pack("I", len(body)) + body)
        if b"exit=0\0" not in (answer := link.makefile("rb").read()):
            raise SystemExit(f"a job was refused: {answer!r}")


def fill(queue: Queue, users: list[int]) -> None:
    """Time limits all differ, from a minute to a day. Half the jobs are resumable."""
    draw = random.Random(1)
    limits = [round(60_000 * 1440 ** (step / WAITING)) for step in range(WAITING + SLOTS)]
    draw.shuffle(limits)
    for limit in limits:
        account = draw.randrange(ACCOUNTS)
        terms: dict[str, object] = {
            "account": f"team-{account // 20}/project-{account % 20}",
            "gpus": draw.choice(SIZES),
            "time_limit": limit,
        }
        if draw.random() < 0.5:
            terms["resumable"] = ""
        send_job(queue, users[account % len(users)], terms)


def listed_jobs(program: str) -> list[dict[str, object]]:
    jobs: list[dict[str, object]] = json.loads(
        subprocess.check_output([program, "queue", "--json"])
    )["jobs"]
    return jobs


def end_running_jobs(program: str) -> None:
    """They would outlive the daemon."""
    call(program, "drain")
    if running := [str(job["id"]) for job in listed_jobs(program) if job["on"]]:
        call(program, "cancel", *running)
        os.waitpid(spawn(program, "wait", *running), 0)


def slowest_submit_during(queue: Queue, *read: str) -> float:
    """Submits follow each other closely for as long as the read takes."""
    reader = spawn(*read)
    lengths = [timed_call(*queue.submit, "true")]
    while os.waitpid(reader, os.WNOHANG)[0] == 0:
        lengths.append(timed_call(*queue.submit, "true"))
        time.sleep(0.002)
    return max(lengths)


def with_long_queue(program: str, cleanup: ExitStack) -> list[bool]:
    os.chmod(".", 0o711)
    queue = start_allot(program, cleanup)
    cleanup.callback(end_running_jobs, program)
    # Only root can submit as others.
    users = list(range(FIRST_UID, FIRST_UID + USERS)) if os.geteuid() == 0 else [os.geteuid()]
    fill(queue, users)
    waiting = [job for job in listed_jobs(program) if job["state"] == "waiting"]
    expected = sum(job["expected_start_s"] is not None for job in waiting)
    print(f"\n{len(waiting):,} jobs wait; accounts: {ACCOUNTS:,}; users: {len(users)}")
    print(f"`queue` finds {expected:,} expected starts")
    last = str(waiting[-1]["id"])
    reads = [["queue"], ["why", last], ["queue", "--json"], ["queue", "--all"], ["show", last]]
    reads += [["status"], ["usage"], ["history"]]
    alone = [[timed_call(program, *read) for read in reads] for _ in range(READ_SAMPLES)]
    print(f"{'':28}{'ms':>8}  target")
    met = []
    for read, lengths in zip(reads, zip(*alone, strict=True), strict=True):
        most = 200 if read in reads[:2] else inf
        met.append(report(" ".join(read), [median(lengths)], most=most))
        slowest = [slowest_submit_during(queue, program, *read) for _ in range(READ_SAMPLES)]
        met.append(report("  slowest submit meanwhile", [median(slowest)], most=30))
    return met


def main() -> int:
    parts = {"spooler": beside_spooler, "long-queue": with_long_queue}
    parser = argparse.ArgumentParser(description="Time allot serve.")
    parser.add_argument("allot", type=Path, help="the program, such as build/allot")
    parser.add_argument("--folder", default="/var/tmp", help="where state goes: a disk, not tmpfs")
    parser.add_argument("--only", choices=parts, help="run just this part")
    given = parser.parse_args()
    program = str(given.allot.resolve())
    folder = os.path.abspath(given.folder)
    met: list[bool] = []
    for name in [given.only] if given.only else parts:
        with ExitStack() as cleanup:
            os.chdir(cleanup.enter_context(tempfile.TemporaryDirectory(dir=folder)))
            if not met:
                cores = len(os.sched_getaffinity(0))
                print(f"{cores} cores; the disk flushes in {disk_flush():.2f} ms")
            met += parts[name](program, cleanup)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
