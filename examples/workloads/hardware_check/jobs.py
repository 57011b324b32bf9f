"""Runs jobs that use CUDA, and watches what the daemon makes of them."""

import json
import os
import re
import subprocess
from pathlib import Path

from trial import HOLD_GPU, Daemon, Json, Machine, Skipped, never, python, require

WATCHFUL = '[runtime]\nidle_after = "2s"\n'
# Runs its arguments in a session of their own, deaf to SIGTERM.
STUBBORN = """import signal, subprocess, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.run(sys.argv[1:], start_new_session=True)"""
# Runs its arguments with every GPU that they can open.
UNCONFINED = """import os, sys
del os.environ["CUDA_VISIBLE_DEVICES"]
os.execv(sys.argv[1], sys.argv[1:])"""


def check_facts(machine: Machine, facts: Json) -> None:
    require(
        facts["seen"] == facts["assigned"], f"CUDA shows {facts['seen']}, not {facts['assigned']}"
    )
    gpus = [gpu for gpu in machine.gpus if gpu["uuid"] in facts["assigned"]]
    allowed = os.sched_getaffinity(0)
    near = {cpu for gpu in gpus for cpu in gpu["cpus"] or []} & allowed
    expected = near if near and all(gpu["numa"] is not None for gpu in gpus) else allowed
    require(set(facts["cpus"]) == expected, f"the job's CPUs are {facts['cpus']}, not {expected}")


def assignment(machine: Machine) -> str:
    count = len(machine.gpus)
    with machine.daemon() as daemon:
        whole = daemon.submit([*HOLD_GPU, "0"], "--gpus", str(count))
        check_facts(machine, daemon.facts(whole))
        singles = [
            daemon.facts(job) for job in [daemon.submit([*HOLD_GPU, "600"]) for _ in range(count)]
        ]
        for facts in singles:
            check_facts(machine, facts)
        require(len({facts["seen"][0] for facts in singles}) == count, "two jobs share a GPU")
    return f"CUDA showed each of {count + 1} jobs exactly its GPUs, on the CPUs near them"


def nesting(machine: Machine) -> str:
    last = machine.gpus[-1]["uuid"]
    with machine.daemon(visible=last) as daemon:
        offered = [gpu["uuid"] for gpu in daemon.queue()["gpus"]]
        require(offered == [last], f"the daemon hands out {offered}, not only {last}")
        seen = daemon.facts(daemon.submit([*HOLD_GPU, "0"]))["seen"]
        require(seen == [last], f"CUDA shows {seen}, not {last}")
    return "a daemon under CUDA_VISIBLE_DEVICES handed out only that GPU"


def isolation(machine: Machine) -> str:
    if len(machine.gpus) < 2:
        raise Skipped("it needs two GPUs")
    with machine.daemon("[runtime]\nisolate = true\n") as daemon:
        for warning in daemon.queue()["warnings"]:
            if warning.startswith("isolate"):
                raise Skipped(warning)
        check_facts(machine, daemon.facts(daemon.submit([*HOLD_GPU, "600"])))
        for command in HOLD_GPU, python(UNCONFINED) + HOLD_GPU:
            check_facts(machine, daemon.facts(daemon.submit([*command, "0"])))
    return "CUDA showed an isolated job only its own GPU, even without CUDA_VISIBLE_DEVICES"


def orphans(machine: Machine) -> str:
    with machine.daemon('[time_slice]\ngrace = "1s"\n', machine.gpus[0]["uuid"]) as daemon:
        stubborn = daemon.submit([*python(STUBBORN), *HOLD_GPU, "600"])
        pid = daemon.facts(stubborn)["pid"]
        after = daemon.submit(
            python(f"import os; print('alive.' if os.path.exists('/proc/{pid}') else 'gone.')")
        )
        daemon.call("cancel", stubborn)
        require("gone" in daemon.await_output(after, "."), "the next job met the orphan")
    return "a child that ignored SIGTERM was dead before its GPU was given out again"


