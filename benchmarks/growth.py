"""Prints how a replay's processor time grows with the cluster, its users and its services.

python3 benchmarks/growth.py build/allot

Each replay is two days of seeded jobs that ask for twice the GPU time that there is.
"""

import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

HOUR = 3600
LENGTH = 48 * HOUR
SIZES = [1, 1, 1, 1, 2, 2, 4, 8, 8, 16]


@dataclass(frozen=True)
class Site:
    gpus: int = 1024
    jobs: int = 20_000
    users: int = 150
    min_runtimes: int = 1
    services: int = 0
    policy: str = "fair-share"

    def times(self, factor: int) -> "Site":
        return replace(self, gpus=self.gpus * factor, jobs=self.jobs * factor)


def write_jobs(site: Site, dice: random.Random, path: Path) -> None:
    usual_length = 2 * site.gpus * LENGTH / (site.jobs * mean(SIZES))
    with path.open("w") as out:
        print("id,submit,duration,gpus,account,user,min_runtime", file=out)
        for number in range(site.jobs):
            print(
                number,
                dice.randrange(LENGTH),
                1 + round(dice.expovariate(1) * usual_length),
                dice.choice(SIZES),
                "lab",
                f"user{dice.randrange(site.users)}",
                HOUR + dice.randrange(site.min_runtimes),
                sep=",",
                file=out,
            )


def write_demand(site: Site, dice: random.Random, path: Path) -> None:
    """Each service's demand jumps once an hour. Together they ask for up to half the GPUs."""
    with path.open("w") as out:
        print("time,service,gpus", file=out)
        for service in range(site.services):
            for hour in range(0, LENGTH, HOUR):
                gpus = dice.randint(0, site.gpus // (2 * site.services))
                print(hour + dice.randrange(HOUR), f"service{service}", gpus, sep=",", file=out)


def write_scenario(site: Site, folder: Path) -> None:
    dice = random.Random(1)
    write_jobs(site, dice, folder / "jobs.csv")
    write_demand(site, dice, folder / "demand.csv")
    lines = [
        f'policy = "{site.policy}"',
        f"until = {LENGTH}",
        f"nodes = [{{ count = {site.gpus // 8}, gpus = 8 }}]",
        'budgets = { "lab/*" = 1 }',
        *(f'[[services]]\nname = "service{number}"' for number in range(site.services)),
        '[workload]\njobs = "jobs.csv"\ncheckpoint = 60\nrestart = 120',
        'demand = "demand.csv"' if site.services else "",
    ]
    (folder / "scenario.toml").write_text("\n".join(lines) + "\n")


def replay(allot: str, folder: Path) -> tuple[float, int]:
    """Seconds of processor time, and megabytes at the peak."""
    with subprocess.Popen([allot, "simulate", folder], stdout=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{allot} could not replay the scenario")
    return used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def measure(allot: str, site: Site) -> tuple[float, int]:
    """The best of three replays, or the only one if it is long."""
    with tempfile.TemporaryDirectory() as folder:
        write_scenario(site, Path(folder))
        first = replay(allot, Path(folder))
        more = [replay(allot, Path(folder)) for _ in range(2 if first[0] < 5 else 0)]
    return min([first, *more])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    usual, long_jobs, backfill = Site(), Site(jobs=2000), Site(jobs=8000, policy="backfill")
    for name, before, after in [
        ("ten times the GPUs and jobs", long_jobs, long_jobs.times(10)),
        ("a hundred times", long_jobs, long_jobs.times(100)),
        ("ten times, under backfill", backfill, backfill.times(10)),
        ("15,000 users", usual, replace(usual, users=15_000)),
        ("100 minimum runtimes", usual, replace(usual, min_runtimes=100)),
        ("2 services", usual, replace(usual, services=2)),
        ("200 services", usual, replace(usual, services=200)),
    ]:
        base, _ = measure(sys.argv[1], before)
        grown, megabytes = measure(sys.argv[1], after)
        print(
            f"{name:28} {base:5.2f} s {grown:6.2f} s {grown / base:6.1f} times {megabytes:5} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
