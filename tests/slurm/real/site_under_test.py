"""The private cluster of cluster.sh, as its users and its administrator see it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

# Two users that every Debian system has. Slurm 26.05 does not take `nobody` for one.
ALICE, BOB = "irc", "daemon"

# Notes its start, its stop on notice, and $1 seconds later its save, as: job, event, time.
WORKER = """#!/bin/bash
note() { echo "$SLURM_JOB_ID $1 $EPOCHREALTIME" >> events; }
trap 'note stop; sleep ${1-0}; note save; exit 0' TERM
note start
# The signal may reach sleep first.
while :; do sleep 1 & wait; done
"""


def skip(cause: str) -> NoReturn:
    print(f"skipped: {cause}", file=sys.stderr)
    sys.exit(77)


def until(what: str, is_so: Callable[[], object], seconds: float = 90) -> None:
    """The limit is generous, since it only matters when a test fails."""
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


class Site:
    def __init__(self, program: Path) -> None:
        # Without this variable there is no private cluster, and nothing may run.
        self.folder = Path(os.environ["ALLOT_TEST_CLUSTER"])
        assert os.environ["SLURM_CONF"] == str(self.folder / "slurm.conf")
        self.program = program.resolve()
        self.work = self.folder / "work"
        self.daemon: subprocess.Popen[bytes] | None = None
        self.stand_ins = self.folder / "bin"
        self.stand_ins.mkdir()
        os.environ["ALLOT_STATE"] = str(self.folder / "allot")
        os.environ["SLURM_TIME_FORMAT"] = "%s"
        os.chdir(self.work)
        Path("worker.sh").write_text(WORKER)
        Path("worker.sh").chmod(0o755)
        Path("events").touch()
        Path("events").chmod(0o666)

    def attempt(self, *command: str, user: str = "root") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            user=user,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )

    def run(self, *command: str, user: str = "root") -> str:
        done = self.attempt(*command, user=user)
        assert done.returncode == 0, f"{command} failed: {done.stderr}"
        return done.stdout.strip()

    # Slurm.

    def release(self) -> tuple[int, ...]:
        """Such as (24, 11)."""
        return tuple(map(int, self.run("squeue", "--version").split()[-1].split(".")[:2]))

    def sbatch(self, options: str, *more: str, user: str = ALICE) -> str:
        """Submits the worker, unless `more` gives a script or --wrap."""
        return self.run(
            "sbatch", "--parsable", *options.split(), *(more or ["worker.sh"]), user=user
        )

    def field(self, job: str, name: str) -> str:
        return self.run(
            "squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={name}:"
        )

    def count(self, state: str) -> int:
        listing = self.run("squeue", "--noheader", "--array", f"--states={state}", "--format=%i")
        return len(listing.split())

    def reaches(self, job: str, state: str) -> None:
        until(f"job {job} is {state}", lambda: self.field(job, "State") == state)

    def has_ended(self, job: str) -> bool:
        return self.field(job, "State") not in ("PENDING", "RUNNING", "COMPLETING")

    def shows(self, job: str, words: str) -> None:
        until(f"squeue says {words!r} of {job}", lambda: words in self.field(job, "admin_comment"))

    def runs(self, job: str, times: int = 1) -> None:
        """Waits for the worker's own word, so that it is ready for a signal."""
        until(
            f"job {job} has started {times} times", lambda: len(self.times(job, "start")) >= times
        )

    def times(self, job: str, event: str) -> list[float]:
        lines = [line.split() for line in Path("events").read_text().splitlines()]
        return [float(when) for who, what, when in lines if (who, what) == (job, event)]

    def allocations(self) -> list[tuple[str, float]]:
        """Each job that the controller started, and when, by its own log."""
        log = (self.folder / "slurmctld.log").read_text(errors="replace")
        found = re.findall(
            r"^\[(\S+)\] sched\S*.* (?:Allocate|Started) JobId=(\S+)", log, re.MULTILINE
        )
        return [(job, datetime.fromisoformat(when).timestamp()) for when, job in found]

    def controller(self) -> int:
        return int((self.folder / "slurmctld.pid").read_text())

    def restart_controller(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        controller = self.controller()
        os.kill(controller, signal.SIGTERM)
        until("slurmctld has gone", lambda: not Path(f"/proc/{controller}").exists())
        meanwhile()
        subprocess.run(["slurmctld"], check=True)
        until("slurmctld answers", lambda: self.attempt("squeue").returncode == 0)

    def restart_node(self, name: str) -> None:
        daemon = int((self.folder / f"{name}.pid").read_text())
        os.kill(daemon, signal.SIGTERM)
        until("slurmd has gone", lambda: not Path(f"/proc/{daemon}").exists())
        subprocess.run(["slurmd", "-N", name], check=True)

    def edit(self, name: str, pattern: str, replacement: str) -> None:
        """Changes one of the cluster's files."""
        file = self.folder / name
        text, changes = re.subn(pattern, replacement, file.read_text())
        assert changes > 0, f"{name} has no {pattern}"
        file.write_text(text)

    def use_plugin(self, used: bool) -> None:
        line = "JobSubmitPlugins=lua" if used else "#JobSubmitPlugins=lua"
        self.edit("slurm.conf", "#?JobSubmitPlugins=lua", line)
        self.run("scontrol", "reconfigure")

    def only_nodes(self, nodes: str) -> None:
        self.run("scontrol", "update", "PartitionName=gpu", f"Nodes={nodes}")

    def stand_in(self, name: str, script: str) -> None:
        """Puts a script before Slurm's program on allot's PATH. In it, $real is that program."""
        draft = self.stand_ins / "draft"
        draft.write_text(f"#!/bin/bash\nreal={shutil.which(name)}\n{script}\n")
        draft.chmod(0o755)
        draft.rename(self.stand_ins / name)

    # allot.

    def start_allot(self, config: str = "", *flags: str) -> None:
        (self.folder / "allot.toml").write_text(config)
        command = ["serve", "--slurm", "gpu", "--config", str(self.folder / "allot.toml"), *flags]
        with (self.folder / "allot.log").open("a") as log:
            self.daemon = subprocess.Popen(
                [self.program, *command],
                stderr=log,
                env=os.environ | {"PATH": f"{self.stand_ins}:{os.environ['PATH']}"},
            )

        def answers() -> bool:
            assert self.daemon is not None and self.daemon.poll() is None, "allot has exited"
            return self.attempt(str(self.program), "usage").returncode == 0

        until("allot answers", answers)

    def stop_allot(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.daemon is not None:
            self.daemon.send_signal(how)
            assert self.daemon.wait() == (0 if how == signal.SIGTERM else -how)
            self.daemon = None

    def allot(self, *arguments: str) -> str:
        return self.run(str(self.program), *arguments)

    def ask(self, *arguments: str) -> Any:
        return json.loads(self.allot(*arguments, "--json"))

    def entry(self, job: str) -> dict[str, Any]:
        """The job's line in allot's queue, or an empty one."""
        jobs = self.ask("queue", "--all")["jobs"]
        return next((line for line in jobs if line["label"] == job), {})

    def is_known_as(self, job: str, state: str) -> None:
        until(f"allot has {job} as {state}", lambda: self.entry(job).get("state") == state)

    def gpus_for(self, options: str) -> str:
        """Runs such a job for a moment, and returns where."""
        job = self.sbatch(options)
        self.is_known_as(job, "running")
        gpus: str = self.entry(job)["on"]
        self.run("scancel", job)
        self.is_known_as(job, "cancelled")
        return gpus

    def account(self, name: str) -> dict[str, Any]:
        return next(line for line in self.ask("usage")["accounts"] if line["account"] == name)

    def log(self) -> str:
        return (self.folder / "allot.log").read_text(errors="replace")

    def lets_cycles_pass(self, count: int = 4) -> None:
        """For a test that something does not happen."""
        calls = self.folder / "cycles"
        calls.write_text("")
        self.stand_in("sinfo", f'echo >> {calls}; exec $real "$@"')
        until("cycles have passed", lambda: len(calls.read_text()) > count)

    def print_state(self) -> None:
        columns = "JobArrayID: ,State: ,Reason: ,PriorityLong: ,NodeList: ,admin_comment:"
        print(self.attempt("squeue", "--states=all", f"--Format={columns}").stdout[-4000:])
        print(self.attempt(str(self.program), "queue").stdout[-4000:])
        for name in ("allot.log", "slurmctld.log"):
            if (log := self.folder / name).exists():
                print(log.read_text(errors="replace")[-3000:])
