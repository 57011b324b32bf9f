"""Gives the same nodes and jobs to allot and to kube-scheduler, and prints each one's time a job.

micromamba create -y -p /var/tmp/kube -c conda-forge kubernetes-server etcd
python3 benchmarks/kube.py build/allot_place_jobs /var/tmp/kube/bin

It starts etcd, an API server and the scheduler on 127.0.0.1, and stops them at its end. Nodes are
only objects, with no kubelet, so nothing runs. It needs `openssl`.
"""

import argparse
import json
import os
import random
import secrets
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from statistics import median
from typing import Any

LOOPBACK = "127.0.0.1"
PODS = "/api/v1/namespaces/default/pods"
ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
PATIENCE_SECONDS = 600
# No variable can then name a proxy or another cluster.
BARE = {"PATH": os.defpath}
# In a burst, each pod's turn competes with the binding of others, and takes up to 4 times as long.
PAUSE_MS = 25
ACCOUNTS = 150
SIZES = [1] * 6 + [2, 2, 4, 8]
OCCUPANCY = 0.75


@dataclass(frozen=True)
class Amount:
    gpus: int
    cpus: int
    memory_gib: int

    def for_allot(self) -> str:
        return f"{self.gpus} {self.cpus} {self.memory_gib}"

    def for_kube(self) -> dict[str, object]:
        return {"nvidia.com/gpu": self.gpus, "cpu": self.cpus, "memory": f"{self.memory_gib}Gi"}


NODE = Amount(8, 96, 768)


@dataclass(frozen=True)
class Job:
    account: str
    needs: Amount


@dataclass(frozen=True)
class Round:
    placed: int
    gpus: int
    seconds: float


def draw_jobs(nodes: int) -> list[Job]:
    """The widest come first: kube-scheduler spreads pods, so later they would find no room."""
    draw = random.Random(1)
    jobs = []
    left = OCCUPANCY * nodes * NODE.gpus
    while (gpus := draw.choice(SIZES)) <= left:
        left -= gpus
        number = draw.randrange(ACCOUNTS)
        jobs.append(Job(f"team-{number // 10}/user-{number}", Amount(gpus, 8 * gpus, 64 * gpus)))
    return sorted(jobs, key=lambda job: -job.needs.gpus)


def time_allot(
    program: Path, nodes: int, jobs: list[Job], rounds: int, pause_ms: int
) -> list[Round]:
    lines = [f"{rounds} {pause_ms} {nodes} {NODE.for_allot()}"]
    lines += [f"{job.account} {job.needs.for_allot()}" for job in jobs]
    out = subprocess.check_output([program], input="\n".join(lines), text=True)
    return [Round(int(a), int(b), float(c)) for a, b, c in map(str.split, out.splitlines())]


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        ports = [server.getsockname()[1] for server in servers]
    return ports


class Service:
    """One of the cluster's HTTPS servers, known by the certificate that it has made for itself."""

    def __init__(self, port: int, certificate: Path, token: str = "") -> None:
        self.port = port
        self.certificate = certificate
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.link: HTTPSConnection | None = None

    def ask(self, method: str, path: str, body: object = None) -> str:
        link, self.link = self.link, None
        if not link:
            trust = ssl.create_default_context(cafile=self.certificate)
            link = HTTPSConnection(LOOPBACK, self.port, context=trust, timeout=PATIENCE_SECONDS)
        headers = self.headers | {"Content-Type": "application/json"}
        link.request(method, path, json.dumps(body) if body else None, headers)
        answer = link.getresponse()
        text = answer.read().decode()
        if answer.status >= 300:
            raise OSError(f"{method} {path}: {answer.status} {text}")
        self.link = link
        return text

    def answers(self, path: str) -> bool:
        with suppress(OSError):
            return bool(self.ask("GET", path))
        return False


