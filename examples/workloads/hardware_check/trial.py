"""What the checks share: a daemon of their own, and ways to wait and to judge."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

WORKLOADS = Path(__file__).resolve().parents[1]
HOLD_GPU = [sys.executable, str(WORKLOADS / "hold_gpu.py")]


def python(code: str) -> list[str]:
    """A command. The machine may have no other program, not even a shell."""
    return [sys.executable, "-c", code]


Json = dict[str, Any]
T = TypeVar("T")


class Failed(Exception):
    """allot did something wrong."""


class Skipped(Exception):
    """This machine lacks what the check needs."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def never(look: Callable[[], object], otherwise: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        require(not look(), otherwise)
        time.sleep(0.2)


@dataclass
class Machine:
    allot: Path
    # Seconds to wait for anything.
    patience: float
    gpus: list[Json]

    def output(self, *command: str | Path, env: dict[str, str] | None = None) -> str:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=self.patience, env=env, check=False
        )
        words = " ".join([Path(command[0]).name, *map(str, command[1:2])])
        require(done.returncode == 0, f"{words} exited {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def until(self, what: str, look: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + self.patience
        while not (found := look()):
            require(time.monotonic() < deadline, f"{what} did not happen in {self.patience:g} s")
            time.sleep(0.1)
        return found

    @contextmanager
    def daemon(self, config: str = "", visible: str | None = None) -> Iterator[Daemon]:
        with tempfile.TemporaryDirectory(prefix="allot-check-") as folder:
            daemon = Daemon(self, Path(folder), config, visible)
            try:
                daemon.start()
                yield daemon
            finally:
                daemon.close()


class Daemon:
    def __init__(self, machine: Machine, folder: Path, config: str, visible: str | None) -> None:
        self.machine = machine
        self.folder = folder
        self.env = {**os.environ, "ALLOT_STATE": str(folder / "state")}
        if visible is not None:
            self.env["CUDA_VISIBLE_DEVICES"] = visible
        (folder / "allot.toml").write_text(config)
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [self.machine.allot, "serve", "--config", self.folder / "allot.toml"]
        with (self.folder / "daemon.log").open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stderr=log, env=self.env, start_new_session=True
            )
        self.machine.until("the daemon's start", self.answers)

    def answers(self) -> bool:
        require(self.process and self.process.poll() is None, f"the daemon ended: {self.log()}")
        try:
            return bool(self.queue())
        except Failed:
            return False

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self) -> None:
        """Jobs and replicas would outlive the daemon, so it ends them first."""
        try:
            if self.process and self.process.poll() is None:
                queue = self.queue()
                for service in queue["services"]:
                    self.call("demand", service["name"], "0")
                for job in queue["jobs"]:
                    self.call("cancel", str(job["id"]), may_fail=True)
                self.machine.until("the end of all jobs", self.is_empty)
        finally:
            self.kill()

    def is_empty(self) -> bool:
        queue = self.queue()
        return not queue["jobs"] and not any(service["replicas"] for service in queue["services"])

    def log(self) -> str:
        return (self.folder / "daemon.log").read_text().strip()

    def call(self, *arguments: str, may_fail: bool = False) -> str:
        try:
            return self.machine.output(self.machine.allot, *arguments, env=self.env)
        except Failed:
            if may_fail:
                return ""
            raise

    def queue(self, *options: str) -> Json:
        return dict(json.loads(self.call("queue", "--json", *options)))

    def job(self, job: str) -> Json:
        return next(one for one in self.queue("--all")["jobs"] if str(one["id"]) == job)

    def submit(self, command: list[str], *options: str) -> str:
        return self.call("submit", *options, "--", *command).strip()

    def await_output(self, job: str, part: str) -> str:
        def look() -> str | None:
            ended = self.job(job)["ended_s"] is not None
            text = self.call("logs", job, may_fail=True)
            require(part in text or not ended, f"job {job} ended early: {text.strip()}")
            return text if part in text else None

        return self.machine.until(f"output from job {job}", look)

    def facts(self, job: str) -> Json:
        """What hold_gpu.py printed, once it has opened its GPU."""
        text = self.await_output(job, "}\n")
        return dict(json.loads(text[text.index("{") : text.index("}") + 1]))
