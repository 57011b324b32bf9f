"""Runs jobs that use CUDA, and watches what the daemon makes of them."""

import json
import os
import re
import subprocess

from trial import HOLD_GPU, Daemon, Json, Machine, never, require

WATCHFUL = '[runtime]\nidle_after = "2s"\n'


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


def orphans(machine: Machine) -> str:
    with machine.daemon('[time_slice]\ngrace = "1s"\n', machine.gpus[0]["uuid"]) as daemon:
        stubborn = daemon.submit(
            ["sh", "-c", 'trap "" TERM; setsid "$@" & wait', "sh", *HOLD_GPU, "600"]
        )
        pid = daemon.facts(stubborn)["pid"]
        after = daemon.submit(["sh", "-c", f"test -e /proc/{pid} && echo alive. || echo gone."])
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
                job = daemon.submit(["echo", "started."])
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
        daemon.call("run", "--", "true")  # The daemon has heard from NVML by now.
        for line in daemon.log().splitlines():
            require(not re.search("cannot see|not watched|NVML cannot", line), line)
    return "NVML took the request for Xid events; none was provoked"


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
