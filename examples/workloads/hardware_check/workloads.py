"""Runs the example workloads."""

from __future__ import annotations

import http.client
import importlib.util
import json
import re
import shutil
import sys
from contextlib import closing

from trial import WORKLOADS, Json, Machine, Skipped, python, require


def kernel(machine: Machine) -> str:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        raise Skipped("there is no nvcc")
    with machine.daemon() as daemon:
        program = daemon.folder / "which_gpu"
        machine.output(nvcc, "-arch=native", WORKLOADS / "which_gpu.cu", "-lcuda", "-o", program)
        daemon.call("run", "--gpus", str(len(machine.gpus)), "--", str(program))
    return "which_gpu.cu found its GPUs, and ran a kernel on each"


def training(machine: Machine) -> str:
    if not importlib.util.find_spec("torch"):
        raise Skipped(f"{sys.executable} has no PyTorch")
    with machine.daemon(visible=machine.gpus[0]["uuid"]) as daemon:

        def train(name: str, *options: str) -> str:
            command = [sys.executable, str(WORKLOADS / "train.py"), "--steps", "600", *options]
            command += ["--checkpoint", str(daemon.folder / name)]
            return daemon.submit(command, "--resumable", "--min-runtime", "1s")

        straight = daemon.await_output(train("straight.pt"), "weights ")
        job = train("preempted.pt", "--pause", "0.01")
        daemon.await_output(job, "step 100 ")
        daemon.submit(python(""), "--priority", "10")
        resumed = daemon.await_output(job, "weights ")
    step = re.findall(r"attempt 2 starts after step (\d+) on (\w+)", resumed)
    require(step and "on notice" in resumed, f"the job was not preempted: {resumed}")
    weights = {re.findall(r"weights (\w+)", text)[0] for text in (straight, resumed)}
    require(len(weights) == 1, f"the weights differ: {weights}")
    return f"train.py on {step[0][1]}, preempted after step {step[0][0]}, gave the same weights"


def ask(port: int) -> Json:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", "/")
        return dict(json.load(connection.getresponse()))


def service(machine: Machine) -> str:
    command = [sys.executable, str(WORKLOADS / "service.py"), "--port", "{port}"]
    config = f"""[[services]]
name = "chat"
command = {json.dumps(command, ensure_ascii=False)}
health = "/health"
headroom = 0
"""
    count = len(machine.gpus)
    with machine.daemon(config) as daemon:

        def ports() -> list[int] | None:
            replicas = daemon.queue()["services"][0]["replicas"]
            ready = [replica["port"] for replica in replicas if replica["state"] == "serving"]
            return ready if len(ready) == count else None

        batch = daemon.submit(
            python("import time; time.sleep(600)"), "--resumable", "--min-runtime", "0"
        )
        machine.until("the batch job's start", lambda: bool(daemon.job(batch)["started_s"]))
        daemon.call("demand", "chat", str(count))
        held = {ask(port)["gpus"][0] for port in machine.until("scaling up", ports)}
        require(held == {gpu["uuid"] for gpu in machine.gpus}, f"the replicas have {held}")
        daemon.call("demand", "chat", "0")
        machine.until("the batch job's return", lambda: int(daemon.job(batch)["attempt"]) > 1)
    return f"service.py grew to {count} replicas, displacing a batch job, and gave the GPU back"