class Kubernetes:
    def __init__(self, programs: Path, cleanup: ExitStack) -> None:
        self.programs = programs
        self.cleanup = cleanup
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        store_port, peer_port, api_port, scheduler_port = free_ports(4)
        store = self.start_store(store_port, peer_port)
        token = secrets.token_hex()
        self.api = Service(api_port, self.folder / "apiserver.crt", token)
        self.start_api(store, token)
        self.scheduler = Service(scheduler_port, self.folder / "kube-scheduler.crt")
        self.start_scheduler(token)

    def start(self, name: str, *flags: str) -> None:
        with open(self.folder / f"{name}.log", "wb") as log:
            process = subprocess.Popen(
                [self.programs / name, *flags], cwd=self.folder, env=BARE, stdout=log, stderr=log
            )
        self.processes[name] = self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)

    def wait_until(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            for name, process in self.processes.items():
                if process.poll() is not None:
                    said = (self.folder / f"{name}.log").read_text()
                    raise SystemExit(f"{name} has ended:\n{said[-2000:]}")
            if time.monotonic() > deadline:
                raise SystemExit(f"gave up waiting until {what}")
            time.sleep(1)

    def start_store(self, port: int, peer_port: int) -> str:
        url, peer_url = (f"http://{LOOPBACK}:{number}" for number in (port, peer_port))
        self.start(
            "etcd",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        )
        return url

    def start_api(self, store: str, token: str) -> None:
        (self.folder / "tokens.csv").write_text(f"{token},benchmark,1\n")
        make_key = ["openssl", "genrsa", "-out", "accounts.key", "2048"]
        subprocess.run(make_key, cwd=self.folder, check=True, capture_output=True)
        self.start(
            "kube-apiserver",
            f"--etcd-servers={store}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.api.port}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--anonymous-auth=false",
            f"--service-account-issuer=https://{LOOPBACK}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            # Both wait for controllers, of which none runs.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        self.wait_until("the API is up", lambda: self.api.answers("/api/v1/namespaces/default"))

    def start_scheduler(self, token: str) -> None:
        server = {
            "server": f"https://{LOOPBACK}:{self.api.port}",
            "certificate-authority": str(self.api.certificate),
        }
        config = {
            "clusters": [{"name": "own", "cluster": server}],
            "users": [{"name": "own", "user": {"token": token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "current-context": "own",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        self.start(
            "kube-scheduler",
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={self.scheduler.port}",
            "--cert-dir=.",
            "--authorization-always-allow-paths=/metrics",
        )
        self.wait_until("the scheduler is up", lambda: self.scheduler.answers("/metrics"))

    def metric(self, name: str, label: str = "") -> float:
        """The sum of its series that have that label."""
        rows = (line.rpartition(" ") for line in self.scheduler.ask("GET", "/metrics").splitlines())
        return sum(
            float(row[2]) for row in rows if row[0].split("{")[0] == name and label in row[0]
        )

    def await_cache(self, kind: str, size: int) -> None:
        self.wait_until(
            f"the scheduler knows of {size} {kind}",
            lambda: self.metric("scheduler_cache_size", f'type="{kind}"') == size,
        )

    def add_nodes(self, count: int) -> None:
        room = NODE.for_kube() | {"pods": 110}
        for number in range(count):
            name = f"node-{number}"
            node = {
                "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
                "status": {"capacity": room, "allocatable": room},
            }
            self.api.ask("POST", "/api/v1/nodes", node)
        self.await_cache("nodes", count)

    def add_pods(self, jobs: list[Job]) -> None:
        for number, job in enumerate(jobs):
            resources = {"limits": job.needs.for_kube()}
            pod = {
                "metadata": {"name": f"job-{number}"},
                "spec": {"containers": [{"name": "job", "image": "none", "resources": resources}]},
            }
            self.api.ask("POST", PODS, pod)
            time.sleep(PAUSE_MS / 1000)

    def play_round(self, jobs: list[Job]) -> Round:
        attempts = "scheduler_schedule_attempts_total"
        before = {
            name: self.metric(name) for name in (attempts, f"{ALGORITHM}_sum", f"{ALGORITHM}_count")
        }

        def growth(name: str) -> float:
            return self.metric(name) - before[name]

        self.add_pods(jobs)
        self.wait_until("each pod has had its turn", lambda: growth(attempts) >= len(jobs))
        seconds = growth(f"{ALGORITHM}_sum")
        if (tries := growth(f"{ALGORITHM}_count")) != len(jobs):
            raise SystemExit(f"kube-scheduler made {tries:g} tries for {len(jobs)} pods")
        pods: list[Any] = json.loads(self.api.ask("GET", PODS))["items"]
        bound = [pod["spec"]["containers"][0] for pod in pods if "nodeName" in pod["spec"]]
        gpus = sum(int(one["resources"]["requests"]["nvidia.com/gpu"]) for one in bound)
        self.api.ask("DELETE", f"{PODS}?gracePeriodSeconds=0")
        self.await_cache("pods", 0)
        return Round(len(bound), gpus, seconds)


def time_kube(programs: Path, nodes: int, jobs: list[Job], rounds: int) -> list[Round]:
    with ExitStack() as cleanup:
        cluster = Kubernetes(programs, cleanup)
        cluster.add_nodes(nodes)
        played = [cluster.play_round(jobs) for _ in range(rounds)]
    return played


def microseconds_a_job(who: str, rounds: list[Round], jobs: list[Job]) -> list[float]:
    """For each round but the first, which warms up."""
    wanted = (len(jobs), sum(job.needs.gpus for job in jobs))
    for one in rounds:
        if (one.placed, one.gpus) != wanted:
            raise SystemExit(f"{who} placed {one.placed} of {len(jobs)} jobs, on {one.gpus} GPUs")
    return [1e6 * one.seconds / len(jobs) for one in rounds[1:]]


def spread(times: list[float]) -> str:
    digits = 2 if median(times) < 100 else 0
    return f"{median(times):.{digits}f} ({min(times):.{digits}f} to {max(times):.{digits}f})"


def compare(program: Path, programs: Path, nodes: int, rounds: int) -> None:
    """allot is fastest with no pause, and kube-scheduler with one, so allot is timed both ways."""
    jobs = draw_jobs(nodes)
    theirs = microseconds_a_job("kube-scheduler", time_kube(programs, nodes, jobs, rounds), jobs)
    print(f"\n{nodes:,} nodes; each must place all {len(jobs):,} jobs in each round")
    print(f"{f'kube-scheduler, {PAUSE_MS} ms apart':30}{spread(theirs):>24}")
    for how, pause_ms in (("back to back", 0), (f"{PAUSE_MS} ms apart", PAUSE_MS)):
        ours = microseconds_a_job("allot", time_allot(program, nodes, jobs, rounds, pause_ms), jobs)
        ratio = median(theirs) / median(ours)
        print(f"{f'allot, {how}':30}{spread(ours):>24}{ratio:6.0f} times as fast", flush=True)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError("give a whole number of 2 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time allot beside kube-scheduler.")
    parser.add_argument("allot", type=Path, help="such as build/allot_place_jobs")
    parser.add_argument("kube", type=Path, help="a folder with etcd and Kubernetes's servers")
    parser.add_argument("--nodes", type=count, nargs="+", default=[128, 1024])
    parser.add_argument("--rounds", type=count, default=3, help="after one that warms up")
    given = parser.parse_args()
    program, programs = given.allot.resolve(), given.kube.resolve()
    for needed in [
        program,
        *(programs / name for name in ("etcd", "kube-apiserver", "kube-scheduler")),
    ]:
        if not os.access(needed, os.X_OK):
            parser.error(f"there is no program {needed}")
    # So that the servers are stopped then too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    version = subprocess.check_output([programs / "kube-scheduler", "--version"], text=True)
    print(f"{len(os.sched_getaffinity(0))} cores; {version.strip()}")
    print(f"Microseconds a job: the median of {given.rounds} rounds, and their range")
    for nodes in given.nodes:
        compare(program, programs, nodes, given.rounds + 1)


if __name__ == "__main__":
    main()