def idleness(machine: Machine) -> str:
    with machine.daemon(WATCHFUL, machine.gpus[0]["uuid"]) as daemon:
        squatter = daemon.submit([*HOLD_GPU, "600"])
        daemon.facts(squatter)
        machine.until("the flagging of an idle job", lambda: bool(daemon.job(squatter)["idle"]))
        daemon.call("cancel", squatter)
        worker = daemon.submit([*HOLD_GPU, "600", "--busy"])
        daemon.facts(worker)
        # Starting CUDA can take long enough to count as idle, so judge only from here on.
        machine.until("a busy job's losing the flag", lambda: not daemon.job(worker)["idle"])
        never(lambda: daemon.job(worker)["idle"], "a busy job was flagged as idle", seconds=4)
        require(daemon.job(worker)["state"] == "running", daemon.call("logs", worker))
        require(not foreign_pids(daemon), "a job's own process was taken for a foreign one")
    return "an idle job was flagged, and a busy one was not"


def foreign_pids(daemon: Daemon) -> list[int]:
    return list(daemon.queue()["gpus"][0]["foreign_pids"])


def intruders(machine: Machine) -> str:
    with machine.daemon(WATCHFUL, machine.gpus[0]["uuid"]) as daemon:
        with subprocess.Popen([*HOLD_GPU, "600"], stdout=subprocess.PIPE, env=daemon.env) as other:
            try:
                require(other.stdout and other.stdout.readline(), "CUDA did not start")
                job = daemon.submit(python("print('started.')"))
                pids = machine.until(
                    "the report of a foreign process", lambda: foreign_pids(daemon)
                )
                require(pids == [other.pid], f"the foreign process is {other.pid}, not {pids}")
                require(daemon.job(job)["started_s"] is None, "a job started beside it")
            finally:
                other.kill()
        daemon.await_output(job, "started.")
    return "a process that allot did not start was reported, and its GPU held back until it left"


def faults(machine: Machine) -> str:
    with machine.daemon() as daemon:
        daemon.queue()  # The daemon has heard from NVML by now.
        for line in daemon.log().splitlines():
            require(not re.search("cannot see|in doubt|NVML cannot", line), line)
    return "NVML took the request for Xid events; none was provoked"


def devices_held(daemon: Daemon) -> set[str]:
    """The GPUs' device files that the daemon's children have open."""
    held = set()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
            if daemon.process and int(parent) == daemon.process.pid:
                held |= {os.readlink(file) for file in (process / "fd").iterdir()}
        except OSError:
            continue  # It has just ended.
    return {file for file in held if re.search(r"nvidia\d+$", file)}


def reset(machine: Machine) -> str:
    with machine.daemon() as daemon:
        daemon.queue()
        before = devices_held(daemon)
        if not before:
            raise Skipped("NVML holds no device file open")
        for command, wanted in ("drain", len(before) - 1), ("restore", len(before)):
            daemon.call(command, "0")
            unknown = [gpu["index"] for gpu in daemon.queue()["gpus"] if gpu["state"] == "unknown"]
            require(not unknown, f"after `{command} 0` the daemon cannot see GPUs {unknown}")
            held = devices_held(daemon)
            require(len(held) == wanted, f"after `{command} 0` the daemon holds {sorted(held)}")
    return "the daemon let go of a drained GPU, so that it could be reset; none was"


def restart(machine: Machine) -> str:
    with machine.daemon(visible=machine.gpus[0]["uuid"]) as daemon:
        job = daemon.submit([*HOLD_GPU, "600"])
        pid = daemon.facts(job)["pid"]
        daemon.kill()
        daemon.start()
        adopted = daemon.job(job)
        require((adopted["state"], adopted["attempt"]) == ("running", 1), json.dumps(adopted))
        require(os.path.exists(f"/proc/{pid}"), "the job's process has gone")
        require(not foreign_pids(daemon), "the adopted job was taken for a foreign process")
    return "a job kept its GPU through kill -9 of the daemon, and was adopted"
